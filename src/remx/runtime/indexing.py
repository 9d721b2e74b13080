"""`x[key]` and `x[key] = value`, by NumPy's rules.

Outside `mx.np`, a 0-d result has shape (1,) and every index array holds positions, never a mask.
"""

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidIndexError, MXNetError
from remx.core.sparse import dense
from remx.core.state import state
from remx.ops.index.selection import Selection, fitted, select
from remx.registry.pullback import Linear
from remx.runtime import tape
from remx.runtime.array import A, Array, apart, wrap
from remx.runtime.conversion import to_tensor
from remx.runtime.invoke import apply, assign, before_overwriting

_PLAIN_BOUNDS = {int, type(None)}


class BadKeyError(InvalidIndexError, ValueError):
    """Something that is no index: an `IndexError` to NumPy, and a `ValueError` to `mx.nd`."""


def _item(item: Any, numpy: bool, device: torch.device) -> Any:
    """One part of a key as None, Ellipsis, a slice, an integer, or an int64 or bool tensor."""
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        return slice(_bound(item.start), _bound(item.stop), _bound(item.step))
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


def _bound(value: Any) -> int | None:
    if isinstance(value, Array):
        if (tensor := dense(value._tensor)).numel() != 1:
            raise BadKeyError(f"a bound of a slice must be one number, but has shape {tuple(tensor.shape)}")
        return int(tensor.item())
    return None if value is None else operator.index(value)


def _select(tensor: Tensor, key: Any, numpy: bool) -> Selection:
    items = key if isinstance(key, tuple) else (key,)
    return select(tensor, [_item(item, numpy, tensor.device) for item in items])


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


def is_traced(*values: Any) -> bool:
    """Whether one of `values`, or an item of a key among them, belongs to the graph being traced."""
    items = (item for value in values for item in (value if isinstance(value, tuple) else (value,)))
    return any(isinstance(item, Array) and state.trace.find(item) is not None for item in items)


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
        shape = array._tensor.shape
        tape.attach(Linear(lambda gradient: [selection.scattered(shape, gradient)]), [array], [result])
    return result


def write(array: Array, key: Any, value: Any) -> None:
    """`array[key] = value`."""
    if state.trace is not None and is_traced(array, key, value):
        raise MXNetError(
            "Inplace operations (+=, -=, x[:]=, etc) are not supported on arrays that are being traced. "
            "Build the result with where or concatenate"
        )
    tensor = array._tensor
    rows = _rows(tensor, key)
    if rows is not None and not state.recording and not isinstance(value, Array):
        rows.copy_(fitted(to_tensor(value, tensor.dtype, tensor.device), rows.shape))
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

        assign(
            array,
            apply("indexing", selection.merged, before_overwriting([array], [array, value]), type(array)),
        )
    else:
        selection.write(tensor, apart(dense(value._tensor).to(tensor.device, tensor.dtype), tensor))


def rewrite(array: Array, key: Any, value: Any) -> None:
    """A recorded `array[key] = value`. The array moves to new memory, since backward may need the old."""
    tensor = array._tensor
    if not isinstance(value, Array):
        value = wrap(Array, to_tensor(value, tensor.dtype, tensor.device), array._context)
    selection, given = _select(tensor, key, array._numpy), value._tensor
    new = wrap(Array, tensor.clone(), array._context)
    selection.write(new._tensor, given.to(tensor.device, tensor.dtype))
    origins, sizes = selection.origins(tensor, given), [tensor.numel(), given.numel()]
    layouts = [(item.shape, item.device, item.dtype) for item in (tensor, given)]

    def pull(gradient: Tensor) -> list[Tensor]:
        parts = origins.scattered(torch.Size([sum(sizes)]), gradient).split(sizes)
        return [part.reshape(shape).to(device, dtype) for part, (shape, device, dtype) in zip(parts, layouts)]

    tape.attach(Linear(pull), [array, value], [new])
    array._tensor, array._source, array._reader = new._tensor, new._source, None
