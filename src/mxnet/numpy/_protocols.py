"""NumPy's own functions on `mx.np` arrays: those that `mx.np` cannot take over fall back."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet.base import numeric_types
from mxnet.numpy import _numpy_calls
from mxnet.numpy._dispatch import Operand
from remx.core.context import is_gpu
from remx.runtime import conversion
from remx.runtime.array import Array

# What MXNet 1.9 takes over. NumPy 2 has dropped a few of these names.
FUNCTIONS = """
    all amax amin any append argmax argmin argsort around array_split atleast_1d atleast_2d atleast_3d
    bincount broadcast_arrays broadcast_to clip column_stack concatenate copy cumsum delete diag
    diag_indices_from diagflat diagonal diff dot dsplit dstack ediff1d einsum empty_like expand_dims fix flip
    fliplr flipud full_like hsplit hstack inner insert isfinite isinf isnan isneginf isposinf linalg.cholesky
    linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh linalg.inv linalg.norm linalg.pinv linalg.solve
    linalg.tensorinv linalg.tensorsolve max may_share_memory mean meshgrid min nan_to_num nonzero ones_like
    outer pad percentile polyval prod product quantile ravel repeat reshape resize roll round round_ shape
    shares_memory sometrue sort split squeeze stack std sum swapaxes take tensordot tile trace transpose tril
    unique unravel_index var vdot vsplit vstack where zeros_like
""".split()  # noqa: SIM905
UFUNCS = """
    abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_not bitwise_or
    bitwise_xor cbrt ceil copysign cos cosh degrees equal exp expm1 fabs floor greater greater_equal hypot
    invert lcm less less_equal log log10 log2 logical_not matmul maximum minimum mod multiply negative
    not_equal power reciprocal remainder rint sign sin sinh sqrt square subtract tan tanh true_divide trunc
""".split()  # noqa: SIM905
_TAKEN_OVER = {
    *FUNCTIONS, *UFUNCS, "average", "cross", "deg2rad", "divide", "fill_diagonal", "flatnonzero",
    "floor_divide", "fmax", "fmin", "fmod", "gcd", "histogram", "interp", "kron", "ldexp", "left_shift",
    "linalg.det", "linalg.lstsq", "linalg.matrix_rank", "linalg.qr", "linalg.slogdet", "log1p", "logaddexp",
    "logical_and", "logical_or", "logical_xor", "median", "moveaxis", "ndim", "positive", "rad2deg",
    "radians", "result_type", "right_shift", "rollaxis", "rot90", "size", "triu", "triu_indices_from",
}  # fmt: skip
# These give lists in `mx.np` and NumPy 1.
_GIVE_TUPLES = (
    ()
    if np.__version__.startswith("1.")
    else ("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "meshgrid")
)
_NAME_THEIR_RESULTS = ("linalg.eig", "linalg.eigh", "linalg.qr", "linalg.slogdet")


@functools.cache
def _ours(name: str) -> Callable[..., Any] | None:
    if name not in _TAKEN_OVER:
        return None
    return operator.attrgetter(name)(sys.modules["mxnet.numpy"])


def _accepts(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _memory(item: Any) -> Any:
    """An array's memory as NumPy sees it. That of a GPU it cannot see."""
    if not isinstance(item, Array):
        return item
    return np.empty(0) if is_gpu(item._context) else np.from_dlpack(conversion.exported(item))


def call_function(
    function: Callable[..., Any], types: Collection[type], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if not all(issubclass(kind, Operand | np.ndarray) for kind in types):
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    mixed = not all(issubclass(kind, Operand) for kind in types)
    if mixed and name in ("shares_memory", "may_share_memory"):  # copies would share nothing
        return function(*map(_memory, args), **kwargs)
    ours = None if mixed else _ours(name)
    if ours is not None and _accepts(ours, args, kwargs):
        try:
            result = ours(*args, **kwargs)
        except NotImplementedError:  # an option that only NumPy has
            return _numpy_calls.run(function, name, args, kwargs)
        if name in _NAME_THEIR_RESULTS and isinstance(result, list | tuple):
            return type(function(np.eye(1)))(*result)  # NumPy does not export these classes
        return tuple(result) if isinstance(result, list) and name in _GIVE_TUPLES else result
    return _numpy_calls.run(function, name, args, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    targets = kwargs.get("out", ())
    ours = _ours(name) if method == "__call__" and not kwargs.keys() - {"out"} else None
    if (
        ours is None
        or not all(isinstance(target, Operand) for target in targets)
        or not all(isinstance(item, (Operand, np.ndarray, *numeric_types)) for item in inputs)
    ):
        return _numpy_calls.run(getattr(ufunc, method), name, inputs, kwargs)
    # NumPy hands a scalar of its own to a comparison as a 0-d array.
    plain = (item[()] if isinstance(item, np.ndarray) else item for item in inputs)
    return ours(*plain, *targets)
