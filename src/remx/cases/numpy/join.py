"""Joining and splitting in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, sample

case(
    "_npi_concatenate",
    lambda *data, axis=0: np.concatenate(data, axis),
    samples=[
        sample((2, 3), (1, 3), axis=0),
        sample((2, 3), (2, 0), (2, 1), axis=-1),
        sample((2, 3), (4,), axis=None),
    ],
    refused=[sample((2, 3), (2, 2), axis=0), sample((2,), (2,), axis=1), sample((), (), axis=0)],
    dtypes=ALL,
)
case(
    "_npi_stack",
    lambda *data, axis=0: np.stack(data, axis),
    samples=[sample((2, 3), (2, 3), axis=-1), sample((), (), ()), sample((0,), (0,))],
    refused=[sample((2,), (3,))],
    dtypes=ALL,
)
_STACKED: dict[str, Any] = {
    "vstack": [[(3,), (2, 3)], [(), ()], [(0, 2, 2), (1, 2, 2)]],
    "hstack": [[(3,), (), (0,)], [(2, 3), (2, 1)], [(2, 1, 2), (2, 2, 2)]],
    "dstack": [[(3,), (1, 3)], [(), ()], [(2, 3), (2, 3, 2)]],
    "column_stack": [[(3,), (3, 2)], [(), (1,)], [(2, 1, 2), (2, 0, 2)]],
}
for _name, _shapes in _STACKED.items():
    case(
        f"_npi_{_name}",
        lambda *data, name=_name: getattr(np, name)(data),
        samples=[sample(*shapes) for shapes in _shapes],
        refused=[sample((2, 3), (3, 2))],
        dtypes=ALL,
    )

for _name, _axis in (("split", -2), ("hsplit", 1), ("dsplit", 2)):

    def _parts(data: Any, indices: Any, axis: int, sections: int = 0, name: str = _name) -> Any:
        return tuple(getattr(np, name)(data, sections or indices[1:], *[axis] * (name == "split")))

    case(
        f"_npi_{_name}",
        _parts,
        samples=[
            sample((2, 4, 4), indices=(), sections=2, axis=_axis),
            sample((2, 4, 4), indices=(0, 1, 3), axis=_axis),
            sample((2, 4, 4), indices=(0, -1, 2, 9), axis=_axis).but(
                differs="np.split takes negative, falling and too large positions, as NumPy does."
            ),
        ],
        refused=[
            sample((), indices=(0,), axis=_axis),
            sample((2, 4, 4), indices=(), axis=_axis),
            sample((2, 4, 4), indices=(), sections=3, axis=_axis),
        ],
        dtypes=ALL,
    )
