"""Dropout."""

from typing import Any

import numpy as np

from remx.cases.model import case, positive, sample


def _dropout(x: Any, *, p: float = 0.5, mode: str = "training", training: bool, **_: Any) -> Any:
    if p == 0 or not (training or mode == "always"):
        return x
    return 0 * x if p == 1 else None


def _verify(outputs: Any, x: Any, *, p: float = 0.5, axes: Any = (), **_: Any) -> None:
    kept = outputs[0] != 0
    np.testing.assert_allclose(outputs[0], kept * x / (1 - p), rtol=1e-3)
    choices = kept.any(axes, keepdims=True)
    assert (kept == choices).all(), "the mask is not shared along the axes"
    assert abs(choices.mean() - (1 - p)) < 5 * np.sqrt(p * (1 - p) / choices.size), "the wrong share is kept"


case(
    "Dropout",
    _dropout,
    verify=_verify,
    samples=[
        sample((2, 3)),
        sample((2, 3), p=0).but(training=True),
        sample((2, 3), p=1).but(training=True, differs="With p=1 MXNet's Dropout gives NaN; remx gives 0."),
        sample(positive(40, 50)).but(training=True),
        sample(positive(2000), p=0.2, mode="always"),
        sample(positive(3, 500, 2), p=0.7, axes=(0, 2)).but(training=True),
    ],
    refused=[sample((2, 3), p=1.5), sample((2, 3), p=-0.1), sample((2, 3), axes=(2,))],
)
