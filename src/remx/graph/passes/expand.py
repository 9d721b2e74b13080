"""Spells calls out in the few operators that later passes and gradient rules know."""

import math
from collections.abc import Callable, Sequence

from remx.graph.emit import Emitter
from remx.graph.operations import Call, DropoutMask
from remx.graph.passes.recurrent import unrolled
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry import Attrs

# Gives the values that stand for the call's outputs, in any shape of the right size; or None to keep it.
_Expansion = Callable[[Emitter, Node, Attrs], Sequence[Value] | None]


def _stack(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value]:
    whole = node.outputs[0].shape
    axis = attrs.axis % len(whole)
    return [emit.concat([emit.reshape(x, (*whole[:axis], 1, *whole[axis + 1 :])) for x in node.inputs], axis)]


def _concat(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    axis = attrs.dim if hasattr(attrs, "dim") else attrs.axis
    return None if axis is None else [emit.concat(node.inputs, axis)]


def _matmul(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    left, right = node.inputs
    if len(left.shape) < 3 or left.shape[:-2] != right.shape[:-2]:
        return _dot(emit, node, attrs)
    return [emit.call("batch_dot", left, right)]


def _dot(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    left, right = node.inputs
    if len(left.shape) < 2 or len(right.shape) != 2:
        return None
    return [emit.call("dot", emit.reshape(left, (left.size // right.shape[0], right.shape[0])), right)]


def _reduction(name: str) -> _Expansion:
    def rule(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
        if attrs.axis == () or not node.inputs[0].shape or getattr(attrs, "initial", None) is not None:
            return None
        return [emit.call(name, *node.inputs, axis=attrs.axis, keepdims=True)]

    return rule


def _div_sqrt_dim(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value]:
    return [emit.call("_div_scalar", *node.inputs, scalar=math.sqrt(node.inputs[0].shape[-1]))]


def _dropout(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    assert isinstance(node.operation, Call)
    (x,), draws = node.inputs, node.operation.training or attrs.mode == "always"
    if not draws or not attrs.p:
        return [x]
    shared = {axis % len(x.shape) for axis in attrs.axes}
    shape = tuple(1 if axis in shared else size for axis, size in enumerate(x.shape))
    return [emit.call("broadcast_mul", x, emit(DropoutMask(attrs.p, shape), [], shape))]


_RULES: dict[str, _Expansion] = {
    "stack": _stack,
    "_npi_stack": _stack,
    "_npi_concatenate": _concat,
    "_rnn_param_concat": _concat,
    "_npi_matmul": _matmul,
    "_np_dot": _dot,
    "_np_sum": _reduction("sum"),
    "_npi_mean": _reduction("mean"),
    "_contrib_div_sqrt_dim": _div_sqrt_dim,
    "Dropout": _dropout,
}


def expand_recurrences(graph: Graph) -> Graph:
    return _expanded(graph, {"RNN": unrolled})


def expand_synonyms(graph: Graph) -> Graph:
    return _expanded(graph, _RULES)


def _expanded(graph: Graph, rules: dict[str, _Expansion]) -> Graph:
    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in rules or not node.is_float32:
            return None
        emit = Emitter(builder, node.name)
        results = rules[call.signature.name](emit, node, call.attrs)
        return results and [
            emit.reshape(result, output.shape) for result, output in zip(results, node.outputs)
        ]

    return rewrite(graph, rule)
