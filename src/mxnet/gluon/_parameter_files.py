"""Reading and writing the `.params` files of blocks."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from remx.core import api

from .. import ndarray
from .._expect import ExpectationError
from ..base import MXNetError
from ..ndarray import NDArray
from ..numpy_extension.utils import savez
from ._parameter import Contexts, Parameter
from ._tensors import in_current_mode
from .utils import _brief_print_list

Path: TypeAlias = str | os.PathLike[str]
EXPORT_TAGS = ("arg:", "aux:")


def write_parameters(filename: Path, parameters: Mapping[str, Parameter]) -> None:
    """Save the values of `parameters` under their keys."""
    arrays = {key: parameter._reduce().as_nd_ndarray() for key, parameter in parameters.items()}
    if api.SAVES_NPZ:
        savez(os.fspath(filename), **arrays)
    else:
        ndarray.save(os.fspath(filename), arrays)


def read_arrays(filename: Path) -> dict[str, NDArray]:
    """The named arrays of a file."""
    arrays: Any = ndarray.load(os.fspath(filename))
    if not isinstance(arrays, dict) and len(arrays):
        raise MXNetError(f"'{filename}' holds a list of arrays without names, not parameters.")
    return dict(arrays)


def untagged(key: str) -> str:
    """`key` without the `arg:` or `aux:` that exports and checkpoints put before it."""
    return key[4:] if key.startswith(EXPORT_TAGS) else key


def assign_arrays(
    parameters: Mapping[str, Parameter],
    arrays: Mapping[str, NDArray],
    filename: Path | None,
    ctx: Contexts,
    *,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Load each array into the parameter with the same key. If any does not fit, none is loaded."""
    source = "the dictionary" if filename is None else f"file '{filename}'"
    matched = [(parameters[key], array) for key, array in arrays.items() if key in parameters]
    # A shared parameter has several keys, and one is enough.
    covered = {parameter for parameter, _ in matched}
    missing = [key for key, parameter in parameters.items() if parameter not in covered]
    if missing and not allow_missing:
        raise ExpectationError(
            f"Parameter '{missing[0]}' is missing in {source}, which has {_brief_print_list(arrays)}. "
            "Check that the network and its prefix are the ones saved, or pass allow_missing=True."
        )
    extra = [key for key in arrays if key not in parameters]
    if extra and not ignore_extra:
        raise _UnexpectedArrayError(
            f"'{extra[0]}' from {source} is not among the parameters {_brief_print_list(parameters)}. "
            "Pass ignore_extra=True to skip such arrays."
        )
    for parameter, array in matched:
        try:
            parameter._check_loadable(array, ctx, cast_dtype, dtype_source)
        except AssertionError as error:
            raise ExpectationError(f"Cannot load {source}: {error}") from None
    for parameter, array in matched:
        parameter._load_init(in_current_mode(array), ctx, cast_dtype=cast_dtype, dtype_source=dtype_source)


class _UnexpectedArrayError(ExpectationError, ValueError):
    """Programs catch ValueError from `load_parameters`, and AssertionError from `ParameterDict.load`."""
