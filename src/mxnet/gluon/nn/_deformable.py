"""Convolutions that sample their input at learned offsets from the regular grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._checks import per_axis
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock
from ..parameter import ParameterDict
from ._convolution import Lengths, check_layout, describe_convolution, weight_shape, window_settings
from .activations import optional_activation


class _DeformableBase(HybridBlock):
    # What the first convolution predicts for each tap of the kernel.
    _values_per_tap: int
    _default_operator: str

    def __init__(
        self,
        channels: int,
        kernel_size: Lengths = (1, 1),
        strides: Lengths = (1, 1),
        padding: Lengths = (0, 0),
        dilation: Lengths = (1, 1),
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        op_name: str | None = None,
        adj: Sequence[int] | None = None,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        check_layout(layout, 2)
        kernel = per_axis("kernel_size", kernel_size, 2)
        taps = math.prod(kernel) * num_deformable_group
        self._channels, self._in_channels = channels, in_channels
        self._op_name = op_name or self._default_operator
        self.offset_split_index = 2 * taps

        common = window_settings(kernel, strides, padding, dilation) | {"num_group": groups, "layout": layout}
        self._kwargs_offset = common | {
            "num_filter": self._values_per_tap * taps,
            "no_bias": not offset_use_bias,
        }
        self._kwargs_deformable_conv = common | {
            "num_filter": channels,
            "no_bias": not use_bias,
            "num_deformable_group": num_deformable_group,
        }
        if adj is not None:
            self._kwargs_deformable_conv["adj"] = adj

        create = partial(self.params.get, allow_deferred_init=True)
        for stem, settings, weight_init, bias_init in (
            ("offset", self._kwargs_offset, offset_weight_initializer, offset_bias_initializer),
            ("deformable_conv", self._kwargs_deformable_conv, weight_initializer, bias_initializer),
        ):
            filters: Any = settings["num_filter"]
            shape = weight_shape(filters, in_channels, groups, kernel, layout)
            setattr(self, f"{stem}_weight", create(f"{stem}_weight", shape=shape, init=weight_init))
            bias = None if settings["no_bias"] else create(f"{stem}_bias", shape=(filters,), init=bias_init)
            setattr(self, f"{stem}_bias", bias)
        self.act = optional_activation(self, activation)

    def _sampling_inputs(self, F: Namespace, predicted: Tensor) -> list[Tensor]:
        return [predicted]

    def hybrid_forward(
        self,
        F: Namespace,
        x: Tensor,
        offset_weight: Tensor,
        deformable_conv_weight: Tensor,
        offset_bias: Tensor = None,
        deformable_conv_bias: Tensor = None,
    ) -> Tensor:
        F = operators(F)
        predicted = F.Convolution(x, offset_weight, offset_bias, cudnn_off=True, **self._kwargs_offset)
        inputs = (x, *self._sampling_inputs(F, predicted), deformable_conv_weight, deformable_conv_bias)
        y = getattr(F.contrib, self._op_name)(*inputs, name="fwd", **self._kwargs_deformable_conv)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        shape = self._reg_params["deformable_conv_weight"].shape
        return describe_convolution(self, shape, self._kwargs_deformable_conv)


class DeformableConvolution(_DeformableBase):
    """Conv2D in which another convolution shifts each tap, separately for `num_deformable_group` groups.

    The shifts start at zero, so the layer starts as a plain convolution.
    """

    _values_per_tap = 2
    _default_operator = "DeformableConvolution"

    def _alias(self) -> str:
        return "deformable_conv"


class ModulatedDeformableConvolution(_DeformableBase):
    """DeformableConvolution that also scales each tap by a learned factor between 0 and 2."""

    _values_per_tap = 3
    _default_operator = "ModulatedDeformableConvolution"

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _sampling_inputs(self, F: Namespace, predicted: Tensor) -> list[Tensor]:
        offsets = F.slice_axis(predicted, axis=1, begin=0, end=self.offset_split_index)
        scores = F.slice_axis(predicted, axis=1, begin=self.offset_split_index, end=None)
        return [offsets, F.sigmoid(scores) * 2]
