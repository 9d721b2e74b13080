"""Formulas of the scalar language as vector code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence

from remx.kernels import maths, trigonometry
from remx.kernels.builder import Builder
from remx.kernels.kernel import KernelError
from remx.kernels.values import Type, Value
from remx.scalar.expr import Expr, postorder


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda x, *rest: x.builder.intrinsic(name, x, *rest)


_FUNCTIONS = {name: getattr(maths, name, None) or getattr(trigonometry, name) for name in maths.ULP_BOUNDS}

_RULES: Mapping[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq", "ne")},
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "sqrt", "copysign")},
    **_FUNCTIONS,
    "div": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "maximum": lambda x, y: x.builder.maximum(x, y),
    "minimum": lambda x, y: x.builder.minimum(x, y),
    "select": lambda mask, x, y: mask.builder.select(mask, x, y),
    "round_bfloat16": maths.round_bfloat16,
    "round_half": maths.round_half,
}

SUPPORTED = frozenset(_RULES)


def cost(exprs: Sequence[Expr]) -> int:
    """Roughly how many instructions `exprs` take for one vector."""
    return sum(25 if node.op in _FUNCTIONS else 1 for node in postorder(exprs) if node.args)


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
        else:
            values[node] = _rule(node)(*(values[argument] for argument in node.args))
    return [values[expr].to(type.dtype) for expr in exprs]


def _rule(node: Expr) -> Callable[..., Value]:
    if node.op not in _RULES:
        raise KernelError(f"there is no vector code for {node.op}")
    # Stable formulas are made of exp(-|x|) and log1p(exp(-|x|)), which meet no overflow and no pole.
    if _starts_with(node, "exp", "neg", "abs"):
        return maths.exp_nonpositive
    if _starts_with(node, "log1p", "exp", "neg", "abs"):
        return maths.log1p_of_fraction
    return _RULES[node.op]


def _starts_with(node: Expr, op: str, *inner: str) -> bool:
    return node.op == op and (not inner or _starts_with(node.args[0], *inner))
