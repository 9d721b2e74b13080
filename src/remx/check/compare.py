"""When two results agree: equal shape and dtype, NaN and inf in the same places, the rest close."""

from typing import Any

import numpy as np

from remx.check.expected import rounded

# float16 is allowed its one rounding and no more, since its sums are carried in float32.
TOLERANCES = {"float16": 1e-3, "float32": 2e-5, "float64": 1e-10}
# A gradient may be computed from the rounded output, and its reference may be a central difference.
GRADIENT_TOLERANCES = {"float16": 3e-3, "float32": 4e-5, "float64": 1e-6}


class Disagreement(Exception):
    """A check has found a fault."""


def mismatch(got: np.ndarray, want: Any, dtype: str, tolerance: float, scale: float | None) -> str | None:
    """How `got` differs from `want`, or None if it does not. Masked elements of `want` are passed over.

    An element may be off by `tolerance` times the sum of its own size and `scale`, which if None is the size
    of the largest finite element.
    """
    if got.dtype != np.dtype(dtype):
        return f"the dtype is {got.dtype}, expected {dtype}"
    if got.shape != np.shape(want):
        return f"the shape is {got.shape}, expected {np.shape(want)}"
    checked = ~np.ma.getmaskarray(want)
    precise = np.ma.filled(want, 0)
    expected = rounded(precise, dtype)
    if got.dtype.kind == "f":
        finite = np.isfinite(expected)
        size = np.abs(np.where(finite, precise, 0).astype("float64"))
        # Below the smallest normal number, precision runs out, and some of ATen flushes to zero.
        floor = float(np.finfo(dtype).smallest_subnormal if dtype == "float16" else np.finfo(dtype).tiny)
        allowed = tolerance * size + tolerance * (size.max(initial=0) if scale is None else scale) + floor
        with np.errstate(all="ignore"):
            close = np.abs(got.astype("float64") - precise) <= allowed
        agree = np.where(finite, close, (got == expected) | (np.isnan(got) & np.isnan(expected)))
    else:
        agree = got == expected
    wrong = np.argwhere(np.atleast_1d(checked & ~agree))
    if not len(wrong):
        return None
    place = tuple(map(int, wrong[0]))[: got.ndim]
    first = f"at {place} it is {got[place]}, expected {precise[place]}"
    return f"{len(wrong)} of {got.size} elements differ; {first}"
