"""The names that NumPy 1.24 and 2.0 removed, for programs that ask to have them back."""

from typing import Any

import numpy as np

_VALUES: dict[str, Any] = {
    "bool": bool, "complex": complex, "float": float, "int": int, "long": int, "object": object, "str": str,
    "unicode": str,
    "bool8": np.bool_, "cfloat": np.complex128, "complex_": np.complex128, "float_": np.float64,
    "int0": np.intp, "string_": np.bytes_, "uint0": np.uintp, "unicode_": np.str_,
    "Inf": np.inf, "Infinity": np.inf, "infty": np.inf, "NINF": -np.inf, "PINF": np.inf,
    "NaN": np.nan, "NAN": np.nan,
    "alltrue": np.all, "cumproduct": np.cumprod, "product": np.prod, "round_": np.round,
    "row_stack": np.vstack, "sometrue": np.any,
}  # fmt: skip


def restore_numpy_aliases() -> list[str]:
    """Give NumPy back `np.float`, `np.int`, `np.NaN` and their like, and return the names that were added.

    It affects the whole process, and leaves alone any name that NumPy still has. `REMX_NUMPY_ALIASES=1` has
    `import mxnet` call it.
    """
    # `hasattr` would warn about some of them.
    missing = {name: value for name, value in _VALUES.items() if name not in vars(np)}
    vars(np).update(missing)
    return list(missing)
