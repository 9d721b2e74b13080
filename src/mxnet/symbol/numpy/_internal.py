"""The `_npi_` operators, which `mx.np` functions call, on symbols."""

from mxnet.symbol.numpy._symbol import _Symbol
from mxnet.symbol.register import populate

__all__ = populate(__name__, "_npi_", _Symbol)
