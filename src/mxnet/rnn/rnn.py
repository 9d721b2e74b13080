"""Checkpoints with an array for each gate, which fused and plain cells can both load."""

import warnings
from collections.abc import Callable
from typing import Any

from mxnet import symbol as sym
from mxnet._checkpoints import load_checkpoint, save_checkpoint
from mxnet.base import _as_list
from mxnet.callback import _every
from mxnet.rnn._composite_cells import packed, unpacked


def rnn_unroll(
    cell: Any,
    length: int,
    inputs: Any = None,
    begin_state: Any = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Any:
    """The old form of `cell.unroll`. Without `inputs`, step t reads `<input_prefix>t<t>_data`."""
    warnings.warn("use cell.unroll instead of rnn_unroll", stacklevel=2)
    if inputs is None:
        inputs = [sym.var(f"{input_prefix}t{t}_data") for t in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)


def save_rnn_checkpoint(
    cells: Any, prefix: Any, epoch: int, symbol: Any, arg_params: Any, aux_params: Any
) -> None:
    """`model.save_checkpoint`, with the weights of a cell or a list of cells unpacked."""
    save_checkpoint(prefix, epoch, symbol, unpacked(_as_list(cells), arg_params), aux_params)


def load_rnn_checkpoint(cells: Any, prefix: Any, epoch: int) -> tuple[Any, Any, Any]:
    """`model.load_checkpoint`, with the weights packed for a cell or a list of cells."""
    symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
    return symbol, packed(_as_list(cells), arg_params), aux_params


def do_rnn_checkpoint(cells: Any, prefix: Any, period: int = 1) -> Callable[..., None]:
    """An epoch callback that calls `save_rnn_checkpoint` every `period` epochs."""
    return _every(period, lambda *model: save_rnn_checkpoint(cells, prefix, *model))
