"""`NDArray`, MXNet's array."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from mxnet._functions import mixed_kinds
from mxnet.base import MXNetError, NDArrayHandle, numeric_types
from mxnet.ndarray.register import run_as
from remx.core import api, dtypes, sparse
from remx.core import context as contexts
from remx.core.context import Context
from remx.core.errors import InvalidValueError
from remx.core.state import state, switched
from remx.formats import params
from remx.formats.stored import Stored
from remx.registry import Attrs, lookup
from remx.runtime import conversion, indexing, retention, tape
from remx.runtime.array import Array, store, wrap
from remx.runtime.invoke import assign, copy_to, invoke, invoke_into, pairwise

_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, "default": 0, "row_sparse": 1, "csr": 2}
_NO_ATTRS = Attrs()
_BY_HANDLE: weakref.WeakValueDictionary[int | None, Array] = weakref.WeakValueDictionary()

N = TypeVar("N", bound="NDArray")


def arithmetic(
    of_arrays: str, of_scalar: str, in_place: bool = False, reflected: bool = False
) -> Callable[[Any, Any], Any]:
    """A method such as `__add__`. It skips the general handling of arguments, since it is called so often."""
    array_op, scalar_op = lookup(of_arrays), lookup(of_scalar)
    of_pair = None if in_place or reflected else pairwise(array_op)

    def method(self: NDArray, other: Any) -> Any:
        if type(other) is NDArray and of_pair is not None and not self._numpy:
            return of_pair(self, other, NDArray)
        inputs: tuple[Array, ...]
        if isinstance(other, Array):
            if other._numpy or self._numpy:
                raise mixed_kinds(of_arrays, numpy=False)
            op, inputs, attrs = array_op, (other, self) if reflected else (self, other), _NO_ATTRS
        elif isinstance(other, numeric_types):
            number = other.item() if isinstance(other, np.generic) else other
            op, inputs, attrs = scalar_op, (self,), Attrs(scalar=number, is_int=True)
        else:
            raise TypeError(f"{of_arrays}: cannot combine an NDArray with {type(other).__name__}")
        if not in_place:
            return invoke(op, inputs, attrs, NDArray)[0]
        invoke_into(op, inputs, attrs, [self])
        return self

    return method


class NDArray(Array):
    """An array of fixed shape and dtype on one device.

    `x[i]`, `x[a:b]`, `x.reshape()` and `x.detach()` share the memory of `x`. Everything else copies.
    """

    __slots__ = ()
    __module__ = "mxnet.ndarray.ndarray"  # pickles store this path
    __array_priority__ = 1000.0
    _numpy_class: ClassVar[Any]  # `mx.np.ndarray`, which enters itself

    def __init__(self, handle: Array | NDArrayHandle | None, writable: bool = True) -> None:
        """Use `nd.array` and its kin. Pickles call `NDArray(None)` and then fill it in."""
        self._source = self._reader = None
        if isinstance(handle, NDArrayHandle):
            if (handle := _BY_HANDLE.get(handle.value)) is None:
                raise MXNetError("NDArray: the handle is not that of a living array")
        elif not (handle is None or isinstance(handle, Array)):
            raise TypeError(f"NDArray: expected a handle, but got {type(handle).__name__}; use nd.array")
        if handle is not None:
            self._tensor, self._context = handle._tensor, handle._context

    if TYPE_CHECKING:  # the operators are added as methods once their namespace exists

        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    # What it is

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def ndim(self) -> int:
        return len(self._tensor.shape)

    @property
    def size(self) -> int:
        return math.prod(self._tensor.shape)

    @property
    def dtype(self) -> Any:
        """The NumPy class of the elements, such as `numpy.float32`."""
        return dtypes.scalar_type(self._tensor.dtype)

    @property
    def context(self) -> Context:
        return self._context

    ctx = device = context

    @property
    def stype(self) -> str:
        """The storage type: "default", "csr" or "row_sparse"."""
        return sparse.stype_of(self._tensor)

    @property
    def writable(self) -> bool:
        return True

    @property
    def handle(self) -> NDArrayHandle:
        """A token from which `NDArray(handle)` makes a view while this array lives. It is no C pointer."""
        _BY_HANDLE[id(self)] = self
        return NDArrayHandle(id(self))

    _as_parameter_ = handle  # monitor callbacks written for MXNet pass their array through `ctypes.cast`

    @property
    def T(self) -> Self:
        """A copy with the axes reversed. With fewer than two axes, the array itself."""
        return self if self.ndim < 2 else self.transpose()

    def __len__(self) -> int:
        if not self._tensor.shape:
            raise TypeError("a 0-d array has no length")
        return self._tensor.shape[0]

    def __iter__(self) -> Iterator[Self]:
        # As in MXNet, and unlike in NumPy, a 0-d array has no items.
        return (self[position] for position in range(len(self) if self.ndim else 0))

    def __repr__(self) -> str:
        return (
            f"\n{self.asnumpy()}\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._context}>"
        )

    def __hash__(self) -> int:
        return id(self) // 16

    # Values

    def asnumpy(self) -> np.ndarray:
        """A copy of the values as a NumPy array."""
        return conversion.to_numpy(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array cannot become a NumPy array without a copy; use DLPack to share it")
        return self.asnumpy() if dtype is None else self.asnumpy().astype(dtype, copy=False)

    def asscalar(self) -> Any:
        """The one element, as a NumPy scalar."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not a scalar")
        return self.asnumpy().reshape(-1)[0]

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"an array of shape {self.shape} is neither true nor false")
        return self.size == 1 and bool(self.asnumpy().item())

    def wait_to_read(self) -> None:
        """Wait until the values have been computed."""
        if contexts.is_gpu(self._context):
            contexts.synchronize()

    def to_dlpack_for_read(self) -> Any:
        """A DLPack capsule on this array's memory."""
        return conversion.to_dlpack(self)

    def to_dlpack_for_write(self) -> Any:
        """A DLPack capsule on this array's memory. Write through it before the array is next used."""
        return conversion.to_dlpack(self, for_writing=True)

    def __dlpack__(self, **options: Any) -> Any:
        return conversion.exported(self, for_writing=True).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[Any, int]:
        return conversion.exported(self).__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": bytearray(params.dump_array(stored(self), self._numpy or state.np_shape))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["handle"] is not None:
            array = restored(type(self), params.parse_array(state["handle"]))
            self._tensor, self._context = array._tensor, array._context

    # Copies and views

    def copy(self) -> Self:
        return copy_to(self, self._context, type(self))

    def copyto(self, other: Array | Context) -> Any:
        """Copy the values into the array `other`, in its dtype, or to a new array on the context `other`."""
        if isinstance(other, Context):
            return copy_to(self, other, type(self))
        if not isinstance(other, Array):
            raise TypeError(f"copyto: expected an array or a context, but got {type(other).__name__}")
        if other._numpy is not self._numpy:
            raise mixed_kinds("copyto", self._numpy)
        if state.recording:
            tape.require_writable(other)
        if state.recording or state.trace is not None:
            assign(other, copy_to(self, other._context, Array, other._tensor.dtype))
        else:
            store(other, self._tensor)
        return other

    def as_in_context(self, context: Context) -> Self:
        """This array if it is on `context` already, and otherwise a copy there."""
        return self if self._context == context else self.copyto(context)

    def astype(self, dtype: Any, copy: bool = True) -> Self:
        """The values in another dtype. With `copy=False`, the array itself if it has that dtype."""
        target = dtypes.parse(dtype)
        if not copy and target is self._tensor.dtype:
            return self
        return invoke(lookup("Cast"), [self], Attrs(dtype=target), type(self))[0]

    def tostype(self, stype: str) -> Any:
        """A copy in another storage type."""
        return run_as(NDArray, lookup("cast_storage"), (self,), {"stype": stype})

    def _view(self, name: str, **attrs: Any) -> Self:
        op = lookup(name)
        return invoke(op, [self], op.parse(attrs), type(self), alias=True)[0]

    def reshape(self, *shape: Any, **kwargs: Any) -> Self:
        """A view with another shape, which may use the special sizes 0 to -4 of `nd.reshape`."""
        if unknown := kwargs.keys() - {"shape", "reverse"}:
            raise TypeError(f"reshape: unexpected keyword {unknown.pop()!r}")
        if not shape:
            if "shape" not in kwargs:
                raise AssertionError("reshape: a shape is required")
            shape = (kwargs["shape"],)
        sizes = shape[0] if len(shape) == 1 else shape
        try:
            return self._view("Reshape", shape=sizes, reverse=kwargs.get("reverse", False))
        except MXNetError as error:
            raise InvalidValueError(str(error)) from None

    def flatten(self, inplace: bool = False) -> Self:
        """All axes but the first merged into one. With `inplace`, a view."""
        view = self._view("Flatten")
        return view if inplace else view.copy()

    def expand_dims(self, axis: int, inplace: bool = False) -> Self:
        """With a new axis of size 1. With `inplace`, a view."""
        view = self._view("expand_dims", axis=axis)
        return view if inplace else view.copy()

    def squeeze(self, axis: int | Sequence[int] | None = None, inplace: bool = False) -> Self:
        """Without axes of size 1. With `inplace`, a view."""
        view = self._view("squeeze", axis=axis)
        return view if inplace else view.copy()

    def broadcast_to(self, shape: Sequence[int]) -> Self:
        """A copy stretched to `shape`, along axes of size 1 and new leading axes."""
        own = (1,) * (len(shape) - self.ndim) + self.shape
        if len(own) != len(shape) or any(old not in (1, new) for old, new in zip(own, shape)):
            raise InvalidValueError(f"broadcast_to: the shape {self.shape} cannot become {tuple(shape)}")
        op = lookup("_npi_broadcast_to")
        return invoke(op, [self], op.parse({"shape": shape}), type(self))[0]

    def broadcast_like(self, other: NDArray) -> Self:
        """`broadcast_to` the shape of `other`. Unlike the operator of this name, it adds leading axes."""
        return self.broadcast_to(other.shape)

    def slice_assign(self, rhs: NDArray, begin: Any, end: Any, step: Any) -> Self:
        """Write `rhs` into the part that `nd.slice` would select, and return this array."""
        return self._in_place("_slice_assign", rhs, begin=begin, end=end, step=step)

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> Self:
        """Fill the part that `nd.slice` would select, and return this array."""
        return self._in_place("_slice_assign_scalar", scalar=value, begin=begin, end=end, step=step)

    def _in_place(self, name: str, *others: Any, **attrs: Any) -> Self:
        return run_as(type(self), lookup(name), (self, *others), attrs | {"out": self})

    def __getitem__(self, key: Any) -> Self:
        if state.trace is not None and not self._numpy and state.trace.find(self) is not None:
            return self._traced_item(key)
        return indexing.read(self, key)

    def _traced_item(self, key: Any) -> Any:
        """Only `mx.np` indexes through operators, which a trace can see."""
        items = key if isinstance(key, tuple) else (key,)
        items = tuple(x.astype("int64").as_np_ndarray() if isinstance(x, NDArray) else x for x in items)
        picked = self.as_np_ndarray()[items]
        return (picked if picked.ndim or state.np_shape else picked.reshape(1)).as_nd_ndarray()

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, Array) and value._numpy is not self._numpy:
            raise mixed_kinds("assignment", self._numpy)
        indexing.write(self, key, value)

    # Autograd

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this array a variable, with a zero gradient buffer in `grad`.

        That cuts a recorded result off from its history, except under `REMX_API=2`.
        """
        variable = tape.Variable(conversion.zeros_like(self, stype), grad_req)
        if api.KEEPS_INTERMEDIATES:
            retention.keep(self, variable)
        else:
            self._source = variable

    def drop_grad(self) -> None:
        """Free the gradient buffer. Backward writes none for this array any more."""
        retention.drop(self)

    @property
    def grad(self) -> Any:
        """The gradient buffer, or None if there is none."""
        source = retention.variable_of(self)
        if source is None or source.request == "null":
            return None
        gradient: Any = source.gradient
        if gradient is None or gradient._numpy is self._numpy or gradient._sparse:
            return gradient
        return gradient.as_np_ndarray() if self._numpy else gradient.as_nd_ndarray()

    @property
    def _fresh_grad(self) -> bool:
        return isinstance(self._source, tape.Variable) and self._source.fresh

    @_fresh_grad.setter
    def _fresh_grad(self, fresh: bool) -> None:
        if isinstance(self._source, tape.Variable):
            self._source.fresh = bool(fresh)

    def detach(self) -> Self:
        """A view that is a constant to autograd."""
        if state.trace is not None and state.trace.find(self) is not None:
            return self._view("BlockGrad")
        return wrap(type(self), self._tensor, self._context)

    def backward(
        self, out_grad: Array | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute the gradients of every variable that this array was recorded from."""
        with switched(recording=False, training=train_mode):
            tape.backward([self], [out_grad], retain_graph)

    # Arithmetic

    __add__ = __radd__ = arithmetic("broadcast_add", "_plus_scalar")
    __sub__ = arithmetic("broadcast_sub", "_minus_scalar")
    __mul__ = __rmul__ = arithmetic("broadcast_mul", "_mul_scalar")
    __truediv__ = arithmetic("broadcast_div", "_div_scalar")
    __mod__ = arithmetic("broadcast_mod", "_mod_scalar")
    __pow__ = arithmetic("broadcast_power", "_power_scalar")
    __rsub__ = arithmetic("broadcast_sub", "_rminus_scalar", reflected=True)
    __rtruediv__ = arithmetic("broadcast_div", "_rdiv_scalar", reflected=True)
    __rmod__ = arithmetic("broadcast_mod", "_rmod_scalar", reflected=True)
    __rpow__ = arithmetic("broadcast_power", "_rpower_scalar", reflected=True)
    __iadd__ = arithmetic("broadcast_add", "_plus_scalar", in_place=True)
    __isub__ = arithmetic("broadcast_sub", "_minus_scalar", in_place=True)
    __imul__ = arithmetic("broadcast_mul", "_mul_scalar", in_place=True)
    __itruediv__ = arithmetic("broadcast_div", "_div_scalar", in_place=True)
    __imod__ = arithmetic("broadcast_mod", "_mod_scalar", in_place=True)
    __eq__ = arithmetic("broadcast_equal", "_equal_scalar")
    __ne__ = arithmetic("broadcast_not_equal", "_not_equal_scalar")
    __gt__ = arithmetic("broadcast_greater", "_greater_scalar")
    __ge__ = arithmetic("broadcast_greater_equal", "_greater_equal_scalar")
    __lt__ = arithmetic("broadcast_lesser", "_lesser_scalar")
    __le__ = arithmetic("broadcast_lesser_equal", "_lesser_equal_scalar")

    def __neg__(self) -> NDArray:
        return invoke(lookup("negative"), [self], _NO_ATTRS, NDArray)[0]

    def __abs__(self) -> NDArray:
        return invoke(lookup("abs"), [self], _NO_ATTRS, NDArray)[0]

    def as_nd_ndarray(self) -> NDArray:
        """This array."""
        return self

    def as_np_ndarray(self) -> Any:
        """An `mx.np.ndarray` with the same memory and the same place in the recorded graph."""
        if self.stype != "default":
            raise ValueError(f"mx.np has no {self.stype} arrays; convert it with tostype('default') first")
        return self._as(self._numpy_class)

    def _as(self, kind: type[N]) -> N:
        twin = wrap(kind, self._tensor, self._context, self._source)
        twin._reader = self._reader
        return twin


def stored(array: Array) -> Stored:
    """`array` as files and pickles hold it."""
    return Stored(array._tensor, (array._context.device_typeid, array._context.device_id))


def restored(kind: type[NDArray], entry: Stored) -> Any:
    """An array from a file. It goes to the GPU it was saved from if that exists, and otherwise to the CPU."""
    if entry.tensor is None:  # MXNet's placeholder for an array that was never given a shape
        return conversion.filled(kind, (0,), 0, dtypes.float32, contexts.CPU)
    device_type, device_id = entry.context
    if device_type != contexts.GPU or not 0 <= device_id < contexts.gpu_count():
        return wrap(kind, entry.tensor, contexts.CPU)
    context = Context("gpu", device_id)
    return wrap(kind, entry.tensor.to(contexts.torch_device(context), entry.tensor.dtype), context)


def call(operator: str, /, *inputs: Any, **attrs: Any) -> Any:
    """Call an operator on classic arrays, as a user would."""
    return run_as(NDArray, lookup(operator), inputs, attrs)
