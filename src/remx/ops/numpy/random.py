"""The distributions of `mx.np.random` and `npx.random`.

A parameter whose attribute is None is the next input instead. Most draws are a function of the parameters and
of noise that does not depend on them, so gradients reach the parameters.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import broadcast, describe
from remx.ops.random import distributions
from remx.ops.random.family import Draw, Value, check, described, not_negative, positive
from remx.ops.random.gamma import standard_gamma
from remx.registry import ALL, FLOATS, NUMBERS, Attrs, DType, Ints, ShapeSlot, TypeRule, TypeSlot, op, require

_BATCH = -2  # a size that starts with this lists new axes, which go before those of the parameters
Sampler = Callable[..., Tensor]


def _result_shape(parameters: Sequence[Any], size: Ints | None, batched: bool = False) -> Any:
    together = broadcast(*parameters)
    if size is None:
        return together
    if batched or size[:1] == (_BATCH,):
        return None if together is None else (*size[not batched :], *together)
    if together is not None and None not in together:
        require(
            broadcast(together, size) == size,
            f"parameters of shape {describe(together)} cannot be broadcast to the size {size}",
        )
    return size


def _types(allowed: tuple[DType, ...]) -> TypeRule:
    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        for slot in inputs:
            slot.require(NUMBERS)
        outputs[0].unify(attrs.dtype)
        outputs[0].require(allowed)

    return TypeRule(allowed, infer)


def _declare(name: str, batched: bool = False, **options: Any) -> Callable[[Sampler], Sampler]:
    """Declare the operator of a function `(draw, *parameters)`. With `batched`, `size` lists new axes."""

    def declare(sampler: Sampler) -> Sampler:
        parameters = list(inspect.signature(sampler).parameters.values())[1:]
        names = [item.name for item in parameters]

        def compute(*inputs: Any, size: Ints | None, dtype: DType, **given: Any) -> Tensor:
            arrays = [item for item in inputs if item is not None]
            shape = _result_shape([tuple(item.shape) for item in arrays], size, batched)
            draw = Draw(shape, dtype, given["device"], given["generator"])
            return sampler(
                draw, *(arrays.pop(0).to(draw.working) if given[key] is None else given[key] for key in names)
            )

        def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
            outputs[0].unify(_result_shape([slot.dims for slot in inputs], attrs.size, batched))

        def fewer_than(count: int) -> Callable[[Attrs], bool]:
            return lambda attrs: sum(getattr(attrs, key) is None for key in names) < count

        omit = {f"input{count}": fewer_than(count) for count in range(1, len(names) + 1)}
        keywords = {item.name: (float | None, item.default) for item in parameters} | {
            "size": (Ints | None, None),
            "ctx": (Context | None, None),
            "dtype": (DType, dtypes.float32),
            "device": (torch.device, None),
            "generator": (torch.Generator, None),
        }
        described(compute, inspect.getdoc(sampler) or "", list(omit), keywords)
        op(f"_npi_{name}", dtypes=_types(FLOATS), shapes=shapes, omit=omit, **options)(compute)
        return sampler

    return declare


def _share(draw: Draw) -> Tensor:
    """Uniform noise strictly between 0 and 1, so that its logarithms are finite."""
    return draw.empty().uniform_(generator=draw.generator).clamp_(min=torch.finfo(draw.working).eps / 4)


def _wait(draw: Draw) -> Tensor:
    """Standard exponential noise, above 0."""
    return _share(draw).log_().neg_()


@_declare("uniform", differentiable=False)
@_declare("uniform_n", batched=True, differentiable=False)
def uniform(draw: Draw, low: Value, high: Value) -> Tensor:
    """Numbers spread evenly from `low` up or down to `high`, which never comes up."""
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and low > high:
        return distributions.uniform(draw, -low, -high).neg_()
    return distributions.uniform(draw, low, high)


@_declare("normal")
@_declare("normal_n", batched=True)
def normal(draw: Draw, loc: Value, scale: Value) -> Tensor:
    """Gaussian numbers with mean `loc` and standard deviation `scale`."""
    not_negative("scale", scale)
    return distributions.normal(draw) * scale + loc


@_declare("logistic")
def logistic(draw: Draw, loc: Value, scale: Value) -> Tensor:
    """Numbers whose distribution function is sigmoid((x - loc) / scale)."""
    not_negative("scale", scale)
    return _share(draw).logit_() * scale + loc


@_declare("gumbel")
def gumbel(draw: Draw, loc: Value, scale: Value) -> Tensor:
    """Numbers whose distribution function is exp(-exp(-(x - loc) / scale))."""
    not_negative("scale", scale)
    return _wait(draw).log_().neg_() * scale + loc


@_declare("laplace")
def laplace(draw: Draw, loc: Value, scale: Value) -> Tensor:
    """Numbers whose density falls as exp(-|x - loc| / scale)."""
    not_negative("scale", scale)
    share = _share(draw)
    return torch.where(share < 0.5, (2 * share).log(), -(2 - 2 * share).log()) * scale + loc


@_declare("exponential")
def exponential(draw: Draw, scale: Value = 1) -> Tensor:
    """Waiting times with mean `scale`."""
    not_negative("scale", scale)
    return _wait(draw) * scale


@_declare("rayleigh")
def rayleigh(draw: Draw, scale: Value = 1) -> Tensor:
    """Lengths of vectors of two Gaussian numbers with standard deviation `scale`."""
    not_negative("scale", scale)
    return _wait(draw).mul_(2).sqrt_() * scale


@_declare("weibull")
def weibull(draw: Draw, a: Value) -> Tensor:
    """Numbers whose distribution function is 1 - exp(-x**a)."""
    positive("a", a)
    return (_wait(draw).log_() / a).exp()


@_declare("pareto")
def pareto(draw: Draw, a: Value) -> Tensor:
    """Numbers whose distribution function is 1 - (1 + x)**-a."""
    positive("a", a)
    return (_wait(draw) / a).expm1()


@_declare("powerd")
def power(draw: Draw, a: Value) -> Tensor:
    """Numbers between 0 and 1 whose distribution function is x**a."""
    positive("a", a)
    return (_share(draw).log_() / a).exp()


@_declare("gamma")
def gamma(draw: Draw, shape: Value, scale: Value) -> Tensor:
    """Gamma numbers with mean shape * scale."""
    positive("shape", shape)
    not_negative("scale", scale)
    alpha = draw.spread(shape)
    noise = standard_gamma(fixed := alpha.detach(), draw.generator)
    if alpha.requires_grad:  # how a draw moves with the shape, if its quantile stays
        noise = noise + (alpha - fixed) * torch._standard_gamma_grad(fixed.contiguous(), noise)
    return noise * scale


@op(
    "_npi_bernoulli",
    dtypes=_types(ALL),
    omit={"input1": lambda attrs: (attrs.logit if attrs.is_logit else attrs.prob) is not None},
    differentiable=False,
)
def bernoulli(
    input1: Tensor | None = None,
    *,
    prob: float | None = None,
    logit: float | None = None,
    size: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    is_logit: bool,
    device: torch.device,
    generator: torch.Generator,
) -> Tensor:
    """1 with probability `prob`, or with `is_logit` sigmoid(`logit`), and otherwise 0."""
    given: Any = input1 if input1 is not None else logit if is_logit else prob
    odds = torch.as_tensor(given, dtype=dtypes.float64, device=device)
    odds = odds.sigmoid() if is_logit else odds
    check("prob", odds, "between 0 and 1", lambda x: (x >= 0) & (x <= 1))
    draw = Draw(_result_shape([tuple(odds.shape)], size), dtypes.float64, device, generator)
    return draw.empty().uniform_(generator=generator) < odds


@bernoulli.shapes
def _(input1: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(_result_shape([input1.dims] if input1 else [], attrs.size))
