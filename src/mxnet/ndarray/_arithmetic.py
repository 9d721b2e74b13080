"""Arithmetic and comparisons as functions. Arrays broadcast, and either operand may be a number."""

import operator
from collections.abc import Callable
from typing import Any

from mxnet._naming import placed
from mxnet._shared.methods import binary_function
from mxnet.ndarray._array import arithmetic
from remx.runtime.array import Array

__all__ = [
    "add", "divide", "equal", "greater", "greater_equal", "lesser", "lesser_equal", "logical_and",
    "logical_or", "logical_xor", "maximum", "minimum", "modulo", "multiply", "not_equal", "power", "subtract",
    "true_divide",
]  # fmt: skip
_PUBLIC = "mxnet.ndarray.ndarray"


def _binary(name: str, stem: str, of_numbers: Callable[[Any, Any], Any], reflected: str | None = None) -> Any:
    scalar = {"add": "plus", "sub": "minus"}.get(stem, stem)
    forward = arithmetic(f"broadcast_{stem}", f"_{scalar}_scalar")
    backward = arithmetic(f"broadcast_{stem}", f"_{reflected or scalar}_scalar")
    return placed(binary_function(name, Array, forward, forward, backward, of_numbers), _PUBLIC, name)


add = _binary("add", "add", operator.add)
subtract = _binary("subtract", "sub", operator.sub, "rminus")
multiply = _binary("multiply", "mul", operator.mul)
divide = true_divide = _binary("divide", "div", operator.truediv, "rdiv")
modulo = _binary("modulo", "mod", operator.mod, "rmod")
_power = _binary("power", "power", operator.pow, "rpower")
maximum = _binary("maximum", "maximum", max)
minimum = _binary("minimum", "minimum", min)
equal = _binary("equal", "equal", lambda x, y: int(x == y))
not_equal = _binary("not_equal", "not_equal", lambda x, y: int(x != y))
greater = _binary("greater", "greater", lambda x, y: int(x > y), "lesser")
greater_equal = _binary("greater_equal", "greater_equal", lambda x, y: int(x >= y), "lesser_equal")
lesser = _binary("lesser", "lesser", lambda x, y: int(x < y), "greater")
lesser_equal = _binary("lesser_equal", "lesser_equal", lambda x, y: int(x <= y), "greater_equal")
logical_and = _binary("logical_and", "logical_and", lambda x, y: int(bool(x and y)))
logical_or = _binary("logical_or", "logical_or", lambda x, y: int(bool(x or y)))
logical_xor = _binary("logical_xor", "logical_xor", lambda x, y: int(bool(x) != bool(y)))


def power(base: Any, exp: Any) -> Any:
    """Elementwise `base ** exp`. Either operand may be a number."""
    return _power(base, exp)
