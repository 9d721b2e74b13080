"""Random integers, categories and orders."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.ops.creation import requested_shape
from remx.ops.index.positions import last_exact
from remx.ops.random.weighted import weighted_positions
from remx.registry import (
    ALL,
    FLOATS,
    Attrs,
    DType,
    Ints,
    Positive,
    Shape,
    ShapeSlot,
    TypeSlot,
    op,
    require,
    same,
    same_shape,
)

_INDEX_TYPES = (dtypes.int32, dtypes.int64)
# ATen reduces 32 or 64 random bits modulo the span, which favours small values. Up to here, negligibly.
_SMALL_SPAN = 2**12


@op(
    "_random_randint",
    "_npi_random_randint",
    "random_randint",
    dtypes=same(_INDEX_TYPES),
    shapes=requested_shape,
    differentiable=False,
)
def randint(
    *,
    low: int,
    high: int,
    shape: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType | None = None,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """Integers from [low, high), all equally likely. They are int32 unless `dtype` is int64."""
    dtype = dtype or dtypes.int32
    require(low < high, f"low must be less than high, but they are {low} and {high}")
    limits = torch.iinfo(dtype)
    require(
        limits.min <= low and high - 1 <= limits.max, f"[{low}, {high}) does not fit {dtypes.name(dtype)}"
    )
    span = high - low
    if span <= _SMALL_SPAN:
        return torch.randint(low, high, shape or (), dtype=dtype, device=device, generator=generator)
    # Keep the 64-bit values that lie in a run whose length is a multiple of the span.
    wide = span >= 2**63
    first, last = (low, high - 1) if wide else (-(2**63), 2**64 // span * span - 2**63 - 1)
    bits = torch.empty(shape or (), dtype=dtypes.int64, device=device).random_(
        -(2**63), None, generator=generator
    )
    while count := int((rejected := (bits < first) | (bits > last)).sum()):
        bits[rejected] = bits.new_empty(count).random_(-(2**63), None, generator=generator)
    return bits if wide else bits.remainder_(span).add_(low)


@randint.dtypes
def _(out: TypeSlot, attrs: Attrs) -> None:
    out.unify(attrs.dtype or dtypes.int32)
    out.require(_INDEX_TYPES)


def _categories(
    data: Tensor,
    *,
    shape: Ints = (),
    get_prob: bool = False,
    dtype: DType = dtypes.int32,
    generator: torch.Generator,
) -> Sequence[Tensor]:
    """Positions along the last axis of `data`, drawn with replacement in proportion to its entries.

    Each row gets draws of `shape`. With `get_prob`, a second output holds the logarithm of each drawn entry;
    a gradient flows through it, as policy-gradient methods need.
    """
    rows = data.reshape(math.prod(data.shape[:-1]), data.shape[-1])
    chosen = weighted_positions(rows.detach(), math.prod(shape), generator)
    outputs = [chosen, rows.gather(1, chosen).log()] if get_prob else [chosen]
    return [output.reshape((*data.shape[:-1], *shape)) for output in outputs]


multinomial, categorical = (
    op(
        *names,
        dtypes=same(FLOATS),
        outputs=lambda attrs: ["output0", "output1"] if attrs.get_prob else ["output"],
    )(_categories)
    for names in (
        ("_sample_multinomial", "sample_multinomial"),
        ("_sample_categorical", "_npx__random_categorical", "sample_categorical"),
    )
)


@multinomial.shapes
@categorical.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if data.dims is None:
        return
    require(data.dims and data[-1] != 0, f"data needs a last axis of categories, but has shape {data.dims}")
    dtype = attrs.dtype
    if dtype is not dtypes.boolean:
        largest = last_exact(dtype)
        require((data[-1] or 0) - 1 <= largest, f"{dtypes.name(dtype)} cannot number {data[-1]} categories")
    for slot in out:
        slot.unify((*data.dims[:-1], *attrs.shape))


@multinomial.dtypes
@categorical.dtypes
def _(data: TypeSlot, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    out[0].unify(attrs.dtype)
    out[0].require((*FLOATS, *_INDEX_TYPES, dtypes.uint8))
    if attrs.get_prob:
        out[1].unify(data)
    data.require(FLOATS)


@op(
    "_sample_unique_zipfian",
    dtypes=same([dtypes.int64], out=dtypes.int64),
    outputs=["output0", "output1"],
    differentiable=False,
)
def unique_zipfian(
    *, range_max: Positive, shape: Ints | None = None, device: torch.device, generator: torch.Generator
) -> Sequence[Tensor]:
    """Rows of distinct classes below `range_max`, and how many draws each row took.

    A draw is class c with probability log((c + 2) / (c + 1)) / log(range_max + 1); repeats are dropped.
    """
    rows, wanted = shape or ()
    drawn = torch.empty((rows, 0), dtype=dtypes.int64, device=device)
    while True:
        more = drawn.new_empty((rows, max(drawn.shape[1], 2 * wanted)), dtype=dtypes.float64)
        more.uniform_(0, math.log(range_max + 1), generator=generator).expm1_()
        drawn = torch.cat([drawn, more.long().clamp_(max=range_max - 1)], 1)
        ordered, places = drawn.sort(dim=1, stable=True)
        starts = torch.ones_like(drawn, dtype=dtypes.boolean)
        starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        new = torch.empty_like(starts).scatter_(1, places, starts)
        if (new.sum(1) >= wanted).all():
            needed = new.cumsum(1) - new.long() < wanted
            return drawn[new & needed].reshape(rows, wanted), needed.sum(1)


@unique_zipfian.output_shape
def _(attrs: Attrs) -> Sequence[Shape]:
    shape = attrs.shape
    require(shape is not None and len(shape) == 2, f"shape must be (rows, classes per row), but is {shape}")
    require(shape[1] <= attrs.range_max, f"there are no {shape[1]} distinct classes below {attrs.range_max}")
    return shape, shape[:1]


@op(
    "_shuffle",
    "_npi_shuffle",
    "shuffle",
    dtypes=same(ALL),
    shapes=same_shape,
    differentiable=False,
    widen=False,
)
def shuffle(data: Tensor, *, generator: torch.Generator) -> Tensor:
    """The items along the first axis, in a random order."""
    if data.ndim == 0:
        return data
    return data.index_select(0, torch.randperm(len(data), device=data.device, generator=generator))
