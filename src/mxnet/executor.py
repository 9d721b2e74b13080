"""`Executor`: a symbol bound to arrays."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mxnet._monitoring import observer_for
from mxnet.base import MXNetError, _as_list
from mxnet.ndarray.ndarray import NDArray
from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import Shape, ShapeSlot, from_edge
from remx.core.state import switched
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.storage import infer_stypes
from remx.graph.symbolic import Output, auxiliary_of, describe, require_gradients
from remx.runtime import conversion, tape
from remx.runtime.array import store, wrap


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
        output_contexts: Sequence[Context],
    ) -> None:
        from remx.runtime.program import Program  # the compiler, which eager programs need not load

        self._symbol, self._ctx, self._requests = symbol, ctx, requests
        self.arg_arrays, self.grad_arrays, self.aux_arrays = arg_arrays, grad_arrays, aux_arrays
        self._np_shape: bool = symbol._np_shape
        self._program = Program(symbol._heads, constants=None, share=True)
        nodes, variables = self._program.interpreter.nodes, self._program.interpreter.variables
        updated = auxiliary_of(nodes)
        arguments, states = iter(zip(arg_arrays, grad_arrays, requests)), iter(aux_arrays)
        bound = [(next(states), None, "null") if node in updated else next(arguments) for node in variables]
        self._inputs = [array for array, _, _ in bound]
        self._leaves = [
            None if request == "null" else tape.Variable(grad, request) for _, grad, request in bound
        ]
        require_gradients(symbol._heads, [node for node, leaf in zip(variables, self._leaves) if leaf])
        self._recorded: list[NDArray] | None = None
        self._trained = False

        edges = list(map(Output, variables))
        shapes = infer_shapes(nodes, {at: x.shape for at, x in zip(edges, self._inputs)}, self._np_shape)
        types = infer_dtypes(nodes, {at: x._tensor.dtype for at, x in zip(edges, self._inputs)})
        stypes = infer_stypes(nodes, {at: x.stype for at, x in zip(edges, self._inputs)})
        # An output whose shape depends on the data has none until it is computed.
        self.outputs = [
            conversion.filled(
                NDArray,
                ShapeSlot("", shapes.get(head)).known or (),
                0,
                types.get(head) or dtypes.float32,
                context,
                stypes[head] if ShapeSlot("", shapes.get(head)).known else "default",
            )
            for head, context in zip(symbol._heads, output_contexts)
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
            target = self.arg_dict[name]
            if isinstance(value, np.ndarray):
                value = conversion.from_values(NDArray, value, target._tensor.dtype, target.context)
            store(target, value._tensor)
        self._trained = bool(is_train)
        # A backward pass after a prediction runs the graph again, unless that would draw other numbers.
        results = self._run(record=self._trained or self._program.predicts_randomly)
        for output, result in zip(self.outputs, results):
            if output.shape == result.shape and output.stype == result.stype:
                store(output, result._tensor)
            else:
                output.__class__, output._tensor = type(result), result._tensor
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Write or add the gradients of the last `forward` into `grad_arrays`. Heads default to 1."""
        if isinstance(out_grads, dict):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        given = [] if out_grads is None else list(_as_list(out_grads))
        if not all(isinstance(item, NDArray) for item in given):
            raise TypeError("backward: head gradients must be NDArrays")
        results = self._recorded or self._run(record=True)
        if len(given) > len(results):  # MXNet leaves the surplus unread
            warnings.warn(f"backward: {len(given)} head gradients for {len(results)} outputs", stacklevel=2)
        given += [None] * (len(results) - len(given))
        # An operator without a gradient never reads its head gradient, so programs pass any array for it.
        ops = [head.node.op for head in self._symbol._heads]
        given = [head if op is None or op.differentiable else None for op, head in zip(ops, given)]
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
        self, callback: Callable[[bytes, NDArray], None], monitor_all: bool = False
    ) -> None:
        """Call `callback(name, array)` for every operator's outputs, and with `monitor_all` its inputs.

        The name comes as bytes, as from MXNet. A variable is also reported under its own name. In `backward`,
        the gradient of input 1 of the node `fc` is `fc_backward_output1`; a sole input has no number.
        """
        self._program.observer = observer_for(callback, monitor_all)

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
                    store(bound[name], array._tensor)
                elif not allow_extra_params:
                    raise ValueError(f"copy_params_from: the executor has no {name!r}")

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
    ) -> "Executor":
        """An executor for other input shapes, given by name, on this one's memory.

        Only with `partial_shaping` may arrays that are not named change shape. Only with `allow_up_sizing`
        may one grow, and it is then a new array.
        """
        symbol = self._symbol
        with switched(np_shape=self._np_shape):
            arguments, _, states = symbol.infer_shape_partial(**{k: tuple(v) for k, v in kwargs.items()})

        def resized(name: str, array: Any, found: Any) -> Any:
            shape = ShapeSlot(name, from_edge(found, self._np_shape)).known
            if array is None or shape is None or shape == array.shape:
                return array
            if name not in kwargs and not partial_shaping:
                raise MXNetError(
                    f"reshape: {name} would change from {array.shape} to {shape}, and so no longer share "
                    "its values; pass partial_shaping=True if that is meant"
                )
            if math.prod(shape) > array.size and not allow_up_sizing:
                raise MXNetError(
                    f"reshape: {name} would grow from {array.shape} to {shape}; bind the largest shape "
                    "first, or pass allow_up_sizing=True"
                )
            return reused(array, shape)

        names = symbol.list_arguments()
        with switched(np_shape=self._np_shape):
            other = Executor(
                symbol,
                self._ctx,
                list(map(resized, names, self.arg_arrays, arguments)),
                list(map(resized, names, self.grad_arrays, arguments)),
                self._requests,
                list(map(resized, symbol.list_auxiliary_states(), self.aux_arrays, states)),
                [output.context for output in self.outputs],
            )
        other.outputs = [reused(old, new.shape) for old, new in zip(self.outputs, other.outputs)]
        other._program.observer = self._program.observer
        return other

    def get_optimized_symbol(self) -> Any:
        """The bound symbol. What the compiler makes of it has no form as a symbol."""
        return self._symbol

    def debug_str(self) -> str:
        """The graph as text, and the memory of the bound arrays."""
        arrays = [*self.arg_arrays, *self.grad_arrays, *self.aux_arrays, *self.outputs]
        size = sum(x.size * x._tensor.dtype.itemsize for x in arrays if x is not None and not x._sparse)
        return f"{describe(self._symbol._heads)}Total {size >> 20} MB allocated\n"


def reused(array: NDArray, shape: Shape) -> NDArray:
    """An array like `array` but of `shape`: on the same memory if that is enough, and otherwise new."""
    if not array._sparse and math.prod(shape) <= array.size:
        return conversion.leading(array, shape)
    return conversion.filled(NDArray, shape, 0, array._tensor.dtype, array.context, array.stype)


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(set(names)) < len(names):
        raise ValueError(f"the names are not all different: {names}")
    return dict(zip(names, arrays))
