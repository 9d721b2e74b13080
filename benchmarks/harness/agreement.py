"""Whether two libraries computed the same thing."""

from collections.abc import Sequence

import numpy as np


def disagreement(
    ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], tolerance: float | None
) -> str | None:
    """The first difference, in words, or None.

    `tolerance` is relative to each output's largest finite value; None compares only shapes and dtypes.
    """
    if len(ours) != len(theirs) or not ours:
        return f"{len(ours)} outputs against {len(theirs)}"
    for number, (a, b) in enumerate(zip(ours, theirs)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"output {number} is {a.dtype}{list(a.shape)} against {b.dtype}{list(b.shape)}"
        if tolerance is None or np.array_equal(a, b):
            continue
        finite = np.isfinite(b)
        if not np.isfinite(a[finite]).all() or not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return f"output {number} has NaN or inf in other places"
        expected = b[finite].astype(np.float64)
        error = np.abs(a[finite] - expected).max(initial=0)
        # Floats may be one rounding apart. Whole numbers are indices or counts, either right or wrong.
        share = max(tolerance, float(np.finfo(b.dtype).eps)) if b.dtype.kind == "f" else 0
        allowed = share * np.abs(expected).max(initial=0)
        if error > allowed:
            return f"output {number} differs by {error:.3g}, where {allowed:.3g} is allowed"
    return None
