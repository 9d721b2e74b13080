"""Products of general and triangular matrices, and triangular systems."""

from itertools import product
from typing import Any

import numpy as np

from remx.cases.linalg.matrices import regular, transposed, triangle
from remx.cases.model import case, fixed, sample
from remx.cases.product import matrix_product


def _gemm2(a: Any, b: Any, alpha: float = 1, axis: int = -2, **flags: bool) -> Any:
    return alpha * np.moveaxis(
        matrix_product(np.moveaxis(a, axis, -2), np.moveaxis(b, axis, -2), **flags), -2, axis
    )


# The shapes of A, B and their product, and the attributes.
_PRODUCTS: list[tuple[Any, Any, Any, dict[str, Any]]] = [
    ((2, 3), (3, 4), (2, 4), {}),
    ((2, 3, 2), (2, 3, 1), (2, 2, 1), {"transpose_a": True, "alpha": -0.5}),
    ((2, 1, 2, 3), (2, 1, 2, 3), (2, 1, 2, 2), {"transpose_b": True}),
    ((2, 2, 3), (3, 2, 4), (2, 2, 4), {"axis": 0}),
    ((3, 2, 1, 2), (1, 2, 1, 3), (2, 2, 1, 1), {"axis": -4, "transpose_a": True, "transpose_b": True}),
    ((2, 0), (0, 3), (2, 3), {}),
]
_BAD_PRODUCTS = [
    sample((2, 3), (2, 3)),
    sample((2, 2, 2), (1, 2, 2)),
    sample((2,), (2,)),
    sample((2, 2), (2, 2), axis=1),
    sample((2, 2), (2, 2), axis=-3),
]

case(
    "_linalg_gemm2",
    _gemm2,
    samples=[sample(a, b, **attrs) for a, b, _, attrs in _PRODUCTS],
    refused=_BAD_PRODUCTS,
)

case(
    "_linalg_gemm",
    lambda a, b, c, beta=1, **attrs: _gemm2(a, b, **attrs) + (beta * c if beta else 0),
    samples=[
        sample((2, 3), (3, 4), (2, 4)),
        *(sample(a, b, c, beta=1.5, **attrs) for a, b, c, attrs in _PRODUCTS),
        sample((1, 2), (2, 1), fixed([[np.nan]]), beta=0),
    ],
    refused=[
        sample((2, 3), (3, 2), (1, 2)),
        *(sample(*item.inputs, (2, 2), **item.attrs) for item in _BAD_PRODUCTS),
    ],
)

case(
    "_linalg_syrk",
    lambda a, transpose=False, alpha=1: alpha * matrix_product(a, a, transpose, not transpose),
    samples=[sample((2, 3)), sample((2, 2, 3), transpose=True, alpha=-2), sample((0, 2, 3))],
    refused=[sample((3,))],
)


def _triangular(invert: bool) -> Any:
    def reference(
        a: Any, b: Any, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1
    ) -> Any:
        factor = np.linalg.inv(triangle(a, lower)) if invert else triangle(a, lower)
        factor = transposed(factor) if transpose else factor
        return alpha * (b @ factor if rightside else factor @ b)

    return reference


for _name, _invert in (("_linalg_trmm", False), ("_linalg_trsm", True)):
    case(
        _name,
        _triangular(_invert),
        samples=[
            sample(regular(2, 2, 2), (2, 2, 3), alpha=-1.5),
            *(
                sample(
                    regular(3, 3), (2, 3) if right else (3, 2), transpose=flip, rightside=right, lower=lower
                )
                for flip, right, lower in product((False, True), repeat=3)
            ),
            sample(regular(0, 2, 2), (0, 2, 1)),
        ],
        refused=[
            sample((2, 3), (3, 2)),
            sample((2, 2), (3, 2)),
            sample((2, 2, 2), (2, 2)),
            sample((2, 2), (2, 3), rightside=True),
        ],
    )
