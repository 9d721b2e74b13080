"""The `Custom` operators that MXNet writes into graphs for a few `mx.np` functions, so that those load."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as onp

from mxnet import autograd, operator
from mxnet import numpy as np
from mxnet.ndarray.numpy import _internal as on_arrays
from mxnet.operator import Arrays
from mxnet.symbol.numpy import _internal as on_symbols
from remx.core.errors import InvalidValueError
from remx.registry.attributes import parser


def register(op_name: str, imperative: bool = True, symbolic: bool = True) -> Callable[[type], type]:
    """Register a `CustomOpProp`, and offer it under `op_name` among the internal functions of `mx.np`."""

    def decorate(prop: type) -> type:
        for wanted, module in ((imperative, on_arrays), (symbolic, on_symbols)):
            if wanted:
                setattr(module, op_name, functools.partial(module.Custom, op_type=op_name))
        return operator.register(op_name)(prop)

    return decorate


class _Function(operator.CustomOp):
    """Runs `compute` on `mx.np` arrays."""

    def compute(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def forward(
        self, is_train: bool, req: Sequence[str], in_data: Arrays, out_data: Arrays, aux: Arrays
    ) -> None:
        result = self.compute(*(item.as_np_ndarray() for item in in_data))
        self.assign(out_data[0].as_np_ndarray(), req[0], result)


class Resize(_Function):
    def __init__(self, new_shape: Any) -> None:
        self._new_shape = new_shape

    def compute(self, *inputs: Any) -> Any:
        return np.resize(inputs[0], self._new_shape)

    def backward(
        self,
        req: Sequence[str],
        out_grad: Arrays,
        in_data: Arrays,
        out_data: Arrays,
        in_grad: Arrays,
        aux: Arrays,
    ) -> None:
        source = in_data[0].as_np_ndarray().detach()
        source.attach_grad()
        with autograd.record():
            result = self.compute(source)
        result.backward(out_grad[0].as_np_ndarray())
        self.assign(in_grad[0].as_np_ndarray(), req[0], source.grad)


class Unravel_index(_Function):
    def __init__(self, shape: Any) -> None:
        self._shape = shape

    def compute(self, *inputs: Any) -> Any:
        return np.stack(np.unravel_index(inputs[0], self._shape))


class EmptyLike(_Function):
    def __init__(self, dtype: Any, order: str, subok: Any, shape: Any) -> None:
        self._dtype = dtype

    def compute(self, *inputs: Any) -> Any:
        return np.empty_like(inputs[0], self._dtype)


class MultivariateNormal(_Function):
    def __init__(self, size: Any = None) -> None:
        self._size = size

    def compute(self, *inputs: Any) -> Any:
        return np.random.multivariate_normal(inputs[0], inputs[1], self._size)


def _sizes(text: str | None) -> tuple[int, ...]:
    parse, words = parser(tuple[int, ...] | None)
    try:
        return parse(text) or ()
    except ValueError:
        raise InvalidValueError(f"a shape must be {words}, but is {text!r:.200}") from None


@register("resize_fallback")
class ResizeProp(operator.CustomOpProp):
    def __init__(self, new_shape: str) -> None:
        super().__init__()
        self._new_shape = _sizes(new_shape)

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [self._new_shape], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Resize:
        return Resize(self._new_shape)


@register("unravel_index_fallback")
class Unravel_indexProp(operator.CustomOpProp):
    def __init__(self, shape: str) -> None:
        super().__init__()
        self._shape = _sizes(shape)

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [(len(self._shape), *in_shape[0])], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Unravel_index:
        return Unravel_index(self._shape)


@register("empty_like_fallback")
class EmptyLikeProp(operator.CustomOpProp):
    def __init__(self, dtype: str, order: str, subok: str, shape: str) -> None:
        super().__init__()
        if _sizes(shape):
            raise NotImplementedError("empty_like_fallback: shape is not supported")
        self._dtype = None if dtype == "None" else dtype

    def infer_type(self, in_type: Any) -> Any:
        return in_type, [self._dtype or in_type[0]], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> EmptyLike:
        return EmptyLike(self._dtype, "C", False, None)


@register("mvn_fallback")
class MultivariateNormalProp(operator.CustomOpProp):
    def __init__(self, size: str | None = None) -> None:
        super().__init__()
        self._size = _sizes(size)

    def list_arguments(self) -> list[str]:
        return ["mean", "cov"]

    def infer_shape(self, in_shape: Any) -> Any:
        mean, cov = in_shape
        return in_shape, [(*self._size, *onp.broadcast_shapes(tuple(mean), tuple(cov[:-1])))], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> MultivariateNormal:
        return MultivariateNormal(self._size)
