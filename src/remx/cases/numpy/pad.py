"""Padding in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, sample


def _padded(data: Any, pad_width: Any, mode: Any = "constant", constant_value: float = 0) -> Any:
    return np.pad(data, pad_width, mode, **({"constant_values": constant_value} if constant_value else {}))


case(
    "_npi_pad",
    _padded,
    samples=[
        *(
            sample((3, 4), pad_width=((1, 2), (2, 0)), mode=mode)
            for mode in ("constant", "edge", "maximum", "minimum", "reflect", "symmetric")
        ),
        sample((2,), pad_width=((1, 1),), constant_value=1),
        sample((0, 2), pad_width=((1, 0), (0, 1))),
        *(
            sample((2, 3), pad_width=((5, 4),), mode=mode).but(
                differs="np.pad takes one pair for all axes, and has the mode wrap."
            )
            for mode in ("reflect", "wrap")
        ),
    ],
    refused=[
        sample((2,), pad_width=((1, -1),)),
        sample((2, 2, 2), pad_width=((1, 1), (1, 1))),
        sample((0,), pad_width=((1, 0),), mode="edge"),
    ],
    dtypes=ALL,
    differs={"float32": "np.pad has a gradient in every mode and rank; MXNet fails in most."},
)
