"""What loops need between their steps, eager or symbolic: cutting arrays up, and joining the results."""

from collections.abc import Sequence
from typing import Any

import torch

from remx.core import dtypes
from remx.core.errors import MXNetError
from remx.core.sparse import Storage, dense
from remx.core.state import state
from remx.registry.pullback import Gradients, Linear
from remx.runtime import tape
from remx.runtime.array import Array, dense_class, wrap


def _record(function: Any, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
    if state.recording and any(map(tape.source_of, inputs)):
        tape.attach(Linear(function), inputs, outputs)


def step_count(name: str, data: Sequence[Array]) -> int:
    """The length that all of `data` have."""
    lengths = {tuple(array._tensor.shape[:1]) for array in data}
    if len(lengths) != 1 or () in lengths:
        shapes = [tuple(array._tensor.shape) for array in data]
        raise MXNetError(f"{name}: data must be arrays with one length, but the shapes are {shapes}")
    return lengths.pop()[0]


def unstack(array: Array) -> list[Any]:
    """A view of each `array[i]`. They are recorded as one step, so that their gradient is one array."""
    tensor = dense(array._tensor)
    shape = tensor.shape
    if tensor.ndim == 1 and not (array._numpy or state.np_shape):
        tensor = tensor.unsqueeze(1)
    zero = tensor.new_zeros(()).expand(tensor.shape[1:])

    def gradient(*heads: Storage | None) -> Gradients:
        parts = [zero if head is None else dense(head).to(zero.dtype) for head in heads]
        return [torch.stack(parts).reshape(shape)]

    kind = dense_class(array)
    items = [wrap(kind, item, array._context) for item in tensor.unbind()]
    _record(gradient, [array], items)
    return items


def stack(name: str, items: Sequence[Array], length: int) -> Any:
    """One output of every step along a new first axis, which zeros fill up to `length`."""
    tensors, count = [dense(item._tensor) for item in items], len(items)
    first = tensors[0]
    for step, tensor in enumerate(tensors):
        if tensor.shape != first.shape or tensor.dtype is not first.dtype:
            raise MXNetError(
                f"{name}: an output is {dtypes.name(first.dtype)} {tuple(first.shape)} in step 0, "
                f"but {dtypes.name(tensor.dtype)} {tuple(tensor.shape)} in step {step}"
            )
    try:
        whole = first.new_empty((length, *first.shape))
    except RuntimeError as error:
        raise MXNetError(f"{name}: cannot hold the outputs of {length} steps: {error}") from None
    torch.stack(tensors, out=whole[:count])
    whole[count:] = 0
    result = wrap(dense_class(items[0]), whole, items[0]._context)
    _record(lambda head: dense(head)[:count].unbind(), items, [result])
    return result


def depending_on(inputs: Sequence[Array], results: Sequence[Array]) -> list[Array]:
    """`results`, recorded so that an input which no step has used gets a gradient of zero."""
    count = len(inputs)
    outputs = [wrap(Array, array._tensor, array._context) for array in results]
    _record(lambda *heads: [*heads, *[None] * count], [*results, *inputs], outputs)
    return outputs


def truth(name: str, condition: Any) -> bool:
    """The value of a condition: an array with one element, or anything that Python can test."""
    if not isinstance(condition, Array):
        return bool(condition)
    tensor = dense(condition._tensor)
    if tensor.numel() != 1:
        raise MXNetError(f"{name}: the condition must have one element, but has shape {tuple(tensor.shape)}")
    return bool(tensor)
