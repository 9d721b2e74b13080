"""Further layers and cells."""

from . import cnn, nn, rnn

__all__ = ["cnn", "nn", "rnn"]
