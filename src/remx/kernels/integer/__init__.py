"""Kernels on quantized arrays, channels last. They give the very bits of the operators' plain forms."""
