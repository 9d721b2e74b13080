"""NumPy's rules for what a key selects, on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidIndexError, InvalidValueError
from remx.ops.index.positions import last_writes

_EVERYTHING = slice(None)


@dataclass(frozen=True)
class Selection:
    """A key in three stages that ATen understands: a view, reversed axes, then index arrays."""

    basic: tuple[Any, ...]
    flipped: tuple[int, ...]
    advanced: tuple[Any, ...] | None
    may_repeat: bool = True  # masks alone select no element twice

    def read(self, tensor: Tensor) -> Tensor:
        view = tensor[self.basic]
        view = view.flip(self.flipped) if self.flipped else view
        if self.advanced is None:
            return view
        if view.requires_grad:  # the gradients of repeated positions are summed, which float16 must not do
            return view.to(dtypes.widened(view.dtype))[self.advanced].to(view.dtype)
        return view[self.advanced]

    def write(self, tensor: Tensor, value: Tensor) -> None:
        """tensor[key] = value. Of several values for one element, the last stays."""
        view = tensor[self.basic]
        staged = view.flip(self.flipped) if self.flipped else view
        if self.advanced is None:
            staged.copy_(fitted(value, staged.shape))
        else:
            staged[self.advanced] = self._written(view, value)
        if self.flipped:
            view.copy_(staged.flip(self.flipped))

    def scattered(self, shape: torch.Size, gradient: Tensor) -> Tensor:
        """The gradient of `read` from a tensor of `shape`, in any dtype."""
        places = self.read(torch.arange(shape.numel(), device=gradient.device).view(shape))
        terms = gradient.reshape(-1).to(dtypes.widened(gradient.dtype))
        return (
            terms.new_zeros(shape.numel())
            .index_add(0, places.reshape(-1), terms)
            .view(shape)
            .to(gradient.dtype)
        )

    def origins(self, tensor: Tensor, value: Tensor) -> "Selection":
        """What `write` leaves in `tensor`, as a selection from its and then `value`'s flat elements."""
        places = torch.arange(tensor.numel() + value.numel(), device=tensor.device)
        chosen = places[: tensor.numel()].view(tensor.shape)
        self.write(chosen, places[tensor.numel() :].view(value.shape).clone())
        return Selection((), (), (chosen,))

    def merged(self, tensor: Tensor, value: Tensor) -> Tensor:
        """A copy of `tensor` after `write`. Of values for one place only that which stays gets a gradient."""
        both = torch.cat([tensor.reshape(-1), value.reshape(-1).to(tensor.device, tensor.dtype)])
        return self.origins(tensor, value).read(both)

    def _written(self, view: Tensor, value: Tensor) -> Tensor:
        """`value` in the shape of the selection, and the same wherever that names an element again."""
        assert self.advanced is not None
        shape = next(item.shape for item in self.advanced if isinstance(item, Tensor))
        axes = [axis for axis, item in enumerate(self.advanced) if isinstance(item, Tensor)]
        rest = [size for axis, size in enumerate(view.shape) if axis not in axes]
        place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        value = fitted(value, torch.Size([*rest[:place], *shape, *rest[place:]]))
        if not self.may_repeat or not value.numel() or not any(value.stride()[place : place + len(shape)]):
            return value
        flat, count = None, 1
        for axis in axes:
            size = view.shape[axis]
            places = self.advanced[axis] % size
            flat, count = places if flat is None else places.add_(flat, alpha=size), count * size
        assert flat is not None
        if (last := last_writes(flat.reshape(-1), count)) is None:
            return value
        return value.flatten(place, place + len(shape) - 1).index_select(place, last).view(value.shape)


def fitted(value: Tensor, shape: torch.Size) -> Tensor:
    """`value` broadcast for an assignment to `shape`."""
    original = tuple(value.shape)
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    try:
        return value.expand(shape)
    except RuntimeError:
        raise InvalidValueError(
            f"cannot assign shape {original} to a selection of shape {tuple(shape)}"
        ) from None


def _width(item: Any) -> int:
    """How many axes of the array this part of a key stands for."""
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.boolean else 1


def _check_range(low: int, high: int, axis: int, size: int) -> None:
    if low < -size or high >= size:
        bad = low if low < -size else high
        raise InvalidIndexError(f"index {bad} is out of bounds for axis {axis} with size {size}")


def select(tensor: Tensor, items: Sequence[Any]) -> Selection:
    """What `items` select: None, Ellipsis, integers, their slices, and int64 or bool tensors."""
    spare = tensor.ndim - sum(map(_width, items))
    if spare < 0:
        raise InvalidIndexError(f"too many indices for an array of shape {tuple(tensor.shape)}")
    if sum(item is Ellipsis for item in items) > 1:
        raise InvalidIndexError("an index can have only one ellipsis")
    fancy = any(isinstance(item, Tensor) for item in items)
    basic: list[Any] = []
    advanced: list[Any] = []  # one item per axis of the view
    flipped = []
    if fancy and spare == 0 and _parted_by_ellipsis(items):
        # Though empty, it sends the indexed axes to the front. So does an index on a new first axis.
        basic.append(None)
        advanced.append(torch.tensor(0, device=tensor.device))
    axis = 0
    for item in items:
        if item is None or item is Ellipsis:
            basic.append(item)
            advanced += [_EVERYTHING] * (1 if item is None else spare)
            axis += 0 if item is None else spare
        elif isinstance(item, slice):
            steps = range(tensor.shape[axis])[item]
            if steps.step < 0:
                flipped.append(len(advanced))
                steps = steps[::-1]
            basic.append(slice(steps.start, steps[-1] + 1, steps.step) if steps else slice(0, 0))
            advanced.append(_EVERYTHING)
        elif isinstance(item, int):
            _check_range(item, item, axis, tensor.shape[axis])
            # Beside an index array, an integer counts as one too.
            basic.append(_EVERYTHING if fancy else item)
            advanced += [torch.tensor(item, device=tensor.device)] * fancy
        elif item.dtype is dtypes.boolean:
            if item.shape != (covered := tensor.shape[axis : axis + item.ndim]):
                raise InvalidIndexError(f"a mask of shape {tuple(item.shape)} cannot index {tuple(covered)}")
            basic += [_EVERYTHING] * item.ndim or [None]
            advanced += torch.atleast_1d(item).nonzero(as_tuple=True)
        else:
            if item.numel():
                _check_range(int(item.min()), int(item.max()), axis, tensor.shape[axis])
            basic.append(_EVERYTHING)
            advanced.append(item)
        axis += _width(item)
    may_repeat = any(isinstance(item, Tensor) and item.dtype is not dtypes.boolean for item in items)
    return Selection(
        tuple(basic), tuple(flipped), _broadcast_together(advanced) if fancy else None, may_repeat
    )


def _parted_by_ellipsis(items: Sequence[Any]) -> bool:
    places = [place for place, item in enumerate(items) if isinstance(item, Tensor | int)]
    return any(item is Ellipsis for item in items[places[0] : places[-1]])


def _broadcast_together(advanced: list[Any]) -> tuple[Any, ...]:
    arrays = [item for item in advanced if isinstance(item, Tensor)]
    try:
        equal = iter(torch.broadcast_tensors(*arrays))
    except RuntimeError:
        shapes = ", ".join(str(tuple(item.shape)) for item in arrays)
        raise InvalidIndexError(f"index arrays of shapes {shapes} cannot be broadcast together") from None
    return tuple(next(equal) if isinstance(item, Tensor) else item for item in advanced)
