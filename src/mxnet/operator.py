"""Operators written in Python.

>>> class Double(mx.operator.CustomOp):
...     def forward(self, is_train, req, in_data, out_data, aux):
...         self.assign(out_data[0], req[0], 2 * in_data[0])
...
...     def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
...         self.assign(in_grad[0], req[0], 2 * out_grad[0])
>>> @mx.operator.register("double")
... class DoubleProp(mx.operator.CustomOpProp):
...     def create_operator(self, ctx, in_shapes, in_dtypes):
...         return Double()
>>> y = mx.nd.Custom(mx.nd.ones(3), op_type="double")
"""

import itertools
import typing
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mxnet import symbol
from mxnet.ndarray import NDArray
from remx.registry import OPERATORS, lookup
from remx.registry.declaration import REQUIRED, Attribute
from remx.runtime.control import custom

T = TypeVar("T", bound=Callable[..., Any])
Arrays = Sequence[NDArray]
_legacy_numbers = itertools.count()


class CustomOp:
    """The computation of a custom operator. The arrays to be written start as zeros."""

    def __init__(self) -> None:
        pass

    def forward(
        self, is_train: bool, req: Sequence[str], in_data: Arrays, out_data: Arrays, aux: Arrays
    ) -> None:
        """Compute `out_data` from `in_data`, with `assign`. `aux` may be updated in place."""

    def backward(
        self,
        req: Sequence[str],
        out_grad: Arrays,
        in_data: Arrays,
        out_data: Arrays,
        in_grad: Arrays,
        aux: Arrays,
    ) -> None:
        """Compute `in_grad` from `out_grad`, with `assign`. If this is not overridden, gradients are zero."""

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """Put `src` into `dst` as `req` asks: "write" or "inplace", "add", or "null" for not at all."""
        if req == "add":
            dst[...] = dst + src
        elif req != "null":
            dst[...] = src


