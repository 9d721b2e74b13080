"""The switches for NumPy semantics, and a few odds and ends."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from mxnet._keywords import also_named
from mxnet.context import Context, gpu_memory_info, num_gpus
from remx.core import context as _contexts
from remx.core.state import ThreadState, state

T = TypeVar("T")


def is_np_shape() -> bool:
    """Whether 0-d arrays exist, and 0 in a shape means empty rather than unknown."""
    return state.np_shape


def is_np_array() -> bool:
    """Whether Gluon and the loaders make `mx.np` arrays."""
    return state.np_array


def is_np_default_dtype() -> bool:
    """Whether `mx.np` makes float64 by default, as NumPy does, rather than float32."""
    return state.np_default_dtype


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    """Make float64 this thread's default in `mx.np`, or float32 again. Returns the old value."""
    before = state.np_default_dtype
    state.np_default_dtype = bool(is_np_default_dtype)
    return before


def set_np_shape(active: bool | int) -> bool:
    """Switch NumPy shape semantics for this thread, or with 2 for new threads too. Returns the old value."""
    if not active and state.np_array:
        raise ValueError("NumPy arrays are on, and need NumPy shape semantics; call npx.reset_np()")
    before = state.np_shape
    state.np_shape = bool(active)
    if active != 1:
        ThreadState.np_shape = bool(active)
    return before


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Switch this thread to NumPy's shapes and arrays, and with `dtype` to its default of float64."""
    if array and not shape:
        raise ValueError("NumPy arrays need NumPy shape semantics: pass shape=True")
    state.np_array = bool(array)
    set_np_shape(shape)
    set_np_default_dtype(dtype)


def reset_np() -> None:
    """Undo `set_np`."""
    set_np(shape=False, array=False)


class _Switch:
    _name = ""

    def __init__(self, active: bool) -> None:
        self._active = bool(active)
        self._before: list[bool] = []

    def __enter__(self) -> Self:
        self._before.append(getattr(state, self._name))
        setattr(state, self._name, self._active)
        return self

    def __exit__(self, ptype: object, value: object, trace: object) -> None:
        setattr(state, self._name, self._before.pop())


class _NumpyShapeScope(_Switch):
    _name = "np_shape"


class _NumpyArrayScope(_Switch):
    _name = "np_array"

    @property
    def _is_np_array(self) -> bool:
        return self._active


class _NumpyDefaultDtypeScope(_Switch):
    _name = "np_default_dtype"


def np_shape(active: bool = True) -> _NumpyShapeScope:
    """A `with` block in which NumPy shape semantics are on, or off."""
    return _NumpyShapeScope(active)


def np_array(active: bool = True) -> _NumpyArrayScope:
    """A `with` block in which Gluon makes `mx.np` arrays, or does not."""
    return _NumpyArrayScope(active)


def np_default_dtype(active: bool = True) -> _NumpyDefaultDtypeScope:
    """A `with` block in which the default float of `mx.np` is float64, or float32."""
    return _NumpyDefaultDtypeScope(active)


def _inside(scope: Callable[[], _Switch], target: Any) -> Any:
    """`target` with the scope around it: around a function's body, or around a class's methods."""
    if inspect.isclass(target):
        for name in dir(target):
            member = inspect.getattr_static(target, name)
            if isinstance(member, property):
                setattr(target, name, property(_inside(scope, member.fget), member.fset, member.fdel))
            elif inspect.isfunction(member) and (
                name in ("__init__", "__call__") or not name.startswith("__")
            ):
                setattr(target, name, _inside(scope, member))
        return target
    if not callable(target):
        raise TypeError(f"only a class or a function can be decorated, not {type(target).__name__}")

    @functools.wraps(target)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with scope():
            return target(*args, **kwargs)

    return scoped


def use_np_shape(func: T) -> T:
    """Decorate a function or a class to run under NumPy shape semantics."""
    return _inside(np_shape, func)


def use_np_array(func: T) -> T:
    """Decorate a function or a class so that Gluon makes `mx.np` arrays in it."""
    return _inside(np_array, func)


def use_np_default_dtype(func: T) -> T:
    """Decorate a function or a class so that the default float of `mx.np` is float64 in it."""
    return _inside(np_default_dtype, func)


def use_np(func: T) -> T:
    """Both `use_np_shape` and `use_np_array`."""
    return use_np_shape(use_np_array(func))


def set_module(module: str | None) -> Callable[[T], T]:
    """A decorator that sets `__module__`."""

    def decorate(target: T) -> T:
        if module is not None:
            target.__module__ = module
        return target

    return decorate


def wrap_ctx_to_device_func(func: Callable[..., T]) -> Callable[..., T]:
    """Let a function take its `device` as `ctx` too."""
    return also_named(ctx="device")(func)


def np_ufunc_legal_option(key: str, value: Any) -> bool:
    """Whether NumPy's universal functions accept `value` for the keyword `key`."""
    if key == "dtype":
        try:
            return np.dtype(value).kind in "iuf"
        except TypeError:
            return False
    return {
        "where": True,
        "casting": isinstance(value, str) and value in ("no", "equiv", "safe", "same_kind", "unsafe"),
        "order": isinstance(value, str),
        "subok": isinstance(value, bool),
    }.get(key, False)


def _without_ufunc_options(func: Callable[..., T]) -> Callable[..., T]:
    @functools.wraps(func)
    def checked(*args: Any, out: Any = None, **kwargs: Any) -> T:
        for key, value in kwargs.items():
            if not np_ufunc_legal_option(key, value):
                raise TypeError(f"{func.__name__}: {key}={value!r} is no option of a universal function")
            raise NotImplementedError(f"{func.__name__}: {key}={value!r} is not supported")
        return func(*args) if out is None else func(*args, out=out)

    return checked


def wrap_np_unary_func(func: Callable[..., T]) -> Callable[..., T]:
    """Make `func(x, out=None)` refuse the other options of NumPy's universal functions by name."""
    return _without_ufunc_options(func)


def wrap_np_binary_func(func: Callable[..., T]) -> Callable[..., T]:
    """Make `func(x1, x2, out=None)` refuse the other options of NumPy's universal functions by name."""
    return _without_ufunc_options(func)


def default_array(source_array: Any, device: Any = None, dtype: Any = None) -> Any:
    """An `mx.np` array if those are switched on, and otherwise an `NDArray`."""
    from mxnet import ndarray, numpy  # both import this module

    return (numpy if is_np_array() else ndarray).array(source_array, ctx=device, dtype=dtype)


def get_gpu_count() -> int:
    return num_gpus()


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(ctx: Context) -> int:
    """The compute capability of a GPU as one number, such as 80 for 8.0."""
    if ctx.device_type != "gpu":
        raise ValueError(f"only a GPU has a compute capability, and {ctx} is not one")
    return _contexts.compute_capability(ctx.device_id)


def getenv(name: str) -> str | None:
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable, or with None remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
