"""Cells of `gluon.rnn`, at their first path."""

from ...rnn.rnn_cell import LSTMPCell, VariationalDropoutCell
from ...rnn.rnn_cell import dynamic_unroll as dynamic_unroll

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
