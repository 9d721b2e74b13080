"""Where MXNet keeps `broadcast_arrays`."""

from mxnet.numpy._manipulation import broadcast_arrays

__all__ = ["broadcast_arrays"]
