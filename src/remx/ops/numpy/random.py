"""The samplers of `mx.np.random`. A parameter whose attribute is None is the next input instead."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import broadcast, describe
from remx.ops.random import distributions
from remx.ops.random.family import Draw, Value, check
from remx.registry import FLOATS, NUMBERS, Attrs, DType, Ints, ShapeSlot, TypeRule, TypeSlot, op, require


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
