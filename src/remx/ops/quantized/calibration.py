"""Choosing a range from a histogram."""

from collections.abc import Sequence

import torch
from torch import Tensor

from remx.core import dtypes
from remx.registry import Attrs, Positive, ShapeSlot, op, require, same

_EMPTY = 1e-4  # stands for the count of a bin that quantizing leaves empty, where the divergence is infinite


@op(
    "_contrib_calibrate_entropy",
    "_npx_contrib_calibrate_entropy",
    dtypes=same([dtypes.float32]),
    outputs=("threshold", "divergence"),
    differentiable=False,
)
def calibrate_entropy(
    hist: Tensor, hist_edges: Tensor, *, num_quantized_bins: Positive = 255
) -> tuple[Tensor, Tensor]:
    """The threshold at which clipping and quantizing lose the least information, and how much that is.

    `hist` has an odd number of bins, with zero in the middle one. Each run of bins around it is a candidate.
    Its Kullback-Leibler divergence is between the run with the outliers added to its ends, and the run
    merged into `num_quantized_bins` groups, each spread evenly over those of its bins that are not empty.
    """
    counts, middle = hist.double(), len(hist) // 2
    radius = torch.arange(num_quantized_bins // 2, middle + 1, device=hist.device)
    start, stop = middle - radius, middle + radius + 1
    groups = torch.arange(num_quantized_bins, device=hist.device)
    width = (stop - start) // num_quantized_bins
    borders = torch.cat([start[:, None] + width[:, None] * groups, stop[:, None]], dim=1)

    # With running totals a candidate costs one term per group, not one per bin.
    mass, filled, own = (
        torch.nn.functional.pad(terms.cumsum(0), (1, 0))
        for terms in (counts, counts.sign(), torch.xlogy(counts, counts))
    )
    merged = mass[borders].diff()
    level = merged / filled[borders].diff().clamp(min=1)
    loss = own[stop] - own[start] - torch.xlogy(merged, level).sum(1)
    for end, group, outliers in ((start, 0, mass[start]), (stop - 1, -1, mass[-1] - mass[stop])):
        inside = counts[end]
        spread = torch.where(inside > 0, level[:, group], _EMPTY)
        loss += torch.xlogy(inside + outliers, (inside + outliers) / spread)
        loss -= torch.xlogy(inside, inside / spread)
    kept = merged.sum(1)
    divergence = torch.where(kept > 0, loss / mass[-1] + (kept / mass[-1]).log(), torch.inf)
    best = divergence.argmin().reshape(1)
    return hist_edges[stop[best]], divergence[best]


@calibrate_entropy.shapes
def _(hist: ShapeSlot, hist_edges: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    hist.require_rank(1)
    if (bins := hist[0]) is not None:
        require(
            bins % 2 and bins >= attrs.num_quantized_bins,
            f"hist has {bins} bins, but needs an odd number, and at least {attrs.num_quantized_bins}",
        )
        hist_edges.unify((bins + 1,))
    for slot in out:
        slot.unify((1,))
