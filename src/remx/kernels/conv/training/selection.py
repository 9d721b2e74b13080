"""Which kernels compute a convolution in training. As in inference, a model decides and nothing is timed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from remx.kernels.conv.depthwise import Depthwise
from remx.kernels.conv.direct import Direct, Planar, Pointwise
from remx.kernels.conv.selection import WINOGRAD_MARGIN
from remx.kernels.conv.spec import ConvSpec
from remx.kernels.conv.training.data_gradient import DenseDataGradient, DepthwiseDataGradient
from remx.kernels.conv.training.forward import Packing, PackingWinograd
from remx.kernels.conv.training.repair import Repaired
from remx.kernels.conv.training.weight_gradient import (
    DepthwiseWeightGradient,
    DirectWeightGradient,
    WinogradWeightGradient,
)
from remx.kernels.conv.winograd import grids
from remx.kernels.epilogue import Epilogue
from remx.kernels.kernel import Kernel
from remx.kernels.target import Target, current

# Weights are transformed in float32 here, so the least exact grids are left out.
_MOST_POINTS = 36


def select_forward(spec: ConvSpec, epilogue: Epilogue | None = None, target: Target | None = None) -> Kernel:
    """Arguments: input, weight, output, the epilogue's. The output must overlap none of the others."""
    epilogue, target = epilogue or Epilogue(), target or current()
    plain: type[Depthwise | Direct | Planar | Pointwise]
    if spec.planar:
        plain = Planar
    elif spec.is_depthwise:
        plain = Depthwise
    else:
        plain = Pointwise if spec.is_pointwise else Direct
    options = (PackingWinograd(spec, epilogue, grid, target=target) for grid in _grids(spec))
    return _fastest(Packing(plain(spec, epilogue, target=target), target=target), options)


def select_data_gradient(
    spec: ConvSpec, epilogue: Epilogue | None = None, target: Target | None = None
) -> Kernel:
    """The same, from the gradient of the output of `spec` to that of its input."""
    epilogue, target, opposite = epilogue or Epilogue(), target or current(), _opposite(spec)
    if spec.is_depthwise and opposite:
        return Packing(Depthwise(opposite, epilogue, target=target), flipped=True, target=target)
    if spec.is_depthwise:
        return DepthwiseDataGradient(spec, epilogue, target=target)
    direct = DenseDataGradient(spec, epilogue, target=target)
    if opposite is None:
        return direct
    options = (PackingWinograd(opposite, epilogue, grid, True, target=target) for grid in _grids(opposite))
    return _fastest(direct, options)


def select_weight_gradient(spec: ConvSpec, target: Target | None = None) -> Kernel:
    """Arguments: input, the output's gradient, and the weight's."""
    target = target or current()
    if spec.is_depthwise:
        return DepthwiseWeightGradient(spec, target=target)
    options = (WinogradWeightGradient(spec, grid, target=target) for grid in _grids(spec))
    return _fastest(DirectWeightGradient(spec, target=target), options)


def _opposite(spec: ConvSpec) -> ConvSpec | None:
    """The convolution that, with the weight flipped, gives the gradient of the input, if there is one."""
    rows, columns = (extent - 1 - pad for extent, pad in zip(spec.extent, spec.pad))
    if spec.stride != (1, 1) or min(rows, columns) < 0:
        return None
    height, width = spec.output_size
    return replace(
        spec, height=height, width=width, channels=spec.filters, filters=spec.channels, pad=(rows, columns),
        input_stride=spec.output_stride, output_stride=spec.input_stride,
    )  # fmt: skip


def _grids(spec: ConvSpec) -> list[tuple[int, int]]:
    return [grid for grid in grids(spec) if spec.winograd and math.prod(grid) <= _MOST_POINTS]


def _fastest(plain: Kernel, winograds: Iterable[Kernel]) -> Kernel:
    best = min(winograds, key=lambda kernel: kernel.work, default=None)
    if best is None or best.work > WINOGRAD_MARGIN * plain.work:
        return plain
    return Repaired(best, plain, target=plain.target)
