"""The contributed operators, and control flow, on symbols."""

from typing import TYPE_CHECKING, Any

from mxnet.symbol import _contrib_functions, _control_flow
from mxnet.symbol._contrib_functions import *  # noqa: F403
from mxnet.symbol._control_flow import *  # noqa: F403
from mxnet.symbol.register import populate
from mxnet.symbol.symbol import Symbol

__all__ = populate(__name__, "_contrib_", Symbol)
__all__ += _contrib_functions.__all__
__all__ += _control_flow.__all__

if TYPE_CHECKING:  # the operators are added above, from the registry

    def __getattr__(name: str) -> Any: ...
