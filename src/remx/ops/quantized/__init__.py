"""Operators on 8-bit integers. `remx.core.quantized` says what those stand for."""
