"""Changing shapes and joining arrays. Unlike NumPy's, the results are copies."""

from collections.abc import Sequence
from typing import Any

from mxnet.numpy._dispatch import Tensor, call, require_c_order

__all__ = [
    "broadcast_to", "concatenate", "copy", "expand_dims", "ravel", "repeat", "reshape", "squeeze", "stack",
    "swapaxes", "transpose",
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


def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    """Two axes exchanged."""
    return call("_npi_swapaxes", a, dim1=axis1, dim2=axis2)


def expand_dims(a: Tensor, axis: int) -> Tensor:
    """With a new axis of size 1 at `axis`."""
    return call("_npi_expand_dims", a, axis=axis)


def squeeze(a: Tensor, axis: int | Sequence[int] | None = None, out: Any = None) -> Tensor:
    """Without the given axes of size 1, by default all of them."""
    return call("_np_squeeze", a, axis=axis, out=out)


def broadcast_to(array: Tensor, shape: Any) -> Tensor:
    """The values repeated along new leading axes and axes of size 1, to fill `shape`."""
    return call("_npi_broadcast_to", array, shape=shape)


def _members(subject: str, arrays: Any) -> list[Tensor]:
    members = list(arrays)
    if not members:
        raise ValueError(f"{subject}: at least one array is needed")
    return members


def concatenate(seq: Sequence[Tensor], axis: int | None = 0, out: Any = None) -> Tensor:
    """The arrays joined along an axis that they have. With `axis=None` they are flattened first."""
    members = _members("concatenate", seq)
    return call("_npi_concatenate", *members, axis="None" if axis is None else axis, out=out)


def stack(arrays: Sequence[Tensor], axis: int = 0, out: Any = None) -> Tensor:
    """Arrays of one shape joined along a new axis."""
    return call("_npi_stack", *_members("stack", arrays), axis=axis, out=out)


def repeat(a: Tensor, repeats: int, axis: int | None = None) -> Tensor:
    """Each element `repeats` times along `axis`, by default of the flattened values."""
    return call("_np_repeat", a, repeats=repeats, axis=axis)
