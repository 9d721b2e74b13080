"""The image operators in NumPy's style, on symbols."""

from mxnet.symbol.numpy._symbol import _Symbol
from mxnet.symbol.register import populate

__all__ = populate(__name__, "_npx__image_", _Symbol)
