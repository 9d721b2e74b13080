"""The samplers of `mx.np.random`. A parameter whose attribute is None is the next input instead."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import broadcast, describe
from remx.ops.random import distributions
from remx.ops.random.choices import randint
from remx.ops.random.family import Draw, Value, check
from remx.registry import (
    ALL,
    FLOATS,
    NUMBERS,
    Attrs,
    DType,
    Ints,
    Positive,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    op,
    require,
    same,
)


def _shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    together = broadcast(*(slot.dims for slot in inputs))
    if attrs.size is None:
        outputs[0].unify(together)
        return
    outputs[0].unify(attrs.size)
    if together is not None and None not in together:
        require(
            broadcast(together, attrs.size) == attrs.size,
            f"parameters of shape {describe(together)} cannot be broadcast to the size {attrs.size}",
        )


def _types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    for slot in inputs:
        slot.require(NUMBERS)
    outputs[0].unify(attrs.dtype)
    outputs[0].require(FLOATS)


def _declare(name: str, first: str, second: str, **options: Any) -> Any:
    def arrays(attrs: Attrs) -> int:
        return (getattr(attrs, first) is None) + (getattr(attrs, second) is None)

    omit = {"input1": lambda attrs: arrays(attrs) < 1, "input2": lambda attrs: arrays(attrs) < 2}
    return op(name, dtypes=TypeRule(FLOATS, _types), shapes=_shapes, omit=omit, **options)


def _prepared(
    inputs: Sequence[Tensor | None], numbers: Sequence[float | None], size: Ints | None, *where: Any
) -> tuple[Draw, list[Value]]:
    """What to draw, and each parameter as a number or a tensor."""
    arrays = [item for item in inputs if item is not None]
    shape = tuple(torch.broadcast_shapes(*(item.shape for item in arrays))) if size is None else size
    draw = Draw(shape, *where)
    return draw, [arrays.pop(0).to(draw.working) if number is None else number for number in numbers]


@_declare("_npi_uniform", "low", "high", differentiable=False)
def uniform(
    input1: Tensor | None = None,
    input2: Tensor | None = None,
    *,
    low: float | None,
    high: float | None,
    size: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """Numbers spread evenly over [low, high)."""
    draw, ends = _prepared((input1, input2), (low, high), size, dtype, device, generator)
    return distributions.uniform(draw, *ends)


@_declare("_npi_normal", "loc", "scale")
def normal(
    input1: Tensor | None = None,
    input2: Tensor | None = None,
    *,
    loc: float | None,
    scale: float | None,
    size: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """loc + scale * noise, where the noise is standard Gaussian. Gradients reach both parameters."""
    draw, (centre, spread) = _prepared((input1, input2), (loc, scale), size, dtype, device, generator)
    check("scale", spread, "finite and at least 0", lambda x: x >= 0)
    return distributions.normal(draw) * spread + centre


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
        check("p", odds, "at least 0", lambda x: x >= 0)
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
