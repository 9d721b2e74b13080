"""Attention within a sliding window."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample
from remx.cases.notes import NEWER


def _pairs(length: int, dilation: Any, w: int, symmetric: bool) -> Iterator[tuple[int, int, int, int]]:
    """(step, head, slot, the step that it looks at), where that exists."""
    for step, head, slot in np.ndindex(length, len(dilation), 2 * w + 1 if symmetric else w + 1):
        if 0 <= (other := step + (slot - w) * dilation[head]) < length:
            yield step, head, slot, other


def _scores(query: Any, key: Any, dilation: Any, w: int, symmetric: bool) -> Any:
    result = np.zeros((*query.shape[:3], 2 * w + 1 if symmetric else w + 1))
    for step, head, slot, other in _pairs(query.shape[1], dilation, w, symmetric):
        result[:, step, head, slot] = (query[:, step, head] * key[:, other, head]).sum(-1)
    return result


def _context(score: Any, value: Any, dilation: Any, **window: Any) -> Any:
    result = np.zeros(value.shape)
    for step, head, slot, other in _pairs(value.shape[1], dilation, **window):
        result[:, step, head] += score[:, step, head, slot, None] * value[:, other, head]
    return result


def _mask(score: Any, dilation: Any, valid_length: Any, **window: Any) -> Any:
    result = np.zeros(score.shape)
    for step, head, slot, other in _pairs(score.shape[1], dilation, **window):
        result[:, step, head, slot] = max(step, other) < valid_length
    return result


_STEPS, _GAPS, _LENGTHS = (2, 4, 2, 2), constant([1, 3], "int32"), constant([4, 2], "int32")
_WINDOWS: list[tuple[int, dict[str, Any]]] = [
    (3, {"w": 1, "symmetric": True}),
    (3, {"w": 2, "symmetric": False}),
]
for _name, _reference, _inputs in (
    ("score", _scores, lambda slots: (_STEPS, _STEPS, _GAPS)),
    ("context", _context, lambda slots: ((2, 4, 2, slots), _STEPS, _GAPS)),
    ("mask_like", _mask, lambda slots: ((2, 4, 2, slots), _GAPS, _LENGTHS)),
):
    case(
        f"_contrib_sldwin_atten_{_name}",
        _reference,
        samples=[sample(*_inputs(slots), **window) for slots, window in _WINDOWS],
        refused=[sample((2, 4, 3, 3), *_inputs(3)[1:], w=1, symmetric=True)],
        differentiable=_name != "mask_like",
        differs={"all": NEWER},
    )
