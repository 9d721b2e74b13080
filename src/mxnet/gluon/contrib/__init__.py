"""Further layers and cells."""

from ..._lazy import submodules
from . import cnn, data, nn, rnn

__getattr__, __dir__ = submodules(__name__, "estimator")

__all__ = ["cnn", "data", "nn", "rnn"]
