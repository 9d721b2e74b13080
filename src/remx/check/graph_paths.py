"""The ways to run a whole graph, forward and backward, and the float64 run that they are held to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import mxnet as mx
from mxnet.base import _as_list
from remx.core import dtypes
from remx.graph.inference import complete_sources
from remx.graph.symbolic import Graph, Output, auxiliary_of, nodes_of, variables_of
from remx.registry import Attrs
from remx.runtime.interpreter import Interpreter
from remx.runtime.invoke import invoke

Arrays = Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    outputs: list[np.ndarray]
    gradients: dict[str, np.ndarray]  # by variable


def _is_float(array: Any) -> bool:
    return dtypes.parse(array.dtype).is_floating_point


def on_host(array: Any) -> np.ndarray:
    return (array.astype("float64") if _is_float(array) else array).asnumpy()


def _completed(heads: Graph, inputs: list[Any]) -> Mapping[Any, Attrs]:
    shapes, types = [x.shape for x in inputs], [dtypes.parse(x.dtype) for x in inputs]
    return complete_sources(nodes_of(heads), shapes, types, mx.is_np_shape())


def _eager(heads: Graph, inputs: list[Any]) -> list[Any]:
    return Interpreter(heads)(inputs, mx.nd.NDArray, completed=_completed(heads, inputs))


def _hybridized(heads: Graph, inputs: list[Any]) -> list[Any]:
    graph = mx.sym.Symbol(heads)
    return _as_list(mx.nd.CachedOp(graph, constants=graph.list_inputs()[1:])(*inputs))


def _in_float64(heads: Graph, inputs: list[Any]) -> list[Any]:
    def cast(arrays: Any, dtype: str) -> list[Any]:
        return [x.astype(dtype, copy=False) if _is_float(x) else x for x in arrays]

    nodes, completed = nodes_of(heads), _completed(heads, inputs)
    values = dict(zip(map(Output, variables_of(nodes)), cast(inputs, "float64")))
    for node in nodes:
        if node.op is None:
            continue
        arguments, attrs = [values[source] for source in node.inputs], completed.get(node, node.attrs)
        asks_for_float = getattr(getattr(attrs, "dtype", None), "is_floating_point", False)
        # Other random numbers would be drawn in another dtype.
        wide = (
            Attrs(**vars(attrs) | {"dtype": dtypes.float64})
            if asks_for_float and not node.op.random
            else attrs
        )
        try:
            results = invoke(node.op, arguments, wide, mx.nd.NDArray)
        except mx.MXNetError:  # it has no float64 form
            results = invoke(node.op, cast(arguments, "float32"), attrs, mx.nd.NDArray)
        values.update(zip(node.outputs, cast(results, "float64")))
    return [values[head] for head in heads]


def _head_gradients(outputs: list[Any]) -> list[Any]:
    """Eighths, which every float dtype holds exactly."""
    random = np.random.default_rng(0)
    return [mx.nd.array(random.integers(1, 9, y.shape) / 8, y.context).astype(y.dtype) for y in outputs]


@dataclass(frozen=True)
class Runner:
    """Runs any part of one model on the same values. `wanted` names the variables whose gradients count."""

    arrays: Arrays
    wanted: frozenset[str]
    training: bool
    seed: int

    def __call__(self, path: str, heads: Graph, backward: bool) -> Run:
        nodes = nodes_of(heads)
        states = {node.name for node in auxiliary_of(nodes)}
        names = [node.name for node in variables_of(nodes)]
        inputs = {name: self.arrays[name].copy() for name in names}
        wanted = [x for x in inputs if backward and x in self.wanted - states and _is_float(inputs[x])]
        gradients = {name: mx.nd.zeros_like(inputs[name]) for name in wanted}
        if path == "float64":
            gradients = {name: gradient.astype("float64") for name, gradient in gradients.items()}
            inputs |= {name: inputs[name].astype("float64") for name in wanted}
        mx.random.seed(self.seed)
        if path == "executor":
            outputs = self._bound(heads, inputs, gradients)
        else:
            outputs = self._recorded(_FUNCTIONS[path], heads, names, inputs, gradients)
        return Run(list(map(on_host, outputs)), {name: on_host(x) for name, x in gradients.items()})

    def _recorded(
        self, function: Callable[..., Any], heads: Graph, names: list[str], inputs: Arrays, gradients: Arrays
    ) -> list[Any]:
        for name, gradient in gradients.items():
            mx.autograd.mark_variables([inputs[name]], [gradient])
        with (mx.autograd.record if gradients else mx.autograd.pause)(train_mode=self.training):
            outputs = function(heads, [inputs[name] for name in names])
        live = [(y, head) for y, head in zip(outputs, _head_gradients(outputs)) if y._source is not None]
        if gradients and live:
            mx.autograd.backward([y for y, _ in live], [head for _, head in live], train_mode=self.training)
        return outputs

    def _bound(self, heads: Graph, inputs: Arrays, gradients: Arrays) -> list[Any]:
        graph = mx.sym.load_json(mx.sym.Symbol(heads).tojson(remove_amp_cast=False))
        context = next(iter(self.arrays.values())).context
        executor = graph.bind(context, inputs, gradients, "write" if gradients else "null", inputs)
        outputs = executor.forward(is_train=self.training)
        if gradients:
            executor.backward(_head_gradients(outputs), is_train=self.training)
        return outputs


_FUNCTIONS = {"eager": _eager, "hybridized": _hybridized, "float64": _in_float64}
PATHS = ("eager", "hybridized", "executor")
