"""A user's model with its inputs settled, ready to run as MXNet would run it."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from functools import cached_property
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

import mxnet as mx
from mxnet._interop import arrays_of
from remx.cli._options import Size
from remx.core import dtypes
from remx.core.errors import MXNetError, require
from remx.core.shapes import describe
from remx.formats import files
from remx.graph.symbolic import Output
from remx.interop.model import Model

T = TypeVar("T")


def by_input(model: Model, option: str, given: Sequence[tuple[str | None, T]]) -> dict[str, T]:
    """Values without a name go to the inputs that are left, in their order."""
    names = [name for name, _ in given if name is not None]
    require(len(set(names)) == len(names), f"{option} is given twice for one input")
    result = {name: value for name, value in given if name is not None}
    left = [name for name in model.inputs if name not in result]
    bare = [value for name, value in given if name is None]
    require(
        result.keys() <= set(model.inputs) and len(bare) <= len(left),
        f"{option} does not fit the model's inputs, which are {', '.join(model.inputs[:8]) or 'none'}",
    )
    return result | dict(zip(left, bare))


def read_array(path: str) -> np.ndarray:
    with files.reading(path) as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError, MemoryError, SyntaxError, TokenError, TypeError) as error:
            raise MXNetError(f"cannot load {path} as a .npy file: {error}") from None
    require(array.dtype.kind in "biuf", f"{path} holds {array.dtype}, not real numbers")
    return array


class Session:
    def __init__(self, model: Model, options: argparse.Namespace) -> None:
        self.model = model
        self.context = mx.cpu() if getattr(options, "gpu", None) is None else mx.gpu(options.gpu)
        types = by_input(model, "--dtype", options.dtype)
        self.dtypes = model.input_dtypes({name: dtypes.parse(item) for name, item in types.items()})
        self.sizes: dict[str, list[Size]] = by_input(model, "--shape", options.shape)

    def stored_shape(self, name: str) -> tuple[int | None, ...] | None:
        """What the model's file says of an input's shape."""
        found = self.model.shapes({})
        return next((found.get(Output(node)) for node in self.model.variables if node.name == name), None)

    def shape(self, name: str, scale: int = 1) -> tuple[int, ...]:
        """An input's shape, with the sizes that may vary multiplied by `scale`."""
        if name not in self.sizes:
            dims = self.stored_shape(name)
            if dims is None or None in dims:
                raise MXNetError(
                    f"the shape of the input {name} is {describe(dims)}; give it as --shape {name}=SIZES"
                )
            self.sizes[name] = [Size(size or 0) for size in dims]
        return tuple(size.value * (scale if size.name else 1) for size in self.sizes[name])

    def examples(self, scale: int = 1) -> dict[str, np.ndarray]:
        """Inputs between 0 and 2, which serve as pixels, token numbers and lengths alike."""
        random = np.random.default_rng(scale)
        return self.typed({name: random.uniform(0, 2, self.shape(name, scale)) for name in self.model.inputs})

    def typed(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        require(dtypes.bfloat16 not in self.dtypes.values(), "the command line cannot feed bfloat16 inputs")
        return {name: inputs[name].astype(dtypes.to_numpy(self.dtypes[name])) for name in self.model.inputs}

    @cached_property
    def _compiled(self) -> tuple[Any, dict[str, Any]]:
        arrays = {name: array.as_in_context(self.context) for name, array in arrays_of(self.model).items()}
        return mx.nd.CachedOp(mx.sym.Symbol(self.model.graph), constants=set(arrays)), arrays

    def arguments(self, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        with mx.np_shape(self.model.np_shape):
            arrays = {name: mx.nd.array(x, self.context, x.dtype) for name, x in self.typed(inputs).items()}
        arrays |= self._compiled[1]
        return [arrays[node.name] for node in self.model.variables]

    def call(self, arguments: Sequence[Any]) -> list[Any]:
        with mx.np_shape(self.model.np_shape):
            outputs = self._compiled[0](*arguments)
        mx.nd.waitall()
        return outputs if isinstance(outputs, list) else [outputs]

    def predict(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return [output.asnumpy() for output in self.call(self.arguments(inputs))]
