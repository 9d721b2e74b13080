"""The samplers of `mx.np.random` and `npx.random` that choose among categories."""

import math

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.ops.axes import at_least
from remx.ops.random.choices import randint
from remx.ops.random.family import check, not_negative, positive
from remx.registry import (
    ALL,
    NUMBERS,
    Attrs,
    DType,
    Floats,
    Ints,
    NonNegative,
    Positive,
    ShapeSlot,
    TypeSlot,
    op,
    require,
    same,
)


def _choice_inputs(attrs: Attrs) -> int:
    return (attrs.a is None) + attrs.weighted


@op(
    "_npi_choice",
    dtypes=same(ALL, free=["input1", "input2"], out=dtypes.int64),
    omit={
        "input1": lambda attrs: _choice_inputs(attrs) < 1,
        "input2": lambda attrs: _choice_inputs(attrs) < 2,
    },
    differentiable=False,
)
def choice(
    input1: Tensor | None = None,
    input2: Tensor | None = None,
    *,
    a: Positive | None,
    size: Ints | None = None,
    ctx: Context | None = None,
    replace: bool = True,
    weighted: bool = False,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """Positions below `a`, or in the first input. With `weighted` the last input gives their odds."""
    arrays = [item for item in (input1, input2) if item is not None]
    length, count = a or len(arrays[0]), math.prod(size or ())
    if count == 0:
        return torch.zeros(size or (), dtype=dtypes.int64, device=device)
    if weighted:
        odds = arrays[-1].double()
        not_negative("p", odds)
        require(odds.count_nonzero() >= (1 if replace else count), "p has too few entries above 0")
        drawn = torch.multinomial(odds, count, replace, generator=generator)
    elif replace:
        drawn = randint(
            low=0, high=length, shape=(count,), dtype=dtypes.int64, device=device, generator=generator
        )
    else:
        drawn = torch.randperm(length, device=device, generator=generator)[:count].clone()
    return drawn.reshape(size or ())


@choice.shapes
def _(input1: ShapeSlot | None, input2: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(attrs.size or ())
    length = ShapeSlot("a", (attrs.a,))
    for slot in filter(None, (input1, input2)):
        slot.unify(length)
    count, available = math.prod(attrs.size or ()), length[0]
    if available is not None and (available == 0 or not attrs.replace):
        require(count <= available, f"cannot draw {count} different ones out of {available}")


def _counts(trials: Tensor, odds: Tensor, generator: torch.Generator) -> Tensor:
    """How often each category of the last axis comes up, by splitting the trials between halves in turn."""
    categories = odds.shape[-1]
    levels = [torch.nn.functional.pad(odds, (0, (1 << (categories - 1).bit_length()) - categories))]
    while levels[-1].shape[-1] > 1:
        levels.append(levels[-1].unflatten(-1, (-1, 2)).sum(-1))
    counts = trials.unsqueeze(-1)
    for whole, halves in zip(levels[::-1], levels[-2::-1]):
        share = (halves[..., ::2] / whole).nan_to_num(0).expand(counts.shape)
        first = torch.binomial(counts.contiguous(), share.contiguous(), generator)
        counts = torch.stack([first, counts - first], -1).flatten(-2)
    return counts[..., :categories]


@op(
    "_npi_multinomial",
    dtypes=same(ALL, free=["a"], out=dtypes.int64),
    omit={"a": lambda attrs: attrs.pvals is not None},
    differentiable=False,
    widen=False,
)
def multinomial(
    a: Tensor | None = None,
    *,
    n: NonNegative,
    pvals: Floats | None = None,
    size: Ints | None = None,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """How often each category comes up in `n` trials. The last has the probability that the rest leave."""
    odds = torch.tensor(pvals, dtype=dtypes.float64, device=device) if a is None else a.double()
    if not len(odds):
        return odds.new_zeros((*(size or ()), 0))
    not_negative("pvals", odds)
    rest = 1 - odds[:-1].sum(0, keepdim=True)
    slack = torch.finfo(a.dtype).eps if a is not None and a.is_floating_point() else 0
    check("the sum of pvals without the last", 1 - rest, "at most 1", lambda x: x <= 1 + max(slack, 1e-12))
    return _counts(odds.new_full(size or (), n), torch.cat([odds[:-1], rest.clamp(min=0)]), generator)


@multinomial.shapes
def _(a: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    odds = a or ShapeSlot("pvals", (len(attrs.pvals),))
    odds.require_rank(1)
    out.unify((*(attrs.size or ()), odds[0]))


@op("_npi_random_multinomial", "_npx__random_multinomial", dtypes=same(NUMBERS), differentiable=False)
def multinomials(
    n: Tensor,
    p: Tensor,
    *,
    shape: Ints = (),
    ctx: Context | None = None,
    dtype: DType | None = None,
    generator: torch.Generator,
) -> Tensor:
    """For each `n` and row of `p`, draws of `shape`: how often each category comes up in that many trials."""
    check("n", n, "a whole number, at least 0", lambda x: (x >= 0) & (x % 1 == 0))
    not_negative("p", p)
    positive("the sum of a row of p", p.sum(-1))
    aligned = (*n.shape, *(1,) * len(shape))
    trials = n.double().reshape(aligned).expand((*n.shape, *shape))
    return _counts(trials, p.double().reshape(*aligned, p.shape[-1]), generator)


@multinomials.dtypes
def _(n: TypeSlot, p: TypeSlot, out: TypeSlot, attrs: Attrs) -> None:
    out.unify(attrs.dtype or dtypes.float32)
    for slot in (n, p, out):
        slot.require(NUMBERS)


@multinomials.shapes
def _(n: ShapeSlot, p: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(p, 1)
    if p.dims is not None:
        n.unify(p.dims[:-1])
        out.unify((*p.dims[:-1], *attrs.shape, p[-1]))
