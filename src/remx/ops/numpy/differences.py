"""Differences between neighbours in `mx.np`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.axes import replaced
from remx.ops.creation import element
from remx.registry import ALL, NUMBERS, Attrs, NonNegative, Shape, normalize_axis, op, same


@op("_npi_diff", dtypes=same(ALL))
def diff(a: Tensor, *, n: NonNegative = 1, axis: int = -1) -> Tensor:
    """Each item less the one before it along `axis`, `n` times over. For booleans, whether they differ."""
    return a.diff(min(n, a.shape[axis]), axis)


@diff.output_shape
def _(a: Shape, attrs: Attrs) -> Shape:
    axis = normalize_axis(attrs.axis, len(a))
    return replaced(a, {axis: max(a[axis] - attrs.n, 0)})


def _inputs(attrs: Attrs) -> list[str]:
    return ["input1", "input2", "input3"][: 1 + attrs.to_begin_arr_given + attrs.to_end_arr_given]


@op("_npi_ediff1d", dtypes=same(NUMBERS, free=["input2", "input3"]), inputs=_inputs)
def ediff1d(
    *data: Tensor,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Tensor:
    """`diff` of the flattened first input, between a beginning and an end: further inputs, or numbers."""
    flat = data[0].reshape(-1)

    def margin(array: Tensor | None, number: float | None) -> list[Tensor]:
        if array is None and number is not None:
            array = element(number, flat.dtype, flat.device)
        return [] if array is None else [array.reshape(-1).to(flat.dtype)]

    before = margin(data[1] if to_begin_arr_given else None, to_begin_scalar)
    after = margin(data[-1] if to_end_arr_given else None, to_end_scalar)
    return torch.cat([*before, flat[1:] - flat[:-1], *after])


@ediff1d.output_shape
def _(data: Sequence[Shape], attrs: Attrs) -> Shape:
    ends = (attrs.to_begin_arr_given, attrs.to_begin_scalar), (attrs.to_end_arr_given, attrs.to_end_scalar)
    numbers = sum(not given and number is not None for given, number in ends)
    return (max(math.prod(data[0]) - 1, 0) + sum(map(math.prod, data[1:])) + numbers,)
