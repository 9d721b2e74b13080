"""Recurrent cells, which take one step at a time."""

from ._cell import HybridRecurrentCell, RecurrentCell
from ._composite_cells import (
    BidirectionalCell,
    DropoutCell,
    HybridSequentialRNNCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from ._composite_cells import _cells_begin_state as _cells_begin_state
from ._composite_cells import _cells_state_info as _cells_state_info
from ._gated_cells import GRUCell, LSTMCell, RNNCell
from ._sequences import _format_sequence as _format_sequence
from ._sequences import _get_begin_state as _get_begin_state
from ._sequences import _mask_sequence_variable_length as _mask_sequence_variable_length
from ._sequences import _reverse_sequences as _reverse_sequences
from ._special_cells import LSTMPCell, VariationalDropoutCell, dynamic_unroll

__all__ = [
    "BidirectionalCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "LSTMPCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "VariationalDropoutCell",
    "ZoneoutCell",
    "dynamic_unroll",
]

for _name in __all__:
    globals()[_name].__module__ = __name__
