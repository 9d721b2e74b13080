"""Batches of sequences that are padded to one length."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from remx.cases.model import ALL, Sample, case, constant, sample


def _sequences(x: Any, lengths: Any, axis: int) -> Iterator[tuple[Any, int]]:
    """A view of each sequence, and its length."""
    for number, steps in enumerate(np.moveaxis(x, 1 - axis, 0)):
        yield steps, len(steps) if lengths is None else int(np.clip(lengths[number], 0, len(steps)))


def _mask(x: Any, lengths: Any = None, *, value: float = 0, axis: int = 0, **_: Any) -> Any:
    out = x.copy()
    for steps, length in _sequences(out, lengths, axis):
        steps[length:] = value
    return out


def _reverse(x: Any, lengths: Any = None, *, axis: int = 0, **_: Any) -> Any:
    out = x.copy()
    for steps, length in _sequences(out, lengths, axis):
        steps[:length] = steps[:length][::-1].copy()
    return out


def _last(x: Any, lengths: Any = None, *, axis: int = 0, **_: Any) -> Any:
    return np.array([steps[length - 1] * (length > 0) for steps, length in _sequences(x, lengths, axis)])


def _with(shape: Any, lengths: Any, dtype: str = "float32", **attrs: Any) -> Sample:
    return sample(shape, constant(lengths, dtype), use_sequence_length=True, **attrs)


_SAMPLES = [sample((3, 2, 2)), _with((3, 3, 2), [2, 3, 1]), _with((4, 2), [1, 3], "int32")]
_BATCH_FIRST = [sample((2, 3), axis=1), _with((2, 4, 2), [3, 1], axis=1)]
_OUTSIDE = _with((3, 3), [1e18, 0, -2]).but(
    differs="MXNet reads outside the array for a length outside it; remx clips the length."
)
_PAST_THE_END = [_with((3, 2), [1, 4]), _with((3, 2), [-2, 1])]
_CRASH = "MXNet's gradient crashes without sequence_length; remx computes it."
_REFUSED = [sample((3,)), sample((3, 2, 2), axis=2), _with((3, 2), [1, 2, 3]), _with((3, 2), [[1], [2]])]

case(
    "SequenceMask",
    _mask,
    samples=[*_SAMPLES, *_BATCH_FIRST, _with((3, 3), [0, 1.5, 7], value=5), _with((3, 0), []), _OUTSIDE],
    refused=_REFUSED,
    dtypes=ALL,
)

case(
    "SequenceReverse",
    _reverse,
    samples=[
        *_SAMPLES,
        *(item.but(differs="MXNet refuses axis=1; remx accepts it.") for item in _BATCH_FIRST),
        _with((3, 0), []),
    ],
    refused=[*_REFUSED, *_PAST_THE_END],
    dtypes=ALL,
)

case(
    "SequenceLast",
    _last,
    samples=[
        *(
            item if item.attrs.get("use_sequence_length") else item.but(differs=_CRASH)
            for item in (*_SAMPLES, *_BATCH_FIRST)
        ),
        _with((3, 2), [0, 3]).but(
            differs="MXNet reads before the array for a length of 0; remx gives zeros."
        ),
    ],
    refused=[*_REFUSED, *_PAST_THE_END, sample((0, 2))],
    dtypes=ALL,
)
