"""Experimental parts of MXNet."""

from mxnet._lazy import submodules
from mxnet.contrib import autograd, ndarray, symbol
from mxnet.contrib import ndarray as nd
from mxnet.contrib import symbol as sym

__getattr__, __dir__ = submodules(
    __name__,
    "amp",
    "io",
    "onnx",
    "quantization",
    "svrg_optimization",
    "tensorboard",
    "text",
    quant="quantization",
)
