"""Bits, decimals and limits."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, INTEGERS, NUMBERS, case, fixed, indices, sample, values
from remx.cases.notes import NEWER

_BITS = (*INTEGERS, "bool")
_FLOAT = values(2, dtype="float32")

for _name, _dtypes in (
    ("bitwise_and", _BITS),
    ("bitwise_or", _BITS),
    ("bitwise_xor", _BITS),
    ("lcm", INTEGERS),
    ("gcd", INTEGERS),
):
    _differs = {"all": NEWER} if _name == "gcd" else {}
    case(
        f"_npi_{_name}",
        getattr(np, _name),
        samples=[
            sample((3, 1), (5,)),
            sample((), ()),
            sample((0,), (1,)),
            sample(fixed([0, 4]), fixed([0, 6])),
        ],
        refused=[sample(_FLOAT, _FLOAT), sample((2,), (3,))],
        dtypes=_dtypes,
        differs=_differs,
    )
    case(
        f"_npi_{_name}_scalar",
        lambda x, scalar, name=_name: getattr(np, name)(x, scalar),
        samples=[
            *(sample(shape, scalar=1) for shape in ((3, 5), (), (0,))),
            sample((9,), scalar=6).but(dtypes=INTEGERS),
        ],
        refused=[sample(_FLOAT), sample((2,), scalar=1.5)],
        dtypes=_dtypes,
        differs=_differs,
    )
_PLACES = indices(5, below=7, dtype=None)
for _name, _shift in (("left", np.left_shift), ("right", np.right_shift)):
    _fields: dict[str, Any] = {"dtypes": INTEGERS, "differs": {"all": NEWER}}
    case(
        f"_npi_bitwise_{_name}_shift",
        _shift,
        samples=[sample((3, 1), _PLACES), sample((0,), fixed(1)), sample(fixed([5, 1]), fixed([64, 100]))],
        refused=[sample(_FLOAT, _FLOAT), sample((2,), (3,))],
        **_fields,
    )
    for _prefix, _order in (("", 1), ("r", -1)):
        case(
            f"_npi_{_prefix}bitwise_{_name}_shift_scalar",
            lambda x, scalar, shift=_shift, order=_order: shift(*(x, scalar)[::order]),
            samples=[sample(_PLACES, scalar=3), sample(fixed(2), scalar=50)],
            refused=[sample(_FLOAT), sample((2,), scalar=1.5)],
            **_fields,
        )
case(
    "_npi_bitwise_not",
    lambda x: -1 - x,
    samples=[sample((3, 5)), sample(()), sample((0,))],
    refused=[sample(_FLOAT)],
    dtypes=INTEGERS,
)


_WHOLE = "np.around rounds integers to the nearest ten, hundred and so on; MXNet rounds them towards zero."


def _around(x: Any, decimals: int = 0) -> Any:
    exact = [round(number, decimals) if np.isfinite(number) else number for number in x.ravel().tolist()]
    return np.reshape(np.array(exact, x.dtype), x.shape)


case(
    "_npi_around",
    _around,
    samples=[
        sample(fixed([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.7, 1e30, np.inf, np.nan])).but(
            dtypes=FLOATS, gradient=False
        ),
        sample(fixed([0.125, 0.375, 1.2344, -3.14]), decimals=2).but(dtypes=FLOATS),
        sample(fixed([5, 15, 25, 26, 114]), decimals=-1).but(differs=_WHOLE),
        sample(fixed([2**53 + 13, -(2**53) - 13]), decimals=-1).but(dtypes=["int64"], differs=_WHOLE),
        sample(()),
        sample((0,)),
    ],
    refused=[sample((2,), decimals=0.5)],
    dtypes=NUMBERS,
    differentiable=False,
    pointwise=True,
)


def _finite(x: Any, nan: float = 0, posinf: float = np.inf, neginf: float = -np.inf) -> Any:
    return np.where(np.isnan(x), nan, np.where(x == np.inf, posinf, np.where(x == -np.inf, neginf, x)))


case(
    "_npi_nan_to_num",
    lambda x, **attrs: _finite(x, **attrs) if x.dtype.kind == "f" else x,
    samples=[
        sample((3, 4)),
        sample(()),
        sample((0,)),
        sample(fixed([1, np.nan])).but(dtypes=FLOATS),
        sample(fixed([1, np.nan, np.inf, -np.inf]), nan=2, posinf=3, neginf=-4).but(dtypes=FLOATS),
    ],
    refused=[sample((2,), nan="none")],
    gradient=lambda head, x, **attrs: head * np.isfinite(x),
    dtypes=ALL,
)
