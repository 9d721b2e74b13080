"""The operators of `npx` that have no classic form."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, NUMBERS, case, constant, sample
from remx.cases.notes import NEWER

case(
    "_npx_constraint_check",
    lambda holds, msg: np.all(holds),
    samples=[sample(constant(np.ones(shape)), msg="broken") for shape in ((2, 3), (), (0,))],
    refused=[sample(constant([1, 0]), msg="broken"), sample(constant([1], "float32"), msg="broken")],
    dtypes=["bool"],
    differentiable=False,
)


def _written(add: bool) -> Any:
    def reference(a: Any, ind: Any, val: Any) -> Any:
        result, places = a.copy(), np.atleast_2d(ind).T
        for place, row in zip(places, np.broadcast_to(val, (len(places), *a.shape[places.shape[1] :]))):
            result[tuple(place)] = row + add * result[tuple(place)]
        return result

    return reference


def _at(places: Any) -> Any:
    return constant(places, "int32")


for _name, _dtypes in (("add", NUMBERS), ("update", ALL)):
    case(
        f"_npx_index_{_name}",
        _written(_name == "add"),
        samples=[
            sample((2, 3), _at([[0, 1, 0], [2, -1, 2]]), (3,)),
            sample((3, 2, 2), _at([2, 0]), (2, 1)),
            sample((3, 2), _at(1), ()),
            sample((3, 2), _at(np.zeros((1, 0))), (2,)),
        ],
        refused=[
            sample((2,), _at([2]), (1,)),
            sample((2,), _at([[0], [0]]), (1,)),
            sample((2,), _at([0]), (2,)),
        ],
        dtypes=_dtypes,
        differs={"all": NEWER},
    )
