"""Pointwise operators that keep an array sparse."""

import numpy as np

from remx.cases.model import FLOATS, NUMBERS, case, positive, sample
from remx.cases.sparse.inputs import CSR, ROW_SPARSE, also, blank, giving, holed, stored

_BOTH = (CSR, ROW_SPARSE)
_SMOOTH = (
    "BlockGrad", "_copy", "arcsin", "arcsinh", "arctan", "arctanh", "degrees", "expm1", "log1p", "negative",
    "radians", "sin", "sinh", "square", "tan", "tanh", "zeros_like",
)  # fmt: skip
# These have no derivative at zero, or one that is not that of their values.
_ROUGH = (
    "abs",
    "cbrt",
    "ceil",
    "fix",
    "floor",
    "make_loss",
    "relu",
    "rint",
    "round",
    "sign",
    "sqrt",
    "trunc",
)
_CLIPPED = "MXNet refuses to clip a sparse array to a range without 0; remx gives a dense result."

for _name in (*_SMOOTH, *_ROUGH):
    for _stype in _BOTH:
        _x = holed(_stype, 4, 3, low=0.1 if _name == "sqrt" else -0.8, high=0.8)
        also(_name, giving(_stype, sample(_x), gradient=_name in _SMOOTH, dtypes=FLOATS))

for _stype in _BOTH:
    _x, _y = holed(_stype, 4, 3), holed(_stype, 4, 3, shift=1)
    also("cos", sample(_x).but(dtypes=FLOATS))
    also("negative", giving(_stype, sample(blank(_stype, 2, 3)), dtypes=FLOATS))
    also("clip", giving(_stype, sample(_x, a_min=-1, a_max=1), dtypes=FLOATS))
    also("clip", sample(_x, a_min=1, a_max=2).but(dtypes=FLOATS, differs=_CLIPPED))
    also("_mul_scalar", giving(_stype, sample(_x, scalar=3), dtypes=FLOATS))
    also("_div_scalar", giving(_stype, sample(_x, scalar=4), dtypes=FLOATS))
    also("_plus_scalar", giving(_stype, sample(_x, scalar=0), dtypes=FLOATS))
    also("_plus_scalar", sample(_x, scalar=2).but(dtypes=FLOATS))
    also("_greater_scalar", giving(_stype, sample(_x, scalar=1), dtypes=FLOATS))
    also("_greater_scalar", sample(_x, scalar=-1).but(dtypes=FLOATS))
    for _name in ("elemwise_add", "elemwise_sub", "elemwise_mul"):
        also(_name, giving(_stype, sample(_x, _y), dtypes=FLOATS))
        also(_name, giving(_stype, sample(blank(_stype, 4, 3), _y), dtypes=FLOATS))
    for _name in ("_maximum", "_minimum", "_hypot"):
        also(_name, giving(_stype, sample(_x, _y), gradient=False, dtypes=FLOATS))
    also("elemwise_sub", sample((4, 3), _x).but(dtypes=FLOATS))
    also("elemwise_mul", giving(_stype, sample((4, 3), _x), dtypes=FLOATS))
    also("elemwise_mul", giving(_stype, sample(_x, (4, 3)), dtypes=FLOATS))

for _name in ("broadcast_mul", "broadcast_div"):
    for _shape in ((3,), (4, 1), (1, 1)):
        also(_name, giving(CSR, sample(holed(CSR, 4, 3), positive(*_shape)), dtypes=FLOATS))
also("broadcast_add", sample((4, 3), holed(ROW_SPARSE, 4, 1)).but(dtypes=FLOATS))
also(
    "add_n", giving(ROW_SPARSE, sample(*(holed(ROW_SPARSE, 4, 2, shift=i) for i in range(3))), dtypes=FLOATS)
)
also("add_n", sample((4, 3), holed(CSR, 4, 3), holed(ROW_SPARSE, 4, 3)).but(dtypes=FLOATS))

_NOT_ZERO = [
    sample(positive(2, 3), scalar=2),
    *(giving(stype, sample(holed(stype, 4, 3, low=0.5), scalar=2)) for stype in _BOTH),
]
for _name, _sign in (("_scatter_plus_scalar", 1), ("_scatter_minus_scalar", -1)):
    case(
        _name,
        lambda x, scalar, sign=_sign: np.where(x != 0, x + sign * scalar, 0),
        samples=_NOT_ZERO,
        refused=[sample((2,), scalar="one")],
        dtypes=[dtype for dtype in NUMBERS if dtype != "uint8"],
        gradient=lambda head, x, scalar: head,
    )


case(
    "_scatter_elemwise_div",
    np.divide,
    samples=[
        sample((2, 3), positive(2, 3)),
        giving(ROW_SPARSE, sample(holed(ROW_SPARSE, 4, 3), positive(4, 3))),
        giving(ROW_SPARSE, sample(holed(ROW_SPARSE, 4, 3), stored(ROW_SPARSE, positive(4, 3)))),
    ],
    refused=[sample((2, 3), (3, 2))],
)
