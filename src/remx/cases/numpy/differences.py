"""Differences between neighbours in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import NUMBERS, case, sample


def _ediff1d(
    *data: Any, to_begin_arr_given: bool = False, to_end_arr_given: bool = False, **numbers: Any
) -> Any:
    begin = data[1] if to_begin_arr_given else numbers.get("to_begin_scalar")
    return np.ediff1d(data[0], data[-1] if to_end_arr_given else numbers.get("to_end_scalar"), begin)


case(
    "_npi_diff",
    np.diff,
    samples=[sample((2, 4)), sample((5, 2), n=3, axis=0), sample((3,), n=0), sample((2, 2), n=3)],
    refused=[sample(()), sample((3,), n=-1), sample((3,), axis=1)],
    dtypes=NUMBERS,
)
case(
    "_npi_ediff1d",
    _ediff1d,
    samples=[
        sample((2, 3)),
        sample((3,), (2, 1), (), to_begin_arr_given=True, to_end_arr_given=True),
        sample((3,), (2,), to_end_arr_given=True, to_begin_scalar=7),
        sample((0,), to_end_scalar=1),
    ],
    refused=[sample((3,), (2,))],
    dtypes=NUMBERS,
)
