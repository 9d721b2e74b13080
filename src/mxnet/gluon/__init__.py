"""Gluon: build networks from blocks, run them eagerly, and compile them with `hybridize()`."""

import typing as _typing

from .._lazy import submodules as _submodules
from . import block, loss, metric, nn, parameter, trainer, utils
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict, tensor_types
from .trainer import Trainer

if _typing.TYPE_CHECKING:  # so that editors know them
    from . import contrib, data, model_zoo, rnn

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "block",
    "contrib",
    "data",
    "loss",
    "metric",
    "model_zoo",
    "nn",
    "parameter",
    "rnn",
    "tensor_types",
    "trainer",
    "utils",
]

__getattr__, __dir__ = _submodules(__name__, "contrib", "data", "model_zoo", "probability", "rnn")
