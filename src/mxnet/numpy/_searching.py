"""Sorting, picking values, and finding where they are."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxnet.numpy._arguments import flag_first, is_symbol, positions
from mxnet.numpy._dispatch import Tensor, call, require_c_order
from mxnet.numpy._manipulation import ravel

__all__ = [
    "argsort", "flatnonzero", "may_share_memory", "nonzero", "shares_memory", "sort", "take", "unique",
    "unique_all", "unique_inverse", "unique_values", "unravel_index",
]  # fmt: skip


def _order(subject: str, axis: int | None, order: Any, descending: bool) -> dict[str, Any]:
    if order is not None:
        raise NotImplementedError(f"{subject}: order is for arrays of records, which are not supported")
    return {"axis": "None" if axis is None else axis, "is_ascend": not descending}


@flag_first("kind", "descending", "stable")
def sort(
    a: Tensor,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Tensor:
    """The values in order along `axis`, or with None flattened. NaN is largest. Every kind is stable."""
    return call("_npi_sort", a, **_order("sort", axis, order, descending))


@flag_first("kind", "descending", "stable")
def argsort(
    a: Tensor,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Tensor:
    """The positions from which `sort` takes its values, as int64."""
    return call("_npi_argsort", a, **_order("argsort", axis, order, descending), dtype="int64")


def take(a: Tensor, indices: Any, axis: int | None = None, mode: str = "raise", out: Any = None) -> Tensor:
    """The items at `indices` along `axis`, by default of the flattened values.

    An index outside the axis is refused ("raise"), moved to its nearer end ("clip") or wrapped ("wrap").
    """
    if mode not in ("raise", "clip", "wrap"):
        raise NotImplementedError(f"take: the mode must be 'raise', 'clip' or 'wrap', but is {mode!r}")
    source = ravel(a) if axis is None else a
    return call("_npi_take", source, positions(indices, a), axis=axis or 0, mode=mode, out=out)


def nonzero(a: Tensor) -> tuple[Tensor, ...]:
    """The positions of the values that are not zero, as one vector per axis."""
    if is_symbol(a):
        raise TypeError("nonzero: a symbol's number of axes is not known; npx.nonzero gives one matrix")
    return tuple(call("_npx_nonzero", a).T)


def flatnonzero(a: Tensor) -> Tensor:
    """The positions of the values that are not zero, in the flattened array."""
    return call("_npx_nonzero", ravel(a))[:, 0]


def unravel_index(indices: Any, shape: Sequence[int], order: str = "C") -> tuple[Any, ...]:
    """The coordinates of flat positions in an array of `shape`, as one array per axis."""
    require_c_order("unravel_index", order)
    if isinstance(indices, numbers.Integral):
        return np.unravel_index(int(indices), shape)
    coordinates = call("_npi_unravel_index", indices, shape=shape)
    return tuple(coordinates[axis] for axis in range(np.size(shape)))


def unique(
    ar: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The different values, or items along `axis`, in order.

    On request it is a tuple, which goes on with: where each first comes, a vector of which of them each item
    of `ar` is, and how often each comes.
    """
    wanted = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    found = call("_npi_unique", ar, **{key: bool(value) for key, value in wanted.items()}, axis=axis)
    return tuple(found) if isinstance(found, list) else found


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_all(x: Tensor) -> UniqueAll:
    """All four results of `unique`, by name."""
    return UniqueAll(*unique(x, True, True, True))


def unique_inverse(x: Tensor) -> UniqueInverse:
    """The different values, and which of them each element of `x` is."""
    return UniqueInverse(*unique(x, return_inverse=True))


def unique_values(x: Tensor) -> Tensor:
    """The different values, in order."""
    return unique(x)


def shares_memory(a: Tensor, b: Tensor, max_work: Any = None) -> Any:
    """Whether writing to one array can change the other. The answer is exact, whatever `max_work`."""
    shared = call("_npi_share_memory", a, b)
    return shared if is_symbol(shared) else shared.item()


may_share_memory = shares_memory
