"""Messages between interpreters whose versions of NumPy cannot read each other's pickles."""

import io
import pickle
from typing import Any

import numpy as np


def _array(data: bytes, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return _array, (value.tobytes(), value.dtype.name, value.shape)
        return NotImplemented


def encode(message: Any) -> bytes:
    """Bytes for `pickle.loads`."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(message)
    return buffer.getvalue()
