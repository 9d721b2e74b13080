"""Saving and loading `mx.np` arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxnet.ndarray.utils import _save, _unpacked
from mxnet.numpy.multiarray import ndarray
from remx.formats import params

__all__ = ["load", "save"]


def save(file: Any, arr: ndarray | Sequence[ndarray] | Mapping[str, ndarray]) -> None:
    """Write an array, a list of arrays or a dict of them in MXNet's .params format."""
    _save(ndarray, file, arr)


def load(file: Any) -> Any:
    """The list or dict of arrays in a .params file."""
    return _unpacked(ndarray, *params.load(file))
