"""Operators that hand on their input."""

from remx.cases.model import ALL, case, sample

_SAMPLES = [sample((2, 3)), sample(()), sample((0, 2))]

case(
    "_copyto",
    lambda x: x,
    samples=_SAMPLES,
    refused=[sample()],
    dtypes=ALL,
    differs={"all": "MXNet needs `out`; remx makes a new array without it."},
)

case(
    "_CrossDeviceCopy",
    lambda x: x,
    samples=_SAMPLES,
    refused=[sample()],
    dtypes=ALL,
    differs={"all": "Only MXNet's executor can run this operator; in remx it can be called like any other."},
)

case(
    "_identity_with_attr_like_rhs",
    lambda lhs, rhs: lhs,
    samples=[sample((2, 3), (2, 3)), sample((0, 2), (0, 2))],
    refused=[sample((2, 3), (3, 2))],
    dtypes=ALL,
)
