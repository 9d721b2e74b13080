"""Diagonals and triangles in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, NUMBERS, case, sample
from remx.cases.notes import NEWER

case(
    "_np_diag",
    np.diag,
    samples=[sample((3,)), sample((2,), k=-2), sample((3, 4), k=1), sample((3, 4), k=5), sample((0,), k=1)],
    refused=[sample(()), sample((2, 2, 2))],
    dtypes=ALL,
)
case(
    "_np_diagflat",
    np.diagflat,
    samples=[sample((2, 2)), sample((3,), k=-1), sample((), k=2)],
    refused=[sample((2,), k=0.5)],
    dtypes=ALL,
)
for _name, _dtypes in (("diagonal", ALL), ("trace", NUMBERS)):
    case(
        f"_np_{_name}",
        getattr(np, _name),
        samples=[
            sample((3, 3)),
            sample((3, 2, 4), offset=1, axis1=-1, axis2=0),
            sample((2, 3), offset=-4),
            sample((0, 2)),
        ],
        refused=[sample((3,)), sample((3, 3), axis1=1)],
        dtypes=_dtypes,
    )
for _name in ("tril", "triu"):
    case(
        f"_npi_{_name}",
        getattr(np, _name),
        samples=[sample((3, 4)), sample((2, 4, 3), k=-1), sample((3,), k=1), sample((0, 2))],
        refused=[sample(())],
        differs={"all": NEWER} if _name == "triu" else {},
        dtypes=ALL,
    )
case(
    "_npi_diag_indices_from",
    lambda data: np.stack(np.diag_indices_from(data)),
    samples=[sample((3, 3)), sample((2, 2, 2))],
    refused=[sample((3,)), sample((2, 3))],
    dtypes=ALL,
    result="int64",
    differentiable=False,
)


def _filled(a: Any, val: Any, wrap: bool = False) -> Any:
    np.fill_diagonal(result := a.copy(), val, wrap)
    return result


case(
    "_npi_fill_diagonal",
    _filled,
    samples=[
        *(sample(shape, val=(1, 0)) for shape in ((3, 3), (2, 4), (7, 2), (3, 3, 3), (0, 2))),
        sample((7, 2), val=(1,), wrap=True),
    ],
    refused=[sample((3,), val=(1,)), sample((2, 2, 3), val=(1,)), sample((2, 2), val=())],
    dtypes=ALL,
    differs={"all": NEWER},
)
