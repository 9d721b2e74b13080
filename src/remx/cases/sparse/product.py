"""Matrix products with sparse operands."""

from remx.cases.model import fixed, sample
from remx.cases.sparse.inputs import CSR, ROW_SPARSE, also, blank, giving, holed, stored

_MATRIX, _ROWS = holed(CSR, 4, 5), holed(ROW_SPARSE, 5, 3)
_NO_GRADIENT = "MXNet gives a csr operand of dot a gradient of zero in some products; remx computes it."
_MISSING_ROWS = "MXNet fails on a row_sparse weight that does not store every row; remx takes those as zero."

also(
    "dot",
    sample(_MATRIX, (5, 3)),
    sample(_MATRIX, _ROWS),
    sample(_MATRIX, (3, 5), transpose_b=True),
    sample(_MATRIX, holed(CSR, 5, 3)),
    sample(_MATRIX, holed(CSR, 3, 4), transpose_a=True, transpose_b=True),
    sample(blank(CSR, 4, 5), (5, 3)),
    sample(_MATRIX, blank(ROW_SPARSE, 5, 3)),
    sample(stored(CSR, fixed([[1.0] * 3000], differentiable=False)), fixed([[1.5]] * 3000)),
    giving(ROW_SPARSE, sample(_MATRIX, (4, 3), transpose_a=True)).but(differs=_NO_GRADIENT),
    giving(ROW_SPARSE, sample(_MATRIX, holed(ROW_SPARSE, 4, 3), transpose_a=True)).but(differs=_NO_GRADIENT),
    giving(ROW_SPARSE, sample(blank(CSR, 4, 5), (4, 3), transpose_a=True)).but(differs=_NO_GRADIENT),
    giving(CSR, sample((3, 4), _MATRIX)).but(differs=_NO_GRADIENT),
    giving(CSR, sample((3, 5), _MATRIX, transpose_b=True)).but(differs=_NO_GRADIENT),
    sample((4, 3), _MATRIX, transpose_a=True),
    sample(_ROWS, (3, 2)),
    sample(_ROWS, (5, 2), transpose_a=True),
    sample((2, 5), _ROWS),
    sample((2, 3), _ROWS, transpose_b=True),
    sample((2, 5), holed(ROW_SPARSE, 5, 2, 2)),
    sample(_MATRIX, (4, 3), transpose_a=True, forward_stype="default").but(differs=_NO_GRADIENT),
    sample((3, 4), _MATRIX, forward_stype="default").but(differs=_NO_GRADIENT),
    giving(CSR, sample((2, 3), (3, 2), forward_stype=CSR)),
    giving(ROW_SPARSE, sample(_MATRIX, (5, 3), forward_stype=ROW_SPARSE)),
)
also(
    "FullyConnected",
    sample(_MATRIX, (3, 5), (3,), num_hidden=3),
    sample((2, 3), _ROWS, (5,), num_hidden=5).but(differs=_MISSING_ROWS),
    sample((2, 2, 3), _ROWS, num_hidden=5, no_bias=True, flatten=False).but(differs=_MISSING_ROWS),
)
