"""Evaluating a curve: a polynomial, or straight lines between points."""

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.numpy.promotion import alike, promoting
from remx.registry import NUMBERS, Attrs, ShapeSlot, op, require, same


@op("_npi_polyval", dtypes=promoting(NUMBERS))
def polyval(p: Tensor, x: Tensor) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at each `x`."""
    p, x = alike(p, x)
    total = torch.zeros_like(x)
    for coefficient in p.reshape(-1):
        total = total * x + coefficient
    return total


@polyval.shapes
def _(p: ShapeSlot, x: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require((p.ndim or 0) <= 1, f"p must be a vector, but has shape {p.dims}")
    out.unify(x)


@op("_npi_interp", dtypes=same(NUMBERS, free=["fp", "x"], out=dtypes.float64), omit={"x": "x_is_scalar"})
def interp(
    xp: Tensor,
    fp: Tensor,
    x: Tensor | None,
    *,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
    x_scalar: float = 0,
    x_is_scalar: bool = False,
) -> Tensor:
    """The straight lines through the points (xp, fp), whose `xp` rise, at each `x`, as float64.

    Outside them it is `left` or `right`, by default the nearest value. With a `period` the curve repeats.
    """
    xp, fp = xp.double(), fp.double()
    x = xp.new_tensor(x_scalar) if x is None else x.double()
    if period is not None:
        span, left, right = abs(period), None, None
        x, (xp, order) = x % span, (xp % span).sort(stable=True)
        xp, fp = torch.cat([xp[-1:] - span, xp, xp[:1] + span]), fp[torch.cat([order[-1:], order, order[:1]])]
    after = torch.searchsorted(xp.detach(), x.detach().contiguous(), right=True)
    low, high = (after - 1).clamp(min=0), after.clamp(max=len(xp) - 1)
    flat = (low == high) | (x == xp[low])  # there an infinite neighbour must not matter
    slope = torch.where(flat, 0, fp[high] - fp[low]) / torch.where(flat, 1, xp[high] - xp[low])
    result = fp[low] + slope * torch.where(flat, 0, x - xp[low])
    for outside, value in ((x < xp[0], left), (x > xp[-1], right)):
        result = result if value is None else result.masked_fill(outside, value)
    return torch.where(x.isnan(), x, result)


@interp.shapes
def _(xp: ShapeSlot, fp: ShapeSlot, x: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    xp.require_rank(1)
    fp.unify(xp)
    require(xp[0] != 0, "xp must hold at least one point")
    require(attrs.period != 0, "period must not be 0")
    out.unify(() if x is None else x)
