"""Matrix products in float32."""

from remx.kernels.gemm.batched import BatchedGemm, Strides
from remx.kernels.gemm.blocking import preferred_stride
from remx.kernels.gemm.dense import Gemm

__all__ = ["BatchedGemm", "Gemm", "Strides", "preferred_stride"]
