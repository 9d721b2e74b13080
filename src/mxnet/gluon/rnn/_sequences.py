"""Sequences as one tensor with a time axis, or as a list with a tensor for each step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._expect import expect
from ...ndarray import NDArray
from ...util import is_np_shape
from .._tensors import Namespace, Tensor, namespace_of, operators, tensor_types


def _format_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int, Namespace, int]:
    """The sequence, its time axis in `layout`, its operator module and its batch size (unknown for symbols).

    `merge` asks for one tensor if True, a list of steps if False, and the form it came in if None.
    """
    expect(inputs is not None, "unroll needs inputs. Create variables for a symbolic sequence.")
    expect("T" in layout and "N" in layout, f"The layout {layout!r} needs a time axis T and a batch axis N.")
    axis = layout.index("T")
    if isinstance(inputs, tensor_types):
        F, given = namespace_of(inputs), in_layout or layout
        batch_size = _length_along(inputs, given.index("N"))
        if merge is False:
            return split_steps(F, inputs, length, given.index("T")), axis, F, batch_size
        if given.index("T") != axis:
            inputs = operators(F).swapaxes(inputs, dim1=axis, dim2=given.index("T"))
        return inputs, axis, F, batch_size
    expect(len(inputs) > 0 and length in (None, len(inputs)), f"Expected {length} steps, got {len(inputs)}.")
    F = namespace_of(inputs[0])
    sequence = operators(F).stack(*inputs, axis=axis) if merge else inputs
    return sequence, axis, F, _length_along(inputs[0], 0)


def _length_along(tensor: Tensor, axis: int) -> int:
    if isinstance(tensor, NDArray):
        return tensor.shape[axis]
    return -1 if is_np_shape() else 0


def split_steps(F: Namespace, sequence: Tensor, length: int | None, axis: int) -> list[Tensor]:
    """The `length` steps along `axis`, each without that axis."""
    if isinstance(sequence, NDArray):
        steps = sequence.shape[axis]
        expect(length in (None, steps), f"Expected {length} steps along axis {axis}, got {sequence.shape}.")
        length = steps
    else:
        expect(len(sequence.list_outputs()) == 1, "unroll takes one symbol or a list of them, not a group.")
        expect(length is not None, "Splitting a symbol into steps needs their number.")
    parts = operators(F).split(sequence, axis=axis, num_outputs=length, squeeze_axis=1)
    return [parts] if length == 1 and not isinstance(parts, list) else list(parts)


def _mask_sequence_variable_length(
    F: Namespace, data: Any, length: int, valid_length: Tensor, time_axis: int, merge: bool | None
) -> Any:
    """`data` with zeros after each sample's valid length: one tensor if `merge`, and a list if not."""
    whole = data if isinstance(data, tensor_types) else operators(F).stack(*data, axis=time_axis)
    masked = operators(F).SequenceMask(whole, valid_length, use_sequence_length=True, axis=time_axis)
    return masked if merge else split_steps(F, masked, length, time_axis)


def _reverse_sequences(
    sequences: Sequence[Tensor], unroll_step: int, valid_length: Tensor = None
) -> list[Tensor]:
    """The list of steps backwards. With `valid_length`, each sample's padding stays at the end."""
    if valid_length is None:
        return list(sequences)[::-1]
    F = operators(namespace_of(sequences[0]))
    backwards = F.SequenceReverse(F.stack(*sequences, axis=0), valid_length, use_sequence_length=True)
    return split_steps(F, backwards, unroll_step, 0)


def last_valid_states(
    F: Namespace, history: Sequence[Sequence[Tensor]], valid_length: Tensor
) -> list[Tensor]:
    """From the states after every step, those after each sample's last valid one."""
    F = operators(F)
    return [
        F.SequenceLast(F.stack(*steps, axis=0), valid_length, use_sequence_length=True, axis=0)
        for steps in zip(*history)
    ]


def _get_begin_state(cell: Any, F: Namespace, begin_state: Any, inputs: Any, batch_size: int) -> Any:
    """`begin_state`, or if that is None zeros with the context and type of `inputs`."""
    if begin_state is not None:
        return begin_state
    first = inputs if isinstance(inputs, tensor_types) else inputs[0]
    if isinstance(first, NDArray):
        like = {"ctx": first.ctx, "dtype": first.dtype}
    else:  # a symbol has no type yet, but must come to have that of the weights
        like = {"dtype": next((item.dtype for item in cell.collect_params().values()), None)}
    return cell.begin_state(func=F.zeros, batch_size=batch_size, **like)
