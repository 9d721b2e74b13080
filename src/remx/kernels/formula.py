"""Formulas of the scalar language as vector code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence

from remx.kernels.builder import Builder
from remx.kernels.kernel import KernelError
from remx.kernels.values import Type, Value
from remx.scalar.expr import Expr, postorder


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda x, *rest: x.builder.intrinsic(name, x, *rest)


_RULES: Mapping[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq", "ne")},
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "sqrt", "copysign")},
    "div": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "maximum": lambda x, y: x.builder.maximum(x, y),
    "minimum": lambda x, y: x.builder.minimum(x, y),
    "select": lambda mask, x, y: mask.builder.select(mask, x, y),
    "round_half": lambda x: x.to("float16").to(x.dtype),
}

SUPPORTED = frozenset(_RULES)


def render(
    b: Builder, exprs: Sequence[Expr], inputs: Sequence[Value] | Mapping[int, Value], type: Type | None = None
) -> list[Value]:
    """The value of each of `exprs`, given the value of the input at each position.

    The inputs and results share `type`, float32 or float64 with any number of lanes; it defaults to that of
    the widest input. A mask comes back as 1 or 0.
    """
    if type is None:
        given = inputs.values() if isinstance(inputs, Mapping) else inputs
        type = max((x.type for x in given), key=lambda each: each.lanes, default=Type("float32", b.lanes))
    values: dict[Expr, Value] = {}
    for node in postorder(exprs):
        if node.op == "input":
            values[node] = b.value(inputs[int(node.value)], type)
        elif node.op == "const":
            values[node] = b.value(node.value, type)
        elif node.op in _RULES:
            values[node] = _RULES[node.op](*(values[argument] for argument in node.args))
        else:
            raise KernelError(f"there is no vector code for {node.op}")
    return [values[expr].to(type.dtype) for expr in exprs]
