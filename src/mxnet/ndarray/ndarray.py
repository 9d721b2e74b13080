"""`NDArray` and the functions on it that are no operators, at the path where MXNet has them."""

from mxnet.ndarray import _arithmetic, _composite, _creation, _exchange
from mxnet.ndarray._arithmetic import *  # noqa: F403
from mxnet.ndarray._array import _STORAGE_TYPE_STR_TO_ID, NDArray, restored, stored  # noqa: F401
from mxnet.ndarray._composite import *  # noqa: F403
from mxnet.ndarray._creation import *  # noqa: F403
from mxnet.ndarray._exchange import *  # noqa: F403

__all__ = ["NDArray"]
__all__ += _arithmetic.__all__
__all__ += _composite.__all__
__all__ += _creation.__all__
__all__ += _exchange.__all__

py_slice = slice  # for programs in which `from mxnet.ndarray import *` has hidden the built-in one
