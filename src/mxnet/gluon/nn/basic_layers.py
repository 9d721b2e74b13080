"""Containers, and the dense, embedding, dropout and normalization layers."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from remx.core import api

from ... import ndarray, numpy, numpy_extension, symbol
from ..._expect import expect
from .._block import describe_children
from .._tensors import Namespace, Tensor, operators
from ..block import Block, HybridBlock
from ..parameter import ParameterDict
from ._normalization import (
    BatchNorm,
    BatchNormReLU,
    GroupNorm,
    InstanceNorm,
    LayerNorm,
    SyncBatchNorm,
    _BatchNorm,
)
from .activations import Activation as Activation
from .activations import optional_activation

__all__ = [
    "BatchNorm",
    "BatchNormReLU",
    "Concatenate",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Identity",
    "InstanceNorm",
    "Lambda",
    "LayerNorm",
    "Sequential",
    "SyncBatchNorm",
]

for _layer in (_BatchNorm, BatchNorm, BatchNormReLU, GroupNorm, InstanceNorm, LayerNorm, SyncBatchNorm):
    _layer.__module__ = __name__


class _Chain(Block):
    """What Sequential and HybridSequential share: a list of children."""

    _has_summary_row = False

    def add(self, *blocks: Block) -> None:
        """Append `blocks`."""
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a new container of the same children."""
        chosen = list(self._children.values())[key]
        if not isinstance(key, slice):
            return chosen
        part = self._empty_like()
        part.add(*chosen)
        return part

    def _empty_like(self) -> Self:
        return type(self)(prefix=self._prefix)

    def __repr__(self) -> str:
        return describe_children(self, self._children.items())

    def _through_children(self, *inputs: Any) -> Any:
        for child in self._children.values():
            result = child(*inputs)
            unpacks = api.SEQUENTIAL_UNPACKS and isinstance(result, list | tuple)
            inputs = tuple(result) if unpacks else (result,)
        return inputs[0] if len(inputs) == 1 else inputs


class Sequential(_Chain):
    """Feeds each block's output to the next.

    >>> net = Sequential()
    >>> net.add(Dense(64, activation="relu"), Dense(10))
    """

    def forward(self, x: Any, *args: Any) -> Any:
        return self._through_children(x, *args)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize each child on its own. A HybridSequential would compile them as one graph."""
        if self._children and all(isinstance(child, HybridBlock) for child in self._children.values()):
            warnings.warn(
                f"All children of this Sequential layer '{self.prefix}' are HybridBlocks. "
                "As a HybridSequential they would be compiled together, and run faster.",
                stacklevel=2,
            )
        super().hybridize(active, **kwargs)


class HybridSequential(_Chain, HybridBlock):
    """Feeds each HybridBlock's output to the next, and compiles to one graph.

    >>> net = HybridSequential()
    >>> net.add(Dense(64, activation="relu"), Dense(10))
    >>> net.hybridize()
    """

    def hybrid_forward(self, F: Namespace, x: Any, *args: Any) -> Any:
        return self._through_children(x, *args)


class Dense(HybridBlock):
    """`activation(x @ weight.T + bias)`, with a weight of shape (units, in_units).

    With `flatten`, (N, a, b, ...) is read as (N, a * b * ...) and gives (N, units). Without, only the last
    axis changes. `in_units=0` takes the size from the first input.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        create = partial(self.params.get, dtype=dtype, allow_deferred_init=True)
        self.weight = create("weight", shape=(units, in_units), init=weight_initializer)
        self.bias = create("bias", shape=(units,), init=bias_initializer) if use_bias else None
        self.act = optional_activation(self, activation)

    def hybrid_forward(self, F: Namespace, x: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
        settings = {"num_hidden": self._units, "flatten": self._flatten, "no_bias": bias is None}
        y = operators(F).FullyConnected(x, weight, bias, name="fwd", **settings)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        units, in_units = self.weight.shape
        return f"{type(self).__name__}({in_units or None} -> {units}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zeroes each element with probability `rate`, and divides the rest by `1 - rate`.

    The same mask is used all along `axes`.
    """

    def __init__(self, rate: float, axes: tuple[int, ...] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        if self._rate <= 0:
            return operators(F).identity(x)
        return operators(F).Dropout(x, p=self._rate, axes=self._axes, cudnn_off=False, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Embedding(HybridBlock):
    """Replaces each index below `input_dim` by its row of a learned table: (...) gives (..., output_dim).

    With `sparse_grad` the gradient is row-sparse, and optimizers may update only the rows that were used.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"input_dim": input_dim, "output_dim": output_dim}
        self._kwargs |= {"dtype": dtype, "sparse_grad": sparse_grad}
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            dtype=dtype,
            init=weight_initializer,
            grad_stype="row_sparse" if sparse_grad else "default",
            allow_deferred_init=True,
        )

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._kwargs["dtype"] = dtype

    def hybrid_forward(self, F: Namespace, x: Tensor, weight: Tensor) -> Tensor:
        return operators(F).Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return describe_embedding(self, self._kwargs)


