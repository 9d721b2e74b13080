"""Update rules stated as formulas, so that one pass over memory moves a weight and all its states."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from remx.ops.shortcuts import Shortcuts
from remx.scalar import expr
from remx.scalar import functions as f
from remx.scalar.evaluate import Evaluator
from remx.scalar.expr import Expr, Operand


class Parts(NamedTuple):
    # Of the settings alone. They are worked out in float64: in float32, 1 - 0.999 has four right digits.
    factors: tuple[Expr, ...]
    results: tuple[Expr, ...]  # of the arrays, and then the factors


class UpdateFormula:
    """A rule on tensors, from the formulas `(weight, grad, *states, **settings) -> (weight, *states)`."""

    def __init__(self, function: Callable[..., Sequence[Expr]]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        self.arity = sum(item.kind is not item.KEYWORD_ONLY for item in parameters)
        self.defaults = {item.name: item.default for item in parameters if item.annotation is float}

    @functools.cached_property
    def parts(self) -> Parts:
        arrays = list(map(expr.variable, range(self.arity)))
        settings = {name: expr.variable(position) for position, name in enumerate(self.defaults)}
        roots = self._function(*arrays, **settings)
        varying = {array: array for array in arrays}
        factors: dict[Expr, Expr] = {}

        def operand(node: Expr) -> Expr:
            if node in varying or node.op == "const":
                return varying.get(node, node)
            return factors.setdefault(node, expr.variable(self.arity + len(factors)))

        for node in expr.postorder(roots):
            if any(arg in varying for arg in node.args):
                varying[node] = Expr(node.op, tuple(map(operand, node.args)))
        return Parts(tuple(factors), tuple(varying[root] for root in roots))

    @functools.cached_property
    def _evaluators(self) -> tuple[Evaluator, ...]:
        return tuple(map(Evaluator, self.parts))

    def settings(self, given: Mapping[str, Any]) -> list[Any]:
        return [given.get(name, default) for name, default in self.defaults.items()]

    def __call__(self, *arrays: Tensor, **given: Any) -> tuple[Tensor, ...]:
        """The new weight and states. The states may have been changed in place."""
        settings, weight = self.settings(given), arrays[0]
        result = torch.empty_like(weight)
        if Shortcuts.update(self, [(result, *arrays)], [settings]):
            return (result, *arrays[2:])
        numbers = [x.double() if isinstance(x, Tensor) else _on_host(x) for x in settings]
        factors = self._evaluators[0](numbers, torch.float64, torch.device("cpu"))
        if weight.is_cuda and (fused := Shortcuts.update_on_gpu(self, arrays, factors)) is not None:
            return tuple(fused)
        return tuple(self._evaluators[1]([*arrays, *factors], weight.dtype, weight.device))


def _on_host(number: float) -> Tensor:
    return torch.scalar_tensor(number, dtype=torch.float64, device="cpu")


def clipped(x: Expr, limit: Operand) -> Expr:
    """`x` within `limit` of zero, unless that is negative."""
    bound = f.where(limit < 0, math.inf, limit)
    return f.minimum(f.maximum(x, -bound), bound)


def blended(average: Expr, keep: Operand, sample: Expr) -> Expr:
    """One step of an exponential moving average."""
    return keep * average + (1 - keep) * sample
