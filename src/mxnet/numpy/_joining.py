"""Joining arrays, and splitting them. Arrays of different dtypes are joined in their common one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet.numpy._arguments import as_list, extension, members
from mxnet.numpy._dispatch import Tensor, call

__all__ = [
    "append", "array_split", "column_stack", "concat", "concatenate", "dsplit", "dstack", "hsplit", "hstack",
    "row_stack", "split", "stack", "vsplit", "vstack",
]  # fmt: skip


def concatenate(seq: Sequence[Tensor], axis: int | None = 0, out: Any = None) -> Tensor:
    """The arrays joined along an axis that they have. With `axis=None` they are flattened first."""
    return call(
        "_npi_concatenate", *members("concatenate", seq), axis="None" if axis is None else axis, out=out
    )


def append(arr: Tensor, values: Any, axis: int | None = None) -> Tensor:
    """`values` after `arr` along `axis`. By default both are flattened."""
    return concatenate([arr, extension(values, arr)], axis)


def stack(arrays: Sequence[Tensor], axis: int = 0, out: Any = None) -> Tensor:
    """Arrays of one shape joined along a new axis."""
    return call("_npi_stack", *members("stack", arrays), axis=axis, out=out)


def vstack(arrays: Sequence[Tensor], out: Any = None) -> Tensor:
    """The arrays one below the other. A vector is a row."""
    return call("_npi_vstack", *members("vstack", arrays), out=out)


def hstack(arrays: Sequence[Tensor]) -> Tensor:
    """The arrays side by side. Vectors go end to end."""
    return call("_npi_hstack", *members("hstack", arrays))


def dstack(arrays: Sequence[Tensor]) -> Tensor:
    """The arrays joined along the third axis, which they get if they lack it."""
    return call("_npi_dstack", *members("dstack", arrays))


def column_stack(tup: Sequence[Tensor]) -> Tensor:
    """The arrays side by side. A vector is a column."""
    return call("_npi_column_stack", *members("column_stack", tup))


concat, row_stack = concatenate, vstack


def _cut(name: str, ary: Tensor, indices_or_sections: Any, axis: int) -> list[Tensor]:
    cuts = np.asarray(
        list(indices_or_sections) if isinstance(indices_or_sections, set) else indices_or_sections
    )
    if cuts.ndim:
        return as_list(call(f"_npi_{name}", ary, indices=[0, *cuts.tolist()], axis=axis))
    if cuts <= 0:
        raise ValueError(f"{name}: the number of sections must be positive, but is {cuts}")
    return as_list(call(f"_npi_{name}", ary, indices=[], sections=cuts.item(), axis=axis))


def split(ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """`ary` cut along `axis` into a number of equal parts, or before each of the given positions."""
    return _cut("split", ary, indices_or_sections, axis)


def array_split(ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """As `split`, but where the parts cannot be equal the first ones are longer by 1."""
    # Given positions the two mean the same, and only `split` takes all that NumPy does.
    return _cut(
        "array_split" if np.isscalar(indices_or_sections) else "split", ary, indices_or_sections, axis
    )


def vsplit(ary: Tensor, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along the first of two or more axes."""
    if getattr(ary, "ndim", 2) < 2:
        raise ValueError(f"vsplit: the array must have at least 2 axes, but has {ary.ndim}")
    return split(ary, indices_or_sections)


def hsplit(ary: Tensor, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along the second axis, or the only one."""
    return _cut("hsplit", ary, indices_or_sections, 1)


def dsplit(ary: Tensor, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along the third axis."""
    return _cut("dsplit", ary, indices_or_sections, 2)
