"""Comparing arrays within tolerances that follow their dtype."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet.ndarray import NDArray

Tolerance = float | Mapping[Any, float] | None

_EXACT = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def _by_dtype(half: float, single: float, double: float) -> dict[np.dtype, float]:
    return {np.dtype("float16"): half, np.dtype("float32"): single, np.dtype("float64"): double}


def default_rtols() -> dict[np.dtype, float]:
    """The relative tolerance of each dtype."""
    return _by_dtype(1e-2, 1e-4, 1e-5) | dict.fromkeys(map(np.dtype, _EXACT), 0)


def default_atols() -> dict[np.dtype, float]:
    """The absolute tolerance of each dtype."""
    return _by_dtype(1e-1, 1e-3, 1e-20) | dict.fromkeys(map(np.dtype, _EXACT), 0)


def default_numeric_eps() -> dict[np.dtype, float]:
    """The step of finite differences in each floating-point dtype."""
    return _by_dtype(2**-6, 2**-9, 2**-14)


def default_dtype() -> type:
    """The dtype that tests use unless they name one."""
    return np.float32


def effective_dtype(dat: Any) -> np.dtype:
    """The precision in which `dat` was computed. TF32 is off on every device, so this is its own dtype."""
    return np.dtype(dat.dtype if hasattr(dat, "dtype") else np.asarray(dat).dtype)


def get_tolerance(dat: Any, tol: Tolerance, default_tol: Mapping[Any, float]) -> float:
    """`tol` if it is a number; otherwise the entry for `dat`'s dtype in `tol` or else in `default_tol`."""
    if tol is not None and not isinstance(tol, Mapping):
        return tol
    table = {np.dtype(key): value for source in (default_tol, tol or {}) for key, value in source.items()}
    return table[effective_dtype(dat)]


def get_tols(x: Any, y: Any, rtol: Tolerance, atol: Tolerance) -> tuple[float, float]:
    """The (relative, absolute) tolerances for comparing `x` and `y`: those of the less precise."""
    relative, absolute = (
        max(get_tolerance(side, given, defaults) for side in (x, y))
        for given, defaults in ((rtol, default_rtols()), (atol, default_atols()))
    )
    return relative, absolute


