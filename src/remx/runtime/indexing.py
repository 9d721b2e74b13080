"""`x[key]` and `x[key] = value`, by NumPy's rules.

Outside `mx.np`, a 0-d result has shape (1,) and every index array holds positions, never a mask.
"""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidIndexError, InvalidValueError
from remx.core.sparse import dense
from remx.core.state import state
from remx.registry.pullback import Linear
from remx.runtime import tape
from remx.runtime.array import A, Array, apart, wrap
from remx.runtime.conversion import to_tensor
from remx.runtime.invoke import apply, assign, before_overwriting

_EVERYTHING = slice(None)
_PLAIN_BOUNDS = {int, type(None)}


class BadKeyError(InvalidIndexError, ValueError):
    """Something that is no index: an `IndexError` to NumPy, and a `ValueError` to `mx.nd`."""


@dataclass(frozen=True)
class _Selection:
    """A key in three stages that ATen understands: a view, reversed axes, then index arrays."""

    basic: tuple[Any, ...]
    flipped: tuple[int, ...]
    advanced: tuple[Any, ...] | None

    def read(self, tensor: Tensor) -> Tensor:
        view = tensor[self.basic]
        view = view.flip(self.flipped) if self.flipped else view
        if self.advanced is None:
            return view
        if view.requires_grad:  # the gradients of repeated positions are summed, which float16 must not do
            return view.to(dtypes.widened(view.dtype))[self.advanced].to(view.dtype)
        return view[self.advanced]

    def write(self, tensor: Tensor, value: Tensor) -> None:
        view = tensor[self.basic]
        staged = view.flip(self.flipped) if self.flipped else view
        if self.advanced is None:
            staged.copy_(_fitted(value, staged.shape))
        else:
            staged[self.advanced] = _fitted(value, self._advanced_shape(view))
        if self.flipped:
            view.copy_(staged.flip(self.flipped))

    def _advanced_shape(self, view: Tensor) -> torch.Size:
        assert self.advanced is not None
        shape = next(item.shape for item in self.advanced if isinstance(item, Tensor))
        axes = [axis for axis, item in enumerate(self.advanced) if isinstance(item, Tensor)]
        rest = [size for axis, size in enumerate(view.shape) if axis not in axes]
        place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        return torch.Size([*rest[:place], *shape, *rest[place:]])


def _fitted(value: Tensor, shape: torch.Size) -> Tensor:
    original = tuple(value.shape)
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    try:
        return value.expand(shape)
    except RuntimeError:
        raise InvalidValueError(
            f"cannot assign shape {original} to a selection of shape {tuple(shape)}"
        ) from None


def _item(item: Any, numpy: bool, device: torch.device) -> Any:
    """One part of a key as None, Ellipsis, a slice, an integer, or an int64 or bool tensor."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, Array):
        tensor = dense(item._tensor).to(device)
    elif isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    elif isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
        try:
            values = np.asarray(item)
        except ValueError as error:
            raise BadKeyError(f"an index array must be rectangular: {error}") from None
        if values.dtype.kind not in "biuf":
            raise InvalidIndexError(f"an index array must hold numbers, not {values.dtype}")
        tensor = to_tensor(values, dtypes.boolean if values.dtype == bool else dtypes.int64, device)
    else:
        raise BadKeyError(f"cannot index with {item!r} of type {type(item).__name__}")
    return tensor if numpy and tensor.dtype is dtypes.boolean else tensor.long()


def _width(item: Any) -> int:
    """How many axes of the array this part of a key stands for."""
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.boolean else 1


def _bound(value: Any) -> int | None:
    if isinstance(value, Array):
        return int(value._tensor.item())
    return None if value is None else operator.index(value)


def _check_range(low: int, high: int, axis: int, size: int) -> None:
    if low < -size or high >= size:
        bad = low if low < -size else high
        raise InvalidIndexError(f"index {bad} is out of bounds for axis {axis} with size {size}")


def _select(tensor: Tensor, key: Any, numpy: bool) -> _Selection:
    items = [_item(item, numpy, tensor.device) for item in (key if isinstance(key, tuple) else (key,))]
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
            steps = range(
                *slice(*map(_bound, (item.start, item.stop, item.step))).indices(tensor.shape[axis])
            )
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
    return _Selection(tuple(basic), tuple(flipped), _broadcast_together(advanced) if fancy else None)


def _parted_by_ellipsis(items: list[Any]) -> bool:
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


def _rows(tensor: Tensor, key: Any) -> Tensor | None:
    """The view for the commonest keys, `x[i]` and `x[a:b]`, found without taking the key apart."""
    if type(tensor) is not Tensor or not tensor.ndim:
        return None
    if type(key) is int:
        return tensor[key] if -len(tensor) <= key < len(tensor) else None
    if type(key) is slice and key.step is None and {type(key.start), type(key.stop)} <= _PLAIN_BOUNDS:
        first, last, _ = key.indices(len(tensor))
        return tensor[first:last]
    return None


def read(array: A, key: Any) -> A:
    """`array[key]`. It is a view when the selection is one contiguous run, and otherwise a copy."""
    lifted = not (array._numpy or state.np_shape)
    if not state.recording and (rows := _rows(array._tensor, key)) is not None:
        return wrap(type(array), rows.view(1) if lifted and rows.ndim == 0 else rows, array._context)
    selection = _select(array._tensor, key, array._numpy)

    def pick(tensor: Tensor) -> Tensor:
        picked = selection.read(tensor)
        return picked.reshape(1) if lifted and picked.ndim == 0 else picked

    result = apply("indexing", pick, [array], type(array), alias=selection.advanced is None)
    if tape.source_of(result) is not None and not array._tensor.dtype.is_floating_point:
        # In MXNet integers carry gradients too, which torch does not trace.
        tape.attach(Linear(partial(_scattered, selection, array._tensor.shape)), [array], [result])
    return result


def _scattered(selection: _Selection, shape: torch.Size, gradient: Tensor) -> list[Tensor]:
    places = selection.read(torch.arange(shape.numel(), device=gradient.device).view(shape))
    total = gradient.new_zeros(shape.numel()).index_add_(0, places.reshape(-1), gradient.reshape(-1))
    return [total.view(shape)]


def write(array: Array, key: Any, value: Any) -> None:
    """`array[key] = value`."""
    tensor = array._tensor
    rows = _rows(tensor, key)
    if rows is not None and not state.recording and not isinstance(value, Array):
        rows.copy_(_fitted(to_tensor(value, tensor.dtype, tensor.device), rows.shape))
        return
    selection = _select(tensor, key, array._numpy)
    if state.recording:
        tape.require_writable(array)
    if not isinstance(value, Array):
        selection.write(tensor, to_tensor(value, tensor.dtype, tensor.device))
    elif state.recording and tape.source_of(value) is not None:
        # Views of the array would not learn its new history, and would silently drop the gradient.
        if (
            selection.advanced is not None
            or selection.flipped
            or tensor[selection.basic].numel() < tensor.numel()
        ):
            raise tape.in_place_error(
                "a recorded value cannot be written into a part of an array. Use concat or where"
            )

        def merged(old: Tensor, new: Tensor) -> Tensor:
            selection.write(result := old.clone(), new.to(old.device, old.dtype))
            return result

        assign(array, apply("indexing", merged, before_overwriting([array], [array, value]), type(array)))
    else:
        selection.write(tensor, apart(dense(value._tensor).to(tensor.device, tensor.dtype), tensor))
