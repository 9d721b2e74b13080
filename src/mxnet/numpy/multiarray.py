"""`ndarray`, the array of `mx.np`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

import numpy as np

from mxnet._keywords import takes_device
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import run_as
from mxnet.numpy import _elementwise as elementwise
from mxnet.numpy import _protocols as protocols
from mxnet.numpy._arguments import constant
from mxnet.numpy._dispatch import Operand, default_float, require_c_order
from mxnet.numpy._indexing import index
from mxnet.numpy._methods import NumpyMethods
from mxnet.numpy._products import matmul
from remx.core import api, dtypes
from remx.core import context as contexts
from remx.core.context import Context
from remx.core.memory import shares_memory
from remx.core.state import state
from remx.registry import Op
from remx.runtime import conversion, indexing, tape
from remx.runtime.invoke import copy_to

__all__ = ["array", "asarray", "from_dlpack", "ndarray", "ndim", "shape", "size"]


def _in_place(function: Callable[..., Any]) -> Any:
    return lambda self, other: function(self, other, out=self)


class ndarray(NumpyMethods, NDArray):  # type: ignore[misc]
    """An array that follows NumPy: it may be 0-d or empty, comparisons give booleans, and masks index it.

    An index that selects one contiguous run shares the memory of the array. Everything else copies.
    """

    __module__ = "mxnet.numpy"
    _numpy = True
    _is_view = False  # made by indexing another array, whose memory it shares

    @classmethod
    def _apply(cls, op: Op, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return run_as(ndarray, op, args, kwargs)

    def _like(self, values: np.ndarray) -> ndarray:
        if state.trace is not None:
            return constant(values, self)
        return conversion.from_values(ndarray, values, dtypes.parse(values.dtype), self._context)

    @property
    def dtype(self) -> np.dtype:
        """The type of the elements, such as `dtype('float32')`."""
        return dtypes.to_numpy(self._tensor.dtype)

    def __repr__(self) -> str:
        values = self.asnumpy()
        notes = [] if values.dtype in (np.float32, np.bool_) else [f"dtype={values.dtype}"]
        if values.size == 0 and values.ndim > 1:
            notes.insert(0, f"shape={values.shape}")
        if contexts.is_gpu(self._context):
            notes.append(f"ctx={self._context}")
        return f"array({', '.join([np.array2string(values, separator=', ', prefix='array('), *notes])})"

    def __str__(self) -> str:
        return str(self.asnumpy()) + f" @{self._context}" * (self.ndim > 0 and contexts.is_gpu(self._context))

    def __format__(self, fmt: str) -> str:
        if self.ndim == 0:
            return format(self.item(), fmt)
        if fmt:
            raise TypeError(f"only a 0-d array takes a format such as {fmt!r}, but the shape is {self.shape}")
        return str(self)

    # Values

    def item(self, *args: Any) -> Any:
        """One element as a Python number: the only one, or that at the given position."""
        return self.asnumpy().item(*args)

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        return self.asnumpy().tolist()

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError(f"an array of shape {self.shape} cannot become a Python number")
        return self.item()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"only a 0-d integer array is an index, not {self.dtype} of shape {self.shape}")
        return self.item()

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    # Indexing

    def __getitem__(self, key: Any) -> Self:
        if state.trace is not None and indexing.is_traced(self, key):
            return index(self, key)
        part = indexing.read(self, key)
        if shares_memory(part._tensor, self._tensor):
            part._is_view = True
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        if state.recording and state.trace is None and self._joins_graph(value):
            indexing.rewrite(self, key, value)
        else:
            super().__setitem__(key, value)

    def _joins_graph(self, value: Any) -> bool:
        """Whether assigning `value` is a step to record. A view's owner or a variable would miss it."""
        if self._is_view or isinstance(self._source, tape.Variable) or type(value) is NDArray:
            return False
        return any(isinstance(item, ndarray) and tape.source_of(item) for item in (self, value))

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """`numpy.sin(x)` is `mx.np.sin(x)`. What `mx.np` cannot do falls back to NumPy."""
        return protocols.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        """`numpy.sum(x)` is `mx.np.sum(x)`. What `mx.np` cannot do falls back to NumPy."""
        return protocols.call_function(func, types, args, kwargs)

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        if api_version is not None and not api_version.startswith("2021."):
            raise ValueError(f"mx.np follows the array API standard of 2021, not {api_version!r}")
        return sys.modules["mxnet.numpy"]

    # Copies and views

    def copy(self, order: str = "C") -> Self:
        """A copy on the same context."""
        require_c_order("copy", order)
        return NDArray.copy(self)

    def astype(  # type: ignore[override]
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> ndarray:
        """The values in another dtype. With `copy=False`, the array itself if it has that dtype."""
        if not copy and dtype is not None and dtypes.parse(dtype) is self._tensor.dtype:
            return self
        return super().astype(dtype, order, casting, subok)

    def as_in_ctx(self, ctx: Context) -> Self:
        """This array if it is on `ctx` already, and otherwise a copy there."""
        return self.as_in_context(ctx)

    def to_device(self, device: Context) -> Self:
        """`as_in_ctx`, under its name in MXNet 2.0."""
        return self.as_in_context(device)

    def reshape_view(self, *shape: Any, **kwargs: Any) -> Self:
        """A view with another shape, as `NDArray.reshape` gives."""
        view = NDArray.reshape(self, *shape, **kwargs)
        view._is_view = True
        return view

    def as_nd_ndarray(self) -> NDArray:
        """An `NDArray` with the same memory and the same place in the recorded graph."""
        return self._as(NDArray)

    def attach_grad(self, grad_req: str = "write") -> None:  # type: ignore[override]
        """Make this array a variable, with a zero gradient buffer in `grad`."""
        super().attach_grad(grad_req)

    __iadd__ = _in_place(elementwise.add)
    __isub__ = _in_place(elementwise.subtract)
    __imul__ = _in_place(elementwise.multiply)
    __itruediv__ = _in_place(elementwise.true_divide)
    __ifloordiv__ = _in_place(elementwise.floor_divide)
    __ilshift__ = _in_place(elementwise.bitwise_left_shift)
    __irshift__ = _in_place(elementwise.bitwise_right_shift)
    __ipow__ = _in_place(elementwise.power)
    __imod__ = _in_place(elementwise.mod)
    __iand__ = _in_place(elementwise.bitwise_and)
    __ior__ = _in_place(elementwise.bitwise_or)
    __ixor__ = _in_place(elementwise.bitwise_xor)
    __imatmul__ = _in_place(matmul)


NDArray._numpy_class = Operand._by_tracing[False] = ndarray


def _dtype_for(values: Any) -> Any:
    keeps = api.ARRAY_KEEPS_DTYPE or state.np_default_dtype or not isinstance(values, np.ndarray)
    return values.dtype if keeps and hasattr(values, "dtype") else default_float()


@takes_device
def array(object: Any, dtype: Any = None, ctx: Context | None = None) -> ndarray:
    """A new array with these values. It has the dtype of a source that has one, and otherwise float32.

    Under `REMX_API=2`, one made from a NumPy array is float32 too.
    """
    if isinstance(object, NDArray) and not isinstance(object, ndarray):
        raise ValueError("array: convert an NDArray with its as_np_ndarray(), which needs no copy")
    target = dtypes.parse(_dtype_for(object) if dtype is None else dtype)
    if isinstance(object, ndarray):
        return copy_to(object.detach(), ctx or contexts.current(), ndarray, target)
    return conversion.from_values(ndarray, object, target, ctx)


@takes_device
def asarray(obj: Any, dtype: Any = None, ctx: Context | None = None, copy: bool | None = None) -> ndarray:
    """`obj` itself if it is an array of that dtype and context, and otherwise a copy, which gradients pass.

    `copy=True` always copies, and `copy=False` refuses to.
    """
    if isinstance(obj, ndarray):
        result = obj.astype(obj.dtype if dtype is None else dtype, copy=bool(copy)).as_in_ctx(ctx or obj.ctx)
    else:
        result = array(obj, np.result_type(obj) if dtype is None and isinstance(obj, int) else dtype, ctx)
    if copy is False and result is not obj:
        raise ValueError("asarray: copy is False, but the values need a copy")
    return result


def from_dlpack(x: Any) -> ndarray:
    """An array on the memory of any object with `__dlpack__`, or of a DLPack capsule."""
    return conversion.from_dlpack(ndarray, x)


def shape(a: Any) -> tuple[int, ...]:
    """The shape of an array, a number or nested lists."""
    return a.shape if isinstance(a, NDArray) else np.shape(a)


def ndim(a: Any) -> int:
    """The number of axes of an array, a number or nested lists."""
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    """The number of elements, in all or along `axis`."""
    return math.prod(shape(a)) if axis is None else shape(a)[axis]
