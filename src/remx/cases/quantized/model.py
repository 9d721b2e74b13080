"""Inputs and arithmetic that the cases of quantized operators share."""

from typing import Any

import numpy as np

from remx.cases.model import Input, case, constant

BYTES = ("int8", "uint8")
NEWER = {"all": "MXNet has this operator from 2.0 on."}
STEPS = {"int8": 127.5, "uint8": 255.5, "int32": 2**31 - 1}


def signed(*shape: int) -> Input:
    return Input(shape, lambda random, kind: random.integers(-128, 128, shape), "int8", False)


def unsigned(*shape: int) -> Input:
    return Input(shape, lambda random, kind: random.integers(0, 256, shape), "uint8", False)


def ends(low: float, high: float) -> tuple[Input, Input]:
    return constant([low], "float32"), constant([high], "float32")


def reach(low: Any, high: Any) -> Any:
    return np.max(np.abs([low, high]))


def dtype_for(low: Any) -> str:
    """References see only int64, so samples give uint8, and nothing else, a range that starts at zero."""
    return "uint8" if np.all(low == 0) else "int8"


def real(x: Any, low: Any, high: Any) -> Any:
    return x * reach(low, high) / STEPS[dtype_for(low)]


def nearest(x: Any, dtype: str) -> Any:
    return np.clip(np.rint(x), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(np.int64)


def stored(x: Any, dtype: str, low: Any, high: Any) -> tuple[Any, Any, Any]:
    return nearest(x * STEPS[dtype] / reach(low, high), dtype), np.ravel(low) * 1.0, np.ravel(high) * 1.0


def with_range(dtype: str) -> list[str]:
    return [dtype, "float32", "float32"]


def quantized_case(op: str, reference: Any, **fields: Any) -> None:
    """A case whose samples fix their own dtypes, unless `dtypes` is given."""
    case(op, reference, **{"dtypes": ("float32",), "differentiable": False} | fields)
