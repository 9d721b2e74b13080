"""Counting values in bins."""

import numpy as np

from remx.cases.model import FLOATS, NUMBERS, case, fixed, sample

_EDGY = fixed([[0, 1, 2], [3, 5, 6], [5, 2, 4]])

case(
    "_histogram",
    lambda x, bins=None, bin_cnt=None, range=None: np.histogram(x, bin_cnt or bins, range),
    samples=[
        sample((5, 6), bin_cnt=4, range=(0, 4)),
        sample(_EDGY, bin_cnt=2, range=(1, 5)),
        sample(_EDGY, bin_cnt=2, range=(2, 2)),
        sample(_EDGY, fixed([1, 2, 5])),
        sample(fixed([1, 2, 3]), bin_cnt=3, range=(0, 4)).but(
            differs="MXNet counts integers between edges without their fractions; remx between the true ones."
        ),
        sample(fixed([np.nan, np.inf, 1, -np.inf]), bin_cnt=2, range=(0, 2)).but(dtypes=FLOATS),
        sample((0,), bin_cnt=2, range=(0, 2)),
    ],
    refused=[
        sample((4,), bin_cnt=2),
        sample((4,), bin_cnt=0, range=(0, 1)),
        sample((4,), bin_cnt=2, range=(1, 0)),
        sample((4,), fixed([2, 1, 3])),
        sample((4,), (1,)),
    ],
    dtypes=NUMBERS,
    result=lambda checked, **attrs: ["int64", checked],
    differentiable=False,
)
