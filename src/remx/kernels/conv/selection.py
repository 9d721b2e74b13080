"""Which kernel computes a convolution."""

from __future__ import annotations

from remx.kernels.conv import multipliers
from remx.kernels.conv.bfloat16 import BfloatConv
from remx.kernels.conv.depthwise import Depthwise
from remx.kernels.conv.direct import Direct, Planar, Pointwise
from remx.kernels.conv.fused import PointwiseDepthwise, can_fuse
from remx.kernels.conv.spec import Convolution, ConvSpec
from remx.kernels.conv.winograd import Winograd, grids
from remx.kernels.epilogue import Epilogue
from remx.kernels.target import Target, current

# Winograd is a little less exact, so it has to win clearly.
WINOGRAD_MARGIN = 0.9
# It also makes weights larger. For the memory they take, each vector of them is charged this many cycles.
_STORAGE_CYCLES = 4
# Bytes a cycle at which a tensor goes to the shared cache and comes back, beyond what arithmetic hides.
_SPILL_RATE = 16
# Shorter rows make poor register tiles.
_NARROWEST_FUSED = 20
# The depthwise kernel unrolls a row of taps, so its code grows with their number.
_WIDEST_DEPTHWISE = 32


def select_convolution(
    spec: ConvSpec, epilogue: Epilogue | None = None, target: Target | None = None
) -> Convolution:
    """The kernel that a model of the processor expects to be fastest. Nothing is timed."""
    epilogue, target = epilogue or Epilogue(), target or current()
    if spec.planar:
        return Planar(spec, epilogue, target=target)
    if spec.is_depthwise and spec.prologue is None and spec.kernel[1] <= _WIDEST_DEPTHWISE:
        return Depthwise(spec, epilogue, target=target)
    if spec.is_pointwise:
        return Pointwise(spec, epilogue, target=target)
    direct = Direct(spec, epilogue, target=target)
    options = [Winograd(spec, epilogue, grid, target=target) for grid in grids(spec) if spec.winograd]

    def cost(kernel: Convolution) -> float:
        points, margin = (kernel.points, WINOGRAD_MARGIN) if isinstance(kernel, Winograd) else (spec.taps, 1)
        return kernel.work / margin + _STORAGE_CYCLES * points * spec.channels * spec.filters / target.lanes

    return min([direct, *options], key=cost)


def select_for_bfloat16(spec: ConvSpec, epilogue: Epilogue, target: Target | None = None) -> Convolution:
    """The same, where the input and the weight hold bfloat16 values."""
    target = target or current()
    plain, multiplier = select_convolution(spec, epilogue, target), multipliers.for_bfloat16(target)
    if multiplier is None or spec.planar or spec.filters // spec.groups < target.lanes:
        return plain
    # Pairs at best halve the arithmetic, and Winograd's method does better than that.
    if isinstance(plain, Winograd) and multiplier == multipliers.BfloatPairs():
        return plain
    return BfloatConv(spec, epilogue, multiplier=multiplier, target=target)


def fuse_depthwise(first: Convolution, second: Convolution, threads: int = 2) -> PointwiseDepthwise | None:
    """One kernel for both, if there is one and it is faster. Nothing else may read the output of `first`.

    `threads` is how many are expected. The kernel is right for any number.
    """
    if not isinstance(second, Depthwise) or not can_fuse(first, second):
        return None
    middle = second.spec
    rows = middle.batch * middle.height / threads
    leaves_cache = 4 * rows * middle.width * middle.channels > second.target.l2_bytes // 2
    # Neighbouring threads both compute the rows where their windows overlap.
    repeated = first.work * max(middle.extent[0] - middle.stride[0], 0) / 2 / rows
    saved = 4 * middle.batch * middle.height * middle.width * middle.channels / _SPILL_RATE
    weights_stay = 4 * first.spec.channels * first.spec.filters <= second.target.l2_bytes // 4
    if leaves_cache and weights_stay and middle.width >= _NARROWEST_FUSED and repeated < saved:
        return PointwiseDepthwise(first, second, target=second.target)
    return None
