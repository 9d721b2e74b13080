"""The choices that cuBLAS and cuDNN are given while one of our operators runs.

torch keeps them for the whole process, so they are put back afterwards for the user's own torch code.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import backends

from remx.core import settings

_lock = threading.Lock()
_inside = 0  # operators under way, in all threads; the last to finish restores
_theirs: dict[tuple[Any, str], Any] = {}


def _wanted(attrs: object) -> list[tuple[Any, str, Any]]:
    matmul = backends.cuda.matmul
    cudnn: Any = backends.cudnn  # its switches are made at run time
    tuning = getattr(attrs, "cudnn_tune", None)
    precision = "tf32" if settings.tf32 else "ieee"
    return [
        *((owner, "fp32_precision", precision) for owner in (matmul, cudnn.conv, cudnn.rnn)),
        (matmul, "allow_fp16_reduced_precision_reduction", False),
        (matmul, "allow_bf16_reduced_precision_reduction", False),
        (matmul, "allow_fp16_accumulation", False),
        (cudnn, "enabled", settings.cudnn and not getattr(attrs, "cudnn_off", False)),
        (cudnn, "benchmark", settings.cudnn_autotune if tuning is None else tuning != "off"),
    ]


@contextmanager
def library_choices(attrs: object) -> Iterator[None]:
    """Follow `settings`, and the `cudnn_off` and `cudnn_tune` among an operator's `attrs`."""
    global _inside
    try:
        with _lock:
            _inside += 1
            for owner, name, value in _wanted(attrs):
                # "none" is full precision too, and unlike "ieee" it follows a later, broader setting.
                if (now := getattr(owner, name)) != value and (now, value) != ("none", "ieee"):
                    _theirs.setdefault((owner, name), now)
                    setattr(owner, name, value)
        yield
    finally:
        with _lock:
            _inside -= 1
            while _theirs and not _inside:
                (owner, name), value = _theirs.popitem()
                setattr(owner, name, value)
