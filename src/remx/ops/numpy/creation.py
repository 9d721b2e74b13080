"""The operators of `mx.np` that make new arrays."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.ops import creation
from remx.ops.axes import numbered_outputs
from remx.ops.numpy.promotion import EVERY, NUMERIC
from remx.registry import (
    ALL,
    FLOATS,
    NUMBERS,
    Attrs,
    DType,
    Ints,
    NonNegative,
    Op,
    Scalar,
    Shape,
    ShapeSlot,
    op,
    require,
    same,
    same_shape,
)


def _renamed(name: str, classic: Op, allowed: Sequence[DType] = EVERY) -> None:
    """Under a NumPy name, an operator's result may be 0-d or empty."""
    op(name, dtypes=same(allowed, out="dtype"), shapes=classic.shape_rule, for_shape=classic.for_shape)(
        classic.compute
    )


_renamed("_npi_zeros", creation.zeros)
_renamed("_npi_ones", creation.ones)
_renamed("_npi_arange", creation.arange, NUMERIC)


@op("_npi_full_like", dtypes=same(EVERY, out="dtype"), shapes=same_shape, differentiable=False, widen=False)
def full_like(
    a: Tensor, *, fill_value: Scalar, ctx: Context | None = None, dtype: DType | None = None
) -> Tensor:
    """An array of `fill_value` with the shape and device of `a`, and by default its dtype."""
    return torch.empty_like(a, dtype=dtype).fill_(creation.element(fill_value, dtype or a.dtype, a.device))


@op("_npi_constant", dtypes=same(ALL, out="dtype"))
def constant(
    *,
    values: tuple[Scalar, ...],
    shape: Ints,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """These `values` in `shape`: a list that was written into a graph. MXNet has no such operator."""
    return torch.from_numpy(np.array(values)).to(device, dtype).reshape(shape)


@constant.output_shape
def _(attrs: Attrs) -> Shape:
    require(len(attrs.values) == math.prod(attrs.shape), f"the values do not fill the shape {attrs.shape}")
    return attrs.shape


@op("_npi_eye", dtypes=same(ALL, out="dtype"))
def eye(
    *,
    N: NonNegative,
    M: NonNegative | None = None,
    k: int = 0,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """An (N, M) matrix, by default square, with ones on the diagonal that lies `k` above the main one."""
    out = torch.zeros(N, N if M is None else M, dtype=dtype, device=device)
    out.diagonal(k).fill_(1)
    return out


@op("_npi_tri", dtypes=same(ALL, out="dtype"))
def tri(
    *,
    N: NonNegative,
    M: NonNegative | None = None,
    k: int = 0,
    dtype: DType = dtypes.float32,
    ctx: Context | None = None,
    device: torch.device,
) -> Tensor:
    """An (N, M) matrix, by default square, with ones on and below the diagonal `k`."""
    return torch.ones(N, N if M is None else M, dtype=dtype, device=device).tril_(k)


@eye.output_shape
@tri.output_shape
def _(attrs: Attrs) -> Shape:
    return attrs.N, attrs.N if attrs.M is None else attrs.M


@op("_npi_identity", dtypes=same(ALL, out="dtype"))
def identity(
    *, shape: Ints = (), ctx: Context | None = None, dtype: DType = dtypes.float32, device: torch.device
) -> Tensor:
    """The identity matrix of a square `shape`."""
    return eye(N=shape[0], dtype=dtype, device=device)


@identity.output_shape
def _(attrs: Attrs) -> Shape:
    require(len(attrs.shape) == 2 and len(set(attrs.shape)) == 1, f"the shape {attrs.shape} is not square")
    return attrs.shape


@op("_npi_logspace", dtypes=same(NUMBERS, out="dtype"), shapes=creation.linspace.shape_rule)
def logspace(
    *,
    start: float,
    stop: float,
    num: NonNegative,
    endpoint: bool = True,
    base: float = 10,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """`base` raised to `num` evenly spaced powers from `start` to `stop`."""
    return base ** creation.linspace(start=start, stop=stop, num=num, endpoint=endpoint, device=device)


def _window(name: str, *weights: float) -> None:
    def compute(
        *, M: int, ctx: Context | None = None, dtype: DType = dtypes.float32, device: torch.device
    ) -> Tensor:
        # Angles from the middle, so that the two halves are equal to the last bit.
        steps = torch.arange(max(M, 0), dtype=dtypes.float64, device=device)
        angles = (2 * steps + 1 - M) * (math.pi / max(M - 1, 1))
        terms = [weight * torch.cos(order * angles) for order, weight in enumerate(weights)]
        return torch.stack(terms).sum(0) if M != 1 else torch.ones_like(angles)

    compute.__doc__ = f"The {name} window of `M` points: cosines with the weights {weights}."
    op(f"_npi_{name}", dtypes=same(FLOATS, out="dtype"))(compute).output_shape(
        lambda attrs: (max(attrs.M, 0),)
    )


_window("hanning", 0.5, 0.5)
_window("hamming", 0.54, 0.46)
_window("blackman", 0.42, 0.5, 0.08)


@op("_npi_indices", dtypes=same(NUMBERS, out="dtype"))
def indices(
    *,
    dimensions: tuple[NonNegative, ...],
    dtype: DType = dtypes.int32,
    ctx: Context | None = None,
    device: torch.device,
) -> Tensor:
    """The coordinates of a grid: item i of the result holds each point's position along axis i."""
    out = torch.empty((len(dimensions), *dimensions), dtype=dtype, device=device)
    for axis, size in enumerate(dimensions):
        out[axis].movedim(axis, -1).copy_(torch.arange(size, device=device))
    return out


indices.output_shape(lambda attrs: (len(attrs.dimensions), *attrs.dimensions))


@op("_npi_tril_indices", dtypes=same([dtypes.int64], out=dtypes.int64), outputs=numbered_outputs(2))
def tril_indices(*, n: int, k: int = 0, m: int, device: torch.device) -> Sequence[Tensor]:
    """The rows and the columns of the places on and below the diagonal `k` of an (n, m) matrix."""
    return tri(N=max(n, 0), M=max(m, 0), k=k, dtype=dtypes.boolean, device=device).nonzero().unbind(1)


@tril_indices.shapes
def _(out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    count = int((np.arange(attrs.n) + attrs.k + 1).clip(0, max(attrs.m, 0)).sum())
    for slot in out:
        slot.unify((count,))
