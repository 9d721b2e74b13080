"""The geometry that convolution and pooling share: a window sliding over the spatial axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from torch import Tensor

from remx.registry import Ints, require

T = TypeVar("T")
Layout: TypeAlias = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"] | None


@dataclass(frozen=True)
class Window:
    """One item per spatial axis in each field."""

    kernel: Ints
    stride: Ints
    pad: Ints
    dilate: Ints

    @property
    def rank(self) -> int:
        return len(self.kernel)

    def extent(self, axis: int) -> int:
        """How many input positions lie between the window's first and last, inclusive."""
        return self.dilate[axis] * (self.kernel[axis] - 1) + 1

    def count(self, axis: int, size: int, round_up: bool = False) -> int:
        """How many windows fit along `axis`. With `round_up`, one that overhangs the end counts too."""
        room = size + 2 * self.pad[axis] - self.extent(axis)
        require(
            room >= 0,
            f"the kernel spans {self.extent(axis)} along spatial axis {axis}, "
            f"but the data has only {size} and a pad of {self.pad[axis]}",
        )
        return (room + round_up * (self.stride[axis] - 1)) // self.stride[axis] + 1


def make_window(kernel: Ints, stride: Ints = (), pad: Ints = (), dilate: Ints = ()) -> Window:
    """The window of an operator's attributes, where an empty tuple is the default for every axis."""
    rank = len(kernel)
    return Window(kernel, stride or (1,) * rank, pad or (0,) * rank, dilate or (1,) * rank)


def check_window(window: Window, any_rank: bool = False) -> Window:
    """`window`, if its fields fit each other. Unless `any_rank`, it may have at most three axes."""
    require(window.rank, "kernel must hold at least one size")
    require(any_rank or window.rank <= 3, f"kernel must have 1, 2 or 3 sizes, but is {window.kernel}")
    for name, values in vars(window).items():
        require(
            len(values) == window.rank, f"{name} is {values}, but kernel {window.kernel} needs one per axis"
        )
        least = 0 if name == "pad" else 1
        require(min(values) >= least, f"{name} is {values}, but each item must be at least {least}")
    return window


def is_channels_last(layout: str | None) -> bool:
    return layout is not None and layout.endswith("C")


def check_layout(layout: str | None, rank: int) -> None:
    require(layout is None or len(layout) == rank + 2, f"layout {layout} does not have {rank} spatial axes")


def split_axes(dims: Sequence[T], layout: str | None) -> tuple[T, T, tuple[T, ...]]:
    """The batch size, the channels and the spatial sizes of a shape in `layout`."""
    if is_channels_last(layout):
        return dims[0], dims[-1], tuple(dims[1:-1])
    return dims[0], dims[1], tuple(dims[2:])


def join_axes(batch: T, channels: T, spatial: Sequence[T], layout: str | None) -> tuple[T, ...]:
    """The inverse of `split_axes`."""
    return (batch, *spatial, channels) if is_channels_last(layout) else (batch, channels, *spatial)


def from_layout(tensor: Tensor, layout: str | None) -> Tensor:
    """A view with the channels on axis 1, as ATen wants them."""
    return tensor.movedim(-1, 1) if is_channels_last(layout) else tensor


def to_layout(tensor: Tensor, layout: str | None) -> Tensor:
    """The inverse of `from_layout`."""
    return tensor.movedim(1, -1) if is_channels_last(layout) else tensor
