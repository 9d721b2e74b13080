"""Convolution layers and their transposes, in one, two and three dimensions.

Each spatial length `n` becomes `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // strides + 1`, and
for a transpose `(n - 1) * strides - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding`.
A lone integer stands for every spatial axis. `groups` splits the channels into independent convolutions.
`in_channels=0` takes the number from the first input.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from ...base import MXNetError
from .._checks import expect_one_of, per_axis
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock
from ..parameter import ParameterDict
from .activations import optional_activation

Lengths: TypeAlias = int | Sequence[int]

CHANNELS_FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
CHANNELS_LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}


def check_layout(layout: str, rank: int) -> None:
    """Raise `AssertionError` unless `layout` is one for `rank` spatial axes."""
    expect_one_of("layout", layout, (CHANNELS_FIRST[rank], CHANNELS_LAST[rank]))


def weight_shape(
    whole: int, grouped: int, groups: int, kernel: Sequence[int], layout: str
) -> tuple[int, ...]:
    """`whole` channels, then `grouped // groups` channels and the kernel, in the order of `layout`."""
    if groups < 1 or any(count > 0 and count % groups for count in (whole, grouped)):
        raise MXNetError(f"Convolution: {groups} groups do not divide both {whole} and {grouped} channels.")
    lengths = [whole, *kernel]
    lengths.insert(layout.index("C"), max(grouped, 0) // groups)
    return tuple(lengths)


def window_settings(
    kernel: Sequence[int], strides: Lengths, padding: Lengths, dilation: Lengths
) -> dict[str, Any]:
    """The operator attributes that place a convolution's window."""
    rank = len(kernel)
    return {
        "kernel": kernel,
        "stride": per_axis("strides", strides, rank),
        "dilate": per_axis("dilation", dilation, rank),
        "pad": per_axis("padding", padding, rank),
    }


def describe_convolution(layer: Any, shape: Sequence[int], settings: dict[str, Any]) -> str:
    """The class, the channels of the weight `shape`, and those `settings` that are not the usual ones."""
    parts = [
        f"{shape[1] or None} -> {shape[0]}",
        f"kernel_size={settings['kernel']}",
        f"stride={settings['stride']}",
    ]
    if any(settings["pad"]):
        parts.append(f"padding={settings['pad']}")
    if any(step != 1 for step in settings["dilate"]):
        parts.append(f"dilation={settings['dilate']}")
    if settings["num_group"] != 1:
        parts.append(f"groups={settings['num_group']}")
    if settings["no_bias"]:
        parts.append("bias=False")
    if layer.act is not None:
        parts.append(repr(layer.act))
    return f"{type(layer).__name__}({', '.join(parts)})"


class _Conv(HybridBlock):
    def __init__(
        self,
        channels: int,
        kernel_size: Sequence[int],
        strides: Lengths,
        padding: Lengths,
        dilation: Lengths,
        groups: int,
        layout: str,
        in_channels: int = 0,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        op_name: str = "Convolution",
        adj: Sequence[int] | None = None,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        check_layout(layout, len(kernel_size))
        self._channels, self._in_channels, self._op_name = channels, in_channels, op_name
        self._kwargs = window_settings(kernel_size, strides, padding, dilation)
        self._kwargs |= {
            "num_filter": channels,
            "num_group": groups,
            "no_bias": not use_bias,
            "layout": layout,
        }
        if adj is not None:
            self._kwargs["adj"] = adj
        whole, grouped = (in_channels, channels) if op_name == "Deconvolution" else (channels, in_channels)
        create = partial(self.params.get, allow_deferred_init=True)
        shape = weight_shape(whole, grouped, groups, kernel_size, layout)
        self.weight = create("weight", shape=shape, init=weight_initializer)
        self.bias = create("bias", shape=(channels,), init=bias_initializer) if use_bias else None
        self.act = optional_activation(self, activation)

    def _alias(self) -> str:
        return "conv"

    def hybrid_forward(self, F: Namespace, x: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
        y = getattr(operators(F), self._op_name)(x, weight, bias, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        return describe_convolution(self, self.weight.shape, self._kwargs)


class Conv1D(_Conv):
    """Convolves (N, C, W) with a weight of shape (channels, in_channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = 1,
        padding: Lengths = 0,
        dilation: Lengths = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 1), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, groups, layout, in_channels, *extras, **kwargs)


class Conv2D(_Conv):
    """Convolves (N, C, H, W) with a weight of shape (channels, in_channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = (1, 1),
        padding: Lengths = (0, 0),
        dilation: Lengths = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 2), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, groups, layout, in_channels, *extras, **kwargs)


class Conv3D(_Conv):
    """Convolves (N, C, D, H, W) with a weight of shape (channels, in_channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = (1, 1, 1),
        padding: Lengths = (0, 0, 0),
        dilation: Lengths = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 3), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        super().__init__(channels, *window, groups, layout, in_channels, *extras, **kwargs)


class Conv1DTranspose(_Conv):
    """The transpose of Conv1D, which upsamples. The weight is (in_channels, channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = 1,
        padding: Lengths = 0,
        output_padding: Lengths = 0,
        dilation: Lengths = 1,
        groups: int = 1,
        layout: str = "NCW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 1), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        self.outpad = per_axis("output_padding", output_padding, 1)
        super().__init__(
            channels, *window, groups, layout, in_channels, *extras, "Deconvolution", self.outpad, **kwargs
        )


class Conv2DTranspose(_Conv):
    """The transpose of Conv2D, which upsamples. The weight is (in_channels, channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = (1, 1),
        padding: Lengths = (0, 0),
        output_padding: Lengths = (0, 0),
        dilation: Lengths = (1, 1),
        groups: int = 1,
        layout: str = "NCHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 2), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        self.outpad = per_axis("output_padding", output_padding, 2)
        super().__init__(
            channels, *window, groups, layout, in_channels, *extras, "Deconvolution", self.outpad, **kwargs
        )


class Conv3DTranspose(_Conv):
    """The transpose of Conv3D, which upsamples. The weight is (in_channels, channels / groups, *kernel)."""

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths,
        strides: Lengths = (1, 1, 1),
        padding: Lengths = (0, 0, 0),
        output_padding: Lengths = (0, 0, 0),
        dilation: Lengths = (1, 1, 1),
        groups: int = 1,
        layout: str = "NCDHW",
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        window = (per_axis("kernel_size", kernel_size, 3), strides, padding, dilation)
        extras = (activation, use_bias, weight_initializer, bias_initializer)
        self.outpad = per_axis("output_padding", output_padding, 3)
        super().__init__(
            channels, *window, groups, layout, in_channels, *extras, "Deconvolution", self.outpad, **kwargs
        )
