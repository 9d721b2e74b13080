"""Products and sums written in Einstein's notation."""

import numpy as np

from remx.cases.model import FLOATS, case, sample

_BROADCAST = (
    "MXNet's gradient of np.einsum is wrong for an input that is broadcast; remx sums over that axis."
)

case(
    "_npi_einsum",
    lambda *data, subscripts, optimize=0: np.einsum(subscripts, *data),
    samples=[
        sample((2, 3), (3, 4), subscripts="ij, jk -> ki"),
        sample((3, 3), subscripts="ii"),
        sample((2, 3), subscripts="ja"),
        sample((2, 1, 3), (4, 3), subscripts="...j,...j").but(differs=_BROADCAST),
        sample((2, 3), (3, 2), (2,), subscripts="ij,jk,k->i", optimize=1),
        sample((), (2,), subscripts=",i"),
        sample((0, 2), subscripts="ij->j"),
    ],
    refused=[
        sample((2, 3), subscripts=text) for text in ("i", "ii", "ij,j", "ij->k", "ij->ii", "i.j", "i...->i")
    ],
    dtypes=(*FLOATS, "int64"),
)
