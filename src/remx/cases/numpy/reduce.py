"""The reductions of `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, INTEGERS, NUMBERS, case, constant, fixed, sample, values

_AXES = [
    sample((2, 3)),
    sample((2, 3, 2), axis=(0, -1)),
    sample((2, 3), axis=1, keepdims=True),
    sample((2, 3), axis=()),
    sample(()),
]
_EMPTY = sample((0, 2), axis=0)
_LONG = sample(values(4000, low=0.5, high=1.5)).but(dtypes=["float16"], gradient=False)
_REFUSED = [sample((2, 3), axis=2), sample((2, 3), axis=(1, -1))]
_NAN = sample(fixed([1, np.nan, 3])).but(dtypes=FLOATS, gradient=False)


def _accumulated(function: Any) -> Any:
    def reference(a: Any, dtype: str | None = None, **attrs: Any) -> Any:
        return np.trunc(function(a, **attrs)) if dtype in INTEGERS else function(a, **attrs)

    return reference


def _counted(own: str, dtype: str | None = None, **attrs: Any) -> str:
    return dtype or ("int64" if own == "bool" else own)


_WIDER = sample(values(5, low=0), dtype="float64")
_TO_INTEGERS = sample(constant([1.5, 2.5, 1.5]), dtype="int32").but(dtypes=FLOATS)
_EMPTY_PRODUCT = _EMPTY.but(differs="The np.prod of no elements is 1; MXNet gives 0.")
for _name, _own in (("sum", [_EMPTY, _LONG]), ("prod", [_EMPTY_PRODUCT])):
    case(
        f"_np_{_name}",
        _accumulated(getattr(np, _name)),
        samples=[*_AXES, _WIDER, _TO_INTEGERS, *_own],
        refused=_REFUSED,
        dtypes=ALL,
        result=_counted,
    )
case(
    "_np_cumsum",
    lambda a, axis=None, dtype=None: np.cumsum(np.trunc(a) if dtype in INTEGERS else a, axis),
    samples=[
        *(sample((2, 3, 2), axis=axis) for axis in (None, 0, 2)),
        sample(()),
        _EMPTY,
        _WIDER,
        _TO_INTEGERS,
        _LONG,
        sample((2, 3, 2), axis=-2).but(differs="cumsum takes a negative axis, which MXNet refuses."),
    ],
    refused=_REFUSED[:1],
    dtypes=NUMBERS,
    result=_counted,
)
case(
    "_npi_mean",
    _accumulated(np.mean),
    samples=[
        *_AXES,
        _WIDER,
        _LONG,
        sample((0, 2), axis=1),
        sample(fixed([100, 100, 101])).but(dtypes=["int8"]),
    ],
    refused=[*_REFUSED, sample((2,), initial=1)],
    dtypes=ALL,
    result=lambda own, dtype=None, **attrs: dtype or (own if own in FLOATS else "float32"),
)

for _name in ("max", "min"):

    def _to_every_tie(head: Any, a: Any, axis: Any = None, keepdims: bool = False, name: str = _name) -> Any:
        extreme = getattr(np, name)(a, axis, keepdims=True)
        return head.reshape(extreme.shape) * (a == extreme)

    case(
        f"_np_{_name}",
        getattr(np, _name),
        samples=[*_AXES, _NAN, sample(fixed([1, 3, 3, 1])), sample((0, 2), axis=1)],
        refused=[*_REFUSED, _EMPTY, sample((2,), initial=1)],
        gradient=_to_every_tie,
        dtypes=ALL,
    )
    case(
        f"_npi_arg{_name}",
        getattr(np, f"arg{_name}"),
        samples=[
            *(sample((3, 4), axis=axis) for axis in (None, 0, -1)),
            sample((3, 4), axis=1, keepdims=True),
            sample(()),
            sample(fixed([1, 3, 3, 1])),
            _NAN,
        ],
        refused=[_REFUSED[0], _EMPTY],
        dtypes=NUMBERS,
        result="int64",
        differentiable=False,
    )

for _name in ("all", "any"):
    case(
        f"_np_{_name}",
        getattr(np, _name),
        samples=[*_AXES, _EMPTY, sample(constant([[0, 1], [0, 0], [1, 1]]), axis=1)],
        refused=_REFUSED,
        dtypes=ALL,
        result="bool",
        differentiable=False,
    )
