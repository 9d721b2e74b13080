"""The contributed operators, and control flow, on arrays."""

from typing import TYPE_CHECKING, Any

from mxnet.ndarray import _contrib_functions, _control_flow, _update_steps
from mxnet.ndarray._contrib_functions import *  # noqa: F403
from mxnet.ndarray._control_flow import *  # noqa: F403
from mxnet.ndarray._update_steps import *  # noqa: F403
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import populate

__all__ = populate(__name__, "_contrib_", NDArray)
__all__ += _contrib_functions.__all__
__all__ += _control_flow.__all__
__all__ += _update_steps.__all__

if TYPE_CHECKING:  # the operators are added above, from the registry

    def __getattr__(name: str) -> Any: ...
