"""Eager calls on large CPU tensors as one generated kernel, which is compiled once and serves every shape."""

import array
import math
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, settings
from remx.kernels.bilinear import Bilinear
from remx.kernels.categorical import Categorical
from remx.kernels.flat import Flat
from remx.kernels.formula import SUPPORTED
from remx.kernels.kernel import Kernel, KernelError
from remx.kernels.launch import Launch
from remx.kernels.softmax import AnySoftmax
from remx.kernels.target import current
from remx.kernels.triangular import Triangular
from remx.scalar import expr
from remx.scalar.evaluate import BULK
from remx.scalar.expr import Expr

_FLOATS = (dtypes.float32, dtypes.float64)
# Past this size a strip of the right side leaves the cache, and BLAS's blocking wins.
_LARGEST_TRIANGLE = 256


def _plain(tensors: Sequence[Tensor], dtype: torch.dtype) -> bool:
    """Whether a kernel may read these. What it writes is hidden from torch's autograd and exporter."""
    if not settings.compile or torch.compiler.is_exporting():
        return False
    return all(x.is_cpu and x.dtype is dtype and not x.requires_grad for x in tensors)


def _run(launch: Launch, sizes: Sequence[int], inputs: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    out, numbers = inputs[-1].new_empty(shape), array.array("q", sizes)
    launch.run([numbers.buffer_info()[0], *[x.data_ptr() for x in inputs], out.data_ptr()])
    return out


def evaluate(root: Expr, inputs: Sequence[Tensor], largest: Tensor) -> Tensor | None:
    """`root` of the inputs that it reads, in ascending order; or None where ATen must do it."""
    full = tuple([x.numel() > 1 for x in inputs])
    if not _plain(inputs, largest.dtype) or (launch := _launch(root, largest.dtype, full)) is None:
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
    return _run(launch, [largest.numel()], operands, largest.shape)


def triangular(factor: Tensor, right: Tensor, *, lower: bool, solve: bool) -> Tensor | None:
    """T @ right, or the X for which T @ X = right, with T a triangle of `factor`; or None, as above."""
    size, columns = right.shape[-2:]
    if right.numel() < BULK or size > _LARGEST_TRIANGLE or right.dtype not in _FLOATS:
        return None
    filled = columns * right.element_size() // current().vector_bytes
    if not filled or not _plain((factor, right), right.dtype):
        return None
    vectors = 8 if filled >= 8 else 1 << filled.bit_length() - 1
    if (launch := _triangular_launch(right.dtype, solve, lower, vectors)) is None:
        return None
    if not factor.mT.is_contiguous():
        factor = factor.contiguous()
    sizes = [right.numel() // (size * columns), size, columns, *factor.stride()[-2:]]
    return _run(launch, sizes, [factor, right.contiguous()], right.shape)


def bilinear(data: Tensor, height: int, width: int, *, align_corners: bool) -> Tensor | None:
    """The last two axes of `data` resized by linear interpolation; or None, as above."""
    planes, shape = math.prod(data.shape[:-2]), (*data.shape[:-2], height, width)
    if math.prod(shape) < BULK or data.dtype not in _FLOATS or not _plain([data], data.dtype):
        return None
    # ATen is vectorized where the channels come last.
    if not data.is_contiguous() or (launch := _bilinear_launch(data.dtype)) is None:
        return None
    rows = _neighbours(data.shape[-2], height, align_corners, data.dtype)
    columns = _neighbours(data.shape[-1], width, align_corners, data.dtype)
    return _run(launch, [planes, *data.shape[-2:], height, width], [*rows, *columns, data], shape)


def softmax(data: Tensor, *, log: bool) -> Tensor | None:
    """The softmax along the last axis, or its logarithm; or None, as above."""
    if torch.compiler.is_exporting():  # comparing a size would bound it in the exported program
        return None
    if data.numel() < BULK or not _plain([data], dtypes.float32) or not data.is_contiguous():
        return None
    width = data.shape[-1]
    if width < AnySoftmax(log).tile or (launch := _softmax_launch(log)) is None:
        return None
    return _run(launch, [data.numel() // width, width], [data], data.shape)


def categorical(weights: Tensor, points: Tensor) -> Tensor | None:
    """The position in each row of `weights` that its point picks; or None, as above or for a bad row."""
    if (
        weights.numel() < BULK
        or not _plain([weights], dtypes.float32)
        or (launch := _categorical_launch()) is None
    ):
        return None
    sizes, out = array.array("q", weights.shape), torch.empty_like(points, dtype=dtypes.int64)
    rows = weights.contiguous()
    launch.run([sizes.buffer_info()[0], rows.data_ptr(), points.data_ptr(), out.data_ptr()])
    return out if out.amin() >= 0 else None


@lru_cache(maxsize=64)
def _neighbours(size: int, count: int, align_corners: bool, dtype: Any) -> tuple[Tensor, Tensor]:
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
def _launch(root: Expr, dtype: Any, full: tuple[bool, ...]) -> Launch | None:
    primitives = {node.op for node in expr.postorder([root]) if node.args}
    if dtype not in _FLOATS or not primitives <= SUPPORTED:
        return None
    renumbered = {old: expr.variable(new) for new, old in enumerate(expr.inputs_used([root]))}
    return launch_of(Flat(expr.substitute([root], renumbered)[0], dtypes.name(dtype), full))


@cache
def _triangular_launch(dtype: Any, solve: bool, lower: bool, vectors: int) -> Launch | None:
    return launch_of(Triangular(dtypes.name(dtype), solve, lower, vectors))


@cache
def _bilinear_launch(dtype: Any) -> Launch | None:
    return launch_of(Bilinear(dtypes.name(dtype)))


@cache
def _categorical_launch() -> Launch | None:
    return launch_of(Categorical())


@cache
def _softmax_launch(log: bool) -> Launch | None:
    return launch_of(AnySoftmax(log))


def launch_of(kernel: Kernel, threads: int | None = None) -> Launch | None:
    """`kernel` with a slot for each argument; or None, after a warning, if it cannot be built."""
    try:
        return Launch([(kernel, [(slot, 0) for slot in range(len(kernel.arguments))])], threads=threads)
    except KernelError as error:
        warnings.warn(f"Operators run uncompiled, which is slower: {error}", RuntimeWarning, stacklevel=1)
        return None
