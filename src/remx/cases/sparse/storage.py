"""Changing an array's storage type, and counting what it stores."""

import numpy as np

from remx.cases.model import NUMBERS, case, sample
from remx.cases.sparse.inputs import CSR, ROW_SPARSE, also, blank, giving, holed, stored

_MATRIX, _ROWS = holed(CSR, 4, 5), holed(ROW_SPARSE, 4, 2, 3)

case(
    "cast_storage",
    lambda x, stype: x,
    samples=[
        sample(_MATRIX, stype="default"),
        sample(_ROWS, stype="default"),
        sample((2, 3), stype="default"),
        giving(CSR, sample(stored("default", _MATRIX), stype=CSR)),
        giving(CSR, sample(blank("default", 2, 3), stype=CSR)),
        giving(CSR, sample(_MATRIX, stype=CSR)),
        giving(ROW_SPARSE, sample(stored("default", _ROWS), stype=ROW_SPARSE)),
        giving(ROW_SPARSE, sample(_ROWS, stype=ROW_SPARSE)),
    ],
    refused=[sample((2, 3, 4), stype=CSR), sample((2, 3), stype="coo")],
    dtypes=NUMBERS,
)
also("_identity_with_attr_like_rhs", giving(CSR, sample(_MATRIX, _MATRIX), dtypes=["float32"]))
case(
    "_contrib_getnnz",
    lambda x, axis=None: np.count_nonzero(x, axis),
    samples=[sample(_MATRIX), sample(_MATRIX, axis=1), sample(blank(CSR, 2, 3))],
    refused=[sample((2, 3)), sample(_MATRIX, axis=2)],
    dtypes=NUMBERS,
    result="int64",
    differentiable=False,
)
