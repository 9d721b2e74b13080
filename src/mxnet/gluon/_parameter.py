"""A named array that a block owns, with its gradient and a copy on each context."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from remx.core import api, dtypes
from remx.core.state import switched

from .. import autograd, initializer, ndarray, symbol
from .. import numpy as mx_np
from .._expect import ExpectationError, expect
from .._keywords import takes_device
from ..base import MXNetError
from ..context import Context, cpu, current_context
from ..ndarray import NDArray
from ..symbol import Symbol
from ..util import is_np_array, is_np_shape, np_shape
from . import _first_call
from ._checks import expect_one_of
from ._tensors import in_current_mode
from .utils import shape_is_known

Contexts: TypeAlias = Context | Sequence[Context] | None
Shape: TypeAlias = tuple[int, ...]

DEFAULT_INITIALIZER = initializer.Uniform()
_STORAGE_TYPES = ("default", "row_sparse", "csr")


class DeferredInitializationError(MXNetError):
    """A parameter was read while it still waits for the first forward pass to learn its shape."""

    __module__ = "mxnet.gluon.parameter"


class Parameter:
    """An array that a block learns or keeps, such as a weight.

    `grad_req` is "write", "add" (accumulate until `zero_grad`) or "null" (no gradient). A 0 or -1 in `shape`
    is an unknown length; with `allow_deferred_init` the first forward pass fills it in. `lr_mult` and
    `wd_mult` scale the optimizer's learning rate and weight decay for this parameter.

    >>> weight = Parameter("weight", shape=(2, 3), init="ones")
    >>> weight.initialize()
    >>> weight.data().shape, weight.grad().shape
    ((2, 3), (2, 3))
    """

    __module__ = "mxnet.gluon.parameter"

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: Any = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        expect_one_of(f"The stype of Parameter '{name}'", stype, _STORAGE_TYPES)
        expect_one_of(f"The grad_stype of Parameter '{name}'", grad_stype, _STORAGE_TYPES)
        self.name = name
        self.init = init
        self.lr_mult, self.wd_mult = lr_mult, wd_mult
        self._shape = None if shape is None else _as_shape(shape)
        self._dtype = dtype
        self._stype, self._grad_stype = stype, grad_stype
        self._differentiable = differentiable
        self._allow_deferred_init = allow_deferred_init
        # While waiting for the shape: (initializer, contexts, default initializer, data or None).
        self._deferred_init: tuple[Any, ...] = ()
        # Lists with one entry per context, or None before initialization.
        self._data: Any = None
        self._grad: Any = None
        self._ctx_list: Any = None
        # Positions in those lists by device id: first for GPUs, then for all kinds of CPU memory.
        self._ctx_map: Any = None
        self._trainer: Any = None
        self._var: Symbol | None = None
        self._grad_req: Any = None
        self.grad_req = grad_req

    def __repr__(self) -> str:
        return self._describe("Parameter")

    def _describe(self, kind: str) -> str:
        title = kind if api.PARAMETERS_BY_PATH else f"{kind} {self.name}"
        return f"{title} (shape={self.shape}, dtype={self.dtype})"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_trainer": None, "_var": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self._grad is not None:
            autograd.mark_variables(self._data, self._grad, self.grad_req)

    @property
    def grad_req(self) -> str:
        """How backward treats the gradient: "write", "add" or "null"."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, req: str) -> None:
        expect_one_of(f"The grad_req of Parameter '{self.name}'", req, ("write", "add", "null"))
        previous, self._grad_req = self._grad_req, req if self._differentiable else "null"
        if self._data is None or self._grad_req == previous:
            return
        if self._grad_req == "null":
            self._data = [array.detach() for array in self._data]
        self._init_grad()

    @property
    def dtype(self) -> Any:
        """The element type. Assigning one casts the parameter."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    @property
    def shape(self) -> Any:
        """The shape, with 0 for unknown lengths (-1 in NumPy mode). Assigning one fills those in."""
        if self._shape is None or not is_np_shape():
            return self._shape
        return tuple(length or -1 for length in self._shape)

    @shape.setter
    def shape(self, new_shape: Sequence[int]) -> None:
        self._shape = self._merged_shape(new_shape)

    def _merged_shape(self, other: int | Sequence[int]) -> Shape:
        given, known = _as_shape(other), self._shape
        if known is None:
            return given
        if len(known) != len(given) or any(a != b and a > 0 and b > 0 for a, b in zip(known, given)):
            raise ExpectationError(
                f"Parameter '{self.name}' has shape {self.shape}, which {given} does not fit."
            )
        return tuple(a if a > 0 else b for a, b in zip(known, given))

    @takes_device
    def initialize(
        self,
        init: Any = None,
        ctx: Contexts = None,
        default_init: Any = DEFAULT_INITIALIZER,
        force_reinit: bool = False,
    ) -> None:
        """Allocate the arrays on `ctx`, or arrange for that once the shape is known.

        The values come from `init`, else from the parameter's own initializer, else from `default_init`.
        """
        if self._data is not None and not force_reinit:
            warnings.warn(
                f"Parameter '{self.name}' is already initialized and keeps its values. "
                "Pass force_reinit=True to draw new ones.",
                stacklevel=2,
            )
            return
        known = shape_is_known(self.shape)
        if not known and not self._allow_deferred_init:
            raise ValueError(f"Cannot initialize Parameter '{self.name}': its shape is {self.shape}.")
        chosen = next((choice for choice in (init, self.init) if choice is not None), default_init)
        self._data = self._grad = None
        self._deferred_init = (chosen, _as_list(ctx), default_init, None)
        if known:
            self._finish_deferred_init()

    def _finish_deferred_init(self) -> None:
        with _first_call.lock, autograd.pause(), switched(trace=None):
            if not self._deferred_init:
                return
            init, contexts, default_init, values = self._deferred_init
            expect(
                shape_is_known(self.shape),
                f"Cannot initialize Parameter '{self.name}': its shape is still {self.shape}. "
                "Give the layer its input size (in_units, in_channels or the like).",
            )
            self._init_impl(self._initial_values(init, default_init) if values is None else values, contexts)
            self._deferred_init = ()
            self._tell_trainer_of_new_values()

    def _initial_values(self, init: Any, default_init: Any) -> NDArray:
        # Initializers write `array[:] = ...`, which needs an axis.
        values = _zeros(self.shape or (1,), self.dtype, cpu(), self._stype)
        if isinstance(init, str | initializer.Initializer):
            # The default initializer dispatches, so that it can report when verbose, and be the fallback.
            dispatcher = default_init if isinstance(default_init, str | initializer.Initializer) else init
            initializer.create(dispatcher)(initializer.InitDesc(self.name, {"__init__": init}), values)
        else:
            # Load and Mixed are plain callables that choose by name.
            init(initializer.InitDesc(self.name), values)
        return values if self.shape else in_current_mode(values.as_np_ndarray()[0].as_nd_ndarray())

    def _init_impl(self, data: NDArray, ctx_list: Sequence[Context]) -> None:
        """Make `data` the value on each context of `ctx_list`."""
        positions: list[list[int | None]] = [[], []]
        for position, context in enumerate(ctx_list):
            by_id = positions[context.device_typeid % 2]
            by_id += [None] * (context.device_id + 1 - len(by_id))
            by_id[context.device_id] = position
        copies = [data.copyto(context) for context in ctx_list]
        self._ctx_list, self._ctx_map, self._data = list(ctx_list), positions, copies
        self._init_grad()

    def _init_grad(self) -> None:
        if self.grad_req == "null":
            self._grad = None
            return
        self._grad = [_zeros_like(array, self._grad_stype) for array in self._data]
        autograd.mark_variables(self._data, self._grad, self.grad_req)

    def _check_loadable(self, data: NDArray, ctx: Contexts, cast_dtype: bool, dtype_source: str) -> None:
        """Raise what `_load_init` would, and change nothing."""
        self._merged_shape(data.shape)
        if cast_dtype:
            expect_one_of("dtype_source", dtype_source, ("current", "saved"))
        elif dtypes.parse(self.dtype) != dtypes.parse(data.dtype):
            own, saved = (dtypes.name(dtypes.parse(item.dtype)) for item in (self, data))
            raise ExpectationError(
                f"Parameter '{self.name}' is {own} but the saved array is {saved}. "
                "Pass cast_dtype=True to convert."
            )
        if ctx is not None and (self._data is not None or self._deferred_init):
            expect(
                set(_as_list(ctx)) == set(self.list_ctx()),
                f"Cannot load Parameter '{self.name}' on {ctx}: it was initialized on {self.list_ctx()}.",
            )

    def _load_init(
        self, data: NDArray, ctx: Contexts, cast_dtype: bool = False, dtype_source: str = "current"
    ) -> None:
        """Take the saved array `data` as the value, whether or not the parameter is initialized."""
        self._check_loadable(data, ctx, cast_dtype, dtype_source)
        self.shape = data.shape
        if dtypes.parse(self.dtype) != dtypes.parse(data.dtype):
            if dtype_source == "saved":
                self.cast(data.dtype)
            else:
                data = data.astype(self.dtype)
        if data.stype != self._stype:
            data = data.tostype(self._stype)
        if self._data is not None:
            self.set_data(data)
            return
        contexts = self.list_ctx() if self._deferred_init else _as_list(cpu() if ctx is None else ctx)
        with autograd.pause():
            self._init_impl(data, contexts)
        self._deferred_init = ()

    def set_data(self, data: Any) -> None:
        """Write `data` into the arrays on all contexts."""
        expect(
            self._data is not None or self._deferred_init,
            f"Parameter '{self.name}' must be initialized before set_data.",
        )
        self.shape = data.shape
        with autograd.pause():
            if self._data is None:
                values = _zeros(self.shape, self.dtype, cpu(), self._stype)
                _overwrite(values, data)
                self._deferred_init = (*self._deferred_init[:3], values)
                return
            self._tell_trainer_of_new_values()
            for array in self._data:
                _overwrite(array, data)

    def _tell_trainer_of_new_values(self) -> None:
        if self._trainer is not None:
            self._trainer._forget_stored(self)

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move the parameter to `ctx`, one context or several."""
        if self._data is not None:
            with autograd.pause():
                self._init_impl(self._reduce(), _as_list(ctx))
        elif self._deferred_init:
            self._deferred_init = (self._deferred_init[0], _as_list(ctx), *self._deferred_init[2:])
        else:
            raise ValueError(f"Parameter '{self.name}' must be initialized before reset_ctx.")

    def reset_device(self, device: Contexts) -> None:
        """`reset_ctx`, under MXNet 2.0's name."""
        self.reset_ctx(device)

    def cast(self, dtype: Any) -> None:
        """Convert the values and the gradient to `dtype`."""
        with autograd.pause():
            if self._data is not None:
                previous = self._data[0].dtype
                self._data = [array.astype(dtype) for array in self._data]
                if self._data[0].dtype != previous:
                    self._tell_trainer_of_new_values()
            if self._grad is not None:
                self._grad = [array.astype(dtype) for array in self._grad]
                autograd.mark_variables(self._data, self._grad, self.grad_req)
            if self._deferred_init and self._deferred_init[3] is not None:
                self._deferred_init = (*self._deferred_init[:3], self._deferred_init[3].astype(dtype))
        self._dtype = dtype
        self._var = None

    def _reduce(self) -> NDArray:
        """A new array on the CPU with the mean of the copies on all contexts."""
        arrays = self._check_and_get(self._data, list)
        trainer = self._trainer
        with autograd.pause():
            if self._stype == "row_sparse" and trainer is not None:
                whole = _zeros(self.shape, self.dtype, cpu(), self._stype)
                every_row = ndarray.arange(self.shape[0], dtype="int64", ctx=cpu())
                trainer._row_sparse_pull(self, whole, every_row, full_idx=True)
                return whole
            if len(arrays) == 1 or self._stype != "default" or not dtypes.parse(self.dtype).is_floating_point:
                return arrays[0].copyto(cpu())
            # Averaging the differences leaves identical copies exact, and cannot overflow float16.
            first, *others = (array.copyto(cpu()) for array in arrays)
            for step in [(other - first) / len(arrays) for other in others]:
                first += step
            return first

    def _check_and_get(self, arr_list: Any, ctx: Any) -> Any:
        """The entry of `arr_list` for `ctx`, or the whole list if `ctx` is the class `list`."""
        if arr_list is None:
            raise self._uninitialized_error()
        if ctx is list:
            return arr_list
        if ctx is None:
            if len(arr_list) == 1:
                return arr_list[0]
            ctx = current_context()
        by_id = self._ctx_map[ctx.device_typeid % 2]
        position = by_id[ctx.device_id] if ctx.device_id < len(by_id) else None
        if position is None:
            raise RuntimeError(
                f"Parameter '{self.name}' was not initialized on context {ctx}, only on {self._ctx_list}."
            )
        return arr_list[position]

    def _uninitialized_error(self) -> RuntimeError:
        # `_data` is there if another thread finished the deferred initialization just now.
        if self._deferred_init or self._data is not None:
            return DeferredInitializationError(
                f"Parameter '{self.name}' has not been initialized yet: it waits for the first forward pass "
                "to learn its shape. Run one batch through the network, or give the layer its input size."
            )
        return RuntimeError(
            f"Parameter '{self.name}' has not been initialized. Call initialize() or load_parameters() on "
            "the network. Its collect_params() includes the parameters of child blocks; its params does not."
            + api.HINT
        )

    def data(self, ctx: Context | None = None, *, device: Context | None = None) -> NDArray:
        """The array on `ctx`. With copies on several contexts the default is the current one."""
        if self._stype != "default":
            raise self._storage_error("row_sparse_data()")
        return self._check_and_get(self._data, ctx or device)

    def list_data(self) -> list[NDArray]:
        """The arrays on all contexts, in the order of `list_ctx`."""
        if self._stype != "default":
            raise self._storage_error("list_row_sparse_data()")
        return self._check_and_get(self._data, list)

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        """The row-sparse array on the context of `row_id`, with at least those rows up to date."""
        if self._stype != "row_sparse":
            raise self._storage_error("data()")
        return self._get_row_sparse(self._data, getattr(row_id, "context", None), row_id)

    def list_row_sparse_data(self, row_id: NDArray) -> list[NDArray]:
        """The row-sparse arrays on all contexts, with at least the rows `row_id` up to date."""
        if self._stype != "row_sparse":
            raise self._storage_error("list_data()")
        return self._get_row_sparse(self._data, list, row_id)

    def _storage_error(self, accessor: str) -> RuntimeError:
        return RuntimeError(f"Parameter '{self.name}' has storage type '{self._stype}': use {accessor}.")

    def _get_row_sparse(self, arr_list: Any, ctx: Any, row_id: NDArray) -> Any:
        if not isinstance(row_id, NDArray):
            raise TypeError(f"row_id must be an NDArray, got {type(row_id).__name__}.")
        trainer = self._trainer
        if trainer is None:
            raise RuntimeError(f"Create a Trainer for Parameter '{self.name}' before reading its rows.")
        arrays = self._check_and_get(arr_list, ctx)
        trainer._row_sparse_pull(self, arrays, row_id)
        return arrays

    def _set_trainer(self, trainer: Any) -> None:
        if self._stype != "default" and trainer is not None and self._trainer not in (None, trainer):
            raise RuntimeError(
                f"The {self._stype} Parameter '{self.name}' already belongs to another Trainer."
            )
        self._trainer = trainer

    def grad(self, ctx: Context | None = None, *, device: Context | None = None) -> NDArray:
        """The gradient on `ctx`."""
        return self._check_and_get(self.list_grad(), ctx or device)

    def list_grad(self) -> list[NDArray]:
        """The gradients on all contexts, in the order of `list_ctx`."""
        if self._grad is None and self._data is not None:
            raise RuntimeError(f"Parameter '{self.name}' has no gradient, because grad_req='null'.")
        return self._check_and_get(self._grad, list)

    def list_ctx(self) -> list[Context]:
        """The contexts that hold a copy, or will once the shape is known."""
        if self._data is not None:
            return self._ctx_list
        if self._deferred_init:
            return self._deferred_init[1]
        raise self._uninitialized_error()

    def list_device(self) -> list[Context]:
        """`list_ctx`, under MXNet 2.0's name."""
        return self.list_ctx()

    def zero_grad(self) -> None:
        """Set the gradient to 0 on all contexts."""
        with autograd.pause():
            for gradient in self._grad or ():
                if gradient.stype == "default":
                    _overwrite(gradient, 0)
                else:
                    _zeros_like(gradient, gradient.stype).copyto(gradient)

    def var(self) -> Symbol:
        """The variable that stands for this parameter in graphs."""
        with _first_call.lock:
            if self._var is None:
                # Without prefixes, many parameters of one graph have the same name.
                unique = f"{uuid.uuid4().hex}_" if api.PARAMETERS_BY_PATH else ""
                self._var = self._variable(unique + self.name)
            return in_current_mode(self._var.as_nd_ndarray())

    def _variable(self, name: str) -> Symbol:
        return symbol.var(
            name,
            shape=self.shape,
            dtype=self.dtype,
            stype=self._stype,
            lr_mult=self.lr_mult,
            wd_mult=self.wd_mult,
            init=None if isinstance(self.init, _FixedValue) else self.init,
        )


