"""New arrays in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, NUMBERS, case, sample
from remx.cases.notes import NEWER, OURS

for _name in ("zeros", "ones"):
    case(
        f"_npi_{_name}",
        getattr(np, _name),
        samples=[sample(shape=shape) for shape in ((2, 3), (), (2, 0))],
        refused=[sample(shape=(2, -3))],
        dtypes=ALL,
        dtype_attribute="dtype",
    )
case(
    "_npi_arange",
    lambda start, stop, dtype, step=1: np.arange(start, stop, step),
    samples=[sample(start=1, stop=6), sample(start=9, stop=2, step=-3), sample(start=3, stop=3)],
    refused=[sample(start=0, stop=3, step=0)],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
)
case(
    "_npi_full_like",
    lambda a, fill_value, dtype=None: np.full(a.shape, fill_value),
    samples=[
        *(sample(shape, fill_value=1) for shape in ((2, 3), (), (0, 2))),
        sample((2,), fill_value=2.5, dtype="float64"),
    ],
    refused=[sample((2,))],
    dtypes=ALL,
    result=lambda own, fill_value, dtype=None: dtype or own,
    differentiable=False,
)


def _source(
    name: str, reference: Any, samples: list[Any], refused: list[Any], dtypes: Any = ALL, **fields: Any
) -> None:
    case(name, reference, samples=samples, refused=refused, dtypes=dtypes, dtype_attribute="dtype", **fields)


_source(
    "_npi_constant",
    lambda values, shape, dtype: np.reshape(values, shape),
    [
        sample(values=(1, 0, 0, 1, 1, 1), shape=(2, 3)),
        sample(values=(1,), shape=()),
        sample(values=(), shape=(0,)),
    ],
    [sample(values=(1, 0), shape=(3,))],
    differs={"all": OURS},
)
for _name in ("eye", "tri"):
    _source(
        f"_npi_{_name}",
        lambda N, dtype, M=None, k=0, name=_name: getattr(np, name)(N, M, k),
        [sample(N=3), sample(N=2, M=4, k=1), sample(N=4, M=2, k=-1), sample(N=2, k=5), sample(N=2, M=0)],
        [sample(N=-1)],
        differs={"all": NEWER} if _name == "tri" else {},
    )
_source(
    "_npi_identity",
    lambda shape, dtype: np.identity(shape[0]),
    [sample(shape=(3, 3)), sample(shape=(0, 0))],
    [sample(shape=(2, 3))],
)
_source(
    "_npi_logspace",
    lambda dtype, **attrs: np.logspace(**attrs),
    [
        sample(start=-1, stop=2, num=5),
        sample(start=3, stop=0, num=4, endpoint=False, base=2),
        sample(start=0, stop=1, num=0),
    ],
    [sample(start=0, stop=1, num=-1)],
    FLOATS,
)
for _name in ("hanning", "hamming", "blackman"):
    _source(
        f"_npi_{_name}",
        lambda M, dtype, name=_name: getattr(np, name)(M),
        [sample(M=points) for points in (7, 4, 1, 0, -1)],
        [sample(M=2.5)],
        FLOATS,
    )
_source(
    "_npi_indices",
    lambda dimensions, dtype: np.indices(dimensions),
    [sample(dimensions=shape) for shape in ((3,), (2, 3, 2), (2, 0))],
    [sample(dimensions=(2, -1))],
    NUMBERS,
)
case(
    "_npi_tril_indices",
    np.tril_indices,
    samples=[
        sample(n=3, m=3),
        sample(n=2, k=1, m=4),
        sample(n=4, k=-2, m=1),
        sample(n=2, k=-3, m=2),
        sample(n=2, m=-1),
    ],
    refused=[sample(n=1.5, m=2)],
    dtypes=["int64"],
    differs={"all": NEWER},
)
