"""`Executor`: a symbol bound to arrays."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mxnet.base import MXNetError, _as_list
from mxnet.ndarray.ndarray import NDArray
from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import ShapeSlot, from_edge
from remx.core.state import switched
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.symbolic import Output, auxiliary_of
from remx.runtime import conversion, tape
from remx.runtime.array import store, wrap
from remx.runtime.interpreter import named_values
from remx.runtime.program import Program


class Executor:
    """Runs a symbol on `arg_arrays` and `aux_arrays`, into `outputs` and `grad_arrays`.

    Made by `Symbol.bind` or `Symbol.simple_bind`. The arrays are fixed: write into them to change a value.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Context,
        arg_arrays: list[NDArray],
        grad_arrays: list[Any],
        requests: Sequence[str],
        aux_arrays: list[NDArray],
    ) -> None:
        self._symbol, self._ctx, self._requests = symbol, ctx, requests
        self.arg_arrays, self.grad_arrays, self.aux_arrays = arg_arrays, grad_arrays, aux_arrays
        self._np_shape: bool = symbol._np_shape
        self._program = Program(symbol._heads, constants=None)
        nodes, variables = self._program.interpreter.nodes, self._program.interpreter.variables
        updated = auxiliary_of(nodes)
        arguments, states = iter(zip(arg_arrays, grad_arrays, requests)), iter(aux_arrays)
        bound = [(next(states), None, "null") if node in updated else next(arguments) for node in variables]
        self._inputs = [array for array, _, _ in bound]
        self._leaves = [
            None if request == "null" else tape.Variable(grad, request) for _, grad, request in bound
        ]
        self._recorded: list[NDArray] | None = None
        self._trained = False

        edges = list(map(Output, variables))
        shapes = infer_shapes(nodes, {at: x.shape for at, x in zip(edges, self._inputs)}, self._np_shape)
        types = infer_dtypes(nodes, {at: x._tensor.dtype for at, x in zip(edges, self._inputs)})
        # An output whose shape depends on the data has none until it is computed.
        self.outputs = [
            conversion.filled(
                NDArray,
                ShapeSlot("", shapes.get(head)).known or (),
                0,
                types.get(head) or dtypes.float32,
                ctx,
            )
            for head in symbol._heads
        ]

    @cached_property
    def arg_dict(self) -> dict[str, NDArray]:
        return _by_name(self._symbol.list_arguments(), self.arg_arrays)

    @cached_property
    def grad_dict(self) -> dict[str, Any]:
        return _by_name(self._symbol.list_arguments(), self.grad_arrays)

    @cached_property
    def aux_dict(self) -> dict[str, NDArray]:
        return _by_name(self._symbol.list_auxiliary_states(), self.aux_arrays)

    @cached_property
    def output_dict(self) -> dict[str, NDArray]:
        return _by_name(self._symbol.list_outputs(), self.outputs)

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Write the arguments given by name, run the graph, and return `outputs`."""
        for name, value in kwargs.items():
            if not isinstance(value, NDArray | np.ndarray):
                raise ValueError(f"forward: {name} must be an array, but is {type(value).__name__}")
            if name not in self.arg_dict:
                raise TypeError(f"forward: there is no argument {name!r}")
            if (shape := self.arg_dict[name].shape) != value.shape:
                raise ValueError(f"forward: {name} is bound with shape {shape}, but got {value.shape}")
            with switched(recording=False):
                self.arg_dict[name][...] = value
        self._trained = bool(is_train)
        for output, result in zip(self.outputs, self._run(record=self._trained)):
            if output.shape == result.shape and output.stype == result.stype:
                store(output, result._tensor)
            else:
                output.__class__, output._tensor = type(result), result._tensor
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Write or add the gradients of the last `forward` into `grad_arrays`. Head gradients default to 1."""
        if isinstance(out_grads, dict):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        given = [] if out_grads is None else list(_as_list(out_grads))
        if not all(isinstance(item, NDArray) for item in given):
            raise TypeError("backward: head gradients must be NDArrays")
        results = self._recorded or self._run(record=True)
        given += [None] * (len(results) - len(given))
        live = [(result, head) for result, head in zip(results, given) if tape.source_of(result) is not None]
        with switched(recording=False, training=bool(is_train)):
            tape.backward([result for result, _ in live], [head for _, head in live], retain_graph=True)

    def _run(self, record: bool) -> list[NDArray]:
        self._recorded = None
        record = record and any(self._leaves)
        inputs = [wrap(NDArray, x._tensor, x._context, leaf) for x, leaf in zip(self._inputs, self._leaves)]
        with switched(recording=record, training=self._trained, np_shape=self._np_shape), self._ctx:
            results = self._program(inputs, NDArray)
        self._recorded = results if record else None
        return results

    def set_monitor_callback(
        self, callback: Callable[[str, NDArray], None], monitor_all: bool = False
    ) -> None:
        """Call `callback(name, array)` for every operator's outputs, and with `monitor_all` its inputs."""

        def observer(node: Any, inputs: Any, outputs: Any) -> None:
            for name, array in named_values(node, inputs if monitor_all else (), outputs):
                callback(name, array.detach())

        self._program.observer = observer

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Write arguments and auxiliary states by name, converted to the bound dtypes."""
        for given, bound in ((arg_params, self.arg_dict), (aux_params or {}, self.aux_dict)):
            for name, array in given.items():
                if name in bound:
                    array.copyto(bound[name])
                elif not allow_extra_params:
                    raise ValueError(f"copy_params_from: the executor has no {name!r}")


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(set(names)) < len(names):
        raise ValueError(f"the names are not all different: {names}")
    return dict(zip(names, arrays))


def _in_order(what: str, given: Any, names: Sequence[str], optional: bool = False) -> list[Any]:
    if isinstance(given, dict):
        if not optional and (missing := [name for name in names if name not in given]):
            raise ValueError(f"bind: {what} lacks {missing[0]!r}")
        arrays = [given.get(name) for name in names]
    elif isinstance(given, list | tuple):
        if len(given) != len(names):
            raise ValueError(f"bind: {what} has {len(given)} arrays for {names}")
        arrays = list(given)
    else:
        raise TypeError(f"bind: {what} must be a list or a dict of NDArrays")
    if not all(isinstance(item, NDArray) or (optional and item is None) for item in arrays):
        raise TypeError(f"bind: {what} must hold NDArrays")
    return arrays


def _requests(grad_req: Any, names: Sequence[str]) -> list[str]:
    if isinstance(grad_req, str):
        return [grad_req] * len(names)
    return [grad_req.get(name, "null") for name in names] if isinstance(grad_req, dict) else list(grad_req)


def bind(
    symbol: Any, ctx: Context, args: Any, args_grad: Any, grad_req: Any, aux_states: Any, group2ctx: Any
) -> Executor:
    if not isinstance(ctx, Context):
        raise TypeError(f"bind: expected a context, but got {ctx!r}")
    names = symbol.list_arguments()
    gradients = _in_order("args_grad", {} if args_grad is None else args_grad, names, optional=True)
    requests = [
        "null" if grad is None else request for grad, request in zip(gradients, _requests(grad_req, names))
    ]
    states = _in_order("aux_states", aux_states or [], symbol.list_auxiliary_states())
    return Executor(symbol, ctx, _in_order("args", args, names), gradients, requests, states)


def simple_bind(
    symbol: Any,
    ctx: Context,
    grad_req: Any,
    type_dict: Mapping[str, Any],
    group2ctx: Any,
    shapes: Mapping[str, Any],
) -> Executor:
    inputs, names = symbol.list_inputs(), symbol.list_arguments()
    arg_shapes, _, aux_shapes = symbol.infer_shape_partial(
        **{k: tuple(v) for k, v in shapes.items() if k in inputs}
    )
    given = {name: dtype for name, dtype in type_dict.items() if name in inputs}
    found = dict(zip(names, symbol.infer_type_partial(**given)[0]))
    for name in names:  # what nothing decides is float32, which may decide others in turn
        if found[name] is None:
            given[name] = np.float32
            found = dict(zip(names, symbol.infer_type_partial(**given)[0]))
    arg_types, _, aux_types = symbol.infer_type_partial(**given)

    def zeros(name: str, shape: Any, dtype: Any) -> NDArray:
        if (known := ShapeSlot(name, from_edge(shape, symbol._np_shape)).known) is None:
            raise MXNetError(f"simple_bind: the shape of {name!r} does not follow from {dict(shapes)}")
        return conversion.filled(NDArray, known, 0, dtypes.parse(dtype or np.float32), ctx)

    args = list(map(zeros, names, arg_shapes, arg_types))
    states = list(map(zeros, symbol.list_auxiliary_states(), aux_shapes, aux_types))
    requests = _requests(grad_req, names)
    gradients = [
        None if request == "null" else conversion.zeros_like(x) for x, request in zip(args, requests)
    ]
    return Executor(symbol, ctx, args, gradients, requests, states)