class Constant(Parameter):
    """A parameter that holds `value`, has no gradient, and is saved and exported with the block.

    `Constant(name, value)` is MXNet 1.9's form, and `Constant(value)` is 2.0's.
    """

    __module__ = "mxnet.gluon.parameter"

    def __init__(self, name: Any = "const", value: Any = None) -> None:
        if value is None:
            if isinstance(name, str):
                raise TypeError(f"Constant '{name}' needs a value.")
            name, value = "const", name
        if not isinstance(value, NDArray):
            value = mx_np.array(value) if is_np_array() else ndarray.array(value)
        self.value = value
        super().__init__(name, "null", value.shape, value.dtype, init=_FixedValue(value))

    def __repr__(self) -> str:
        return self._describe("Constant")

    @property
    def grad_req(self) -> str:
        """Always "null"."""
        return "null"

    @grad_req.setter
    def grad_req(self, req: str) -> None:
        if req != "null":
            warnings.warn(
                f"Constant '{self.name}' has no gradient: grad_req={req!r} is ignored.", stacklevel=2
            )


class _FixedValue(initializer.Initializer):
    def __init__(self, value: NDArray) -> None:
        super().__init__()
        self.value = value

    def _init_weight(self, name: Any, arr: NDArray) -> None:
        _overwrite(arr, self.value)


