"""`ndarray`, the array of `mx.np`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mxnet.base import numeric_types
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import run_as
from mxnet.numpy import _elementwise as elementwise
from mxnet.numpy._dispatch import Operand, require_c_order
from mxnet.numpy._methods import NumpyMethods
from mxnet.numpy._products import matmul
from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import MXNetError
from remx.core.state import state
from remx.registry import Op
from remx.runtime import conversion, tape
from remx.runtime.invoke import copy_to

__all__ = ["array", "ndarray", "shape"]


def _in_place(function: Callable[..., Any]) -> Any:
    return lambda self, other: function(self, other, out=self)


class ndarray(NumpyMethods, NDArray):  # type: ignore[misc]
    """An array that follows NumPy: it may be 0-d or empty, comparisons give booleans, and masks index it.

    An index that selects one contiguous run shares the memory of the array. Everything else copies.
    """

    __module__ = "mxnet.numpy"
    _numpy = True

    @classmethod
    def _apply(cls, op: Op, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return run_as(ndarray, op, args, kwargs)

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

    def nonzero(self) -> tuple[ndarray, ...]:
        """The positions of the values that are not zero, as one array per axis."""
        return elementwise.where(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """`numpy.sin(x)` is `mx.np.sin(x)`. Anything that `mx.np` cannot do is left to NumPy, on copies."""
        targets = kwargs.pop("out", ())
        ours = all(isinstance(item, (ndarray, *numeric_types)) for item in (*inputs, *targets))
        if ours and method == "__call__" and ufunc.__name__ in (*elementwise.__all__, "matmul"):
            return getattr(elementwise, ufunc.__name__, matmul)(*inputs, *targets, **kwargs)
        arrays = [item for item in inputs if isinstance(item, ndarray)]
        if state.recording and any(tape.source_of(item) for item in arrays):
            raise MXNetError(
                f"numpy.{ufunc.__name__} cannot be recorded; use mx.np functions and arrays only"
            )
        if any(isinstance(item, ndarray) for item in targets) or method == "at":
            return NotImplemented
        values = [item.asnumpy() if isinstance(item, ndarray) else item for item in inputs]
        return getattr(ufunc, method)(*values, **kwargs, **({"out": targets} if targets else {}))

    # Copies and views

    def copy(self, order: str = "C") -> Self:
        """A copy on the same context."""
        require_c_order("copy", order)
        return super().copy()

    def astype(  # type: ignore[override]
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> ndarray:
        """The values in another dtype. With `copy=False`, the array itself if it has that dtype."""
        if not copy and dtypes.parse(dtype) is self._tensor.dtype:
            return self
        return super().astype(dtype, order, casting, subok)

    def as_in_ctx(self, ctx: Context) -> Self:
        """This array if it is on `ctx` already, and otherwise a copy there."""
        return self.as_in_context(ctx)

    def reshape_view(self, *shape: Any, **kwargs: Any) -> Self:
        """A view with another shape, as `NDArray.reshape` gives."""
        return NDArray.reshape(self, *shape, **kwargs)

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
    __imod__ = _in_place(elementwise.mod)
    __iand__ = _in_place(elementwise.bitwise_and)
    __ior__ = _in_place(elementwise.bitwise_or)
    __ixor__ = _in_place(elementwise.bitwise_xor)
    __imatmul__ = _in_place(matmul)


NDArray._numpy_class = Operand._by_tracing[False] = ndarray


def array(object: Any, dtype: Any = None, ctx: Context | None = None) -> ndarray:
    """A new array with these values. It has the dtype of a source that has one, and otherwise float32."""
    if isinstance(object, NDArray) and not isinstance(object, ndarray):
        raise ValueError("array: convert an NDArray with its as_np_ndarray(), which needs no copy")
    target = dtypes.parse(getattr(object, "dtype", np.float32) if dtype is None else dtype)
    if isinstance(object, ndarray):
        return copy_to(object.detach(), ctx or contexts.current(), ndarray, target)
    return conversion.from_values(ndarray, object, target, ctx)


def shape(a: Any) -> tuple[int, ...]:
    """The shape of an array, a number or nested lists."""
    return a.shape if isinstance(a, NDArray) else np.shape(a)
