"""Functions on arrays that choose an operator, or work out its attributes, from their arguments."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet._expect import expect
from mxnet._shared.methods import split_attributes
from mxnet.ndarray._array import NDArray, call
from mxnet.ndarray._creation import array
from remx.core.errors import InvalidIndexError, InvalidValueError

__all__ = ["concatenate", "histogram", "moveaxis", "onehot_encode", "split_v2"]


def _axes(name: str, given: Any, ndim: int) -> list[int]:
    axes = np.atleast_1d(given).tolist()
    if not all(isinstance(axis, int) and -ndim <= axis < ndim for axis in axes):
        raise InvalidValueError(f"moveaxis: {name} {given} is out of range for an array with {ndim} axes")
    if len({axis % ndim for axis in axes}) < len(axes):
        raise InvalidValueError(f"moveaxis: {name} {given} names an axis twice")
    return [axis % ndim for axis in axes]


def moveaxis(tensor: NDArray, source: int | Sequence[int], destination: int | Sequence[int]) -> NDArray:
    """A copy with the axes `source` at the places `destination`, and the others in their old order."""
    moved, places = _axes("source", source, tensor.ndim), _axes("destination", destination, tensor.ndim)
    if len(moved) != len(places):
        raise InvalidValueError(f"moveaxis: source {source} and destination {destination} differ in length")
    placed = dict(zip(places, moved))
    others = (axis for axis in range(tensor.ndim) if axis not in moved)
    order = [placed[place] if place in placed else next(others) for place in range(tensor.ndim)]
    return call("transpose", tensor, axes=order)


def concatenate(arrays: list[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """The arrays joined along `axis`. Without `always_copy`, a lone array is returned as it is."""
    expect(isinstance(arrays, list | tuple) and arrays, "concatenate: expected a list of arrays")
    return call("Concat", *arrays, dim=axis) if always_copy or len(arrays) > 1 else arrays[0]


def split_v2(
    ary: NDArray, indices_or_sections: int | tuple[int, ...], axis: int = 0, squeeze_axis: bool = False
) -> Any:
    """`ary` cut along `axis` into so many equal parts, or before each of the given positions."""
    attrs = split_attributes(indices_or_sections)
    if not -ary.ndim <= axis < ary.ndim:
        raise InvalidIndexError(f"split_v2: axis {axis} is out of range for an array with {ary.ndim} axes")
    if attrs["sections"] and ary.shape[axis] % attrs["sections"]:
        raise InvalidValueError(
            f"split_v2: an axis of size {ary.shape[axis]} does not have {indices_or_sections} equal parts"
        )
    return call("_split_v2", ary, axis=axis, squeeze_axis=squeeze_axis, **attrs)


def histogram(a: NDArray, bins: int | NDArray = 10, range: tuple[float, float] | None = None) -> Any:
    """The counts and the edges of bins. `bins` gives the edges, or how many equal bins divide `range`.

    Without a range the bins reach from the smallest value to the largest, and the counts are float32.
    """
    if isinstance(bins, NDArray):
        return call("_histogram", a, bins)
    if not isinstance(bins, numbers.Integral):
        raise InvalidValueError(f"histogram: bins must be an integer or an NDArray, but is {bins!r}")
    if range is None:
        return tuple(array(part, a.context) for part in np.histogram(a.asnumpy(), bins))
    return call("_histogram", a, bin_cnt=bins, range=range)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Fill each row of `out` with zeros, and a one at its index."""
    return call("_onehot_encode", indices, out, out=out)