def _as_shape(shape: Any) -> Shape:
    return (int(shape),) if isinstance(shape, Integral) else tuple(int(length) for length in shape)


def _as_list(ctx: Contexts) -> list[Context]:
    if ctx is None:
        return [current_context()]
    contexts = list(ctx) if isinstance(ctx, Sequence) else [ctx]
    if not contexts or not all(isinstance(context, Context) for context in contexts):
        raise TypeError(f"ctx must be a Context or a list of at least one, got {ctx!r}.")
    return contexts


def _zeros(shape: Shape, dtype: Any, context: Context, stype: str) -> NDArray:
    if stype == "default":
        return in_current_mode(ndarray.zeros(shape, ctx=context, dtype=dtype))
    if is_np_array() and not api.NUMPY_MODE:
        raise ValueError(f"NumPy mode has no {stype} arrays.")
    return ndarray.zeros(shape, ctx=context, dtype=dtype, stype=stype)


def _zeros_like(array: NDArray, stype: str) -> NDArray:
    if isinstance(array, mx_np.ndarray) and stype == "default":
        with np_shape(True):
            return _zeros(array.shape, array.dtype, array.ctx, stype).as_np_ndarray()
    return _zeros(array.shape, array.dtype, array.ctx, stype)


def _overwrite(array: NDArray, values: Any) -> None:
    if isinstance(values, NDArray):
        values = values.as_np_ndarray() if isinstance(array, mx_np.ndarray) else values.as_nd_ndarray()
    array[slice(None) if array.ndim else ()] = values
