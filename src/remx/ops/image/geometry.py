"""Flips, crops and borders."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.image.pixels import chances, image_op, require_images, saturated
from remx.ops.image.resize import resized
from remx.registry import (
    NUMBERS,
    Attrs,
    Floats,
    NonNegative,
    Positive,
    Shape,
    ShapeSlot,
    op,
    require,
    same,
    same_shape,
)

CONSTANT, REPLICATE, REFLECT, WRAP, REFLECT_101 = range(5)
_ISOLATED = 16  # OpenCV's flag for views into larger images, which arrays never are


def _kept_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    same_shape(inputs, outputs, attrs)
    require_images(inputs[0])


def _cropped_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    data = inputs[0]
    require_images(data)
    if data.dims is not None:
        require(0 not in data.dims[-3:-1], f"the image is empty: its shape is {data.dims}")
        outputs[0].unify((*data.dims[:-3], attrs.height, attrs.width, data[-1]))


@image_op("flip_left_right", shapes=_kept_shape, widen=False)
def flip_left_right(data: Tensor) -> Tensor:
    """An image, or a batch, with its columns in reverse order."""
    return data.flip(-2)


@image_op("flip_top_bottom", shapes=_kept_shape, widen=False)
def flip_top_bottom(data: Tensor) -> Tensor:
    """An image, or a batch, with its rows in reverse order."""
    return data.flip(-3)


def _happens(p: float, data: Tensor, generator: torch.Generator) -> bool:
    require(0 <= p <= 1, f"p must be a probability, but is {p}")
    return bool(chances(1, data, generator)[0] < p)


@image_op("random_flip_left_right", shapes=_kept_shape, widen=False)
def random_flip_left_right(data: Tensor, *, p: float = 0.5, generator: torch.Generator) -> Tensor:
    """`flip_left_right` with probability `p`. A batch is flipped as a whole."""
    return flip_left_right(data) if _happens(p, data, generator) else data


@image_op("random_flip_top_bottom", shapes=_kept_shape, widen=False)
def random_flip_top_bottom(data: Tensor, *, p: float = 0.5, generator: torch.Generator) -> Tensor:
    """`flip_top_bottom` with probability `p`. A batch is flipped as a whole."""
    return flip_top_bottom(data) if _happens(p, data, generator) else data


@image_op("crop", shapes=_cropped_shape, widen=False)
def crop(data: Tensor, *, x: NonNegative, y: NonNegative, width: Positive, height: Positive) -> Tensor:
    """The part of an image, or of a batch, whose top left corner is at (x, y)."""
    require(
        y + height <= data.shape[-3] and x + width <= data.shape[-2],
        f"{width} x {height} pixels at ({x}, {y}) leave the image of shape {tuple(data.shape)}",
    )
    return data[..., y : y + height, x : x + width, :]


def _placed(data: Tensor, width: int, height: int, across: float, down: float) -> Tensor:
    """A crop at these shares, from 0 to 1, of the places that it can have."""
    x, y = (
        min(int(share * (room + 1)), room)
        for share, room in ((across, data.shape[-2] - width), (down, data.shape[-3] - height))
    )
    return crop(data, x=x, y=y, width=width, height=height)


def _fitted(data: Tensor, width: int, height: int) -> tuple[int, int]:
    """The size, shrunk in proportion if the image is smaller."""
    shrink = min(1, data.shape[-2] / width, data.shape[-3] / height)
    return max(round(width * shrink), 1), max(round(height * shrink), 1)


def _require_range(name: str, ends: Floats, most: float) -> None:
    require(
        len(ends) == 2 and 0 <= ends[0] <= ends[1] <= most,
        f"{name} must be a range within [0, {most}], but is {ends}",
    )


@image_op("random_crop", shapes=_cropped_shape)
def random_crop(
    data: Tensor,
    *,
    xrange: Floats = (0, 1),
    yrange: Floats = (0, 1),
    width: Positive,
    height: Positive,
    interp: int = 1,
    generator: torch.Generator,
) -> Tensor:
    """A crop at a random place. The ranges limit it: 0 is the left or top, 0.5 the centre, 1 the far side.

    From an image that is too small, the largest part of the same proportions is taken and enlarged.
    """
    _require_range("xrange", xrange, 1)
    _require_range("yrange", yrange, 1)
    shares = (
        low + (high - low) * chance
        for (low, high), chance in zip((xrange, yrange), chances(2, data, generator))
    )
    return resized(_placed(data, *_fitted(data, width, height), *shares), height, width, interp)


@image_op("random_resized_crop", shapes=_cropped_shape)
def random_resized_crop(
    data: Tensor,
    *,
    width: Positive,
    height: Positive,
    area: Floats = (0.08, 1),
    ratio: Floats = (3 / 4, 4 / 3),
    interp: int = 1,
    max_trial: NonNegative = 10,
    generator: torch.Generator,
) -> Tensor:
    """A random part, resized. Its share of the image is drawn from `area`, its width / height from `ratio`.

    If none of `max_trial` draws fits, the centre is taken.
    """
    _require_range("area", area, 1)
    _require_range("ratio", ratio, math.inf)
    require(ratio[0] > 0, f"ratio must be positive, but is {ratio}")
    for _ in range(max_trial):
        size, stretch, across, down = chances(4, data, generator)
        pixels = (area[0] + (area[1] - area[0]) * size) * data.shape[-3] * data.shape[-2]
        aspect = ratio[0] * (ratio[1] / ratio[0]) ** stretch
        columns, rows = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < columns <= data.shape[-2] and 0 < rows <= data.shape[-3]:
            return resized(_placed(data, columns, rows, across, down), height, width, interp)
    return resized(_placed(data, *_fitted(data, width, height), 0.5, 0.5), height, width, interp)


def _continued(places: Tensor, size: int, kind: int) -> Tensor:
    """The pixels that stand in for `places` beyond the ends of an axis."""
    if kind == REPLICATE or size == 1:
        return places.clamp(0, size - 1)
    if kind == WRAP:
        return places % size
    repeats = kind == REFLECT
    period = 2 * (size - 1 + repeats)
    return torch.minimum(places % period, period - repeats - places % period)


@op("_cvcopyMakeBorder", dtypes=same(NUMBERS))
def copy_make_border(
    src: Tensor,
    *,
    top: NonNegative,
    bot: NonNegative,
    left: NonNegative,
    right: NonNegative,
    type: int = 0,
    value: float = 0,
    values: Floats = (),
) -> Tensor:
    """An image with a border. `type` is OpenCV's, shown here to the left of the row abc.

    0 is constant: `value`, or `values` by channel and then 0. 1 is aa|abc, 2 ba|abc, 3 bc|abc and 4 cb|abc.
    """
    kind = type & ~_ISOLATED
    require(CONSTANT <= kind <= REFLECT_101, f"type must be from 0 to 4, but is {type}")
    height, width, channels = src.shape
    if kind == CONSTANT:
        colour = [*values, *[0] * channels][:channels] if values else [value]
        fill = saturated(src.new_tensor(colour, dtype=torch.float64), src.dtype, nearest=True).to(src.dtype)
        result = src.new_empty(top + height + bot, left + width + right, channels)
        row = fill.expand(result.shape[1:]).contiguous()
        result[:top] = result[top + height :] = row
        result[:, :left], result[:, left + width :] = row[:left], row[left + width :]
        result[top : top + height, left : left + width] = src
        return result
    require(height and width, f"an empty image of shape {tuple(src.shape)} cannot be continued")
    for axis, (before, size, after) in enumerate(((top, height, bot), (left, width, right))):
        src = src.index_select(
            axis, _continued(torch.arange(-before, size + after, device=src.device), size, kind)
        )
    return src


@copy_make_border.output_shape
def _(src: Shape, attrs: Attrs) -> Shape:
    require(len(src) == 3, f"src must be (height, width, channels), but has shape {src}")
    return attrs.top + src[0] + attrs.bot, attrs.left + src[1] + attrs.right, src[2]
