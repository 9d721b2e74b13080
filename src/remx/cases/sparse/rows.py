"""Choosing and joining the rows of sparse arrays, and sparse embeddings."""

from typing import Any

import numpy as np

from remx.cases.model import FLOATS, NUMBERS, case, constant, indices, sample, values
from remx.cases.sparse.inputs import CSR, ROW_SPARSE, also, blank, by_rows, giving, holed

_MATRIX, _ROWS = holed(CSR, 5, 4), by_rows(holed(ROW_SPARSE, 5, 2))
_TABLE = {"input_dim": 5, "output_dim": 2}


def _retain(x: Any, rows: Any) -> Any:
    return np.array([row * (position in rows) for position, row in enumerate(x)])


case(
    "_sparse_retain",
    _retain,
    samples=[
        giving(ROW_SPARSE, sample(_ROWS, constant([0, 1, 3], "float32"))),
        giving(ROW_SPARSE, sample(by_rows(holed(ROW_SPARSE, 4, 2, 2)), constant([2], "int64"))),
        giving(ROW_SPARSE, sample(by_rows(blank(ROW_SPARSE, 3, 2)), constant([1], "int64"))),
    ],
    refused=[sample((5, 2), constant([0], "int64")), sample(_ROWS, constant([5], "int64"))],
    dtypes=NUMBERS,
)
case(
    "_contrib_SparseEmbedding",
    lambda index, weight, **attrs: weight[index.astype(int)],
    samples=[sample(indices(2, 4, below=5), _ROWS, **_TABLE)],
    refused=[sample(indices(2, below=5), _ROWS, input_dim=4, output_dim=2)],
)
also(
    "Embedding",
    sample(indices(2, 4, below=5), by_rows(values(5, 2)), sparse_grad=True, **_TABLE).but(dtypes=FLOATS),
    sample(indices(8, below=5), _ROWS, sparse_grad=True, **_TABLE).but(dtypes=FLOATS),
)
also(
    "take",
    giving(CSR, sample(_MATRIX, constant([3, 1, 3, 9], "float32")), dtypes=FLOATS),
    giving(CSR, sample(_MATRIX, constant([-1, 7], "float32"), mode="wrap"), dtypes=FLOATS),
)
also(
    "slice",
    giving(CSR, sample(_MATRIX, begin=(1,), end=(4,)), dtypes=FLOATS),
    giving(CSR, sample(_MATRIX, begin=(None, 1), end=(-1, 3)), dtypes=FLOATS),
    sample(_MATRIX, begin=(0,), end=(5,), step=(2,)).but(dtypes=FLOATS),
)
also(
    "Concat",
    giving(CSR, sample(_MATRIX, blank(CSR, 2, 4), holed(CSR, 3, 4), dim=0), dtypes=FLOATS),
    sample(_MATRIX, _MATRIX, dim=1).but(dtypes=FLOATS),
)
