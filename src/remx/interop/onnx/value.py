"""A value in an ONNX graph under construction, with the methods of an array."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from onnx import helper

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.core.shapes import Partial
from remx.ops.numpy.promotion import common

if TYPE_CHECKING:
    from remx.interop.onnx.builder import Builder

# The size of an axis: a number, or if it depends on the call an int64 vector with one element.
Size: TypeAlias = "int | Value"
END = 2**63 - 1


def _binary(op: str, reflected: bool = False) -> Any:
    return lambda self, other: self.builder(op, *((other, self) if reflected else (self, other)))


def product(sizes: Iterable[Size]) -> Size:
    sizes = list(sizes)
    total: Size = math.prod(size for size in sizes if isinstance(size, int))
    for size in sizes:
        if isinstance(size, Value):
            total = size if total == 1 else size * total
    return total


def alike(values: Sequence[Value]) -> list[Value]:
    """The values in their common dtype, by the rule of `mx.np`."""
    dtype = reduce(common, (value.dtype for value in values))
    return [value.cast(dtype) for value in values]


@dataclass(frozen=True, eq=False)
class Value:
    builder: Builder
    name: str
    dtype: DType
    dims: Partial
    measures: tuple[str, int] | None = None  # for a size: of which value and axis

    __add__, __radd__ = _binary("Add"), _binary("Add", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __floordiv__, __rfloordiv__ = __truediv__, __rtruediv__  # for sizes, which are never negative
    __mod__, __matmul__ = _binary("Mod"), _binary("MatMul")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")
    equals, maximum, minimum = _binary("Equal"), _binary("Max"), _binary("Min")

    def __neg__(self) -> Value:
        return self.builder("Neg", self)

    def __invert__(self) -> Value:
        return self.builder("Not", self)

    @property
    def known_dims(self) -> tuple[int | None, ...]:
        if self.dims is None:
            raise MXNetError(f"the number of axes of {self.name} is not known")
        return self.dims

    @property
    def ndim(self) -> int:
        return len(self.known_dims)

    @property
    def shape(self) -> list[Size]:
        return [self.size(axis) for axis in range(self.ndim)]

    def size(self, axis: int) -> Size:
        if (size := self.known_dims[axis]) is not None:
            return size
        axis %= self.ndim
        return replace(self.builder("Shape", self, start=axis, end=axis + 1), measures=(self.name, axis))

    def sized(self, sizes: Iterable[Size | None]) -> Value:
        """This value, which the caller knows to have these sizes."""
        return replace(
            self, dims=tuple(size if isinstance(size, int) and size >= 0 else None for size in sizes)
        )

    def cast(self, dtype: DType) -> Value:
        if dtype is self.dtype:
            return self
        return self.builder("Cast", self, to=helper.np_dtype_to_tensor_dtype(dtypes.to_numpy(dtype)))

    def reshape(self, sizes: Sequence[Size]) -> Value:
        """One size may be -1."""
        open_axes = {(self.name, axis) for axis, size in enumerate(self.known_dims) if size is None}
        measured = [size.measures for size in sizes if isinstance(size, Value)]
        others = math.prod(size for size in sizes if isinstance(size, int) and size != -1)
        if others and len(measured) == len(open_axes) and set(measured) == open_axes:
            # The open sizes cancel, so later operators can know what -1 stands for.
            rest = math.prod(size for size in self.known_dims if size is not None) // others
            sizes = [rest if size == -1 else size for size in sizes]
        dims = self.sized(sizes).known_dims
        if dims.count(None) > 1 or 0 in dims:
            return self.builder("Reshape", self, list(sizes), allowzero=int(-1 not in sizes)).sized(dims)
        if dims == self.dims:
            return self
        return self.builder("Reshape", self, [-1 if size is None else size for size in dims]).sized(dims)

    def expand(self, sizes: Sequence[Size]) -> Value:
        """Broadcast to `sizes`, which is the whole shape of the result."""
        if self.sized(sizes).dims == self.dims and None not in self.known_dims:
            return self
        return self.builder("Expand", self, list(sizes)).sized(sizes)

    def unsqueeze(self, *axes: int) -> Value:
        return self.builder("Unsqueeze", self, axes) if axes else self

    def squeeze(self, *axes: int) -> Value:
        return self.builder("Squeeze", self, axes) if axes else self

    def transpose(self, order: Iterable[int]) -> Value:
        order = [axis % self.ndim for axis in order]
        return self if order == sorted(order) else self.builder("Transpose", self, perm=order)

    def move(self, source: int, target: int) -> Value:
        """With the axis `source` moved to the position `target`."""
        order = list(range(self.ndim))
        order.insert(target % self.ndim, order.pop(source))
        return self.transpose(order)

    def slice(self, axis: int, start: Size = 0, stop: Size = END, step: int = 1) -> Value:
        sizes = list(self.known_dims)
        size = sizes[axis]
        result = self.builder("Slice", self, [start], [stop], [axis], [step])
        fixed = size is not None and isinstance(start, int) and isinstance(stop, int)
        sizes[axis] = result.known_dims[axis] if fixed else None
        return result.sized(sizes)

    def cut(self, axis: int, start: int | None, stop: int | None, step: int | None) -> Value:
        """Python's `start:stop:step` along `axis`."""
        if (step := step or 1) < 0:  # ONNX would move a start that lies before the first item onto it
            start, stop = (None if bound is None else ~bound for bound in (start, stop))
            return self.flip(axis).cut(axis, start, stop, -step)
        bounds = start or 0, END if stop is None else stop, step
        return self if bounds == (0, END, 1) else self.slice(axis, *bounds)

    def flip(self, axis: int) -> Value:
        return self.slice(axis, -1, -END, -1).sized(self.known_dims)

    def take(self, axis: int, places: Value | int | Sequence[int]) -> Value:
        """The items at `places`. A single number drops the axis."""
        indices = places if isinstance(places, Value) else self.builder.constant(places)
        return self.builder("Gather", self, indices, axis=axis)

    def reduce(self, kind: str, axes: Sequence[int], keepdims: bool = True) -> Value:
        """`kind` is what follows "Reduce" in the operator's name. No axes means none, not all."""
        return self.builder(f"Reduce{kind}", self, list(axes), keepdims=int(keepdims)) if axes else self

    def pad(self, before: Sequence[Size], after: Sequence[Size], number: float = 0) -> Value:
        """With a border around the last axes."""
        if all(width == 0 for width in (*before, *after)):
            return self
        leading = [0] * (self.ndim - len(before))
        return self.builder("Pad", self, [*leading, *before, *leading, *after], number)
