"""Between MXNet's blocks, symbols and arrays, and the models of `remx.interop`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from mxnet import symbol
from mxnet.gluon import Block
from mxnet.gluon._inputs import variables_for
from mxnet.gluon._nesting import _flatten, _regroup
from mxnet.gluon._tensors import group
from mxnet.ndarray import NDArray, array
from remx.core.errors import InvalidTypeError, InvalidValueError, blame
from remx.core.state import switched
from remx.interop import model as models
from remx.interop.model import Model
from remx.interop.pytorch.module import GraphModule
from remx.runtime import conversion
from remx.runtime.array import Array


def tensors_of(params: Any) -> dict[str, Any]:
    """The tensors in a dict of arrays, or in a pair of them such as a module's `get_params()`."""
    parts = params if isinstance(params, list | tuple) else [params]
    if not all(isinstance(part, Mapping) for part in parts):
        raise InvalidValueError(
            f"the parameters must be a dict of arrays or a file, but are {type(params).__name__}"
        )
    items = {name: value for part in parts for name, value in part.items()}
    return {
        name: (x if isinstance(x, Array) else array(x, dtype=getattr(x, "dtype", None)))._tensor
        for name, x in items.items()
    }


def _traced(block: Any, examples: tuple[Any, ...]) -> tuple[list[Any], Any]:
    """The block's input variables and its graph."""
    if not examples and getattr(block, "_cached_graph", None):
        return block._cached_graph
    if examples:
        with switched(recording=False, training=False):
            block(*examples)  # which settles the shapes of its parameters
    leaves, nesting = _flatten(examples or [symbol.var("data")], "input")
    variables = variables_for(leaves)
    try:
        outputs, _ = _flatten(block(*_regroup(variables, nesting)), "output")
    except (AttributeError, AssertionError, NotImplementedError, TypeError, ValueError) as error:
        advice = "it must be a HybridBlock, and one with several inputs needs examples of them"
        raise blame(f"cannot trace {type(block).__name__} ({advice})", error) from error
    return [x for x in variables if x is not None], group([y for y in outputs if y is not None])


def model_of(block: Block, *examples: Any) -> Model:
    variables, graph = _traced(block, examples)
    used = set(graph.list_inputs())
    named = {str(item.var().name): item for item in block.collect_params().values()}
    arrays = {name: item._reduce()._tensor for name, item in named.items() if name in used}
    return models.assemble(graph._heads, arrays, graph._np_shape, [x.name for x in variables])


def to_torch(source: Any, *rest: Any) -> Any:
    """A model as a trainable `torch.nn.Module` with its own copy of the parameters, or an array as a tensor.

    - `to_torch(block, *example_inputs)`. The examples may be left out if the block takes one input and its
      parameters have their shapes, or if it has run hybridized.
    - `to_torch(prefix)`, `to_torch(symbol_file, params_file)` or `to_torch(onnx_file)`.
    - `to_torch(symbol, arg_params, aux_params)`.
    - `to_torch(array)` shares the array's memory, as `mx.nd.from_dlpack(tensor)` does the other way.

    >>> module = remx.to_torch("resnet-symbol.json", "resnet-0000.params")
    >>> module(torch.zeros(1, 3, 224, 224)).shape
    torch.Size([1, 1000])
    """
    if isinstance(source, Array) and not rest:
        return conversion.exported(source, for_writing=True).detach()
    if isinstance(source, Block):
        frozen = {
            str(item.var().name) for item in source.collect_params().values() if item.grad_req == "null"
        }
        return GraphModule(model_of(source, *rest), frozenset(frozen))
    if isinstance(source, symbol.Symbol):
        return GraphModule(models.assemble(source._heads, tensors_of(rest), source._np_shape))
    if isinstance(source, str | os.PathLike) and len(rest) <= 1:
        return GraphModule(models.load(source, *rest))
    raise InvalidTypeError(
        f"to_torch: expected a block, a symbol, files or an array, but got {type(source).__name__}"
    )


def arrays_of(model: Model) -> dict[str, NDArray]:
    """The model's parameters, on the same memory."""
    return {name: conversion.from_dlpack(NDArray, tensor) for name, tensor in model.parameters.items()}
