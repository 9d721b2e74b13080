"""Sums, means and norms over the stored values."""

from typing import Any

import numpy as np

from remx.cases.model import FLOATS, case, sample
from remx.cases.notes import ZERO_NORM
from remx.cases.sparse.inputs import CSR, ROW_SPARSE, also, blank, by_rows, giving, holed

_MATRIX, _ROWS = holed(CSR, 4, 5), holed(ROW_SPARSE, 4, 3)

for _name in ("sum", "mean", "norm"):
    _calls = [sample(x, axis=axis) for x in (_MATRIX, _ROWS) for axis in (None, 0, 1)]
    _calls += [sample(_MATRIX, axis=1, keepdims=True), sample(blank(CSR, 2, 3), axis=0)]
    _calls += [sample(holed(ROW_SPARSE, 4, 2, 3), axis=(1, 2))]
    for _call in _calls:
        _at_zero = _name == "norm" and (_call.attrs["axis"] not in (None, 0) or _call is _calls[-2])
        also(_name, _call.but(dtypes=FLOATS, differs=ZERO_NORM if _at_zero else None))
also("sum", sample(_MATRIX, axis=0, exclude=True).but(dtypes=["float32", "int32"]))
also("norm", sample(_MATRIX, ord=1).but(dtypes=FLOATS, gradient=False))


def _square_sum(x: Any, axis: int, keepdims: bool = False) -> Any:
    return np.sum(x * x, axis, keepdims=keepdims)


case(
    "_square_sum",
    _square_sum,
    samples=[
        sample(by_rows(_ROWS), axis=0),
        sample(by_rows(_ROWS), axis=1),
        sample(by_rows(_ROWS), axis=0, keepdims=True),
        sample(by_rows(blank(ROW_SPARSE, 2, 3)), axis=1),
        giving(ROW_SPARSE, sample(by_rows(_ROWS), axis=1, keepdims=True)),
    ],
    refused=[sample(by_rows(_ROWS), axis=2)],
)
