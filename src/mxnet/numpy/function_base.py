"""Where MXNet keeps `meshgrid`."""

from mxnet.numpy._manipulation import meshgrid

__all__ = ["meshgrid"]
