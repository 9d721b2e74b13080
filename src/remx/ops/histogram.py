"""Counting values in bins."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import numbered_outputs
from remx.registry import NUMBERS, Attrs, Floats, Positive, ShapeSlot, TypeSlot, op, require, same
from remx.scalar import expr
from remx.scalar.evaluate import Evaluator, constant
from remx.scalar.functions import minimum, where

# Bins of at least this many roundings of their edges are told apart by arithmetic.
_LEAST_WIDTH = 32


@cache
def _nearest_edge() -> Evaluator:
    """The number of the nearest of `count` + 1 evenly spaced edges, with a fraction to drop. NaN gets 0."""
    value, low, scale, count = map(expr.variable, range(4))
    place = (value - low) * scale + 0.5
    return Evaluator([where(place > 0, minimum(place, count), 0)])


def _even_edges(low: float, high: float, count: int, device: torch.device) -> Tensor:
    # Dividing last makes the fourth of ten edges from 0 to 1 the number 0.3.
    edges = torch.arange(count + 1, dtype=dtypes.float64, device=device) * (high - low) / count + low
    edges[-1] = high
    return edges


def _edges_reached(values: Tensor, edges: Tensor, low: float, high: float) -> Tensor:
    """How many of the `edges`, spaced evenly from `low` to `high` and rounded, each value reaches."""
    count, limits = len(edges) - 1, torch.finfo(edges.dtype)
    rounding = max(abs(low), abs(high), limits.tiny / limits.eps) * limits.eps
    if not _LEAST_WIDTH * rounding * count < high - low < limits.max:
        return torch.bucketize(values, edges, right=True)
    wide = values.to(dtypes.widened(values.dtype))
    numbers = [constant(number, wide.dtype, wide.device) for number in (low, count / (high - low), count)]
    nearest = _nearest_edge()([wide, *numbers], wide.dtype, wide.device)[0].int()
    # In place, since ATen does not vectorize a comparison that gives booleans.
    return nearest.add_(edges.index_select(0, nearest).le_(values).int())


def _between(reached: Tensor, edges: int) -> Tensor:
    """The count of each bin. What reaches no edge or all of them lies outside, and so does NaN."""
    return torch.bincount(reached, minlength=edges + 1)[1:-1]


@op(
    "_histogram",
    "_npi_histogram",
    dtypes=same(NUMBERS),
    omit={"bins": "bin_cnt"},
    outputs=numbered_outputs(2),
    differentiable=False,
    widen=False,
)
def histogram(
    data: Tensor, bins: Tensor | None, *, bin_cnt: Positive | None = None, range: Floats | None = None
) -> tuple[Tensor, Tensor]:
    """How many elements fall into each bin, as int64, and the edges of the bins.

    The edges are `bins`, or cut `range` into `bin_cnt` equal parts. A bin holds its left edge, and the last
    one its right edge too. Elements outside all bins are not counted.
    """
    values = data.reshape(-1)
    if bins is None:
        assert range is not None and bin_cnt is not None
        low, high = range if range[0] < range[1] else (range[0] - 0.5, range[1] + 0.5)
        values = values if values.is_floating_point() else values.double()
        bins = _even_edges(low, high, bin_cnt, data.device).to(values.dtype)
        ends = torch.cat([bins[:-1], bins[-1:].nextafter(bins.new_tensor(math.inf))])
        return _between(_edges_reached(values, ends, low, high), len(bins)), bins
    require((bins[1:] >= bins[:-1]).all(), "the edges in bins must rise")
    counts = _between(torch.bucketize(values, bins, right=True), len(bins))
    counts[-1] += (values == bins[-1]).count_nonzero()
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
