"""Changing shapes, and moving and repeating values. Unlike NumPy's, the results are copies."""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet.base import numeric_types
from mxnet.numpy._arguments import beside
from mxnet.numpy._creation import full, ones_like, zeros_like
from mxnet.numpy._dispatch import Tensor, call, require_c_order

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "copy", "expand_dims",
    "flip", "fliplr", "flipud", "meshgrid", "moveaxis", "permute_dims", "ravel", "repeat", "reshape",
    "resize", "roll", "rollaxis", "rot90", "squeeze", "swapaxes", "tile", "transpose",
]  # fmt: skip


def copy(a: Tensor, out: Any = None) -> Tensor:
    """A copy."""
    return call("_np_copy", a, out=out)


def reshape(a: Tensor, newshape: Any, order: str = "C", out: Any = None) -> Tensor:
    """The same values in another shape. One size may be -1, which stands for what is left."""
    require_c_order("reshape", order)
    return call("_np_reshape", a, newshape=newshape, out=out)


def ravel(x: Tensor, order: str = "C") -> Tensor:
    """The values along one axis."""
    return reshape(x, -1, order)


def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """The axes in the order `axes`, by default reversed."""
    return call("_np_transpose", a, axes=axes)


permute_dims = transpose


def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    """Two axes exchanged."""
    return call("_npi_swapaxes", a, dim1=axis1, dim2=axis2)


def moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    """The axes in `source` at the places in `destination`. The others keep their order."""
    return call("_np_moveaxis", a, source=source, destination=destination)


def rollaxis(a: Tensor, axis: int, start: int = 0) -> Tensor:
    """`axis` moved to just before the axis that is now at `start`."""
    return call("_npi_rollaxis", a, axis=axis, start=start)


def expand_dims(a: Tensor, axis: int | Sequence[int]) -> Tensor:
    """With new axes of size 1, at these places in the result."""
    if not isinstance(axis, Sequence):
        return call("_npi_expand_dims", a, axis=axis)
    for _ in axis:
        a = call("_npi_expand_dims", a, axis=0)
    return moveaxis(a, tuple(range(len(axis))), tuple(axis))


def squeeze(a: Tensor, axis: int | Sequence[int] | None = None, out: Any = None) -> Tensor:
    """Without the given axes of size 1, by default all of them."""
    return call("_np_squeeze", a, axis=axis, out=out)


def broadcast_to(array: Tensor, shape: Any) -> Tensor:
    """The values repeated along new leading axes and axes of size 1, to fill `shape`."""
    if isinstance(array, numeric_types):
        return full(shape, array)
    return call("_npi_broadcast_to", array, shape=shape)


def broadcast_arrays(*args: Tensor) -> list[Tensor]:
    """The arrays, each broadcast to the shape that they have together."""
    if not args:
        return []
    # Through a mask of that shape, since symbols do not know theirs.
    nowhere = functools.reduce(
        functools.partial(call, "_npi_add"), (zeros_like(item, "int8") for item in args)
    )
    return [call("_npi_where_lscalar", nowhere, item, scalar=0) for item in args]


def meshgrid(*xi: Tensor, indexing: str = "xy", sparse: bool = False, copy: bool = True) -> list[Tensor]:
    """Each vector along an axis of its own, and unless `sparse` repeated along the others.

    With `indexing="xy"` the first lies along the columns and the second along the rows; "ij" keeps the order.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', but is {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        reshape(x, [-1 if other == axis else 1 for other in range(len(xi))]) for x, axis in zip(xi, axes)
    ]
    return lines if sparse else broadcast_arrays(*lines)


def _at_least(ndim: int, arys: Sequence[Tensor]) -> Any:
    return call(f"_np_atleast_{ndim}d", *arys) if arys else []


def atleast_1d(*arys: Tensor) -> Any:
    """The array with at least one axis, or a list of several such."""
    return _at_least(1, arys)


def atleast_2d(*arys: Tensor) -> Any:
    """The array with at least two axes, or a list of several such. A vector becomes a row."""
    return _at_least(2, arys)


def atleast_3d(*arys: Tensor) -> Any:
    """The array with at least three axes, or a list of several such. The third is added last."""
    return _at_least(3, arys)


def flip(m: Any, axis: int | Sequence[int] | None = None, out: Any = None) -> Tensor:
    """The values in reverse order along `axis`, by default along all axes."""
    if isinstance(m, numeric_types):
        return np.flip(np.asarray(m), None if axis is None else tuple(np.ravel(axis)))
    return call("_npi_flip", m, axis="None" if axis is None else axis, out=out)


def flipud(m: Tensor) -> Tensor:
    """The rows in reverse order."""
    return flip(m, 0)


def fliplr(m: Tensor) -> Tensor:
    """The columns in reverse order."""
    return flip(m, 1)


def roll(a: Tensor, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """The values moved along `axis`, or in their flat order. What leaves one end enters the other."""
    return call("_np_roll", a, shift=shift, axis=axis)


def rot90(m: Tensor, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    """Turned by `k` right angles, from the first of `axes` towards the second."""
    return call("_npi_rot90", m, k=k, axes=axes)


def repeat(a: Tensor, repeats: int | Sequence[int], axis: int | None = None) -> Tensor:
    """Each item along `axis`, by default of the flattened values, as often as `repeats` says."""
    if isinstance(repeats, numbers.Integral) and getattr(a, "ndim", None) != 0:
        return call("_np_repeat", a, repeats=repeats, axis=axis)
    return call("_npi_repeats", a, repeats=np.ravel(np.asarray(repeats)).tolist(), axis=axis)


def tile(A: Any, reps: int | Sequence[int]) -> Tensor:
    """Copies of the whole array, `reps` of them along each of the last axes."""
    if isinstance(A, numeric_types):
        return np.tile(A, reps)
    return call("_npi_tile", A, reps=reps)


def resize(a: Tensor, new_shape: int | Sequence[int]) -> Tensor:
    """The flattened values, repeated or cut short to fill `new_shape`. An empty array gives zeros."""
    shape = tuple(new_shape) if isinstance(new_shape, Sequence) else (new_shape,)
    if min(shape, default=0) < 0:
        raise ValueError(f"resize: the shape {shape} has a negative size")
    size = call("_npi_maximum_scalar", ones_like(a, "int64").sum(), scalar=1)
    places = beside(a, "_npi_arange", start=0, stop=math.prod(shape), dtype="int64") % size
    # A zero at the end is what an empty array gives. As a row, since MXNet's graphs cannot pad a vector.
    padded = call("_npi_pad", reshape(a, (1, -1)), pad_width=((0, 0), (0, 1)))
    return reshape(call("_npi_take", ravel(padded), places), shape)
