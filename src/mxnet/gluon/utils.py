"""Splitting batches across contexts, clipping gradients, and fetching files."""

from __future__ import annotations

import math
import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from .. import autograd, ndarray
from .. import numpy as mx_np
from .._expect import expect
from .._rnn_layout import Layout
from ..context import Context
from ..ndarray import NDArray
from ..util import is_np_array, is_np_shape, np_shape
from ._download import _get_repo_file_url as _get_repo_file_url
from ._download import _get_repo_url as _get_repo_url
from ._download import check_sha1, download
from ._tensors import in_current_mode, is_half_precision

__all__ = [
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "split_and_load",
    "split_data",
    "split_rnn_params",
]


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Cut `data` into `num_slice` parts along `batch_axis`.

    Without `even_split` the length need not divide, and the first parts are one longer than the rest.
    """
    if num_slice < 1:
        raise ValueError(f"num_slice must be at least 1, got {num_slice}.")
    length, longer_parts = divmod(data.shape[batch_axis], num_slice)
    if even_split and longer_parts:
        raise ValueError(
            f"Axis {batch_axis} of shape {data.shape} cannot be evenly split into {num_slice} slices. "
            f"Make the batch size a multiple of {num_slice}, or pass even_split=False."
        )
    bounds = [part * length + min(part, longer_parts) for part in range(num_slice + 1)]
    whole = data.as_nd_ndarray()
    parts = [_part(whole, batch_axis % data.ndim, start, stop) for start, stop in pairwise(bounds)]
    return [part.as_np_ndarray() for part in parts] if isinstance(data, mx_np.ndarray) else parts


def _part(data: NDArray, axis: int, start: int, stop: int) -> NDArray:
    if start < stop:
        # Unlike slice_axis, slice keeps a CSR array sparse.
        return ndarray.slice(data, begin=(0,) * axis + (start,), end=(*data.shape[:axis], stop))
    shape = (*data.shape[:axis], 0, *data.shape[axis + 1 :])
    with np_shape(True):
        return ndarray.zeros(shape, dtype=data.dtype, ctx=data.ctx)


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut `data` as `split_data` does, and put one part on each context."""
    if not ctx_list:
        raise ValueError("ctx_list must hold at least one context.")
    if not isinstance(data, NDArray):
        data = mx_np.array(data, ctx=ctx_list[0]) if is_np_array() else ndarray.array(data, ctx=ctx_list[0])
    parts = [data] if len(ctx_list) == 1 else split_data(data, len(ctx_list), batch_axis, even_split)
    return [part if part.ctx == context else part.copyto(context) for part, context in zip(parts, ctx_list)]


def clip_global_norm(arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale `arrays` in place, all by one factor, so that their joint 2-norm is at most `max_norm`.

    Returns the norm before clipping: with `check_isfinite` a number, and a warning if it is NaN or infinite,
    and without it an array of shape (1,).
    """
    expect(len(arrays) > 0, "clip_global_norm needs at least one array.")
    classic = [array.as_nd_ndarray() for array in arrays]
    with autograd.pause():
        # The norm of a float16 array can pass float16's largest number, and bfloat16 would round it.
        norms = [
            ndarray.norm(item.astype("float32") if is_half_precision(item.dtype) else item)
            for item in classic
        ]
        total = math.hypot(*(norm.asscalar() for norm in norms))
        if check_isfinite and not math.isfinite(total):
            warnings.warn("The norm is nan or inf, so the clipped arrays are meaningless.", stacklevel=2)
        if not total <= max_norm:
            for array in classic:
                array *= max_norm / (total + 1e-8)
    if check_isfinite:
        return norms[0].dtype(total)
    return in_current_mode(ndarray.full((1,), total, ctx=norms[0].ctx, dtype=norms[0].dtype))


def split_rnn_params(
    param: NDArray,
    mode: str,
    num_layers: int,
    input_size: int,
    hidden_size: int,
    bidirectional: bool = False,
    projection_size: int | None = None,
) -> dict[str, NDArray]:
    """The parts of a recurrent layer's `rnn_param`, under names such as `l0_i2h_weight`."""
    return Layout(mode, num_layers, input_size, hidden_size, bidirectional, projection_size).split(param)


def replace_file(src: str | os.PathLike[str], dst: str | os.PathLike[str]) -> None:
    """Rename `src` to `dst` in one step, replacing any file there."""
    os.replace(src, dst)


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether `shape` has no unknown length. Under NumPy shape semantics, 0 and `()` count as known."""
    if shape is None:
        return False
    if is_np_shape():
        return all(length >= 0 for length in shape)
    return len(shape) > 0 and all(length > 0 for length in shape)


class HookHandle:
    """Removes a hook from its block on `detach`, or at the end of a `with` statement."""

    def __init__(self) -> None:
        self._hooks_dict_ref: Callable[[], Any] | None = None
        self._id: int | None = None

    def attach(self, hooks_dict: dict[int, Any], hook: Callable[..., Any]) -> None:
        """Put `hook` into a block's ordered dictionary of hooks."""
        expect(self._hooks_dict_ref is None, "A HookHandle can be attached only once.")
        self._id, self._hooks_dict_ref = id(hook), weakref.ref(hooks_dict)
        hooks_dict[self._id] = hook

    def detach(self) -> None:
        """Remove the hook, if it is still there."""
        hooks, key = self.__getstate__()
        if hooks is not None:
            hooks.pop(key, None)

    def __getstate__(self) -> tuple[Any, int | None]:
        return self._hooks_dict_ref and self._hooks_dict_ref(), self._id

    def __setstate__(self, state: tuple[Any, int | None]) -> None:
        hooks, self._id = state
        self._hooks_dict_ref = None if hooks is None else weakref.ref(hooks)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, ptype: Any, value: Any, trace: Any) -> None:
        self.detach()


def _indent(s_: str, numSpaces: int) -> str:
    """Indent all lines but the first."""
    return s_.replace("\n", "\n" + " " * numSpaces)


def _brief_print_list(lst: Iterable[Any], limit: int = 7) -> str:
    """The items in quotes, with the middle left out if there are more than `limit`."""
    quoted = [f"'{item}'" for item in lst]
    if len(quoted) > limit:
        quoted[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(quoted)
