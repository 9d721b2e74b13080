"""The vector and matrix norms of `np.linalg`."""

from typing import Any

import numpy as np

from remx.cases.model import case, fixed, sample
from remx.cases.notes import LINALG_GRADIENT
from remx.cases.numpy.factor import WIDE

_COMPOSED = "This operator computes every norm; MXNet builds some of them from other operators."


def _norm(x: Any, flag: int, ord: float = 2, axis: Any = None, keepdims: bool = False) -> Any:
    if flag == -2:
        return (np.abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)
    order: Any = {1: "fro", 2: "nuc"}.get(flag, ord)
    return np.linalg.norm(x, order, axis, keepdims)


case(
    "_npi_norm",
    _norm,
    samples=[
        *(sample(shape, flag=-2) for shape in ((2, 3, 2), (), (0,))),
        *(sample((2, 3), ord=order, axis=(1,), flag=-1) for order in (0, 1, 2, 3, -1)),
        *(sample(fixed(WIDE), axis=(1, 2), keepdims=True, flag=flag) for flag in (0, 1, 2)),
        sample(fixed(WIDE), ord=-2, axis=(2, 1), flag=0),
        sample((2, 3), ord=np.inf, axis=(0,), flag=-1).but(differs=_COMPOSED),
        *(sample((3, 2, 4), ord=order, axis=(2, 0), flag=0).but(differs=_COMPOSED) for order in (1, -np.inf)),
        sample(fixed([3e20, 4e20]), flag=-2).but(dtypes=["float32"], gradient=False),
    ],
    refused=[
        sample((2, 3), ord=3, axis=(0, 1), flag=0),
        sample((2,), flag=2),
        sample((2,), axis=(1,), flag=-1),
    ],
    differs={"all": LINALG_GRADIENT},
)
