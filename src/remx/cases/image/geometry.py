"""Flips, crops and borders."""

from functools import partial
from typing import Any

import numpy as np

from remx.cases.image.pixels import PIXEL_TYPES, TRUE_GRADIENT, picture
from remx.cases.image.resize import resized
from remx.cases.model import FLOATS, case, sample
from remx.cases.notes import NEWER


def _flipped_or_not(axis: int, outputs: Any, x: Any) -> None:
    assert np.array_equal(outputs[0], x) or np.array_equal(outputs[0], np.flip(x, axis))


def _certain_flip(axis: int, x: Any, p: float = 0.5) -> Any:
    return {0.0: x, 1.0: np.flip(x, axis)}.get(p)


for _name, _axis in (("flip_left_right", -2), ("flip_top_bottom", -3)):
    case(
        f"_image_{_name}",
        partial(np.flip, axis=_axis),
        samples=[
            sample(picture(2, 4, 3)),
            sample(picture(3, 5, 3)).but(
                differs="MXNet leaves the middle line of an odd size unwritten; remx copies it."
            ),
            sample((2, 3, 1)).but(differs=TRUE_GRADIENT),
            sample((0, 2, 2, 3)),
        ],
        refused=[sample((2, 3))],
        dtypes=PIXEL_TYPES,
    )
    case(
        f"_image_random_{_name}",
        partial(_certain_flip, _axis),
        samples=[
            sample(picture(3, 4, 3)),
            *(sample((2, 3, 1), p=p).but(differs="MXNet has `p` from 2.0 on.") for p in (0, 1)),
        ],
        refused=[sample((2, 3))],
        dtypes=PIXEL_TYPES,
        verify=partial(_flipped_or_not, _axis),
    )

case(
    "_image_crop",
    lambda data, x, y, width, height: data[..., y : y + height, x : x + width, :],
    samples=[
        sample((4, 5, 3), x=1, y=2, width=3, height=2),
        sample((2, 2, 3, 1), x=0, y=0, width=3, height=1),
    ],
    refused=[sample((4, 5, 3), x=x, y=0, width=width, height=1) for x, width in [(3, 3), (-1, 2), (0, 0)]],
    dtypes=PIXEL_TYPES,
)


def _is_a_part(outputs: Any, x: Any, sizes: Any) -> None:
    height, width = outputs[0].shape[-3:-1]
    parts = (
        x[..., top : top + rows, left : left + columns, :]
        for rows, columns in sizes
        for top, left in np.ndindex(x.shape[-3] - rows + 1, x.shape[-2] - columns + 1)
    )
    assert any(np.abs(resized(part, width, height) - outputs[0]).max() <= 1 for part in parts), (
        "it is no such part"
    )


def _placed_crop(x: Any, width: int, height: int, xrange: Any = None, yrange: Any = None) -> Any:
    if xrange is None:
        return None
    top, left = round(yrange[0] * (x.shape[-3] - height)), round(xrange[0] * (x.shape[-2] - width))
    return x[..., top : top + height, left : left + width, :]


case(
    "_image_random_crop",
    _placed_crop,
    samples=[
        sample(picture(4, 5, 3), width=3, height=2),
        sample(picture(2, 2, 5, 1), width=6, height=4),
        sample((4, 5, 1), width=3, height=2, xrange=(0.5, 0.5), yrange=(1, 1)),
    ],
    refused=[sample((4, 5, 3), width=3, height=2, xrange=(0, 2)), sample((4, 5), width=3, height=2)],
    dtypes=PIXEL_TYPES,
    verify=lambda outputs, x, width, height: _is_a_part(outputs, x, [(2, 3)]),
    differs={"all": NEWER},
)
case(
    "_image_random_resized_crop",
    None,
    samples=[
        sample(picture(4, 6, 3), width=4, height=4, area=(0.25, 0.25), ratio=(1.5, 1.5)),
        sample(picture(2, 5, 1), width=6, height=4, area=(1, 1), ratio=(1, 1)),
    ],
    refused=[
        sample((4, 5, 3), width=3, height=2, ratio=(0, 1)),
        sample((4, 5, 3), width=3, height=2, area=(1, 0.5)),
    ],
    dtypes=PIXEL_TYPES,
    verify=lambda outputs, x, **attrs: _is_a_part(outputs, x, [(2, 3)]),
    differs={"all": NEWER},
)


def _bordered(
    x: Any, top: int, bot: int, left: int, right: int, type: int = 0, value: float = 0, values: Any = None
) -> Any:
    mode: Any = ["constant", "edge", "symmetric", "wrap", "reflect"][type]
    colors = values or [value] * x.shape[2]
    planes = [
        np.pad(plane, ((top, bot), (left, right)), mode, **({} if type else {"constant_values": color}))
        for plane, color in zip(np.moveaxis(x, 2, 0), colors)
    ]
    return np.stack(planes, 2)


_MARGINS = {"top": 1, "bot": 4, "left": 7, "right": 0}
case(
    "_cvcopyMakeBorder",
    _bordered,
    samples=[
        *(sample(picture(2, 3, 3), type=kind, **_MARGINS) for kind in range(5)),
        sample(picture(1, 2, 1), type=4, **_MARGINS),
        sample(picture(2, 3, 3), value=7, **_MARGINS),
        sample(picture(2, 3, 3), values=(7, 8, 9), **_MARGINS),
        sample((2, 3, 1), type=2, **_MARGINS).but(dtypes=FLOATS, differs=TRUE_GRADIENT),
    ],
    refused=[
        sample((2, 3), **_MARGINS),
        sample((2, 3, 1), type=5, **_MARGINS),
        sample((2, 3, 1), **_MARGINS | {"top": -1}),
    ],
    dtypes=PIXEL_TYPES,
)
