"""New arrays in `mx.np`."""

import numpy as np

from remx.cases.model import ALL, NUMBERS, case, sample

for _name in ("zeros", "ones"):
    case(
        f"_npi_{_name}",
        getattr(np, _name),
        samples=[sample(shape=shape) for shape in ((2, 3), (), (2, 0))],
        refused=[sample(shape=(2, -3))],
        dtypes=ALL,
        dtype_attribute="dtype",
    )
case(
    "_npi_arange",
    lambda start, stop, dtype, step=1: np.arange(start, stop, step),
    samples=[sample(start=1, stop=6), sample(start=9, stop=2, step=-3), sample(start=3, stop=3)],
    refused=[sample(start=0, stop=3, step=0)],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
)
case(
    "_npi_full_like",
    lambda a, fill_value, dtype=None: np.full(a.shape, fill_value),
    samples=[
        *(sample(shape, fill_value=1) for shape in ((2, 3), (), (0, 2))),
        sample((2,), fill_value=2.5, dtype="float64"),
    ],
    refused=[sample((2,))],
    dtypes=ALL,
    result=lambda own, fill_value, dtype=None: dtype or own,
    differentiable=False,
)
