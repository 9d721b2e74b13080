"""Rearranging values in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, case, sample

_ANY = [sample((2, 3)), sample(()), sample((0, 2))]
# (shape, codes, reverse) -> the new shape
_CODED = {
    ((2, 3, 8), (-2, -2, 2, -1), False): (2, 3, 2, 4),
    ((8, 3, 1, 2), (-6, 2, -1, -4), False): (2, 4, 3, 1, 2),
    ((2, 1, 3, 4), (-2, -3, -5), False): (2, 12),
    ((2, 3, 4), (-4, -5), True): (2, 12),
    ((2, 0), (0, 5), False): (0, 5),
    ((1,), (-3,), False): (),
}


def _coded(a: Any, newshape: Any, reverse: bool) -> Any:
    return a.reshape(_CODED[a.shape, newshape, reverse])


def _broadcast(array: Any, shape: Any) -> Any:
    return np.broadcast_to(
        array, [array.shape[i - len(shape)] if n == -2 else n for i, n in enumerate(shape)]
    )


case("_np_copy", np.copy, samples=_ANY, refused=[], dtypes=ALL)
case(
    "_np_reshape",
    lambda a, newshape: a.reshape(newshape),
    samples=[
        sample((2, 6), newshape=(3, -1, 2)),
        sample((1, 1), newshape=()),
        sample((), newshape=(1, -1)),
        sample((2, 0), newshape=(0, 3)),
    ],
    refused=[sample((2, 3), newshape=new) for new in ((4,), (-1, -1), (0, 6), (-2, 3), (4, -1), (0, -1))],
    dtypes=ALL,
)
case(
    "_npx_reshape",
    _coded,
    samples=[sample(shape, newshape=codes, reverse=reverse) for shape, codes, reverse in _CODED],
    refused=[sample((2, 3), newshape=codes) for codes in ((-3, -4), (-2, -5), (-6, 3, -1, -2), (-7,), (5,))],
    dtypes=ALL,
)
case(
    "_np_transpose",
    lambda a, axes=None: a.transpose(axes),
    samples=[*_ANY, sample((2, 3, 4), axes=(1, -1, 0))],
    refused=[sample((2, 3), axes=(0, 0)), sample((2, 3), axes=(0,))],
    dtypes=ALL,
)
case(
    "_np_squeeze",
    lambda a, axis=None: a.squeeze(axis),
    samples=[
        *_ANY,
        sample((1, 1)),
        sample((), axis=-1),
        sample((1, 3, 1), axis=-1),
        sample((1, 3, 1), axis=(0, 2)),
    ],
    refused=[sample((2, 1), axis=0), sample((2, 1), axis=2)],
    dtypes=ALL,
)
case(
    "_npi_broadcast_to",
    _broadcast,
    samples=[
        sample((3, 1), shape=(2, 3, 4)),
        sample((), shape=(2,)),
        sample((1,), shape=(2, 0)).but(np_shape=True),
        sample((3, 1), shape=(-2, 2)),
        sample((1,), shape=(3000,)),
    ],
    refused=[sample((3,), shape=(4,)), sample((1, 3), shape=(3,))],
    dtypes=ALL,
)
for _ndim in (1, 2, 3):
    case(
        f"_np_atleast_{_ndim}d",
        lambda *arys, ndim=_ndim: tuple(map(getattr(np, f"atleast_{ndim}d"), arys)),
        samples=[sample((), (3,), (2, 3)), sample((2, 1, 2, 2)), sample((0,))],
        refused=[sample((2,), num_args=2)],
        dtypes=ALL,
        differs=dict.fromkeys(FLOATS, "np.atleast_1d and its kin pass gradients on; MXNet gives zeros."),
    )
