"""Which kernel computes a convolution."""

from __future__ import annotations

from remx.kernels.conv.depthwise import Depthwise
from remx.kernels.conv.direct import Direct, Planar, Pointwise
from remx.kernels.conv.spec import Convolution, ConvSpec
from remx.kernels.conv.winograd import Winograd, grids
from remx.kernels.epilogue import Epilogue
from remx.kernels.target import Target, host

# Winograd makes weights larger and results a little less exact, so it has to win clearly.
_WINOGRAD_MARGIN = 0.9


def select_convolution(
    spec: ConvSpec, epilogue: Epilogue | None = None, target: Target | None = None
) -> Convolution:
    """The kernel that a model of the processor expects to be fastest. Nothing is timed."""
    epilogue, target = epilogue or Epilogue(), target or host()
    if spec.planar:
        return Planar(spec, epilogue, target=target)
    if spec.is_depthwise and spec.prologue is None:
        return Depthwise(spec, epilogue, target=target)
    if spec.is_pointwise:
        return Pointwise(spec, epilogue, target=target)
    direct = Direct(spec, epilogue, target=target)
    options = [Winograd(spec, epilogue, grid, target=target) for grid in grids(spec) if spec.winograd]
    best = min(options, key=lambda kernel: kernel.work, default=None)
    return best if best is not None and best.work < _WINOGRAD_MARGIN * direct.work else direct
