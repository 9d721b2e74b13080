"""Arithmetic on symbols as functions. Symbols do not broadcast."""

import math
import operator
from typing import Any

from mxnet.symbol._symbol import binary

__all__ = ["hypot", "maximum", "minimum", "pow", "power"]

_power = binary("power", "_Power", "_PowerScalar", "_RPowerScalar", operator.pow)
_maximum = binary("maximum", "_Maximum", "_MaximumScalar", "_MaximumScalar", max)
_minimum = binary("minimum", "_Minimum", "_MinimumScalar", "_MinimumScalar", min)
_hypot = binary("hypot", "_Hypot", "_HypotScalar", "_HypotScalar", math.hypot)


def power(base: Any, exp: Any) -> Any:
    """Elementwise `base ** exp`. Either operand may be a number."""
    return _power(base, exp)


pow = power


def maximum(left: Any, right: Any) -> Any:
    """The elementwise larger one. Either operand may be a number."""
    return _maximum(left, right)


def minimum(left: Any, right: Any) -> Any:
    """The elementwise smaller one. Either operand may be a number."""
    return _minimum(left, right)


def hypot(left: Any, right: Any) -> Any:
    """Elementwise sqrt(left**2 + right**2). Either operand may be a number."""
    return _hypot(left, right)
