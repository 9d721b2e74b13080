"""Evaluating a curve."""

from typing import Any

import numpy as np

from remx.cases.model import FLOATS, case, constant, fixed, sample
from remx.cases.notes import NEWER

case(
    "_npi_polyval",
    lambda p, x: np.polyval(p, x),
    samples=[sample((4,), (2, 3)), sample((1,), (2,)), sample((3,), ()), sample((2,), (0,))],
    refused=[sample((2, 2), (2,))],
    dtypes=(*FLOATS, "int64"),
)


def _interp(
    xp: Any, fp: Any, x: Any = None, x_scalar: float = 0, x_is_scalar: bool = False, **rest: Any
) -> Any:
    return np.interp(x_scalar if x_is_scalar else x, xp, fp, **rest)


_POINTS, _AT = fixed([-1, 0.5, 1, 3]), fixed([[-3, -0.25], [2.5, 4.25]])
case(
    "_npi_interp",
    _interp,
    samples=[
        sample(_POINTS, (4,), _AT),
        sample(_POINTS, (4,), _AT, left=7, right=-7),
        sample(_POINTS, (4,), _AT, period=4.875),
        sample(_POINTS, (4,), x_scalar=0.75, x_is_scalar=True),
        sample((1,), (1,), (0,)),
        sample(_POINTS, fixed([1, np.inf, 2, 3]), constant([-1, 3, np.nan, np.inf])).but(gradient=False),
    ],
    refused=[sample((2,), (3,), (1,)), sample((0,), (0,), (1,)), sample((2,), (2,), (1,), period=0)],
    result="float64",
    differs={"all": NEWER},
)
