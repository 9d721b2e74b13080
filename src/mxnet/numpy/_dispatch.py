"""The one call through which every `mx.np` function runs on arrays, or adds a node to a graph of symbols."""

from typing import Any, ClassVar, TypeAlias

import numpy as np

from remx.core.state import state
from remx.registry import Op, lookup

# An `mx.np.ndarray` or its symbol. A result is of the same kind as the arguments.
Tensor: TypeAlias = Any


class Operand:
    """What `mx.np` functions work on. It has two subclasses: the array and the symbol."""

    __slots__ = ()
    _by_tracing: ClassVar[dict[bool, type["Operand"]]] = {}  # each subclass enters itself

    @classmethod
    def _apply(cls, op: Op, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call `op` as a user would, under the function name `name`."""
        raise NotImplementedError

    def _like(self, values: np.ndarray) -> Any:
        """`values` as an operand of this kind, on this context."""
        raise NotImplementedError


def call(operator: str, /, *operands: Any, **attrs: Any) -> Tensor:
    """Run or trace an operator, as the first operand or else the thread decides. None leaves a default.

    NumPy arrays among the operands are copied to where the others are.
    """
    first = operands[0] if operands else None
    kind = type(first) if isinstance(first, Operand) else Operand._by_tracing[state.tracing]
    for operand in operands:
        if not isinstance(operand, kind):
            if isinstance(operand, np.ndarray) and (ours := [x for x in operands if isinstance(x, Operand)]):
                converted = (ours[0]._like(x) if isinstance(x, np.ndarray) else x for x in operands)
                return call(operator, *converted, **attrs)
            advice = "; convert it with as_np_ndarray()" * hasattr(operand, "as_np_ndarray")
            raise TypeError(
                f"{operator}: expected mxnet.numpy's {kind.__name__}, "
                f"but got {type(operand).__module__}.{type(operand).__name__}{advice}"
            )
    given = {key: value for key, value in attrs.items() if value is not None}
    return kind._apply(lookup(operator), operator.split("_", 2)[-1], operands, given)


def require_c_order(subject: str, order: str, also: str = "") -> None:
    """Arrays are always in C order, so any `order` but "C" and the letters of `also` is refused."""
    if order not in ("C", *also):
        raise NotImplementedError(f"{subject}: only order='C' is supported, but got {order!r}")


def default_float() -> str:
    """The dtype of a new array for which none is asked."""
    return "float64" if state.np_default_dtype else "float32"
