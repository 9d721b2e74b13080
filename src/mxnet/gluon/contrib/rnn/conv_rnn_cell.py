"""The convolutional cells of `gluon.rnn`, at their first path."""

from ...rnn.conv_rnn_cell import *  # noqa: F403
from ...rnn.conv_rnn_cell import __all__ as __all__
