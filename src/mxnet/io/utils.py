"""Naming, slicing and reordering the arrays of a data set."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.io._rows import on_disk, take_rows
from mxnet.ndarray import NDArray
from mxnet.ndarray.sparse import array as sparse_array  # noqa: F401  (MXNet offers it here)

Named = list[tuple[str, Any]]


def _as_source(name: str, source: Any) -> Any:
    if isinstance(source, NDArray):
        return source.as_nd_ndarray()
    try:
        return source if on_disk(source) else nd.array(source)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers, but is a {type(source).__name__}") from error


def _init_data(data: Any, allow_empty: bool, default_name: str) -> Named:
    """`(name, array)` pairs from an array, a list of them, or a dict, which is sorted by name."""
    if data is None:
        data = []
    elif isinstance(data, NDArray | np.ndarray) or on_disk(data):
        data = [data]
    if isinstance(data, Mapping):
        pairs = sorted(data.items(), key=lambda pair: pair[0])
    elif isinstance(data, list):
        pairs = [(default_name if len(data) == 1 else f"_{i}_{default_name}", x) for i, x in enumerate(data)]
    else:
        raise TypeError(f"{default_name} must be an array, a list or a dict, not a {type(data).__name__}")
    expect(bool(pairs) or allow_empty, f"{default_name} needs at least one array")
    return [(name, _as_source(name, source)) for name, source in pairs]


def _has_instance(data: Named, dtype: type) -> bool:
    """Whether any of the arrays is of the class `dtype`."""
    return any(isinstance(array, dtype) for _, array in data)


def _getdata_by_idx(data: Named, idx: Sequence[int] | np.ndarray, axis: int = 0) -> Named:
    """The arrays with their examples in the order `idx`. Those on disk stay as they are."""
    return [(name, x if on_disk(x) else take_rows(x, np.asarray(idx), axis)) for name, x in data]


def _slice_along_batch_axis(data: Any, s: slice, batch_axis: int) -> Any:
    """The examples `s` of an array."""
    return data[s] if batch_axis == 0 else nd.slice_axis(data, axis=batch_axis, begin=s.start, end=s.stop)
