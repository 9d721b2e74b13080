"""Where a value's elements are: a buffer, an offset and strides."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from remx.core.dtypes import DType
from remx.core.shapes import Shape
from remx.graph.constants import Constant


class Home(enum.Enum):
    INPUT = enum.auto()  # the caller's tensor
    CONSTANT = enum.auto()
    ARENA = enum.auto()  # part of the memory that every call reuses
    KEPT = enum.auto()  # part of the memory that a recorded call holds until its backward pass is done
    HEAP = enum.auto()  # allocated for each call, because it outlives the call
    RESULT = enum.auto()  # whatever tensor ATen returns


@dataclass(eq=False)
class Buffer:
    """Contiguous memory."""

    shape: Shape
    dtype: DType
    home: Home
    constant: Constant | None = None

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Place:
    """Offset and strides count elements. The stride of an axis of size 1 means nothing."""

    buffer: Buffer
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, buffer: Buffer) -> Self:
        """All of `buffer`."""
        return cls(buffer, buffer.shape, dense_strides(buffer.shape, range(len(buffer.shape))))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def is_contiguous(self) -> bool:
        return self.size < 2 or self.step_over(range(len(self.shape))) == 1

    @cached_property
    def fills_buffer(self) -> bool:
        return self.is_contiguous and self.size == math.prod(self.buffer.shape)

    @property
    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost. Those of size 1 stay where they are."""
        axes = range(len(self.shape))
        moving = iter(
            sorted((axis for axis in axes if self.shape[axis] != 1), key=lambda axis: -self.strides[axis])
        )
        return [axis if self.shape[axis] == 1 else next(moving) for axis in axes]

    def step_over(self, axes: Sequence[int]) -> int | None:
        """The one stride that walks through `axes` in order, if there is one; 0 if they hold one element."""
        axes = [axis for axis in axes if self.shape[axis] != 1]
        if any(self.strides[a] != self.strides[b] * self.shape[b] for a, b in pairwise(axes)):
            return None
        return self.strides[axes[-1]] if axes else 0

    def row_stride(self, axis: int) -> int | None:
        """The distance of evenly spaced rows along `axis`, if it is such. Axis 1 is channels-last."""
        *others, axis = with_last(axis, len(self.shape))
        width, step = self.shape[axis], self.step_over(others)
        if (width != 1 and self.strides[axis] != 1) or step is None:
            return None
        return width if self.size == width else step if step >= width else None

    def narrow(self, axis: int, start: int, length: int) -> Self:
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return replace(self, shape=shape, offset=self.offset + start * self.strides[axis])

    def broadcast_to(self, shape: Shape) -> Self:
        strides = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides)]
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - len(strides)), *strides))


def with_last(axis: int, ndim: int) -> list[int]:
    """The order of axes in which `axis` is innermost."""
    return [*(other for other in range(ndim) if other != axis % ndim), axis % ndim]


def dense_strides(shape: Shape, order: Sequence[int], row: int | None = None) -> tuple[int, ...]:
    """Strides that lay the axes out in `order`. `row` is the innermost one's padded size."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= row if row and axis == order[-1] else max(shape[axis], 1)
    return tuple(strides)
