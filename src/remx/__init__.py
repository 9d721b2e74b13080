"""The engine behind `import mxnet`: an operator registry, a graph compiler and generated kernels."""

__version__ = "0.1.0"
