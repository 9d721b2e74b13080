"""Expressions over one element: what a pointwise operator computes, apart from where it runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

# Primitive -> number of arguments. All follow IEEE 754; a back end may implement a subset.
PRIMITIVES: Mapping[str, int] = {
    **dict.fromkeys(("add", "sub", "mul", "div", "pow", "hypot", "atan2", "copysign"), 2),
    "mod": 2,  # takes the sign of the divisor, as Python's % does
    "maximum": 2,  # NaN if either argument is
    "minimum": 2,
    **dict.fromkeys(("neg", "abs", "floor", "ceil", "trunc", "sqrt"), 1),
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "sigmoid", "tanh", "erf", "erfc"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh"), 1),
    **dict.fromkeys(("asinh", "acosh", "atanh", "log2", "log10", "erfinv", "lgamma", "digamma"), 1),
    "round_half": 1,  # to the nearest float16, staying in the wider type
    "round_bfloat16": 1,  # the same for bfloat16
    # Masks. Only `select`, `and`, `or` and `not` take them as arguments.
    **dict.fromkeys(("lt", "le", "eq", "ne", "and", "or"), 2),
    "not": 1,
    "select": 3,
}
MASKS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not"})


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    """A node of an expression DAG, compared by identity.

    `op` is a primitive, "input" (`value` is its position) or "const" (`value` is the number).
    """

    op: str
    args: tuple[Expr, ...] = ()
    value: float = 0

    @property
    def is_mask(self) -> bool:
        return self.op in MASKS

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return apply("pow", self, other)

    def __mod__(self, other: Operand) -> Expr:
        return apply("mod", self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __lt__(self, other: Operand) -> Expr:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return apply("le", other, self)

    def __and__(self, other: Expr) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Expr) -> Expr:
        return apply("or", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its data; use where()")


Operand: TypeAlias = Expr | float


def variable(position: int) -> Expr:
    return Expr("input", value=position)


def constant(value: float) -> Expr:
    return Expr("const", value=value)


def as_number(operand: Operand) -> Expr:
    """`operand` as a numeric expression; a mask becomes 1 or 0."""
    if not isinstance(operand, Expr):
        return constant(operand)
    return Expr("select", (operand, constant(1), constant(0))) if operand.is_mask else operand


def as_mask(operand: Operand) -> Expr:
    """`operand` as a mask; a number is true unless it is zero."""
    return operand if isinstance(operand, Expr) and operand.is_mask else apply("ne", operand, 0)


def apply(op: str, *operands: Operand) -> Expr:
    """The primitive `op` on `operands`, converted between masks and numbers as it needs."""
    masks = len(operands) if op in ("and", "or", "not") else int(op == "select")
    return Expr(op, (*map(as_mask, operands[:masks]), *map(as_number, operands[masks:])))


def postorder(roots: Iterable[Expr]) -> list[Expr]:
    """Every node under `roots` once, arguments first."""
    done: dict[Expr, None] = {}
    stack = list(roots)[::-1]
    while stack:
        pending = [arg for arg in stack[-1].args if arg not in done]
        if pending:
            stack.extend(reversed(pending))
        else:
            done[stack.pop()] = None
    return list(done)


def substitute(roots: Iterable[Expr], inputs: Mapping[int, Expr]) -> tuple[Expr, ...]:
    """`roots` with the inputs at the given positions replaced, and equal subexpressions shared."""
    roots = tuple(roots)
    new: dict[Expr, Expr] = {}
    shared: dict[tuple[object, ...], Expr] = {}
    for node in postorder(roots):
        if node.op == "input" and node.value in inputs:
            new[node] = inputs[int(node.value)]
        else:
            args = tuple(new[arg] for arg in node.args)
            new[node] = shared.setdefault((node.op, args, repr(node.value)), Expr(node.op, args, node.value))
    return tuple(new[root] for root in roots)


def inputs_used(roots: Iterable[Expr]) -> list[int]:
    """The positions of the inputs that `roots` read, in ascending order."""
    return sorted({int(node.value) for node in postorder(roots) if node.op == "input"})


def to_text(roots: Iterable[Expr]) -> str:
    """A listing of `roots` that is equal for equal expressions, so it also serves as a cache key."""
    roots = tuple(roots)
    names: dict[Expr, str] = {}
    lines: list[str] = []
    for node in postorder(roots):
        if node.args:
            names[node] = f"t{len(lines)}"
            lines.append(f"{names[node]} = {node.op}({', '.join(names[arg] for arg in node.args)})")
        else:
            names[node] = f"x{node.value}" if node.op == "input" else repr(node.value)
    return "; ".join([*lines, f"return {', '.join(names[root] for root in roots)}"])
