"""Adding items to an array, and taking them out."""

import numbers
from typing import Any

import numpy as np

from mxnet.base import numeric_types
from mxnet.numpy._arguments import operand, positions
from mxnet.numpy._dispatch import Tensor, call
from remx.core import api

__all__ = ["delete", "insert", "pad"]

_PAD_OPTIONS = {
    "constant": ("constant_values",),
    "edge": (),
    "maximum": ("stat_length",),
    "minimum": ("stat_length",),
    "reflect": ("reflect_type",),
    "symmetric": ("reflect_type",),
    "wrap": (),
}


def _places(obj: Any, arr: Tensor) -> tuple[str, list[Tensor], dict[str, Any]]:
    """The kind of `obj`, and the inputs and attributes that hand it to an operator."""
    if isinstance(obj, slice):
        return (
            "slice",
            [],
            {"start": obj.start, "stop": obj.stop, "step": 1 if obj.step is None else obj.step},
        )
    if isinstance(obj, numbers.Integral):
        return "scalar", [], {"int_ind": obj}
    return "tensor", [positions(obj, arr)], {}


def delete(arr: Tensor, obj: Any, axis: int | None = None) -> Tensor:
    """`arr` without some items along `axis`, by default of the flattened values.

    `obj` is a position, a slice, an array of positions or a mask.
    """
    _, inputs, attrs = _places(obj, arr)
    return call("_npi_delete", arr, *inputs, **attrs, axis=axis)


def insert(arr: Tensor, obj: Any, values: Any, axis: int | None = None) -> Tensor:
    """`arr` with `values` put in along `axis`, by default of the flattened values.

    They go before the items that `obj` names: a position, a slice or a vector of positions.
    """
    kind, inputs, attrs = _places(obj, arr)
    if isinstance(values, numeric_types):
        return call(f"_npi_insert_{kind}", arr, *inputs, **attrs, val=values, axis=axis)
    return call(f"_npi_insert_{kind}", arr, operand(values, arr), *inputs, **attrs, axis=axis)


def pad(x: Tensor, pad_width: Any = None, mode: str = "constant", **kwargs: Any) -> Tensor:
    """`x` with items added around it. `pad_width` is a number, a pair (before, after), or a pair per axis.

    The mode "constant" adds the number `constant_values`. "edge", "maximum" and "minimum" add that of each
    line. "reflect" mirrors a line at its last item, "symmetric" beyond it, and "wrap" repeats it.
    """
    if mode not in _PAD_OPTIONS:
        raise ValueError(f"pad: the mode must be one of {', '.join(_PAD_OPTIONS)}, but is {mode!r}")
    if unknown := kwargs.keys() - _PAD_OPTIONS[mode]:
        raise ValueError(f"pad: the mode {mode!r} has no option {unknown.pop()}")
    value = np.unique(kwargs.get("constant_values", 0))
    if (
        value.size != 1
        or kwargs.get("stat_length") is not None
        or kwargs.get("reflect_type", "even") != "even"
    ):
        raise NotImplementedError("pad: several constants, stat_length and odd reflection are not supported")
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu" and widths.size:
        raise TypeError(f"pad: pad_width must hold integers, but is {pad_width!r}")
    rows = len(widths) if widths.ndim == 2 and len(widths) != 1 else getattr(x, "ndim", 1)
    pairs = tuple(map(tuple, np.broadcast_to(widths, (rows, 2)).tolist())) if rows and widths.size else ()
    constant = {api.either("constant_value", "constant_values"): value.item() or None}
    return call("_npi_pad", x, pad_width=pairs, mode=mode, **constant)
