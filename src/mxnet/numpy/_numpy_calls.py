"""Falling back to NumPy: running one of its functions on copies of `mx.np` arrays."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet.numpy._arguments import is_symbol
from mxnet.numpy._dispatch import Operand
from remx.core import dtypes
from remx.core.errors import InvalidTypeError, InvalidValueError
from remx.core.state import state
from remx.runtime import conversion, tape


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(convert, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_mapped(convert, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return convert(value)


@functools.cache
def _announce(name: str) -> None:
    logging.getLogger("mxnet").warning(
        "np.%s falls back to NumPy: it runs on the CPU, without gradients", name
    )


def run(function: Callable[..., Any], name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call `function`, and give its arrays back as `mx.np` arrays. What it writes to an argument is kept."""
    copies: list[tuple[Any, np.ndarray]] = []

    def outwards(value: Any) -> Any:
        if not isinstance(value, Operand):
            return value
        array: Any = value
        if is_symbol(array) or (state.trace is not None and state.trace.find(array) is not None):
            raise InvalidTypeError(f"np.{name} falls back to NumPy, so it cannot be part of a graph")
        copies.append((array, array.asnumpy()))
        return copies[-1][1]

    result = function(*_mapped(outwards, list(args)), **_mapped(outwards, dict(kwargs)))
    _announce(name)
    recorded = state.recording and any(tape.source_of(array) for array, _ in copies)
    context = copies[0][0].ctx if copies else None

    out = kwargs.get("out")
    targets = out if isinstance(out, tuple) else (out,)

    def inwards(value: Any) -> Any:
        # Integers and truth values have no gradient to lose.
        if recorded and (
            value is None or isinstance(value, float) or getattr(value, "dtype", np.dtype(int)).kind in "fc"
        ):
            raise InvalidValueError(
                f"np.{name} falls back to NumPy, so it cannot be recorded; detach its inputs"
            )
        for array, copy in copies:
            if value is copy:
                return array
        if (
            type(value) is not np.ndarray
            or value.dtype.kind not in "biuf"
            or any(value is item for item in targets)
        ):
            return value
        return conversion.from_values(Operand._by_tracing[False], value, dtypes.parse(value.dtype), context)  # type: ignore[type-var]

    result = _mapped(inwards, result)
    for array, copy in copies:
        if array.asnumpy().tobytes() != copy.tobytes():
            array[...] = copy
    return result


def falling_back(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """NumPy's `function` for `mx.np` arrays."""

    def fallback(*args: Any, **kwargs: Any) -> Any:
        return run(function, name, args, kwargs)

    fallback.__name__ = fallback.__qualname__ = name.rpartition(".")[2]
    fallback.__module__ = "mxnet.numpy"
    fallback.__doc__ = (
        f"Falls back to `numpy.{name}`: it runs on the CPU, and cannot be recorded or hybridized."
    )
    fallback.__wrapped__ = function  # type: ignore[attr-defined]
    return fallback
