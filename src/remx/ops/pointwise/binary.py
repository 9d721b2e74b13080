"""Functions of two operands. Each formula is written once, and declared in all the forms that MXNet has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from remx.core.dtypes import boolean, int64
from remx.registry import (
    ALL,
    NUMBERS,
    Attrs,
    DType,
    PointwiseOp,
    Positive,
    Shape,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    broadcast_shape,
    equal,
    lookup,
    pointwise,
    register,
    same,
    same_shape,
)
from remx.registry.rules import ShapeRule
from remx.scalar import functions as f
from remx.scalar.expr import Expr, Operand, as_mask
from remx.scalar.functions import where


@dataclass(frozen=True)
class Binary:
    """The maths of `x op y`. `slopes(x, y, result)` gives both partial derivatives; None means all zero."""

    doc: str
    value: Callable[[Any, Any], Operand]
    slopes: Callable[[Any, Any, Expr], tuple[Operand, Operand]] | None
    exact: bool = True
    dtypes: Sequence[DType] = NUMBERS

    def of_arrays(self, names: str, shapes: ShapeRule, **options: Any) -> PointwiseOp:
        def formula(lhs: Expr, rhs: Expr) -> Operand:
            return self.value(lhs, rhs)

        kind = "broadcast against each other" if shapes is broadcast_shape else "of one shape"
        return self._declare(
            names, formula, f"x and y are arrays {kind}.", self.slopes, shapes=shapes, **options
        )

    def of_scalar(self, names: str, scalar_first: bool = False, **options: Any) -> PointwiseOp:
        order = -1 if scalar_first else 1

        def formula(data: Expr, *, scalar: Operand = 1, is_int: bool = True) -> Operand:
            return self.value(*(data, scalar)[::order])

        def slope(data: Expr, result: Expr, *, scalar: Operand) -> Operand:
            assert self.slopes is not None
            x, y = (data, scalar)[::order]
            return self.slopes(x, y, result)[scalar_first]

        return self._declare(names, formula, f"{'x' if scalar_first else 'y'} is `scalar`.", slope, **options)

    def declare(self, elementwise: str, broadcast: str, scalar: str, reflected: str = "") -> "Binary":
        """Declare the `nd` forms, each given as its name and aliases."""
        self.of_arrays(elementwise, same_shape)
        self.of_arrays(broadcast, broadcast_shape)
        self.of_scalar(scalar, dtypes=TypeRule(tuple(self.dtypes), self._beside_a_scalar))
        if reflected:
            self.of_scalar(reflected, scalar_first=True)
        return self

    def _beside_a_scalar(self, inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        outputs[0].unify(int64 if inputs[0].dtype is boolean else inputs[0])
        inputs[0].require(self.dtypes)

    def _declare(
        self, names: str, formula: Any, operands: str, derivative: Any, **options: Any
    ) -> PointwiseOp:
        formula.__doc__ = f"{self.doc}\n\n{operands}"
        options = {"dtypes": self.dtypes, "exact": self.exact, **options}
        name, *aliases = names.split()
        operator = pointwise(name, *aliases, differentiable=self.slopes is not None, **options)(formula)
        operator.derivative_rule = derivative
        return operator


def _power_slopes(x: Expr, y: Expr, result: Expr) -> tuple[Expr, Expr]:
    # The limits, where the textbook forms give 0 * inf.
    return where(f.equal(y, 0), 0, y * x ** (y - 1)), where(f.equal(result, 0), 0, result * f.log(x))


def _modulo(x: Expr, y: Expr) -> Expr:
    return where(f.equal(y, 0), 0, x % where(f.equal(y, 0), 1, y))


def _modulo_slopes(x: Expr, y: Expr, result: Expr) -> tuple[Expr, Expr]:
    return f.not_equal(y, 0), where(f.equal(y, 0), 0, -f.floor(x / y))


add = Binary("x + y.", lambda x, y: x + y, lambda x, y, z: (1, 1)).declare(
    "elemwise_add _Plus _add _plus", "broadcast_add broadcast_plus", "_plus_scalar _PlusScalar"
)
add.of_arrays("_grad_add", same_shape)
subtract = Binary("x - y.", lambda x, y: x - y, lambda x, y, z: (1, -1)).declare(
    "elemwise_sub _Minus _minus _sub",
    "broadcast_sub broadcast_minus",
    "_minus_scalar _MinusScalar",
    "_rminus_scalar _RMinusScalar",
)
multiply = Binary("x * y.", lambda x, y: x * y, lambda x, y, z: (y, x)).declare(
    "elemwise_mul _Mul _mul", "broadcast_mul", "_mul_scalar _MulScalar"
)
divide = Binary(
    "x / y. Integers round towards zero.", lambda x, y: x / y, lambda x, y, z: (1 / y, -(x / y) / y)
).declare("elemwise_div _Div _div", "broadcast_div", "_div_scalar _DivScalar", "_rdiv_scalar _RDivScalar")
modulo = Binary("x % y, with the sign of y, and 0 where y is 0.", _modulo, _modulo_slopes).declare(
    "_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar", "_rmod_scalar _RModScalar"
)
power = Binary("x ** y.", lambda x, y: x**y, _power_slopes).declare(
    "_power _Power", "broadcast_power", "_power_scalar _PowerScalar", "_rpower_scalar _RPowerScalar"
)
hypot = Binary(
    "sqrt(x**2 + y**2), without overflow.", f.hypot, lambda x, y, z: (x / z, y / z), exact=False
).declare("_hypot _Hypot", "broadcast_hypot", "_hypot_scalar _HypotScalar")
maximum = Binary(
    "The larger of x and y. At a tie, x gets the gradient.", f.maximum, lambda x, y, z: (x >= y, x < y)
).declare(
    "_maximum _Maximum",
    "broadcast_maximum",
    "_maximum_scalar _MaximumScalar",
)
minimum = Binary(
    "The smaller of x and y. At a tie, x gets the gradient.", f.minimum, lambda x, y, z: (x <= y, x > y)
).declare(
    "_minimum _Minimum",
    "broadcast_minimum",
    "_minimum_scalar _MinimumScalar",
)


def _predicate(name: str, old_name: str, words: str, test: Callable[[Expr, Expr], Expr]) -> Binary:
    return Binary(f"1 where {words}, else 0.", test, None, dtypes=ALL).declare(
        f"_{name} _{old_name}", f"broadcast_{name}", f"_{name}_scalar _{old_name.replace('_', '')}Scalar"
    )


equals = _predicate("equal", "Equal", "x == y", f.equal)
not_equal = _predicate("not_equal", "Not_Equal", "x != y", f.not_equal)
greater = _predicate("greater", "Greater", "x > y", lambda x, y: x > y)
register(lookup("broadcast_greater"), "_npx_broadcast_greater")
greater_equal = _predicate("greater_equal", "Greater_Equal", "x >= y", lambda x, y: x >= y)
lesser = _predicate("lesser", "Lesser", "x < y", lambda x, y: x < y)
lesser_equal = _predicate("lesser_equal", "Lesser_Equal", "x <= y", lambda x, y: x <= y)
logical_and = _predicate("logical_and", "Logical_And", "neither x nor y is zero", lambda x, y: x & y)
logical_or = _predicate("logical_or", "Logical_Or", "x or y is not zero", lambda x, y: x | y)
logical_xor = _predicate(
    "logical_xor",
    "Logical_Xor",
    "just one of x and y is zero",
    lambda x, y: f.not_equal(as_mask(x), as_mask(y)),
)


@pointwise("add_n", "ElementWiseSum", "_npx_add_n", count="num_args", exact=True)
def add_n(*args: Expr, num_args: Positive) -> Expr:
    """The sum of any number of arrays of one shape."""
    return sum(args[1:], args[0])


@add_n.derivative
def _(args: Sequence[Expr], result: Expr) -> list[int]:
    return [1] * len(args)


def _rows_or_elements(shapes: Sequence[Shape], attrs: Attrs) -> list[Shape]:
    condition, x, y = shapes
    return [condition + (1,) * (len(x) - len(condition)), x, y]


@pointwise(
    "where", dtypes=same(ALL, free=["condition"]), exact=True, conditions=(0,), align=_rows_or_elements
)
def select(condition: Expr, x: Expr, y: Expr) -> Expr:
    """x where `condition` is not zero, else y. A condition with one axis chooses whole rows."""
    return where(condition, x, y)


@select.derivative
def _(condition: Expr, x: Expr, y: Expr, result: Expr) -> tuple[Operand, ...]:
    return 0, as_mask(condition), ~condition


@select.shapes
def _(condition: ShapeSlot, x: ShapeSlot, y: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if condition.dims is not None and condition.known is None:
        return  # MXNet infers nothing while the condition is partly known
    equal([x, y, out])
    if condition.ndim == 1 and out.ndim != 0:
        condition.unify([out[0]])
    else:
        equal([condition, x, y, out])
