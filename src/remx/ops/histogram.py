"""Counting values in bins."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import numbered_outputs
from remx.ops.creation import linspace
from remx.registry import NUMBERS, Attrs, Floats, Positive, ShapeSlot, TypeSlot, op, require, same
from remx.scalar import expr
from remx.scalar.evaluate import Evaluator, constant


@cache
def _equal_slots() -> Evaluator:
    """Where a value lies among `count` equal bins. What lies outside them, or is NaN, gets `count`."""
    value, low, high, count = map(expr.variable, range(4))
    slot = expr.apply("minimum", (value - low) * count / (high - low), count - 1)
    return Evaluator([expr.apply("select", (value >= low) & (value <= high) & (slot >= 0), slot, count)])


@op(
    "_histogram",
    "_npi_histogram",
    dtypes=same(NUMBERS),
    omit={"bins": "bin_cnt"},
    outputs=numbered_outputs(2),
    differentiable=False,
)
def histogram(
    data: Tensor, bins: Tensor | None, *, bin_cnt: Positive | None = None, range: Floats | None = None
) -> tuple[Tensor, Tensor]:
    """How many elements fall into each bin, as int64, and the edges of the bins.

    The edges are `bins`, or cut `range` into `bin_cnt` equal parts. A bin holds its left edge, and the last
    one its right edge too. Elements outside all bins are not counted.
    """
    if bins is None:
        assert range is not None and bin_cnt is not None
        low, high = range if range[0] < range[1] else (range[0] - 0.5, range[1] + 0.5)
        edges = linspace(start=low, stop=high, num=bin_cnt + 1, device=data.device)
        numbers = [constant(value, dtypes.float64, data.device) for value in (low, high, bin_cnt)]
        (slots,) = _equal_slots()([data.double().reshape(-1), *numbers], dtypes.float64, data.device)
        return torch.bincount(slots.long(), minlength=bin_cnt + 1)[:-1], edges
    require((bins[1:] >= bins[:-1]).all(), "the edges in bins must rise")
    # Slot 0 is for what lies below the first edge, and the last slot for the rest and for NaN.
    slots = torch.bucketize(data.reshape(-1), bins, right=True)
    counts = torch.bincount(slots, minlength=len(bins) + 1)[1:-1]
    counts[-1] += (data == bins[-1]).count_nonzero()
    return counts, bins


@histogram.shapes
def _(data: ShapeSlot, bins: ShapeSlot | None, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    require((attrs.bin_cnt is None) == (attrs.range is None), "bin_cnt and range must be given together")
    if bins is None:
        require(
            len(attrs.range) == 2 and -math.inf < attrs.range[0] <= attrs.range[1] < math.inf,
            f"range {attrs.range} must be two finite numbers, the smaller first",
        )
    else:
        bins.require_rank(1)
    out[1].unify(bins or (attrs.bin_cnt + 1,))
    if (edges := out[1][0]) is not None:
        require(edges >= 2, f"bins must hold at least 2 edges, but holds {edges}")
        out[0].unify((edges - 1,))


@histogram.dtypes
def _(data: TypeSlot, bins: TypeSlot | None, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    out[0].unify(dtypes.int64)
    out[1].unify(data)
    if bins is not None:
        bins.unify(data)
    data.require(NUMBERS)
