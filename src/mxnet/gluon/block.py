"""The base classes of layers and networks."""

from ._block import Block
from ._hybrid_block import HybridBlock
from ._name_scope import _BlockScope as _BlockScope
from ._nesting import _flatten as _flatten
from ._nesting import _regroup as _regroup
from ._symbol_block import SymbolBlock
from .parameter import DeferredInitializationError as DeferredInitializationError
from .parameter import Parameter as Parameter
from .parameter import ParameterDict as ParameterDict

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