class CustomOpProp:
    """Describes a custom operator. Its constructor gets the call's attributes, as text.

    The `infer_` methods are told of the arguments, and return three lists: for the arguments, the outputs
    and the auxiliary states.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        return []

    def infer_shape(self, in_shape: Any) -> Any:
        """By default all outputs have the shape of the first argument. An unknown shape is `[]`."""
        return in_shape, (in_shape[0],) * len(self.list_outputs()), ()

    def infer_type(self, in_type: Any) -> Any:
        """By default outputs and states have the dtype of the first argument."""
        return in_type, *self._all(in_type[0] if in_type else np.float32)

    def infer_storage_type(self, in_stype: Any) -> Any:
        """By default everything is dense, and a sparse argument is converted."""
        return ["default"] * len(in_stype), *self._all("default")

    def infer_storage_type_backward(
        self, ograd_stype: Any, in_stype: Any, out_stype: Any, igrad_stype: Any, aux_stype: Any
    ) -> Any:
        """The five lists again, with the storage types of the arguments' gradients filled in."""
        return ograd_stype, in_stype, out_stype, ["default"] * len(igrad_stype), aux_stype

    def declare_backward_dependency(self, out_grad: Any, in_data: Any, out_data: Any) -> list[Any]:
        """What `backward` reads. It was a hint to save memory; here `backward` is given everything."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        """The `CustomOp` for arguments of these shapes and dtypes."""
        raise NotImplementedError(f"{type(self).__name__} must override create_operator")

    def _all(self, value: Any) -> tuple[list[Any], list[Any]]:
        return [value] * len(self.list_outputs()), [value] * len(self.list_auxiliary_states())


def register(reg_name: str) -> Callable[[T], T]:
    """A decorator that makes a `CustomOpProp` class available as `Custom(..., op_type=reg_name)`."""

    def enter(prop: T) -> T:
        custom.REGISTERED[reg_name] = prop, NDArray
        return prop

    return enter


class PythonOp:
    """The forerunner of `CustomOp`: one object describes and computes. Call it on symbols."""

    def __init__(self, need_top_grad: bool = True) -> None:
        warnings.warn(f"{type(self).__name__} uses a deprecated base; derive from CustomOp", stacklevel=2)
        self.need_top_grad_ = need_top_grad

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.get_symbol(*args, **kwargs)

    def get_symbol(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("derive from NumpyOp or NDArrayOp")

    def forward(self, in_data: Any, out_data: Any) -> None:
        """Write the outputs. By default the first is a copy of the first input."""
        out_data[0][:] = in_data[0]

    def backward(self, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any) -> None:
        """Write the gradients. By default the first is all ones."""
        in_grad[0][:] = 1

    def infer_shape(self, in_shape: Any) -> Any:
        """The shapes of the arguments, and those of the outputs."""
        return in_shape, [in_shape[0]]

    def list_outputs(self) -> Sequence[str]:
        return ["output"]

    def list_arguments(self) -> Sequence[str]:
        return ["data"]

    def need_top_grad(self) -> bool:
        return self.need_top_grad_


class _Legacy(CustomOpProp, CustomOp):
    """A `PythonOp` as a custom operator."""

    def __init__(self, source: PythonOp, on_numpy: bool) -> None:
        super().__init__(source.need_top_grad())
        self.source, self.on_numpy = source, on_numpy
        vars(self).update(
            {name: getattr(source, name) for name in ("list_arguments", "list_outputs", "infer_shape")}
        )

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        return self

    def forward(self, is_train: bool, req: Any, in_data: Arrays, out_data: Arrays, aux: Arrays) -> None:
        self._run(self.source.forward, "out_data", in_data=in_data, out_data=out_data)

    def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
        lists = {"out_grad": out_grad, "in_data": in_data, "out_data": out_data, "in_grad": in_grad}
        self._run(self.source.backward, "in_grad", **lists)

    def _run(self, method: Callable[..., None], written: str, **lists: Arrays) -> None:
        if not self.on_numpy:
            method(**lists)
            return
        copies = {name: [array.asnumpy() for array in arrays] for name, arrays in lists.items()}
        method(**copies)
        for array, values in zip(lists[written], copies[written]):
            array[...] = values


def _legacy_symbol(source: PythonOp, on_numpy: bool, args: Any, kwargs: Any) -> Any:
    op_type = f"{type(source).__name__}#{next(_legacy_numbers)}"
    register(op_type)(lambda: _Legacy(source, on_numpy))
    return symbol.Custom(*args, op_type=op_type, **kwargs)


class NumpyOp(PythonOp):
    """A `PythonOp` whose `forward` and `backward` get NumPy arrays."""

    def get_symbol(self, *args: Any, **kwargs: Any) -> Any:
        return _legacy_symbol(self, True, args, kwargs)


class NDArrayOp(PythonOp):
    """A `PythonOp` whose `forward` and `backward` get NDArrays."""

    declare_backward_dependency = CustomOpProp.declare_backward_dependency

    def get_symbol(self, *args: Any, **kwargs: Any) -> Any:
        return _legacy_symbol(self, False, args, kwargs)


def get_all_registered_operators() -> list[str]:
    """The names of all built-in operators, aliases included."""
    return list(OPERATORS)


def get_all_registered_operators_grouped() -> dict[str, list[str]]:
    """Each operator's first name, with all its names."""
    groups: dict[str, list[str]] = {}
    for name, op in OPERATORS.items():
        groups.setdefault(op.name, []).append(name)
    return groups


class OperatorArguments(NamedTuple):
    """An operator's inputs and attributes: how many there are, their names, and their types in words."""

    narg: int
    names: list[str]
    types: list[str]


def _type_in_words(attribute: Attribute) -> str:
    words = attribute.words
    if typing.get_origin(attribute.annotation) is typing.Literal:
        words = f"{{{', '.join(map(repr, sorted(typing.get_args(attribute.annotation))))}}}"
    return f"{words}, " + (
        "required" if attribute.default is REQUIRED else f"optional, default={attribute.default!r}"
    )


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """What the built-in operator `op_name` takes."""
    schema = lookup(op_name).schema
    types = ["NDArray-or-Symbol" + "[]" * schema.variadic] * len(schema.inputs)
    types += map(_type_in_words, schema.attributes.values())
    return OperatorArguments(len(types), [*schema.inputs, *schema.attributes], types)
