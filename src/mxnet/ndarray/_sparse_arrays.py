"""The classes of sparse arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from mxnet._naming import placed
from mxnet.base import NotSupportedForSparseNDArray, integer_types, numeric_types
from mxnet.ndarray import _arithmetic
from mxnet.ndarray._array import NDArray, call
from remx.core import dtypes
from remx.core.errors import InvalidIndexError, InvalidValueError
from remx.core.state import state
from remx.runtime import components, conversion, tape
from remx.runtime.array import Array
from remx.runtime.invoke import copy_to

_PUBLIC = "mxnet.ndarray.sparse"  # where pickles look for the classes


def _binary(name: str, broadcasting: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def function(lhs: Any, rhs: Any) -> Any:
        if isinstance(lhs, NDArray) and isinstance(rhs, NDArray) and lhs.shape == rhs.shape:
            return call(name, lhs, rhs)
        return broadcasting(lhs, rhs)

    function.__doc__ = (
        f"`nd.{broadcasting.__name__}`, which for equal shapes keeps what `{name}` keeps sparse."
    )
    return placed(function, _PUBLIC, broadcasting.__name__)


add = _binary("elemwise_add", _arithmetic.add)
subtract = _binary("elemwise_sub", _arithmetic.subtract)
multiply = _binary("elemwise_mul", _arithmetic.multiply)
divide = _binary("elemwise_div", _arithmetic.divide)


def _in_place(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: function(self, other).copyto(self)


def _is_whole(key: Any) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


class BaseSparseNDArray(NDArray):
    """An array that stores only some of its elements; the others are zero.

    Operators without a sparse form work on a dense copy.
    """

    __slots__ = ()
    __module__ = _PUBLIC
    _sparse = True
    _auxiliary: ClassVar[tuple[str, ...]]

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._context}>"

    @property
    def data(self) -> NDArray:
        """A copy of the stored values."""
        return components.component(NDArray, self, "values")

    @property
    def indices(self) -> NDArray:
        """A copy of the stored values' columns (csr) or rows (row_sparse), as int64."""
        return components.component(NDArray, self, "indices")

    def _data(self) -> NDArray:
        return self.data

    def _aux_data(self, i: int) -> NDArray:
        return components.component(NDArray, self, self._auxiliary[i])

    def _aux_type(self, i: int) -> type:
        return self._aux_types[i]

    @property
    def _aux_types(self) -> list[type]:
        return [np.int64] * self._num_aux

    @property
    def _num_aux(self) -> int:
        return len(self._auxiliary)

    def check_format(self, full_check: bool = True) -> None:
        """Raise `MXNetError` if the array was made from components that break its format.

        Without `full_check`, indices that were given out of order pass.
        """
        components.check_format(self, full_check)

    def astype(self, dtype: Any, copy: bool = True) -> Self:
        """The values in another dtype, in the same storage type."""
        target = dtypes.parse(dtype)
        if not copy and target is self._tensor.dtype:
            return self
        return copy_to(self, self._context, type(self), target)

    def reshape(self, *shape: Any, **kwargs: Any) -> Self:
        raise NotSupportedForSparseNDArray(self.reshape, None, shape)

    def to_dlpack_for_read(self) -> Any:
        raise NotSupportedForSparseNDArray(self.to_dlpack_for_read, None)

    def __dlpack__(self, **options: Any) -> Any:
        return self.to_dlpack_for_read()

    to_dlpack_for_write = to_dlpack_for_read

    def __setitem__(self, key: Any, value: Any) -> None:
        """`x[:] = value` replaces the whole array, by an array of its shape or by a number."""
        if not _is_whole(key):
            raise InvalidValueError(f"a {self.stype} array can only be assigned whole, as x[:] = value")
        dtype = self._tensor.dtype
        if isinstance(value, numeric_types):
            number: Any = value
            stype = self.stype if number == 0 else "default"
            value = conversion.filled(NDArray, self.shape, number, dtype, self._context, stype)
        elif not isinstance(value, Array):
            value = conversion.from_values(NDArray, value, dtype, self._context)
        if value is not self:
            value.copyto(self)
        elif state.recording:
            tape.require_writable(self)

    __add__, __sub__, __mul__ = add, subtract, multiply
    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, (add, subtract, multiply, _arithmetic.divide))


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row i has `data[indptr[i]:indptr[i + 1]]` at the same part of `indices`."""

    __slots__ = ()
    __module__ = _PUBLIC
    _sparse = True
    _auxiliary = ("indptr", "indices")

    @property
    def indptr(self) -> NDArray:
        """A copy of where each row begins in `data` and `indices`, and where the last ends."""
        return components.component(NDArray, self, "indptr")

    def __getitem__(self, key: Any) -> Self:
        """A copy of some consecutive rows. One row keeps both axes."""
        if _is_whole(key):
            return self
        if isinstance(key, integer_types):
            if not -len(self) <= key < len(self):
                raise InvalidIndexError(f"row {key} is out of range for a csr array of shape {self.shape}")
            row = operator.index(key) % len(self)
            key = slice(row, row + 1)
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise InvalidValueError(f"a csr array takes a row or a slice of rows without a step, not {key!r}")
        return call("slice", self, begin=(key.start,), end=(key.stop,))

    def asscipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_matrix`."""
        import scipy.sparse  # slow to import, and seldom needed

        parts = self.data.asnumpy(), self.indices.asnumpy(), self.indptr.asnumpy()
        return scipy.sparse.csr_matrix(parts, shape=self.shape)


class RowSparseNDArray(BaseSparseNDArray):
    """An array in which most rows are zero: row `indices[k]` is `data[k]`."""

    __slots__ = ()
    __module__ = _PUBLIC
    _sparse = True
    _auxiliary = ("indices",)

    def __getitem__(self, key: Any) -> Self:
        if not _is_whole(key):
            raise InvalidValueError(f"a row_sparse array takes only [:], not {key!r}; retain() chooses rows")
        return self

    def retain(self, *args: Any, **kwargs: Any) -> RowSparseNDArray:
        """A copy in which all rows but those in `indices` are zero."""
        return call("_sparse_retain", self, *args, **kwargs)


Array._sparse_classes.update(csr=CSRNDArray, row_sparse=RowSparseNDArray)
