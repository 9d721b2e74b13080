"""Changes of colour."""

import colorsys
from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from remx.cases.image.pixels import PIXEL_TYPES, TRUE_GRADIENT, picture
from remx.cases.model import FLOATS, case, constant, sample

_GREY = "MXNet leaves the result unwritten for a grey image; remx returns the image."
_LIGHTING = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.814], [-0.5836, -0.6948, 0.4203]])
_LIGHTING *= [55.46, 4.794, 1.148]


def _luma(x: Any) -> Any:
    return x if x.shape[2] == 1 else (x * [0.299, 0.587, 0.114]).sum(2, keepdims=True)


def _brightness(x: Any, factor: float) -> Any:
    return x * factor


def _contrast(x: Any, factor: float) -> Any:
    return _luma(x).mean() + factor * (x - _luma(x).mean())


def _saturation(x: Any, factor: float) -> Any:
    return _luma(x) + factor * (x - _luma(x))


def _hue(x: Any, turns: float) -> Any:
    def turn(pixel: Any) -> Any:
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turns) % 1, saturation, value)

    return x if x.shape[2] == 1 else np.apply_along_axis(turn, 2, x.astype(float))


def _fixed_factor(
    change: Callable[..., Any], whole: Any, x: Any, min_factor: float, max_factor: float
) -> Any:
    if min_factor != max_factor:
        return None
    result = change(x, min_factor)
    return result if x.dtype.kind == "f" else whole(result.clip(0, 255))


def _some_factor(
    change: Callable[..., Any], outputs: Any, x: Any, min_factor: float, max_factor: float
) -> None:
    errors = [
        np.abs(change(x, factor) - outputs[0]).max() for factor in np.linspace(min_factor, max_factor, 101)
    ]
    assert min(errors) < 1, "no factor in the range gives this result"


# Fixed, since a value that comes out nearly whole may be rounded either way.
_COLORS = constant(
    [[[200, 100, 50], [10, 21, 250], [7, 7, 7]], [[0, 255, 90], [131, 250, 40], [255, 0, 199]]]
)
_NOT_IMAGES = [(2, 3), (2, 2, 2), (1, 2, 2, 3)]

for _change, _whole, _factors, _differs in (
    (_brightness, np.trunc, (0.5, 1.5), {}),
    (_contrast, np.trunc, (0.5, 1.5), {}),
    (
        _saturation,
        np.rint,
        (0.3, 1.7),
        {"all": "MXNet takes 0.114 times blue for a pixel's grey; remx takes its luma."},
    ),
    (_hue, np.rint, (0.13, 0.71), {"uint8": "MXNet truncates, so a value can drop by 1; remx rounds."}),
):
    _half = {"min_factor": 0.5, "max_factor": 0.5}
    case(
        f"_image_random{_change.__name__}",
        partial(_fixed_factor, _change, _whole),
        samples=[
            *(sample(_COLORS, min_factor=factor, max_factor=factor) for factor in _factors),
            sample(_COLORS, min_factor=0.6, max_factor=0.7).but(dtypes=FLOATS),
            sample(constant([[[3], [200], [44]]]), **_half).but(differs=_GREY if _change is _hue else None),
            sample(picture(2, 2, 3, differentiable=True), min_factor=0.3, max_factor=0.3).but(
                dtypes=FLOATS, differs=TRUE_GRADIENT
            ),
        ],
        refused=[
            *(sample(shape, **_half) for shape in _NOT_IMAGES),
            sample(_COLORS, min_factor=-1, max_factor=1),
        ],
        dtypes=PIXEL_TYPES,
        verify=partial(_some_factor, _change),
        differs=_differs,
    )


def _jittered(outputs: Any, x: Any, **amounts: float) -> None:
    """The result is that of some order of the changes, each within its amount."""
    changes = {"brightness": _brightness, "contrast": _contrast, "saturation": _saturation, "hue": _hue}
    active = [name for name, amount in amounts.items() if amount]
    neutral = np.array([name != "hue" for name in active], float)
    reach = np.array([amounts[name] for name in active])

    def error(factors: Any, order: Any) -> Any:
        result = x
        for position in order:
            result = changes[active[position]](result, factors[position])
        return (result - outputs[0]).ravel()

    bounds = neutral - reach, neutral + reach
    fits = (
        least_squares(error, neutral, bounds=bounds, args=(order,))
        for order in permutations(range(len(active)))
    )
    assert any(np.abs(fit.fun).max() < 1e-3 * x.max() for fit in fits), "no jitter gives this result"
    assert (outputs[0] != x).any(), "nothing changed"


_NONE = dict.fromkeys(("brightness", "contrast", "saturation", "hue"), 0.0)
case(
    "_image_random_color_jitter",
    lambda x, **amounts: None if any(amounts.values()) else x,
    samples=[
        sample(_COLORS, **_NONE).but(
            differs="With all amounts 0 MXNet leaves the result unwritten; remx returns the image."
        ),
        sample(_COLORS, **_NONE | {"brightness": 0.3, "contrast": 0.4, "saturation": 0.2}).but(
            dtypes=["float32"]
        ),
        sample(_COLORS, **_NONE | {"brightness": 0.3, "hue": 0.05}).but(dtypes=["float32"]),
    ],
    refused=[sample(shape, **_NONE) for shape in _NOT_IMAGES],
    dtypes=PIXEL_TYPES,
    verify=_jittered,
)


def _lit(x: Any, alpha: Any) -> Any:
    result = x if x.shape[2] == 1 else x + _LIGHTING @ alpha
    return result if x.dtype.kind == "f" else np.trunc(result.clip(0, 255))


case(
    "_image_adjust_lighting",
    _lit,
    samples=[
        sample(picture(2, 3, 3, differentiable=True), alpha=(0.3, -1, 2)),
        sample(picture(2, 2, 1), alpha=(1, 1, 1)).but(differs=_GREY),
    ],
    refused=[sample(_COLORS, alpha=(1, 2)), sample((2, 2, 2), alpha=(1, 2, 3))],
    dtypes=PIXEL_TYPES,
)


def _relit(outputs: Any, x: Any, alpha_std: float = 0.05) -> None:
    shift = (outputs[0] - x).reshape(-1, 3)
    np.testing.assert_allclose(shift - shift[0], 0, atol=1e-3)
    assert 1e-3 < np.linalg.norm(np.linalg.solve(_LIGHTING, shift[0])) / alpha_std < 7, "alpha is implausible"


case(
    "_image_random_lighting",
    None,
    samples=[sample(_COLORS), sample(_COLORS, alpha_std=3)],
    refused=[sample(shape) for shape in _NOT_IMAGES],
    dtypes=["float32", "float64"],
    verify=_relit,
)
