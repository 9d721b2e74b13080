"""Sparse embedding, and the layers that MXNet 2.0 moved to `gluon.nn`, under their first names."""

from __future__ import annotations

from typing import Any

from .... import ndarray
from ..._tensors import Tensor
from ...block import Block
from ...nn import (
    Concatenate,
    HybridConcatenate,
    Identity,
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    SyncBatchNorm,
)
from ...nn.basic_layers import describe_embedding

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


class Concurrent(Concatenate):
    """Gives every child the same input, and joins their outputs along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """A Concurrent that compiles to one graph."""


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
