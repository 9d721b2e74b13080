"""Matrix products in float32."""

from remx.kernels.gemm.batched import BatchedGemm, PackPanels, Strides
from remx.kernels.gemm.blocking import preferred_stride
from remx.kernels.gemm.dense import Gemm

__all__ = ["BatchedGemm", "Gemm", "PackPanels", "Strides", "preferred_stride"]
