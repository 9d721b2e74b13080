"""The connectionist temporal classification loss."""

from itertools import groupby, takewhile
from typing import Any

import numpy as np
from scipy import special

from remx.cases.model import case, constant, fixed, sample

_DEGENERATE = (
    "MXNet can give garbage for an empty label, and as the gradient of one too long for its data; "
    "remx gives the loss of all blanks, and 0."
)


def _ctc_loss(
    x: Any,
    label: Any,
    *lengths: Any,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
) -> Any:
    """By listing every alignment."""
    steps, batch, alphabet = x.shape
    blank, padding = (0, 0) if blank_label == "first" else (alphabet - 1, -1)
    probabilities = special.softmax(x, 2)
    losses = np.zeros(batch)
    for n, row in enumerate(label):
        word = (
            row[: int(lengths[-1][n])] if use_label_lengths else takewhile(lambda item: item != padding, row)
        )
        letters, time = list(word), int(lengths[0][n]) if use_data_lengths else steps
        paths = [
            path
            for path in np.ndindex(*[alphabet] * time)
            if [letter for letter, _ in groupby(path) if letter != blank] == letters
        ]
        if paths:
            losses[n] = -np.log(probabilities[np.arange(time), n, paths].prod(1).sum())
    return losses


def _by_name(mx: Any, namespace: Any, x: Any, label: Any, *lengths: Any, **attrs: Any) -> Any:
    """A symbol's third positional input is always `data_lengths`."""
    names = [name for name in ("data_lengths", "label_lengths") if attrs.get(f"use_{name}")]
    return [namespace.CTCLoss(x, label, **dict(zip(names, lengths)), **attrs)]


case(
    "CTCLoss",
    _ctc_loss,
    call=_by_name,
    samples=[
        sample((3, 3, 3), constant([[1, 2], [2, 0], [1, 1]])),
        sample((3, 2, 3), constant([[0, 1], [1, -1]], "int32"), blank_label="last"),
        sample(
            (3, 2, 3),
            constant([[1, 2], [2, 1]]),
            constant([3, 2]),
            constant([2, 1]),
            use_data_lengths=True,
            use_label_lengths=True,
        ),
        sample((2, 2, 3), constant([[1, 2], [2, 1]]), constant([1, 2]), use_label_lengths=True),
        sample((2, 1, 3), constant([[0, 0]])).but(differs=_DEGENERATE),
        sample(
            fixed([[[0.5, 1]], [[np.nan, np.nan]]]), constant([[1]]), constant([1]), use_data_lengths=True
        ),
        sample((2, 0, 3), constant(np.zeros((0, 1)))),
        sample((2, 1, 2), constant([[1, 1]])).but(differs=_DEGENERATE),
    ],
    refused=[
        sample((3, 1, 3), constant([[3]])),
        sample((3, 2, 3), constant([[1]])),
        sample((3, 3), constant([[1]])),
        sample((3, 1, 3), constant([[1]]), constant([4]), use_data_lengths=True),
        sample((3, 1, 3), constant([[1]]), constant([2]), use_label_lengths=True),
    ],
)
