"""Products of arrays, and curves evaluated on them."""

import numbers
import string
from collections.abc import Sequence
from typing import Any

from mxnet.base import numeric_types
from mxnet.numpy._arguments import check_ufunc_keywords
from mxnet.numpy._dispatch import Operand, Tensor, call, require_c_order
from mxnet.numpy._elementwise import multiply

__all__ = [
    "cross", "dot", "einsum", "inner", "interp", "kron", "matmul", "outer", "polyval", "tensordot", "vdot",
]  # fmt: skip


def _flat(a: Tensor) -> Tensor:
    return a.reshape(-1)


def _as_arrays(*values: Any) -> list[Any]:
    """Lists and NumPy's arrays as float64 `mx.np` arrays. Ours stay as they are."""
    from mxnet.numpy import array  # it is built on this module

    return [value if isinstance(value, Operand) else array(value, "float64") for value in values]


def dot(a: Tensor, b: Tensor, out: Any = None) -> Tensor:
    """Sums over the last axis of `a` and the last but one of `b`, or its only one. A number scales."""
    if isinstance(a, numeric_types) or isinstance(b, numeric_types):
        return multiply(a, b, out=out)
    return call("_np_dot", a, b, out=out)


def matmul(a: Tensor, b: Tensor, out: Any = None, **kwargs: Any) -> Tensor:
    """The matrix product over the last two axes; the axes before them broadcast."""
    check_ufunc_keywords("matmul", kwargs)
    return call("_npi_matmul", a, b, out=out)


def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    """Sums products over the last `axes` axes of `a` and the first of `b`, or over two lists of axes."""
    if isinstance(axes, numbers.Integral):
        return call("_npi_tensordot_int_axes", a, b, axes=axes)
    if len(axes) != 2:
        raise ValueError(f"tensordot: axes must be a number or a pair, but is {axes!r}")
    left, right = ((side,) if isinstance(side, numbers.Integral) else tuple(side) for side in axes)
    if len(left) != len(right):
        raise ValueError(f"tensordot: the summed axes {left} and {right} must be equally many")
    return call("_npi_tensordot", a, b, a_axes_summed=left, b_axes_summed=right)


def inner(a: Tensor, b: Tensor) -> Tensor:
    """Sums the products over the last axis of both."""
    return tensordot(a, b, (-1, -1))


def outer(a: Tensor, b: Tensor) -> Tensor:
    """The matrix of all products of an element of `a` and one of `b`."""
    return tensordot(_flat(a), _flat(b), 0)


def vdot(a: Tensor, b: Tensor) -> Tensor:
    """The dot product of the flattened arrays."""
    return tensordot(_flat(a), _flat(b), 1)


def kron(a: Tensor, b: Tensor) -> Tensor:
    """The Kronecker product: a block, `b` scaled, for each element of `a`."""
    return call("_npi_kron", a, b)


def cross(
    a: Tensor, b: Tensor, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """The cross products of vectors of 2 or 3 components. `axis` sets all three axes."""
    if axis is not None:
        axisa = axisb = axisc = axis
    return call("_npi_cross", a, b, axisa=axisa, axisb=axisb, axisc=axisc)


def _letters(labels: Sequence[Any]) -> str:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    if not all(label is ... or 0 <= label < len(alphabet) for label in labels):
        raise ValueError(f"einsum: labels must be ... or lie in [0, {len(alphabet)}), but are {labels}")
    return "".join("..." if label is ... else alphabet[label] for label in labels)


def einsum(*operands: Any, out: Any = None, optimize: Any = False, order: str = "K", **kwargs: Any) -> Tensor:
    """Einstein's notation: `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2])`."""
    check_ufunc_keywords("einsum", kwargs)
    require_c_order("einsum", order, also="K")
    if len(operands) < 2:
        raise ValueError("einsum: give the subscripts and at least one array")
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        arrays, subscripts = operands[:-1:2], ",".join(map(_letters, operands[1::2]))
        subscripts += f"->{_letters(operands[-1])}" if len(operands) % 2 else ""
    return call("_npi_einsum", *arrays, subscripts=subscripts, optimize=int(bool(optimize)), out=out)


def polyval(p: Any, x: Any) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at each `x`."""
    return call("_npi_polyval", *_as_arrays(p, x))


def interp(
    x: Any,
    xp: Any,
    fp: Any,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
) -> Tensor:
    """The straight lines through the points (xp, fp), whose `xp` rise, at each `x`, as float64.

    Outside them it is `left` or `right`, by default the nearest value. With a `period` the curve repeats.
    """
    attrs = {"left": left, "right": right, "period": period}
    if isinstance(x, numeric_types):
        return call("_npi_interp", *_as_arrays(xp, fp), x_scalar=x, x_is_scalar=True, **attrs)
    return call("_npi_interp", *_as_arrays(xp, fp, x), **attrs)
