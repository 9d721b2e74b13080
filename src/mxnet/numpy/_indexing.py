"""`x[key]` through operators, for symbols and for arrays that are being traced.

MXNet's own operators are used wherever they can say the key, so that the graph runs there too.
"""

import numbers
import operator
from typing import Any

from mxnet.numpy._arguments import known_dtype, positions
from mxnet.numpy._dispatch import Tensor, call
from remx.ops.numpy.indexing import ARRAY, key_text

# The codes of `npx.reshape`.
_KEEP, _DROP, _REST = -2, -3, -4
_EVERYTHING = slice(None)


def _basic(item: Any) -> Any:
    """An integer, a slice of integers, None or Ellipsis as it is, and `ARRAY` for anything else."""
    if isinstance(item, slice):
        bounds = item.start, item.stop, item.step
        if any(hasattr(bound, "as_np_ndarray") for bound in bounds):
            raise IndexError("in a graph the bounds of a slice must be integers; index with an array instead")
        return slice(*(None if bound is None else operator.index(bound) for bound in bounds))
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        return int(item)
    return item if item is None or item is Ellipsis else ARRAY


def index(x: Tensor, key: Any) -> Tensor:
    given = key if isinstance(key, tuple) else (key,)
    items = list(map(_basic, given))
    arrays = [positions(original, x) for original, item in zip(given, items) if item is ARRAY]
    if items.count(Ellipsis) == 1 and not arrays:
        items = _without_ellipsis(items, getattr(x, "ndim", None))
    if not arrays and Ellipsis not in items:
        return _basic_index(x, items)
    types = list(map(known_dtype, arrays))
    if any(dtype is None or dtype.kind == "b" for dtype in types):
        if items == [ARRAY]:
            return call("_npi_advanced_indexing", x, *arrays)
        return call("_npi_masked_index", x, *arrays, key=key_text(items))
    if items == [*[_EVERYTHING] * (len(items) - 1), ARRAY]:
        return call("_npi_take", x, *arrays, axis=len(items) - 1, mode="raise")
    return call("_npi_index", x, *arrays, key=key_text(items))


def _without_ellipsis(items: list[Any], ndim: int | None) -> list[Any]:
    place = items.index(Ellipsis)
    if place == len(items) - 1:
        return items[:-1]
    if ndim is None:
        return items
    spare = ndim - sum(item is not None for item in items) + 1
    return [*items[:place], *[_EVERYTHING] * spare, *items[place + 1 :]]


def _basic_index(x: Tensor, items: list[Any]) -> Tensor:
    along_axes = [item for item in items if item is not None]
    if along_axes:
        spans = [item if isinstance(item, slice) else slice(item, item + 1 or None) for item in along_axes]
        begin, end, step = zip(*((span.start, span.stop, span.step) for span in spans))
        x = call("_npi_slice", x, begin=begin, end=end, step=step)
    codes = [_KEEP if isinstance(item, slice) else _DROP for item in along_axes]
    if _DROP in codes:
        x = call("_npx_reshape", x, newshape=(*codes, _REST))
    for axis, item in enumerate(item for item in items if not isinstance(item, int)):
        if item is None:
            x = call("_npi_expand_dims", x, axis=axis)
    return x
