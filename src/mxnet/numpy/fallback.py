"""The functions of `mx.np` that NumPy itself computes. They cannot be recorded or hybridized."""

from typing import Any

import numpy as np

from mxnet.numpy._numpy_calls import falling_back

__all__ = [  # noqa: F822
    "allclose", "alltrue", "apply_along_axis", "apply_over_axes", "argpartition", "argwhere", "array_equal",
    "array_equiv", "choose", "compress", "corrcoef", "correlate", "count_nonzero", "cov", "cumprod",
    "digitize", "divmod", "extract", "float_power", "frexp", "heaviside", "histogram2d",
    "histogram_bin_edges", "histogramdd", "i0", "in1d", "intersect1d", "isclose", "isin", "ix_", "lexsort",
    "min_scalar_type", "modf", "msort", "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax",
    "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum", "nanvar",
    "packbits", "partition", "piecewise", "poly", "polyadd", "polydiv", "polyfit", "polyint", "polymul",
    "polysub", "ptp", "real", "roots", "searchsorted", "select", "setdiff1d", "setxor1d", "signbit",
    "spacing", "take_along_axis", "trapz", "tril_indices_from", "trim_zeros", "union1d", "unpackbits",
    "unwrap", "vander",
]  # fmt: skip

# What NumPy 2 has renamed or dropped.
_STAND_INS: dict[str, Any] = {
    "alltrue": np.all,
    "in1d": lambda ar1, *args, **kwargs: np.isin(ar1, *args, **kwargs).ravel(),
    "msort": lambda a: np.sort(a, axis=0),
    "trapz": vars(np).get("trapezoid") or vars(np)["trapz"],
}

globals().update((name, falling_back(_STAND_INS.get(name) or getattr(np, name), name)) for name in __all__)
