"""Formulas that mix the few fields of a record, such as the colours of a pixel or the sides of a box."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from remx.scalar.evaluate import Evaluator
from remx.scalar.expr import Expr, variable


class RecordFormula:
    """Turns a function from lists of fields to a list of fields into one on tensors.

    The tensors share a float dtype, have the fields along their last axis, and broadcast to the first along
    the others. The result has its fields last too.
    """

    # The runtime's quicker way for many records: `(roots, tensors)`, giving None where it does not apply.
    in_bulk: ClassVar[Any] = None

    def __init__(self, formula: Callable[..., Sequence[Expr]]) -> None:
        self._formula = formula

    def __call__(self, *tensors: Tensor) -> Tensor:
        roots, evaluator = _traced(self._formula, tuple([x.shape[-1] for x in tensors]))
        if self.in_bulk is not None and (result := self.in_bulk(roots, tensors)) is not None:
            return result
        first = tensors[0]
        fields = evaluator([field for x in tensors for field in x.unbind(-1)], first.dtype, first.device)
        return torch.stack([field.expand(first.shape[:-1]) for field in fields], -1)


@lru_cache(maxsize=256)
def _traced(
    formula: Callable[..., Sequence[Expr]], widths: tuple[int, ...]
) -> tuple[tuple[Expr, ...], Evaluator]:
    variables = map(variable, range(sum(widths)))
    roots = tuple(formula(*([next(variables) for _ in range(width)] for width in widths)))
    return roots, Evaluator(roots)
