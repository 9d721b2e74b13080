"""Softmax over the elements that a mask picks."""

from typing import Any

import numpy as np

from remx.cases.model import case, constant, fixed, sample
from remx.cases.notes import NEWER


def _logs(x: Any, mask: Any, axis: int = -1, temperature: float = 1) -> Any:
    kept = np.where(mask, x / temperature, -np.inf)
    return np.where(mask, kept - np.logaddexp.reduce(kept, axis, keepdims=True), -np.inf)


def _log_gradient(head: Any, x: Any, mask: Any, axis: int = -1, temperature: float = 1) -> Any:
    kept = np.where(mask, head, 0)
    return (kept - np.exp(_logs(x, mask, axis, temperature)) * kept.sum(axis, keepdims=True)) / temperature


_MASK = constant([[1, 0, 1], [0, 0, 0], [1, 1, 1]], "bool")
_FIELDS: dict[str, Any] = {
    "samples": [
        sample((3, 3), _MASK),
        sample((2, 3, 3), _MASK, axis=1, temperature=0.5),
        sample((2, 3), constant([[1], [0]], "int32"), temperature=2),
        sample(fixed([[1000, 2000, 999]]), constant([[1, 0, 1]], "bool")),
        sample((0, 3), constant([[1, 0, 1]], "bool")),
    ],
    "refused": [sample((3,), _MASK), sample((3, 3), _MASK, axis=2), sample((3, 3), _MASK, temperature=0)],
    "differs": {"all": NEWER},
}
case("masked_softmax", lambda *inputs, **attrs: np.exp(_logs(*inputs, **attrs)), **_FIELDS)
case("masked_log_softmax", _logs, gradient=_log_gradient, **_FIELDS)
