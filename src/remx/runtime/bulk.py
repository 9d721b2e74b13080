"""Eager calls on large CPU tensors as one generated kernel, which is compiled once and serves every shape."""

import array
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.kernels.bilinear import Bilinear
from remx.kernels.categorical import Categorical
from remx.kernels.flat import Flat
from remx.kernels.formula import SUPPORTED
from remx.kernels.kernel import Kernel, KernelError
from remx.kernels.launch import Launch
from remx.kernels.plane_pool import LARGEST_STEP, WIDEST, PlanePool
from remx.kernels.softmax import AnySoftmax
from remx.kernels.target import host
from remx.kernels.transpose import AnyTranspose
from remx.kernels.triangular import Triangular
from remx.ops.nn.window import Window
from remx.runtime.boundary import suits_a_kernel
from remx.scalar import expr
from remx.scalar.evaluate import BULK
from remx.scalar.expr import Expr

# Past this size a strip of the right side leaves the cache, and BLAS's blocking wins.
_LARGEST_TRIANGLE = 256


def evaluate(root: Expr, inputs: Sequence[Tensor], largest: Tensor) -> Tensor | None:
    """`root` of the inputs that it reads, in ascending order; or None where ATen must do it."""
    if not suits_a_kernel(largest.numel(), BULK, *inputs):
        return None
    full = tuple([x.numel() > 1 for x in inputs])
    if (launch := _formula_launch(root, largest.dtype, full)) is None:
        return None
    if any(
        x.shape != largest.shape if is_full else x.ndim > largest.ndim for x, is_full in zip(inputs, full)
    ):
        # Writing a broadcast operand out costs one quick pass, where ATen takes one for each primitive.
        inputs = torch.broadcast_tensors(*inputs)
        largest = inputs[0]
    if not all(x.numel() for x in inputs):
        return None
    operands = [x.contiguous() if is_full else x for x, is_full in zip(inputs, full)]
    return _run(launch, [largest.numel()], operands, largest.new_empty(largest.shape))


