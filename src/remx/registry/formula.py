"""The pointwise family: operators stated as a formula, from which every path is derived."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from remx.core.dtypes import NUMBERS, DType
from remx.core.shapes import Shape
from remx.registry.attributes import Attrs, Scalar
from remx.registry.declaration import Op, register
from remx.registry.rules import ShapeRule, TypeRule, same, same_shape
from remx.scalar import expr
from remx.scalar.evaluate import Evaluator
from remx.scalar.expr import Expr, Operand
from remx.scalar.functions import where

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Formula:
    """An operator's value and gradients.

    Their inputs are numbered: the operands, then the `parameters`, then the output, then its gradient.
    """

    arity: int
    parameters: tuple[str, ...]  # numeric attributes
    value: Expr
    gradients: tuple[Expr | None, ...]  # None is zero

    @property
    def output(self) -> int:
        return self.arity + len(self.parameters)

    @cached_property
    def evaluate(self) -> Evaluator:
        return Evaluator([self.value])

    @cached_property
    def evaluate_gradients(self) -> list[Evaluator | None]:
        return [None if gradient is None else Evaluator([gradient]) for gradient in self.gradients]

    @cached_property
    def kept(self) -> frozenset[int]:
        """The inputs that the gradients read."""
        return frozenset(expr.inputs_used(item for item in self.gradients if item is not None))


@dataclass(eq=False, repr=False)
class PointwiseOp(Op):
    """An operator whose `compute` works on expressions. Attributes annotated `Operand` are numbers."""

    exact: bool = False  # integers are computed as integers, not through float64
    # A quicker eager form for floats, `(*tensors, **attrs)`. It may return None to leave it to the formula.
    aten: Callable[..., Any] | None = None
    conditions: tuple[int, ...] = ()  # inputs of which only "is it zero?" matters
    align: Callable[[Sequence[Shape], Attrs], Sequence[Shape]] | None = None  # shapes to broadcast from
    derivative_rule: Callable[..., Any] | None = None
    _formulas: dict[tuple[Any, ...], Formula] = field(default_factory=dict, init=False)

    def derivative(self, rule: F) -> F:
        """Write the partial derivatives: `(*inputs, output, *, the attributes it needs)`, one per input.

        A mask passes the gradient where it holds and gives 0 elsewhere, even if the gradient is inf.
        """
        self.derivative_rule = rule
        return rule

    def _attribute_type(self, parameter: inspect.Parameter) -> Any:
        return Scalar if parameter.annotation is Operand else parameter.annotation

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name, item in self.schema.attributes.items() if item.annotation is Scalar)

    def formula(self, attrs: Attrs) -> Formula:
        key = tuple(value for name, value in vars(attrs).items() if name not in self.parameters)
        if key not in self._formulas:
            self._formulas[key] = self._trace(attrs)
        return self._formulas[key]

    def _trace(self, attrs: Attrs) -> Formula:
        arity = len(self.input_names(attrs))
        *variables, output, gradient = map(expr.variable, range(arity + len(self.parameters) + 2))
        inputs = self.spread(variables[:arity], attrs)
        keywords = vars(attrs) | dict(zip(self.parameters, variables[arity:]))
        (value,) = expr.substitute([expr.as_number(self.compute(*inputs, **keywords))], {})
        if not self.differentiable:
            return Formula(arity, self.parameters, value, (None,) * arity)
        if self.derivative_rule is None:
            raise TypeError(f"{self.name} has no derivative, and is not declared differentiable=False")
        wanted = inspect.signature(self.derivative_rule).parameters
        head = [inputs] if self.schema.variadic else inputs
        slopes = self.derivative_rule(*head, output, **{k: v for k, v in keywords.items() if k in wanted})
        slopes = slopes if isinstance(slopes, tuple | list) else [slopes]
        present = [slope for slope, variable in zip(slopes, inputs) if variable is not None]
        return Formula(arity, self.parameters, value, tuple(_chain(gradient, slope) for slope in present))


def _chain(gradient: Expr, slope: Operand) -> Expr | None:
    if not isinstance(slope, Expr):
        return None if slope == 0 else gradient if slope == 1 else gradient * slope
    return expr.substitute([where(slope, gradient, 0) if slope.is_mask else gradient * slope], {})[0]


def pointwise(
    name: str | None = None,
    *aliases: str,
    dtypes: Sequence[DType] | TypeRule = NUMBERS,
    shapes: ShapeRule = same_shape,
    **options: Any,
) -> Callable[[Callable[..., Operand]], PointwiseOp]:
    """Declare a pointwise operator from its formula; `options` are the fields of `PointwiseOp`."""
    rule = dtypes if isinstance(dtypes, TypeRule) else same(dtypes)

    def declare(formula: Callable[..., Operand]) -> PointwiseOp:
        operator = PointwiseOp(name or formula.__name__, formula, rule, shapes, aliases, **options)
        register(operator)
        return operator

    return declare
