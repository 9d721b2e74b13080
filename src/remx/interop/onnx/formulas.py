"""The formula language in ONNX. This one renderer exports the whole pointwise family."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.value import Value
from remx.interop.sizes import result_dtypes, working_dtype
from remx.registry import Attrs, PointwiseOp
from remx.scalar import expr

_SAME = {
    **{
        name: name.title() for name in ("add", "sub", "mul", "div", "pow", "neg", "abs", "sqrt", "exp", "log")
    },
    **{name: name.title() for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")},
    **{name: name.title() for name in ("asinh", "acosh", "atanh", "sigmoid", "erf", "and", "or", "not")},
    "maximum": "Max",
    "minimum": "Min",
    "lt": "Less",
    "le": "LessOrEqual",
    "eq": "Equal",
}


# Many runtimes lack these in float64, so of integers they are taken in float32.
_FLOAT32_ONLY = (
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "asinh",
    "acosh",
    "atanh",
    "erf",
)


def _is_negative(g: Builder, x: Value) -> Value:
    return (x < 0) | (1 / x < 0) if x.dtype.is_floating_point else x < 0  # the reciprocal tells -0.0


def _rounding(op: str) -> Callable[[Builder, Value], Value]:
    return lambda g, x: g(op, x) if x.dtype.is_floating_point else x


def _trunc(g: Builder, x: Value) -> Value:
    return g.where(x < 0, g("Ceil", x), g("Floor", x)) if x.dtype.is_floating_point else x


def _div(g: Builder, x: Value, y: Value) -> Value:
    if x.dtype.is_floating_point or not x.dtype.is_signed:
        return x / y
    # The smallest integer over -1 traps in hardware.
    return g.where(y.equals(-1), -x, x / g.where(y.equals(-1), 1, y))


def _mod(g: Builder, x: Value, y: Value) -> Value:
    if not x.dtype.is_floating_point:
        return x % g.where(y.equals(0) | y.equals(-1) if x.dtype.is_signed else y.equals(0), 1, y)
    rest = g("Mod", x, y, fmod=1)
    return g.where(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest)


def _hypot(g: Builder, x: Value, y: Value) -> Value:
    x, y = g("Abs", x), g("Abs", y)
    large = x.maximum(y)
    ratio = g.where(large > 0, x.minimum(y) / large, 0)
    return g.where(x.equals(math.inf) | y.equals(math.inf), math.inf, large * g("Sqrt", 1 + ratio * ratio))


def _copysign(g: Builder, x: Value, y: Value) -> Value:
    size = g("Abs", x)
    # A product, since runtimes that select by adding lose the sign of zero.
    return size * g.where(_is_negative(g, y), g.constant(-1, x.dtype), 1)


def _atan2(g: Builder, y: Value, x: Value) -> Value:
    height, offset = g("Abs", y), g("Abs", x)
    angle = g.where(height.equals(0) & offset.equals(0), 0, g("Atan", height / offset))
    angle = g.where(height.equals(math.inf) & offset.equals(math.inf), math.pi / 4, angle)
    return _copysign(g, g.where(_is_negative(g, x), math.pi - angle, angle), y)


def _log1p(g: Builder, x: Value) -> Value:
    # The second factor makes up for the rounding of 1 + x.
    total = 1 + x
    return g.where(total.equals(1) | x.equals(math.inf), x, g("Log", total) * (x / (total - 1)))


_COMPOSED: dict[str, Callable[..., Value]] = {
    "floor": _rounding("Floor"),
    "ceil": _rounding("Ceil"),
    "trunc": _trunc,
    "div": _div,
    "mod": _mod,
    "hypot": _hypot,
    "copysign": _copysign,
    "atan2": _atan2,
    "log1p": _log1p,
    "expm1": lambda g, x: g("Tanh", x / 2) * (g("Exp", x) + 1),  # nothing cancels near 0
    "log2": lambda g, x: g("Log", x) / math.log(2),
    "log10": lambda g, x: g("Log", x) / math.log(10),
    "erfc": lambda g, x: 1 - g("Erf", x),
    "ne": lambda g, x, y: ~x.equals(y),
    "select": Builder.where,
    "round_half": lambda g, x: x.cast(dtypes.float16).cast(x.dtype),
}


def lacking(root: expr.Expr) -> list[str]:
    """The primitives in a formula that ONNX has no form for."""
    used = {node.op for node in expr.postorder([root]) if node.args}
    return sorted(used - _SAME.keys() - _COMPOSED.keys())


def aligned(op: PointwiseOp, attrs: Attrs, inputs: Sequence[Value]) -> list[Value]:
    """The inputs with the axes of size 1 that make them broadcast as the operator wants."""
    if op.align is None:
        return list(inputs)
    shapes: list[Any] = [x.known_dims for x in inputs]
    results = []
    for x, dims in zip(inputs, op.align(shapes, attrs)):
        open_sizes = (size for size in x.shape if isinstance(size, Value))
        results.append(
            x if dims == x.dims else x.reshape([next(open_sizes) if n is None else n for n in dims])
        )
    return results


def _evaluation_dtype(op: PointwiseOp, attrs: Attrs, types: Sequence[DType]) -> DType:
    dtype, nodes = working_dtype(op, attrs, types), expr.postorder([op.formula(attrs).value])
    if any(node.op in _FLOAT32_ONLY for node in nodes):
        wide = dtypes.float64 in (*types, *result_dtypes(op, attrs, types))
        return dtypes.float64 if wide else dtypes.float32
    if not dtype.is_floating_point and any(node.op == "const" and node.value % 1 != 0 for node in nodes):
        return dtypes.float64
    # Few runtimes compute on narrower integers, and the final cast wraps as those would.
    return dtypes.int32 if dtype.itemsize < 4 else dtype


def render(g: Builder, op: PointwiseOp, attrs: Attrs, inputs: Sequence[Value]) -> Value:
    formula = op.formula(attrs)
    if gaps := lacking(formula.value):
        raise Unsupported(f"the function {gaps[0]}")
    types = [x.dtype for x in inputs]
    dtype = _evaluation_dtype(op, attrs, types)
    inputs = aligned(op, attrs, inputs)
    if formula.value.op == "input" and not op.conditions and formula.value.value < len(inputs):
        return inputs[int(formula.value.value)]

    operands = [
        (x.cast(dtypes.boolean) if position in op.conditions else x).cast(dtype)
        for position, x in enumerate(inputs)
    ]
    numbers = [getattr(attrs, name) for name in formula.parameters]
    operands += [g.constant(number, dtype) for number in numbers]
    values: dict[expr.Expr, Value] = {}
    for node in expr.postorder([formula.value]):
        arguments = [values[arg] for arg in node.args]
        if node.op == "input":
            values[node] = operands[int(node.value)]
        elif node.op == "const":
            values[node] = g.constant(node.value, dtype)
        else:
            compose = _COMPOSED.get(node.op)
            values[node] = compose(g, *arguments) if compose else g(_SAME[node.op], *arguments)

    result, read = values[formula.value], expr.inputs_used([formula.value])
    for position, x in enumerate(inputs):
        if position not in read:  # it still has a say in the shape
            result = g("Expand", result, x.shape) if result.ndim else result.expand(x.shape)
    return result
