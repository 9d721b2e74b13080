"""The methods that arrays and symbols share: operators called on their first input, and arithmetic."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

from mxnet.base import numeric_types
from remx.core.errors import InvalidValueError

# `x.name(...)` is `nd.name(x, ...)` or `sym.name(x, ...)`.
FLUENT = (
    "abs", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctanh", "argmax", "argmax_channel",
    "argmin", "argsort", "broadcast_axes", "broadcast_like", "broadcast_to", "cbrt", "ceil", "clip", "cos",
    "cosh", "degrees", "depth_to_space", "diag", "exp", "expand_dims", "expm1", "fix", "flatten", "flip",
    "floor", "log", "log10", "log1p", "log2", "log_softmax", "max", "mean", "min", "nanprod", "nansum",
    "norm", "one_hot", "ones_like", "pad", "pick", "prod", "radians", "rcbrt", "reciprocal", "relu",
    "repeat", "reshape", "reshape_like", "rint", "round", "rsqrt", "shape_array", "sigmoid", "sign", "sin",
    "sinh", "size_array", "slice", "slice_axis", "slice_like", "softmax", "softmin",
    "log_sigmoid", "mish",
    "sort",
    "space_to_depth", "split", "split_v2", "sqrt", "square", "squeeze", "sum", "swapaxes", "take", "tan",
    "tanh", "tile", "topk", "transpose", "trunc", "zeros_like",
)  # fmt: skip


def add_fluent_methods(cls: type, namespace: Mapping[str, Any]) -> None:
    """Give `cls` each of the namespace's `FLUENT` functions that it does not define itself."""
    for name in FLUENT:
        if name not in vars(cls) and name in namespace:
            setattr(cls, name, namespace[name])


def split_attributes(indices_or_sections: Any) -> dict[str, Any]:
    """The attributes of `_split_v2` for a number of equal parts, or a tuple of the positions of the cuts."""
    if isinstance(indices_or_sections, tuple | list):
        return {"indices": [0, *indices_or_sections], "sections": 0}
    if not isinstance(indices_or_sections, numbers.Integral) or int(indices_or_sections) < 1:
        raise InvalidValueError(
            f"split_v2: expected a positive number of parts or a tuple, but got {indices_or_sections!r}"
        )
    return {"indices": [], "sections": indices_or_sections}


def binary_function(
    name: str,
    operand: type,
    of_arrays: Callable[[Any, Any], Any],
    scalar_right: Callable[[Any, Any], Any],
    scalar_left: Callable[[Any, Any], Any],
    of_numbers: Callable[[Any, Any], Any],
) -> Callable[[Any, Any], Any]:
    """A function such as `nd.maximum`, which takes a number for either operand."""

    def function(lhs: Any, rhs: Any) -> Any:
        if isinstance(lhs, operand):
            if isinstance(rhs, operand):
                return of_arrays(lhs, rhs)
            if isinstance(rhs, numeric_types):
                return scalar_right(lhs, rhs)
        elif isinstance(lhs, numeric_types):
            if isinstance(rhs, operand):
                return scalar_left(rhs, lhs)
            if isinstance(rhs, numeric_types):
                return of_numbers(lhs, rhs)
        raise TypeError(f"{name}: cannot combine {type(lhs).__name__} and {type(rhs).__name__}")

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Elementwise {name.replace('_', ' ')}. Either operand may be a number."
    return function
