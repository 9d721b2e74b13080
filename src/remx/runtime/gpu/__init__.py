"""Graphs on a GPU: fused pointwise regions as generated kernels, and every other node on ATen."""
