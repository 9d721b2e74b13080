"""Reshaping to a shape that is itself computed."""

from remx.cases.model import ALL, case, constant, sample
from remx.cases.notes import NEWER

_SHAPES = {(4, 3): (4, 3), (0, -1): (2, 6), (-3, -2): (6, 2)}

case(
    "_contrib_dynamic_reshape",
    lambda data, shape: data.reshape(_SHAPES[tuple(shape)]),
    samples=[sample((2, 3, 2), constant(codes, "int32")) for codes in _SHAPES],
    refused=[sample((2, 3), constant([4], "int32")), sample((2, 3), constant([[6]], "int32"))],
    dtypes=ALL,
    differs={"all": NEWER},
)
