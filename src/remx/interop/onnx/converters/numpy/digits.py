"""Elementwise operators that have no formula: bits, whole quotients, decimals and limits."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import torch

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.converters.reduce import wide
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value, alike
from remx.registry import Attrs


def _binary(name: str, function: Callable[[Builder, Value, Value], Value], reflected: bool = False) -> None:
    """Register the forms with two arrays, with a scalar for y and, if `reflected`, with a scalar for x."""

    def beside(order: int, g: Builder, data: Value, attrs: Attrs) -> Value:
        data = wide(data, None if attrs.is_int or name.startswith("bitwise") else dtypes.float32)
        return function(g, *(data, g.constant(attrs.scalar, data.dtype))[::order])

    converts(f"_npi_{name}")(lambda g, lhs, rhs, attrs: function(g, *alike([lhs, rhs])))
    converts(f"_npi_{name}_scalar")(partial(beside, 1))
    if reflected:
        converts(f"_npi_r{name}_scalar")(partial(beside, -1))


def _bitwise(op: str, g: Builder, *operands: Value) -> Value:
    return g(op if operands[0].dtype is dtypes.boolean else f"Bitwise{op}", *operands)


def _divided(g: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """The quotient rounded towards zero, and what remains. Neither means anything where y is 0."""
    if x.dtype.is_floating_point:
        rest = g("Mod", x, y, fmod=1)
        return g("Round", (x - rest) / y), rest
    # Integers trap on a divisor of 0, and the smallest one on -1.
    quotient = g.where(y.equals(-1), -x, x / g.where(y.equals(0) | y.equals(-1), 1, y))
    return quotient, x - quotient * y


def _floor_divide(g: Builder, x: Value, y: Value) -> Value:
    x, y = wide(x), wide(y)
    quotient, rest = _divided(g, x, y)
    floor = g.where(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), quotient - 1, quotient)
    return g.where(y.equals(0), x / y if x.dtype.is_floating_point else 0, floor)


def _fmod(g: Builder, x: Value, y: Value) -> Value:
    x, y = wide(x), wide(y)
    return g.where(y.equals(0), 0, _divided(g, x, y)[1])


for _op in ("And", "Or", "Xor"):
    _binary(f"bitwise_{_op.lower()}", partial(_bitwise, _op))
converts("_npi_bitwise_not")(lambda g, x, attrs: _bitwise("Not", g, x))
_binary("floor_divide", _floor_divide, reflected=True)
_binary("fmod", _fmod, reflected=True)


@converts("_npi_around")
def _(g: Builder, x: Value, attrs: Attrs) -> Value:
    if not x.dtype.is_floating_point:
        if attrs.decimals < 0:
            raise Unsupported("integers and negative decimals")
        return x
    if not attrs.decimals:
        return g("Round", x)
    x = x if abs(attrs.decimals) <= 38 else x.cast(dtypes.float64)  # which can hold the factor
    factor = 10.0 ** min(abs(attrs.decimals), 308)
    rounded = g("Round", x * factor) / factor if attrs.decimals > 0 else g("Round", x / factor) * factor
    return g.where(g("Abs", rounded) < math.inf, rounded, x)


@converts("_npi_nan_to_num")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if not data.dtype.is_floating_point:
        return data
    limits, x = torch.finfo(data.dtype), wide(data)
    result = g.where(g("IsNaN", x), attrs.nan, x)
    result = g.where(x.equals(math.inf), limits.max if attrs.posinf is None else attrs.posinf, result)
    return g.where(x.equals(-math.inf), limits.min if attrs.neginf is None else attrs.neginf, result)
