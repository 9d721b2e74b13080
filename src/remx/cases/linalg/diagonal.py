"""Taking diagonals and triangles out of matrices, and making matrices from them."""

from typing import Any

import numpy as np

from remx.cases.linalg.matrices import regular
from remx.cases.model import ALL, case, sample

_NOT_SQUARE = [sample((2, 3)), sample((3,))]

case(
    "diag",
    lambda x, k=0, axis1=0, axis2=1: np.diag(x, k) if x.ndim == 1 else np.diagonal(x, k, axis1, axis2),
    samples=[
        sample((3,)),
        sample((2,), k=-2),
        sample((3, 4), k=1),
        sample((3, 4), k=-1),
        sample((3, 2, 4), k=1, axis1=-1, axis2=0),
        sample((2, 2), k=2).but(np_shape=True),
    ],
    refused=[sample((2, 2), k=3), sample((2, 2), axis1=1), sample((2, 2), axis2=2), sample(())],
    dtypes=ALL,
)

case(
    "_linalg_sumlogdiag",
    lambda a: np.log(np.einsum("...ii->...i", a)).sum(-1),
    samples=[sample(regular(3, 3)), sample(regular(2, 1, 2, 2)), sample(regular(0, 2, 2))],
    refused=_NOT_SQUARE,
)


def _diagonal(size: int, offset: int = 0) -> Any:
    return np.eye(size, k=offset).nonzero()


def _triangle(size: int, offset: int = 0, lower: bool = True) -> Any:
    places = np.tri(size, k=-abs(offset)).nonzero()
    return places if offset < 0 or (offset == 0 and lower) else places[::-1]


def _made(a: Any, part: Any, **attrs: Any) -> Any:
    size = next(size for size in range(9) if len(part(size, **attrs)[0]) == a.shape[-1])
    out = np.zeros((*a.shape[:-1], size, size))
    out[..., *part(size, **attrs)] = a
    return out


_OFFSETS: list[dict[str, Any]] = [{}, {"offset": 1}, {"offset": -2}]
_SIDES = [*_OFFSETS, {"lower": False}, {"offset": -1, "lower": False}]

for _name, _part, _ways in (("diag", _diagonal, _OFFSETS), ("trian", _triangle, _SIDES)):
    case(
        f"_linalg_extract{_name}",
        lambda a, part=_part, **attrs: a[..., *part(a.shape[-1], **attrs)],
        samples=[sample((2, 2, 2)), *(sample((4, 4), **attrs) for attrs in _ways), sample((0, 2, 2))],
        refused=[*_NOT_SQUARE, sample((2, 2), offset=2)],
    )
    case(
        f"_linalg_make{_name}",
        lambda a, part=_part, **attrs: _made(a, part, **attrs),
        samples=[sample((2, 3)), *(sample((6,), **attrs) for attrs in _ways), sample((0, 3))],
        refused=[sample(()), *([sample((4,))] if _name == "trian" else [])],
    )
