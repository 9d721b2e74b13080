"""The operators that know sparse arrays, on symbols."""

from mxnet.symbol.register import populate
from mxnet.symbol.symbol import Symbol

__all__ = populate(__name__, "_sparse_", Symbol)
