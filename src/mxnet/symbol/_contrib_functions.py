"""The functions of `sym.contrib` that are put together from operators."""

from typing import Any

from mxnet._naming import as_function
from mxnet._shared import zipfian
from mxnet._shared.update_steps import UpdateSteps
from mxnet.symbol import _internal, op
from mxnet.symbol.symbol import Symbol

__all__ = ["adamw_update", "mp_adamw_update", "rand_zipfian"]


def rand_zipfian(true_classes: Symbol, num_sampled: int, range_max: int) -> tuple[Any, Any, Any]:
    """Draw classes below `range_max`, with replacement: P(c) = log((c + 2) / (c + 1)) / log(range_max + 1).

    Gives them as int64, and as float64 how often each of `true_classes` and each of them is expected.
    """
    return zipfian.sample(op, true_classes, num_sampled, range_max)


def _scale(rescale_grad: Symbol | float, weight: Symbol) -> Symbol:
    return rescale_grad if isinstance(rescale_grad, Symbol) else _internal._full(shape=1, value=rescale_grad)


_adamw = UpdateSteps("adamw", _internal, _scale)
adamw_update = as_function(_adamw.adamw_update, "mxnet.symbol.contrib")
mp_adamw_update = as_function(_adamw.mp_adamw_update, "mxnet.symbol.contrib")
