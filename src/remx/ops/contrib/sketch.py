"""Fourier transforms and count sketches, the parts of compact bilinear pooling. All act on the last axis."""

import torch
from torch import Tensor

from remx.registry import FLOATS, Attrs, Positive, Shape, op, require, same


@op("_contrib_fft", dtypes=same(FLOATS))
def fft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The discrete Fourier transform of d real numbers, as 2d: real and imaginary parts in turn."""
    if not data.numel():
        return torch.cat([data, data], -1)
    return torch.view_as_real(torch.fft.fft(data)).flatten(-2)


@fft.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    require(data, "data must have at least one axis")
    return *data[:-1], 2 * data[-1]


@op("_contrib_ifft", dtypes=same(FLOATS))
def ifft(data: Tensor, *, compute_size: int = 128) -> Tensor:
    """The real part of the inverse transform, not divided by the length: ifft(fft(x)) is d * x."""
    if not data.numel():
        return data[..., ::2]
    return torch.fft.ifft(torch.complex(data[..., ::2], data[..., 1::2]), norm="forward").real


@ifft.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    require(data and data[-1] % 2 == 0, f"the last axis must hold pairs, but data has shape {data}")
    return *data[:-1], data[-1] // 2


@op("_contrib_count_sketch", dtypes=same(FLOATS))
def count_sketch(
    data: Tensor, h: Tensor, s: Tensor, *, out_dim: Positive, processing_batch_size: int = 32
) -> Tensor:
    """A projection to `out_dim` features: feature i, times the sign s[i], is added to feature h[i]."""
    require(((h >= 0) & (h < out_dim)).all(), f"h must lie in [0, {out_dim})")
    signed = data * s.detach().flatten()
    return data.new_zeros(*data.shape[:-1], out_dim).scatter_add_(
        -1, h.flatten().long().expand_as(data), signed
    )


@count_sketch.output_shape
def _(data: Shape, h: Shape, s: Shape, attrs: Attrs) -> Shape:
    require(
        data and {h, s} <= {data[-1:], (1, *data[-1:])},
        f"h and s must be (1, features), but have shapes {h} and {s} for data of shape {data}",
    )
    return *data[:-1], attrs.out_dim