def get_rtol(rtol: float | None = None, dtype: Any = np.float64) -> float:
    """`rtol`, or the default of `dtype`."""
    return default_rtols()[np.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: Any = np.float64) -> float:
    """`atol`, or the default of `dtype`."""
    return default_atols()[np.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """The share of elements that may mismatch: `etol`, or none."""
    return etol or 0


def same(a: Any, b: Any) -> bool:
    """Whether shapes and values are exactly equal."""
    return np.array_equal(np.asarray(a), np.asarray(b))


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether two arrays are the same memory, found by writing to one and reading the other."""
    first = array1.as_nd_ndarray()
    saved = first.copy()
    try:
        for probe in (0, 1):
            first[:] = probe
            if not same(first, array2):
                return False
        return True
    finally:
        saved.copyto(first)


def checkShapes(a: Any, b: Any) -> None:
    """Fail unless the shapes are equal."""
    if a.shape != b.shape:
        raise AssertionError(f"shapes differ: {a.shape} and {b.shape}")


def locationError(
    a: Any, b: Any, index: tuple[int, ...], names: Sequence[str], maxError: bool = False
) -> str:
    """A line that shows both arrays' values at `index`."""
    return f"{'worst ' * maxError}at {index}: {names[0]} = {a[index]!s}, {names[1]} = {b[index]!s}"


class _Difference:
    """Where `|a - b| <= atol + rtol * |b|` fails. Infinities must be equal, and NaN always mismatches."""

    def __init__(self, a: Any, b: Any, rtol: Tolerance, atol: Tolerance, use_broadcast: bool = True) -> None:
        a, b = np.asarray(a), np.asarray(b)
        if not use_broadcast:
            checkShapes(a, b)
        self.rtol, self.atol = get_tols(a, b, rtol, atol)
        try:
            self.a, self.b = np.broadcast_arrays(a, b)
        except ValueError:
            raise AssertionError(f"shapes {a.shape} and {b.shape} do not broadcast") from None
        wide = np.result_type(a.dtype, b.dtype, np.float64)
        with np.errstate(all="ignore"):
            gap = np.abs(np.subtract(self.a, self.b, dtype=wide))
            if a.dtype.kind in "biu" and b.dtype.kind in "biu":
                # Distinct 64-bit integers can round to the same float.
                gap = np.maximum(gap, 1)
            allowed = self.atol + self.rtol * np.abs(self.b.astype(wide))
            self.wrong = (self.a != self.b) & ~(np.isfinite(gap) & (gap <= allowed))
        self.gap, self.allowed = gap, allowed

    def excuse_nan(self, where: Callable[[Any, Any], Any] | None) -> "_Difference":
        if where is not None:
            self.wrong = self.wrong & ~where(self.a != self.a, self.b != self.b)
        return self

    def check(self, names: Sequence[str], shown: int = 10, share: float = 0) -> None:
        places = np.flatnonzero(self.wrong)
        if len(places) <= share * self.a.size:
            return
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(np.ravel(self.gap / self.allowed)[places], nan=np.inf, posinf=np.inf)
        lines = [
            f"{names[0]} and {names[1]} differ in {len(places)} of {self.a.size} elements "
            f"(shape {self.a.shape}, {self.a.dtype} and {self.b.dtype}, "
            f"rtol={self.rtol:g}, atol={self.atol:g})"
        ]
        for rank, which in enumerate(np.argsort(-excess, kind="stable")[: max(shown, 1)]):
            index = tuple(map(int, np.unravel_index(places[which], self.a.shape)))
            where = locationError(self.a, self.b, index, names, maxError=rank == 0)
            lines.append(f"  {where} ({excess[which]:.3g} times the tolerance)")
        raise AssertionError("\n".join(lines))


def almost_equal(
    a: Any,
    b: Any,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether `assert_almost_equal` would pass."""
    difference = _Difference(a, b, rtol, atol, use_broadcast)
    return not difference.excuse_nan(np.logical_and if equal_nan else None).wrong.any()


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Fail unless `|a - b| <= atol + rtol * |b|` throughout; list the `mismatches[0]` worst elements.

    A tolerance is a number or a dict by dtype. It defaults to that of the less precise array.
    """
    difference = _Difference(a, b, rtol, atol, use_broadcast)
    difference.excuse_nan(np.logical_and if equal_nan else None).check(names, mismatches[0])


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """`assert_almost_equal`, except that the share `etol` of the elements may mismatch."""
    difference = _Difference(a, b, rtol, atol).excuse_nan(np.logical_and if equal_nan else None)
    difference.check(names, mismatches[0], get_etol(etol))


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Tolerance = None, atol: Tolerance = None, names: Sequence[str] = ("a", "b")
) -> None:
    """`assert_almost_equal` on the elements where neither array is NaN."""
    _Difference(a, b, rtol, atol).excuse_nan(np.logical_or).check(names)


def assert_allclose(a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True) -> None:
    """`assert_almost_equal` with the defaults of NumPy's function of this name."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    """Fail unless `f(*args, **kwargs)` raises `exception_type`."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{getattr(f, '__name__', f)} did not raise {exception_type}")


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Tolerance = None, atol: Tolerance = None) -> None:
    """`assert_almost_equal` through nested tuples, such as optimizer states. None matches anything."""
    if t1 is None or t2 is None:
        return
    if isinstance(t1, tuple | list):
        for left, right in zip(t1, t2):
            compare_ndarray_tuple(left, right, rtol, atol)
    else:
        assert_almost_equal(t1, t2, rtol, atol)
