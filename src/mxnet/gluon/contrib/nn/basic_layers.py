"""Parallel containers, synchronized BatchNorm, sparse embedding and pixel shuffling."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

from .... import ndarray
from ....context import num_gpus
from ..._checks import per_axis
from ..._tensors import Namespace, Tensor, operators
from ...block import Block, HybridBlock
from ...nn import BatchNorm, HybridSequential, Sequential
from ...nn.basic_layers import describe_embedding
from ...parameter import ParameterDict

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]

# Codes in the shape of the Reshape operator.
_KEEP, _INFER, _MERGE_TWO, _SPLIT_IN_TWO = 0, -1, -3, -4


class Concurrent(Sequential):
    """Gives every child the same input, and joins their outputs along `axis`."""

    def __init__(
        self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return operators(ndarray).concat(*(child(x) for child in self._children.values()), dim=self.axis)


class HybridConcurrent(HybridSequential):
    """Gives every child the same input, joins their outputs along `axis`, and compiles to one graph."""

    def __init__(
        self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).concat(*(child(x) for child in self._children.values()), dim=self.axis)


class Identity(HybridBlock):
    """Returns its input, as the shortcut branch of a HybridConcurrent does."""

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return x


class SparseEmbedding(Block):
    """An Embedding with a row-sparse table, whose rows are fetched from the Trainer's store as needed."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"sparse_grad": True, "dtype": dtype, "input_dim": input_dim, "output_dim": output_dim}
        storage = {"stype": "row_sparse", "grad_stype": "row_sparse"}
        self.weight = self.params.get(
            "weight", shape=(input_dim, output_dim), dtype=dtype, init=weight_initializer, **storage
        )

    def forward(self, x: Tensor) -> Tensor:
        return ndarray.Embedding(x, self.weight.row_sparse_data(x), **self._kwargs)

    def __repr__(self) -> str:
        return describe_embedding(self, self._kwargs)


class SyncBatchNorm(BatchNorm):
    """BatchNorm over axis 1 whose statistics span the parts of a batch on `num_devices` devices."""

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        affine = (beta_initializer, gamma_initializer)
        running = (running_mean_initializer, running_variance_initializer)
        super().__init__(
            1, momentum, epsilon, center, scale, use_global_stats, *affine, *running, in_channels, **kwargs
        )
        del self._kwargs["axis"]
        self._kwargs |= {
            "ndev": self._get_num_devices() if num_devices is None else num_devices,
            "key": self.prefix,
        }

    def _get_num_devices(self) -> int:
        count = num_gpus()
        if count > 1:
            warnings.warn(
                f"SyncBatchNorm expects all {count} GPUs. Pass num_devices to use fewer.", stacklevel=3
            )
        return max(count, 1)

    def hybrid_forward(
        self, F: Namespace, x: Tensor, gamma: Tensor, beta: Tensor, running_mean: Tensor, running_var: Tensor
    ) -> Tensor:
        normalize = operators(F).contrib.SyncBatchNorm
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)


def _shuffle_pixels(F: Namespace, x: Tensor, factors: Sequence[int]) -> Tensor:
    """Split the channels into (C, *factors), and move each factor behind its spatial axis."""
    rank = len(factors)
    spatial = (_KEEP,) * rank
    x = F.reshape(x, shape=(_KEEP, _SPLIT_IN_TWO, _INFER, math.prod(factors), *spatial))
    if rank > 1:
        x = F.reshape(x, shape=(_KEEP, _KEEP, _SPLIT_IN_TWO, factors[0], factors[1], *spatial))
    interleaved = [axis for index in range(rank) for axis in (2 + rank + index, 2 + index)]
    return F.reshape(F.transpose(x, axes=(0, 1, *interleaved)), shape=(_KEEP, _KEEP, *[_MERGE_TWO] * rank))


class PixelShuffle1D(HybridBlock):
    """Upsamples by moving channels into space: (N, C * f, W) gives (N, C, W * f)."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self._factor = int(factor)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return _shuffle_pixels(operators(F), x, (self._factor,))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factor})"


class PixelShuffle2D(HybridBlock):
    """Upsamples by moving channels into space: (N, C * f * g, H, W) gives (N, C, H * f, W * g)."""

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        self._factors = tuple(map(int, per_axis("factor", factor, 2)))

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return _shuffle_pixels(operators(F), x, self._factors)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors})"


class PixelShuffle3D(HybridBlock):
    """Moves channels into space: (N, C * e * f * g, D, H, W) gives (N, C, D * e, H * f, W * g)."""

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        self._factors = tuple(map(int, per_axis("factor", factor, 3)))

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        # One axis at a time, the last first: MXNet transposes at most six axes, and exports must run there.
        F = operators(F)
        for axis in (4, 3, 2):
            x = F.reshape(
                x, shape=(_KEEP, _SPLIT_IN_TWO, _INFER, self._factors[axis - 2], _KEEP, _KEEP, _KEEP)
            )
            order = [0, 1, 3, 4, 5]
            order.insert(axis + 1, 2)
            x = F.reshape(
                F.transpose(x, axes=order), shape=[_MERGE_TWO if i == axis else _KEEP for i in range(5)]
            )
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors})"
