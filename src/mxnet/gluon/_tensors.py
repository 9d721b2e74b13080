"""One body of layer code for arrays and symbols, in classic and NumPy mode."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

from remx.core import api, dtypes
from remx.core.state import switched

from .. import ndarray, symbol
from ..ndarray import NDArray
from ..numpy import ndarray as NumpyArray
from ..symbol import Symbol
from ..symbol.numpy import _Symbol as NumpySymbol
from ..util import is_np_array

# An NDArray or a Symbol, classic or NumPy-style: the same layer code handles all four.
Tensor: TypeAlias = Any
# The `F` of `hybrid_forward`: `mxnet.ndarray` or `mxnet.symbol`.
Namespace: TypeAlias = Any

tensor_types = (Symbol, NDArray)
numpy_tensor_types = (NumpySymbol, NumpyArray)


def namespace_of(tensor: Tensor) -> Namespace:
    """The operator module that works on `tensor`."""
    return symbol if isinstance(tensor, Symbol) else ndarray


def in_current_mode(tensor: Tensor) -> Tensor:
    """`tensor` as a NumPy-style tensor in NumPy mode, and unchanged otherwise."""
    is_sparse = isinstance(tensor, NDArray) and tensor._sparse  # `mx.np` has no such arrays
    return tensor.as_np_ndarray() if is_np_array() and not is_sparse else tensor


def is_half_precision(dtype: Any) -> bool:
    """Whether `dtype` is float16 or bfloat16, beside which sums and statistics are kept in float32."""
    return dtypes.parse(dtype) in (dtypes.float16, dtypes.bfloat16)


def block_mode() -> AbstractContextManager[None]:
    """The scope in which blocks make their arrays. MXNet 2.0's use `mx.np` even after `reset_np`."""
    return switched(np_shape=True, np_array=True) if api.NUMPY_MODE else nullcontext()


def operators(F: Namespace) -> Namespace:
    """The classic operators of `F`, adapted to take and give NumPy-style tensors in NumPy mode."""
    return _NumpyModeOperators(F) if is_np_array() and isinstance(F, ModuleType) else F


class _NumpyModeOperators:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._module, name)
        return _NumpyModeOperators(member) if isinstance(member, ModuleType) else _adapt(member)


def _adapt(operator: Callable[..., Any]) -> Callable[..., Any]:
    def adapted(*inputs: Any, **attributes: Any) -> Any:
        result = operator(*map(_classic, inputs), **{key: _classic(item) for key, item in attributes.items()})
        if isinstance(result, NDArray) or len(result) == 1:
            return (result[0] if isinstance(result, list) else result).as_np_ndarray()
        return [output.as_np_ndarray() for output in result]

    return adapted


def _classic(value: Any) -> Any:
    return value.as_nd_ndarray() if isinstance(value, numpy_tensor_types) else value


def group(symbols: list[Symbol]) -> Symbol:
    """One symbol with all the outputs of `symbols`, which must be all classic or all NumPy-style."""
    kinds = {isinstance(item, NumpySymbol) for item in symbols}
    if len(kinds) > 1:
        raise TypeError(
            "A block's outputs mix classic and NumPy-style symbols. "
            "Convert some with as_np_ndarray() or as_nd_ndarray()."
        )
    grouped = symbol.Group([item.as_nd_ndarray() for item in symbols])
    return grouped.as_np_ndarray() if True in kinds else grouped


def substitute(graph: Symbol, replacements: dict[str, Symbol]) -> Symbol:
    """A copy of `graph` in which the named variables are replaced. Names it lacks are skipped."""
    present = set(graph.list_inputs())
    used: dict[str, Any] = {
        name: item.as_nd_ndarray() for name, item in replacements.items() if name in present
    }
    result = graph.as_nd_ndarray()(**used) if used else graph
    return result.as_np_ndarray() if isinstance(graph, NumpySymbol) else result


def require_numpy_outputs(outputs: Any) -> None:
    """Raise `TypeError` if the nested `outputs` of a block in NumPy mode hold a classic tensor."""
    if isinstance(outputs, list | tuple):
        for output in outputs:
            require_numpy_outputs(output)
    elif isinstance(outputs, tensor_types) and not isinstance(outputs, numpy_tensor_types):
        raise TypeError(
            f"In NumPy mode a block must return mxnet.numpy arrays or symbols, got {type(outputs).__name__}. "
            "Convert the result with as_np_ndarray()."
        )
