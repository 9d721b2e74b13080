"""Help for old code whose trouble lies outside MXNet: in GluonCV's version check, and in NumPy."""

from remx.compat.numpy_aliases import restore_numpy_aliases

__all__ = ["restore_numpy_aliases"]
