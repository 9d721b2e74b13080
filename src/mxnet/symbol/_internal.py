"""The operators whose names start with an underscore, on symbols."""

from mxnet.symbol.register import populate
from mxnet.symbol.symbol import Symbol

__all__ = populate(__name__, "_", Symbol)
