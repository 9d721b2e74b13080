"""Looking at, and clearing, many gradients in one call."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, TypeRule, TypeSlot, op, require


def _any_floats(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    for slot in inputs:
        slot.require(FLOATS)
    for slot in outputs:
        slot.unify(dtypes.float32)


def _arrays(attrs: Attrs) -> list[str]:
    return [f"array_{number}" for number in range(attrs.num_arrays)]


def _one_flag(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    outputs[0].unify((1,))


_SUMMARY: dict[str, Any] = {"dtypes": TypeRule(FLOATS, _any_floats), "differentiable": False}


@op("multi_all_finite", "_npi_multi_all_finite", shapes=_one_flag, inputs=_arrays, widen=False, **_SUMMARY)
def multi_all_finite(*data: Tensor, num_arrays: Positive = 1, init_output: bool = True) -> Tensor:
    """`[1]` if no array holds an infinity or NaN, otherwise `[0]`.

    `init_output=False`, which would build on the answer already in `out`, is not supported.
    """
    require(init_output, "init_output=False is not supported; multiply the answers of separate calls")
    # The extremes, which hand on a NaN, take a tenth of the time of a test of each element.
    extremes = [end for array in data if array.numel() for end in array.aminmax()]
    return torch.stack(extremes or [data[0].new_zeros(())]).isfinite().all().reshape(1)


@op("all_finite", "_npi_all_finite", shapes=_one_flag, widen=False, **_SUMMARY)
def all_finite(data: Tensor, *, init_output: bool = True) -> Tensor:
    """`multi_all_finite` of one array."""
    return multi_all_finite(data, init_output=init_output)


@op(inputs=_arrays, **_SUMMARY)
def multi_sum_sq(*data: Tensor, num_arrays: Positive) -> Tensor:
    """The sum of the squares of each array, as a float32 vector."""
    return torch.stack([array.square().sum().float() for array in data])


@multi_sum_sq.shapes
def _(data: list[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((attrs.num_arrays,))


@op(inputs=_arrays, state=_arrays, outputs=(), widen=False, **_SUMMARY)
def reset_arrays(*data: Tensor, num_arrays: Positive) -> list[Tensor]:
    """Set every array to zero, in place. There is no output."""
    return [array.zero_() for array in data]