def triangular(factor: Tensor, right: Tensor, *, lower: bool, solve: bool) -> Tensor | None:
    """T @ right, or the X for which T @ X = right, with T a triangle of `factor`; or None, as above."""
    size, columns = right.shape[-2:]
    if not suits_a_kernel(right.numel(), BULK, factor, right) or factor.shape != (*right.shape[:-1], size):
        return None
    filled = columns * right.element_size() // host().vector_bytes
    if not filled or size > _LARGEST_TRIANGLE:
        return None
    vectors = 8 if filled >= 8 else 1 << filled.bit_length() - 1
    if (launch := _launch(Triangular, dtypes.name(right.dtype), solve, lower, vectors)) is None:
        return None
    if not factor.mT.is_contiguous():
        factor = factor.contiguous()
    sizes = [right.numel() // (size * columns), size, columns, *factor.stride()[-2:]]
    return _run(launch, sizes, [factor, right.contiguous()], right.new_empty(right.shape))


def bilinear(data: Tensor, height: int, width: int, *, align_corners: bool) -> Tensor | None:
    """The last two axes of `data` resized by linear interpolation; or None, as above."""
    planes, shape = math.prod(data.shape[:-2]), (*data.shape[:-2], height, width)
    if not suits_a_kernel(math.prod(shape), BULK, data) or not data.numel():
        return None
    # ATen is vectorized where the channels come last.
    if not data.is_contiguous() or (launch := _launch(Bilinear, dtypes.name(data.dtype))) is None:
        return None
    rows = _neighbours(data.shape[-2], height, align_corners, data.dtype)
    columns = _neighbours(data.shape[-1], width, align_corners, data.dtype)
    sizes = [planes, *data.shape[-2:], height, width]
    return _run(launch, sizes, [*rows, *columns, data], data.new_empty(shape))


def pool(data: Tensor, window: Window, counts: Sequence[int], *, is_max: bool) -> Tensor | None:
    """The maximum or sum of `counts` windows down and across each image; or None, as above."""
    if not suits_a_kernel(data.numel(), BULK, data) or window.rank != 2 or not data.is_contiguous():
        return None
    (down, across), (above, left), (window_height, window_width) = window.stride, window.pad, window.kernel
    reach = max(left + data.shape[3], (counts[1] - 1) * across + window_width)
    if max(across, window_width) > LARGEST_STEP or max(reach, down, above, window_height) > WIDEST:
        return None
    if (launch := _launch(PlanePool, dtypes.name(data.dtype), is_max, window_width, across)) is None:
        return None
    sizes = [math.prod(data.shape[:2]), *data.shape[2:], *counts, window_height, down, above, left]
    return _run(launch, sizes, [data], data.new_empty((*data.shape[:2], *counts)))


def softmax(data: Tensor, *, log: bool) -> Tensor | None:
    """The softmax along the last axis, or its logarithm; or None, as above."""
    if not suits_a_kernel(data.numel(), BULK, data) or data.dtype is not dtypes.float32:
        return None
    width = data.shape[-1]
    if not data.is_contiguous() or width < AnySoftmax(log, target=host()).tile:
        return None
    if (launch := _launch(AnySoftmax, log)) is None:
        return None
    return _run(launch, [data.numel() // width, width], [data], data.new_empty(data.shape))


def categorical(weights: Tensor, points: Tensor) -> Tensor | None:
    """The position in each row of `weights` that its point picks; or None, as above or for a bad row."""
    if not all(suits_a_kernel(weights.numel(), BULK, x) for x in (weights, points)):
        return None
    if (weights.dtype, points.dtype) != (dtypes.float32, dtypes.float64):
        return None
    if weights.ndim != 2 or points.shape != (len(weights), 1) or (launch := _launch(Categorical)) is None:
        return None
    out = points.new_empty(points.shape, dtype=dtypes.int64)
    _run(launch, weights.shape, [weights.contiguous(), points.contiguous()], out)
    return out if out.amin() >= 0 else None


def contiguous(view: Tensor) -> Tensor | None:
    """A contiguous copy of a view that transposes matrices, as a change of layout does; or None, as above."""
    if not suits_a_kernel(view.numel(), BULK, view) or view.dtype is not dtypes.float32:
        return None
    sizes = _stored_matrices(view.shape, view.stride())
    if sizes is None or min(sizes[1:]) < host().lanes or (launch := _launch(AnyTranspose)) is None:
        return None
    return _run(launch, sizes, [view], view.new_empty(view.shape))


@lru_cache(maxsize=256)
def _stored_matrices(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int, int] | None:
    """The (batch, rows, columns) in memory of a view whose axes merge to (batch, columns, rows), if any."""
    view, axes = torch.empty_strided(shape, strides, device="meta"), range(len(shape))
    for first, second in itertools.combinations(axes, 2):
        if view.permute(*axes[:first], *axes[second:], *axes[first:second]).is_contiguous():
            return math.prod(shape[:first]), math.prod(shape[second:]), math.prod(shape[first:second])
    return None


def _run(launch: Launch, sizes: Sequence[int], inputs: Sequence[Tensor], out: Tensor) -> Tensor:
    numbers = array.array("q", sizes)
    launch.run([numbers.buffer_info()[0], *[x.data_ptr() for x in inputs], out.data_ptr()])
    return out


@lru_cache(maxsize=64)
def _neighbours(size: int, count: int, align_corners: bool, dtype: DType) -> tuple[Tensor, Tensor]:
    """For each of `count` points spread over `size` pixels, the two nearest pixels and their weights."""
    steps = torch.arange(count, dtype=dtype, device="cpu")
    if align_corners:
        points = steps * ((size - 1) / max(count - 1, 1))
    else:
        points = ((steps + 0.5) * (size / count) - 0.5).clamp(min=0)
    before = points.long().clamp(max=size - 1)
    after, share = (before + (size != count)).clamp(max=size - 1), (points - before).clamp(max=1)
    return torch.stack([before, after], 1), torch.stack([1 - share, share], 1)


@lru_cache(maxsize=1024)
def _formula_launch(root: Expr, dtype: DType, full: tuple[bool, ...]) -> Launch | None:
    if not {node.op for node in expr.postorder([root]) if node.args} <= SUPPORTED:
        return None
    renumbered = {old: expr.variable(new) for new, old in enumerate(expr.inputs_used([root]))}
    return launch_of(Flat(expr.substitute([root], renumbered)[0], dtypes.name(dtype), full))


@cache
def _launch(kind: Callable[..., Kernel], *fields: object) -> Launch | None:
    # The callers compare sizes with the host's vectors, whatever target graphs are being built for.
    return launch_of(kind(*fields, target=host()))


def launch_of(
    kernel: Kernel, operands: Sequence[tuple[int, int]] = (), threads: int | None = None
) -> Launch | None:
    """`kernel`, by default with a slot for each argument; or None, after a warning, if it cannot be built."""
    operands = operands or [(slot, 0) for slot in range(len(kernel.arguments))]
    try:
        return Launch([(kernel, operands)], threads=threads)
    except KernelError as error:
        warnings.warn(f"Operators run uncompiled, which is slower: {error}", RuntimeWarning, stacklevel=1)
        return None
