"""Softmax and its relatives."""

from typing import Any

import numpy as np
from scipy import special

from remx.cases.model import case, constant, fixed, sample, values


def _softmax(x: Any, length: Any = None, *, axis: int = -1, temperature: float = 1, **_: Any) -> Any:
    if length is None:
        return special.softmax(x / temperature, axis)
    rows = np.moveaxis(x, axis, -1)
    y = np.zeros(rows.shape)
    for place in np.ndindex(*rows.shape[:-1]):
        if count := length.reshape(rows.shape[:-1])[place]:
            y[place][:count] = special.softmax(rows[place][:count] / temperature)
    return np.moveaxis(y, -1, axis)


_SAMPLES = [
    sample((2, 5)),
    sample((2, 3, 2), axis=1, temperature=2.5),
    sample((3, 2), axis=-2, temperature=0.5),
    sample((2, 3), dtype="float64"),
    sample((0, 3)),
    sample(fixed([[1000, 999, -1000], [-1000, 0, -999]])),
]
_REFUSED = [sample((2, 3), axis=2), sample((2, 3), temperature=0), sample((2, 3), dtype="int32")]
_LONG = sample((1, 3000))
_LONG_IN_FLOAT16 = _LONG.but(differs="MXNet sums a float16 softmax in float16; remx sums it in float32.")
_MASKED = sample(fixed([[0, -np.inf, 1]])).but(gradient=False)


def _result(checked: str, dtype: str | None = None, **_: Any) -> str:
    return dtype or checked


case(
    "softmax",
    _softmax,
    result=_result,
    samples=[
        *_SAMPLES,
        _MASKED,
        _LONG_IN_FLOAT16,
        sample(fixed([[3e38, -3e38]]), temperature=-0.5).but(
            dtypes=["float32"],
            gradient=False,
            differs="MXNet gives NaN where a temperature makes a score overflow; remx gives the limit.",
        ),
        sample((4, 3), constant([2, 0, 3, 1], "int32"), use_length=True),
        sample((2, 3, 2), constant([[1, 3], [2, 2]], "int64"), use_length=True, axis=1, temperature=0.5),
        sample((3,), constant([2], "int32"), use_length=True),
    ],
    refused=[*_REFUSED, sample((2, 3), values(3, dtype="int32"), use_length=True)],
)
case(
    "log_softmax",
    lambda x, axis=-1, temperature=1, **_: special.log_softmax(x / temperature, axis),
    result=_result,
    samples=[*_SAMPLES, _MASKED, _LONG],
    refused=[*_REFUSED, sample((2, 3), use_length=True)],
)
case(
    "softmin",
    lambda x, **attrs: _softmax(-x, **attrs),
    result=_result,
    samples=[*_SAMPLES, _LONG_IN_FLOAT16],
    refused=_REFUSED,
)
case(
    "SoftmaxActivation",
    lambda x, mode="instance": special.softmax(x, 1 if mode == "channel" else -1),
    samples=[
        sample((2, 4)),
        sample((2, 3, 2)).but(
            differs="For 3-D instances MXNet's gradient is along the wrong axis; remx gives the true one."
        ),
        sample((2, 3, 2, 2), mode="channel"),
        sample((0, 3)),
    ],
    refused=[sample((3,), mode="channel"), sample((2, 3), mode="row")],
)
