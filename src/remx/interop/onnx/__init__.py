"""ONNX export and import. The package `onnx` is optional, so nothing imports this one until it is used."""

from remx.core.errors import MXNetError


class _MissingPackageError(MXNetError, ImportError):
    """Programs written for MXNet catch this as `ImportError`."""


try:
    import onnx  # noqa: F401
except ImportError as error:
    raise _MissingPackageError("ONNX files need the package onnx: pip install onnx") from error