def describe_embedding(layer: Block, settings: dict[str, Any]) -> str:
    """`Embedding(100 -> 8, float32)`."""
    return f"{type(layer).__name__}({settings['input_dim']} -> {settings['output_dim']}, {settings['dtype']})"


class Flatten(HybridBlock):
    """Reshapes (N, a, b, ...) to (N, a * b * ...)."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__


class Lambda(Block):
    """A function of arrays as a block. A string names an operator of `mxnet.ndarray`."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name = _function_name(function)
        self._func_impl = partial(_call_eager_operator, function) if isinstance(function, str) else function

    def forward(self, *args: Any) -> Any:
        return self._func_impl(*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class HybridLambda(HybridBlock):
    """A function `(F, x, ...)` as a hybrid block. A string names an operator.

    Under `REMX_API=2` the function takes no `F`.

    >>> HybridLambda(lambda F, x: F.clip(x, 0, 6))
    >>> HybridLambda("tanh")
    """

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name = _function_name(function)
        self._func: Callable[..., Any]
        if not isinstance(function, str):
            self._func = partial(_call_without_namespace, function) if api.TRACES_FORWARD else function
            return
        expect(
            _numpy_function(function) or hasattr(symbol, function),
            f"mxnet.symbol has no operator '{function}'.",
        )
        self._func = partial(_call_operator, function)

    def hybrid_forward(self, F: Namespace, x: Tensor, *args: Any) -> Any:
        return self._func(F, x, *args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


def _function_name(function: object) -> str:
    if isinstance(function, str):
        expect(
            _numpy_function(function) or hasattr(ndarray, function),
            f"mxnet.ndarray has no operator '{function}'.",
        )
        return function
    if not callable(function):
        raise ValueError(f"Expected a function or an operator's name, got {function!r}.")
    return getattr(function, "__name__", repr(function))


def _numpy_function(name: str) -> Any:
    """Under `REMX_API=2` a name means a function of `np` or `npx`, if they have it."""
    return (getattr(numpy, name, None) or getattr(numpy_extension, name, None)) if api.NUMPY_MODE else None


def _call_operator(name: str, F: Namespace, *inputs: Any) -> Any:
    return (_numpy_function(name) or getattr(operators(F), name))(*inputs)


def _call_without_namespace(function: Callable[..., Any], F: Namespace, *inputs: Any) -> Any:
    return function(*inputs)


def _call_eager_operator(name: str, *inputs: Any) -> Any:
    return _call_operator(name, ndarray, *inputs)


class _Branches(_Chain):
    """What Concatenate and HybridConcatenate share."""

    def __init__(
        self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def _empty_like(self) -> Self:
        part = super()._empty_like()
        part.axis = self.axis
        return part

    def _joined_branches(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).concat(*(child(x) for child in self._children.values()), dim=self.axis)


class Concatenate(_Branches, Sequential):
    """Gives every child the same input, and joins their outputs along `axis`."""

    def forward(self, x: Tensor) -> Tensor:
        return self._joined_branches(ndarray, x)


class HybridConcatenate(_Branches, HybridSequential):
    """Gives every child the same input, joins their outputs along `axis`, and compiles to one graph."""

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return self._joined_branches(F, x)


class Identity(HybridBlock):
    """Returns its input, as the shortcut branch of a HybridConcatenate does."""

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return x
