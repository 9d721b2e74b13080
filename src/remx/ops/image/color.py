"""Changes of colour, for grey or RGB images with values from 0 to 255. Integers saturate."""

import math
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import torch
from torch import Tensor

from remx.ops.image.pixels import as_floats, chances, image_op, row_of, saturated
from remx.registry import AtLeast, Attrs, Floats, ShapeSlot, require, same_shape
from remx.registry.records import RecordFormula
from remx.scalar.expr import Expr
from remx.scalar.functions import equal, floor, maximum, minimum, where

Amount: TypeAlias = Annotated[float, AtLeast(0)]

LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601
# The principal components of ImageNet's pixels, as published with AlexNet: one row per colour.
EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))
EIGENVALUES = (55.46, 4.794, 1.148)


def _one_image(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    same_shape(inputs, outputs, attrs)
    data = inputs[0]
    data.require_rank(3)
    require(data[2] in (None, 1, 3), f"data must have 1 or 3 channels, last, but has shape {data.dims}")


def _mean_grey(values: Tensor) -> Tensor:
    if values.shape[2] == 1:
        return values.mean()
    # Whole rows first, since ATen does not vectorize over three channels.
    return values.mean(0).mean(0) @ values.new_tensor(LUMA)


def _brightness(data: Tensor, factor: float) -> Tensor:
    return saturated(as_floats(data) * factor, data.dtype, nearest=False)


def _contrast(data: Tensor, factor: float) -> Tensor:
    values = as_floats(data)
    blended = torch.add(_mean_grey(values) * (1 - factor), values, alpha=factor)
    return saturated(blended, data.dtype, nearest=False)


@RecordFormula
def _away_from_grey(pixel: Sequence[Expr], amount: Sequence[Expr]) -> list[Expr]:
    (factor,) = amount
    grey = sum(colour * luma for colour, luma in zip(pixel, LUMA)) * (1 - factor)
    return [colour * factor + grey for colour in pixel]


@RecordFormula
def _turned(pixel: Sequence[Expr], turns: Sequence[Expr]) -> list[Expr]:
    red, green, blue = pixel
    most = maximum(maximum(red, green), blue)
    chroma = most - minimum(minimum(red, green), blue)
    # The hue, in sixths of a turn, times the chroma.
    angle = where(
        equal(most, red),
        green - blue,
        where(equal(most, green), blue - red + 2 * chroma, red - green + 4 * chroma),
    )
    sixths = angle / where(equal(chroma, 0), 1, chroma) + 6 * turns[0]
    places = (sixths + offset for offset in (3, 1, 5))
    distances = (abs(place - 6 * floor(place * (1 / 6)) - 3) for place in places)  # from each primary
    return [most - chroma * minimum(maximum(distance - 1, 0), 1) for distance in distances]


def _recoloured(formula: RecordFormula, data: Tensor, amount: float) -> Tensor:
    if data.shape[2] == 1:
        return data
    values = as_floats(data)
    return saturated(formula(values, values.new_tensor([amount])), data.dtype, nearest=True)


def _saturation(data: Tensor, factor: float) -> Tensor:
    return _recoloured(_away_from_grey, data, factor)


def _hue(data: Tensor, turns: float) -> Tensor:
    return _recoloured(_turned, data, turns)


def _between(low: float, high: float, like: Tensor, generator: torch.Generator) -> float:
    return low + (high - low) * chances(1, like, generator)[0]


@image_op("random_brightness", shapes=_one_image)
def random_brightness(
    data: Tensor, *, min_factor: Amount, max_factor: Amount, generator: torch.Generator
) -> Tensor:
    """The image times a factor drawn evenly from the range."""
    return _brightness(data, _between(min_factor, max_factor, data, generator))


@image_op("random_contrast", shapes=_one_image)
def random_contrast(
    data: Tensor, *, min_factor: Amount, max_factor: Amount, generator: torch.Generator
) -> Tensor:
    """Each value's distance from the image's mean grey, scaled by a factor drawn evenly from the range."""
    return _contrast(data, _between(min_factor, max_factor, data, generator))


@image_op("random_saturation", shapes=_one_image)
def random_saturation(
    data: Tensor, *, min_factor: Amount, max_factor: Amount, generator: torch.Generator
) -> Tensor:
    """Each pixel's distance from its own grey, scaled by a factor drawn evenly from the range."""
    return _saturation(data, _between(min_factor, max_factor, data, generator))


@image_op("random_hue", shapes=_one_image)
def random_hue(data: Tensor, *, min_factor: Amount, max_factor: Amount, generator: torch.Generator) -> Tensor:
    """The hue turned by a share of the colour circle drawn evenly from the range. 0 and 1 change nothing."""
    return _hue(data, _between(min_factor, max_factor, data, generator))


@image_op("random_color_jitter", shapes=_one_image)
def random_color_jitter(
    data: Tensor,
    *,
    brightness: Amount,
    contrast: Amount,
    saturation: Amount,
    hue: Amount,
    generator: torch.Generator,
) -> Tensor:
    """All four changes in a random order, each by at most the given amount either way from no change."""
    changes = (
        (_brightness, 1, brightness),
        (_contrast, 1, contrast),
        (_saturation, 1, saturation),
        (_hue, 0, hue),
    )
    for index in torch.randperm(4, device=data.device, generator=generator).tolist():
        change, neutral, amount = changes[index]
        if amount:
            data = change(data, _between(neutral - amount, neutral + amount, data, generator))
    return data


@image_op("adjust_lighting", shapes=_one_image)
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    """The image plus `alpha` times the three principal components of natural colours. Grey is unchanged."""
    require(len(alpha) == 3, f"alpha must be 3 numbers, but is {alpha}")
    if data.shape[2] == 1:
        return data
    shift = [sum(map(math.prod, zip(row, EIGENVALUES, alpha))) for row in EIGENVECTORS]
    values = as_floats(data)
    return saturated(values + row_of(shift, data.shape[1], values), data.dtype, nearest=False)


@image_op("random_lighting", shapes=_one_image)
def random_lighting(data: Tensor, *, alpha_std: Amount = 0.05, generator: torch.Generator) -> Tensor:
    """`adjust_lighting` with Gaussian `alpha`."""
    alpha = torch.randn(3, device=data.device, generator=generator) * alpha_std
    return adjust_lighting(data, alpha=alpha.tolist())
