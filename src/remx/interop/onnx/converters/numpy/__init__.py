"""The operators of `mx.np` that do not share a converter with a classic one."""

from remx.interop.onnx.converters.numpy import (  # noqa: F401
    digits,
    indexing,
    join,
    pad,
    product,
    rearrange,
    statistics,
)
