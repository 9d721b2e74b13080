"""Partly known shapes and dtypes, and the slots through which inference rules refine them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

from remx.core import dtypes
from remx.core.errors import InvalidIndexError, InvalidValueError, MXNetError

Shape: TypeAlias = tuple[int, ...]
# None is an unknown size, or in place of the tuple an unknown rank. MXNet's 0 and -1 exist only at the edges.
Partial: TypeAlias = tuple[int | None, ...] | None


def describe(dims: Partial) -> str:
    return "unknown" if dims is None else str(tuple(dims)).replace("None", "?")


class ShapeSlot:
    """What is known so far about the shape of one input or output."""

    __slots__ = ("dims", "lifted", "name")

    def __init__(self, name: str, dims: Partial = None, lifted: bool = False) -> None:
        self.name = name
        self.dims = dims
        self.lifted = lifted  # outside NumPy shape semantics a 0-d result has shape (1,)

    @property
    def ndim(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    @property
    def known(self) -> Shape | None:
        """The shape, once every size is known."""
        return None if self.dims is None or None in self.dims else self.dims  # type: ignore[return-value]

    def __getitem__(self, axis: int) -> int | None:
        """The size of one axis, if it is known."""
        return None if self.dims is None else self.dims[normalize_axis(axis, len(self.dims))]

    def unify(self, other: "ShapeSlot | Iterable[int | None] | None") -> None:
        """Learn that this shape equals `other`. Another slot learns from this one in turn."""
        if isinstance(other, ShapeSlot):
            self._learn(other.dims, f", the shape of {other.name}")
            other._learn(self.dims, f", the shape of {self.name}")
        elif other is not None:
            self._learn(tuple(other), "")

    def require_rank(self, ndim: int) -> None:
        if self.dims is None:
            self.dims = (None,) * ndim
        elif len(self.dims) != ndim:
            raise MXNetError(f"{self.name} must have {ndim} axes, but has shape {describe(self.dims)}")

    def _learn(self, dims: Partial, source: str) -> None:
        if self.lifted and dims == ():
            dims = (1,)
        if dims is None or dims == self.dims:
            return
        if any(size is not None and size < 0 for size in dims):
            raise MXNetError(f"{self.name} would have the shape {describe(dims)}, with a negative size")
        if self.dims is None:
            self.dims = dims
            return
        pairs = list(zip(self.dims, dims))
        if len(dims) != len(self.dims) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise MXNetError(
                f"{self.name} has shape {describe(self.dims)}, but must have {describe(dims)}{source}"
            )
        self.dims = tuple(theirs if ours is None else ours for ours, theirs in pairs)


class TypeSlot:
    """What is known so far about the dtype of one input or output."""

    __slots__ = ("dtype", "name")

    def __init__(self, name: str, dtype: dtypes.DType | None = None) -> None:
        self.name = name
        self.dtype = dtype

    def unify(self, other: "TypeSlot | dtypes.DType | None") -> None:
        """Learn that this dtype equals `other`. Another slot learns from this one in turn."""
        dtype = other.dtype if isinstance(other, TypeSlot) else other
        if self.dtype is None:
            self.dtype = dtype
        elif dtype is not None and dtype is not self.dtype:
            source = f", like {other.name}" if isinstance(other, TypeSlot) else ""
            raise MXNetError(
                f"{self.name} is {dtypes.name(self.dtype)}, but must be {dtypes.name(dtype)}{source}"
            )
        if isinstance(other, TypeSlot):
            other.dtype = self.dtype

    def require(self, allowed: Sequence[dtypes.DType]) -> None:
        # bfloat16 computes as float16 does, widened to float32.
        dtype = dtypes.float16 if self.dtype is dtypes.bfloat16 else self.dtype
        if self.dtype is not None and dtype not in allowed:
            names = ", ".join(map(dtypes.name, allowed))
            raise MXNetError(f"{self.name} is {dtypes.name(self.dtype)}, but must be one of {names}")


def normalize_axis(axis: int, ndim: int) -> int:
    """`axis` counted from the front."""
    if not -ndim <= axis < ndim:
        raise InvalidIndexError(f"axis {axis} is out of range for an array with {ndim} axes")
    return axis % ndim


def distinct_axes(axes: Sequence[int], ndim: int) -> tuple[int, ...]:
    """`axes` counted from the front, in their order. None may come twice."""
    result = tuple(normalize_axis(axis, ndim) for axis in axes)
    if len(set(result)) != len(result):
        raise InvalidValueError(f"the axes {tuple(axes)} name an axis twice")
    return result


@lru_cache(maxsize=1024)
def reduced_axes(ndim: int, axis: tuple[int, ...] | None, exclude: bool = False) -> tuple[int, ...]:
    """The axes that a reduction removes. Naming none means all of them."""
    named = distinct_axes(axis or (), ndim)
    return tuple(item for item in range(ndim) if not named or (item in named) != exclude)


def product(sizes: Iterable[int | None] | None) -> int | None:
    """The product of `sizes`, if all are known."""
    if sizes is None:
        return None
    total = 1
    for size in sizes:
        if size is None:
            return None
        total *= size
    return total


def broadcast(*shapes: Partial) -> Partial:
    """The shape that `shapes` broadcast to, as far as it can be told."""
    ranked = [dims for dims in shapes if dims is not None]
    if len(ranked) < len(shapes):
        return None
    ndim = max(map(len, ranked), default=0)
    result: list[int | None] = []
    for sizes in zip(*((1,) * (ndim - len(dims)) + tuple(dims) for dims in ranked)):
        stretched = set(sizes) - {1, None}
        if len(stretched) > 1:
            raise MXNetError(f"shapes {' and '.join(map(describe, shapes))} cannot be broadcast together")
        result.append(stretched.pop() if stretched else None if None in sizes else 1)
    return tuple(result)


def from_edge(shape: Iterable[int | None] | None, np_shape: bool) -> Partial:
    """A shape in MXNet's notation, where -1 is unknown and, outside NumPy semantics, so are 0 and ()."""
    if shape is None:
        return None
    smallest = 0 if np_shape else 1
    dims = tuple(None if size is None or size < smallest else int(size) for size in shape)
    return dims if dims or np_shape else None


def to_edge(dims: Partial, np_shape: bool) -> Shape | None:
    """The inverse of `from_edge`."""
    if dims is None:
        return None if np_shape else ()
    unknown = -1 if np_shape else 0
    return tuple(unknown if size is None else size for size in dims)
