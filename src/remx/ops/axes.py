"""What the operators that select, move or reduce axes share."""

from collections.abc import Container, Iterable, Mapping
from typing import TypeVar

import numpy as np

from remx.core.errors import InvalidValueError, MXNetError
from remx.core.shapes import describe
from remx.registry import Shape, ShapeSlot, normalize_axis

T = TypeVar("T")


def replaced(dims: Iterable[T], changes: Mapping[int, T]) -> tuple[T, ...]:
    """`dims` with new sizes for some axes."""
    return tuple(changes.get(axis, size) for axis, size in enumerate(dims))


def collapsed(dims: Iterable[T], axes: Container[int], keepdims: bool = True) -> tuple[T | int, ...]:
    """`dims` after a reduction over `axes`: with the size 1 there, or without those axes."""
    return tuple(
        1 if axis in axes else size for axis, size in enumerate(dims) if keepdims or axis not in axes
    )


def set_size(slot: ShapeSlot, axis: int, size: int | None) -> None:
    """Learn the size of one axis of a shape whose rank is known."""
    if slot.dims is not None and size is not None:
        slot.unify(replaced(slot.dims, {normalize_axis(axis, len(slot.dims)): size}))


def tie(first: ShapeSlot, second: ShapeSlot, pairs: Iterable[tuple[int, int]]) -> None:
    """Learn that each pair, an axis of `first` and one of `second`, has one size."""
    for ours, theirs in pairs:
        set_size(second, theirs, first[ours])
        set_size(first, ours, second[theirs])


def tie_others(first: ShapeSlot, second: ShapeSlot, axes: Iterable[int]) -> None:
    """Learn that two shapes have one rank and are equal outside `axes`."""
    for source, target in ((first, second), (second, first)):
        if source.dims is not None:
            free = {normalize_axis(axis, len(source.dims)): None for axis in axes}
            target.unify(replaced(source.dims, free))


def at_least(slot: ShapeSlot, ndim: int) -> None:
    """Refuse a shape with fewer than `ndim` axes."""
    if slot.dims is not None and len(slot.dims) < ndim:
        raise InvalidValueError(
            f"{slot.name} must have at least {ndim} {'axis' if ndim == 1 else 'axes'}, but has {slot.ndim}"
        )


def require_filled(slot: ShapeSlot) -> None:
    """Refuse a shape with an empty axis other than the first."""
    if slot.dims is not None and 0 in slot.dims[1:]:
        raise MXNetError(f"{slot.name} has shape {describe(slot.dims)}, but only its batch may be empty")


def numbered_outputs(count: int) -> list[str]:
    """The usual names of `count` outputs."""
    return ["output"] if count == 1 else [f"output{position}" for position in range(count)]


def stand_in(shape: Shape) -> np.ndarray:
    """An array of `shape` that takes no memory, on which NumPy's views work out a shape and check axes."""
    return np.broadcast_to(np.False_, shape)
