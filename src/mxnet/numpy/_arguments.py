"""Reading the arguments of `mx.np` functions."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from mxnet.numpy._dispatch import Operand, Tensor, call, default_float
from remx.core.state import state, switched

F = TypeVar("F", bound=Callable[..., Any])
# The keywords of NumPy's universal functions. Only these values of them are supported.
_UFUNC_DEFAULTS = {"where": True, "casting": "same_kind", "order": "K", "dtype": None, "subok": True}


def check_ufunc_keywords(name: str, kwargs: dict[str, Any]) -> None:
    for key, value in kwargs.items():
        if key not in _UFUNC_DEFAULTS:
            raise TypeError(f"{name}: unexpected keyword {key!r}")
        if key == "dtype":
            np.dtype(value)  # a TypeError for what is no dtype at all
        if key == "casting" and value not in ("no", "equiv", "safe", "same_kind", "unsafe"):
            raise TypeError(f"{name}: there is no casting rule {value!r}")
        default = _UFUNC_DEFAULTS[key]
        if type(value) is not type(default) or value != default:
            raise NotImplementedError(f"{name}: only {key}={default!r} is supported")


def flag_first(at: str, *names: str) -> Callable[[F], F]:
    """Accept the other MXNet's order too: a boolean in the place of `at` starts the arguments `names`."""

    def decorate(function: F) -> F:
        place = function.__code__.co_varnames.index(at)

        @functools.wraps(function)
        def either_order(*args: Any, **kwargs: Any) -> Any:
            if len(args) > place and isinstance(args[place], bool):
                return function(*args[:place], **dict(zip(names, args[place:])), **kwargs)
            return function(*args, **kwargs)

        return either_order  # type: ignore[return-value]

    return decorate


def is_symbol(a: Any) -> bool:
    return isinstance(a, Operand._by_tracing[True])


def known_dtype(a: Tensor) -> np.dtype | None:
    """The dtype of an array, or that of a symbol if its graph tells."""
    if not is_symbol(a):
        return getattr(a, "dtype", None)
    found = a.infer_type_partial()[1]
    return np.dtype(found[0]) if found and found[0] is not None else None


def beside(a: Tensor, operator: str, **attrs: Any) -> Tensor:
    """Call an operator without inputs, for a result of the kind and context of `a`."""
    with switched(tracing=is_symbol(a)):
        return call(operator, ctx=None if is_symbol(a) else a.ctx, **attrs)


def operand(values: Any, like: Tensor, dtype: Any = None) -> Tensor:
    """`values` as an array or symbol of the kind of `like`. By default they keep the dtype NumPy gives."""
    if hasattr(values, "as_np_ndarray"):
        return values
    if not isinstance(like, Operand):
        raise TypeError(f"expected an mxnet.numpy array or symbol, but got {type(like).__name__}")
    return like._like(np.asarray(values, dtype))


def extension(values: Any, a: Tensor) -> Tensor:
    """`operand` for values that are joined to `a`: in its dtype, unless that is too narrow for them."""
    dtype = known_dtype(a)
    if dtype is not None and dtype.kind != "f" and not hasattr(values, "as_np_ndarray"):
        given = np.asarray(values)
        if given.dtype.kind == "f" and given.size:
            dtype = np.dtype(default_float())
        elif not np.array_equal(given.astype(dtype), given):
            dtype = given.dtype
    return operand(values, a, dtype)


def constant(values: np.ndarray, like: Tensor) -> Tensor:
    """`values` through an operator, so that a graph holds them."""
    return beside(
        like, "_npi_constant", values=values.ravel().tolist(), shape=values.shape, dtype=values.dtype
    )


def positions(values: Any, like: Tensor) -> Tensor:
    """`operand` for indices or a mask. An empty list holds integers."""
    if hasattr(values, "as_np_ndarray"):
        return values
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise IndexError(f"an index array must hold numbers, not {given.dtype}")
    return operand(given, like, bool if given.dtype == bool else np.int64)


def members(subject: str, arrays: Iterable[Tensor]) -> list[Tensor]:
    """The arrays to be joined."""
    found = list(arrays)
    if not found:
        raise ValueError(f"{subject}: at least one array is needed")
    return found


def in_default_float(a: Tensor) -> Tensor:
    """Integers as float64 where that is the default, for an operator that would turn them into float32."""
    if state.np_default_dtype and (dtype := known_dtype(a)) is not None and dtype.kind in "biu":
        return call("_npi_cast", a, dtype="float64")
    return a


def as_list(results: Any) -> list[Tensor]:
    """An operator's outputs, of which there may be one."""
    return results if isinstance(results, list) else [results]
