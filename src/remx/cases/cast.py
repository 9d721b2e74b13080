"""Changes of dtype."""

from typing import Any

from remx.cases.model import ALL, FLOATS, case, fixed, sample, values


def _cast(x: Any, dtype: str) -> Any:
    return x if dtype in FLOATS else x.astype(dtype)


_REFUSED = [sample((2,)), sample((2,), dtype="complex64")]
_ONEDNN = "MXNet's CPU build fails on float16 and float64 here."

case(
    "Cast",
    _cast,
    samples=[
        *(sample((3, 4), dtype=dtype) for dtype in FLOATS),
        sample(values(3, 4, low=0, high=20), dtype="uint8").but(gradient=False),
        sample(values(3, 4, low=-9, high=9), dtype="int32").but(gradient=False),
        sample(fixed([2**53 + 1]), dtype="int64").but(dtypes=["int64"]),
        sample(fixed([1e5, 1e-9, float("nan")]), dtype="float16").but(dtypes=["float32"], gradient=False),
        sample((), dtype="float32"),
        sample((0, 2), dtype="float64"),
    ],
    refused=_REFUSED,
    dtypes=ALL,
    result=lambda checked, dtype: dtype,
    gradient=lambda head, x, dtype: head,
)
case(
    "amp_cast",
    lambda x, dtype: x,
    samples=[
        *(sample(shape, dtype="float32") for shape in ((3, 4), (), (0, 2))),
        *(sample((3, 4), dtype=dtype).but(differs=_ONEDNN) for dtype in ("float16", "float64")),
    ],
    refused=_REFUSED,
    dtypes=ALL,
    result=lambda checked, dtype: dtype if checked in FLOATS else checked,
)
case(
    "amp_multicast",
    lambda *arrays, **attrs: arrays,
    samples=[
        sample(values(2, 3, dtype="float16"), values(4, dtype="float32"), num_outputs=2),
        sample(values(2, 3, dtype="float16"), values(4, dtype="float32"), num_outputs=2, cast_narrow=True),
    ],
    refused=[sample((2,), num_outputs=2)],
    dtypes=["float32"],
    differs={"all": _ONEDNN},
    result=lambda checked, num_outputs, cast_narrow=False: "float16" if cast_narrow else "float32",
)
