"""Native extensions, which need MXNet's C library."""

from typing import NoReturn

from mxnet.base import MXNetError


def load(path: str, verbose: bool = True) -> NoReturn:
    """Always raises."""
    raise MXNetError(
        f"cannot load {path}: native extensions need MXNet's C library, which remx does not have; "
        "write the operator as an mx.operator.CustomOp"
    )
