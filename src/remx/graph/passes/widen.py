"""Runs a float16 or bfloat16 network on the float32 kernels, rounding where its arrays would be stored.

That is what an eager call does, but here the rounding is a `Map`, which fuses, and the casts between one
call and the next fall away.
"""

from collections.abc import Sequence
from dataclasses import replace

from remx.core import dtypes
from remx.graph.emit import Emitter
from remx.graph.operations import Call
from remx.graph.passes import simplify, views
from remx.graph.passes.pointwise import is_copy
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry.signature import signature_of
from remx.scalar import expr

_ROUNDING = {dtypes.float16: "round_half", dtypes.bfloat16: "round_bfloat16"}
_LAYERS = ("Convolution", "FullyConnected")
_MOVES = {*views.RESHAPES, *views.VIEWS, "Concat"}


def widen_network(graph: Graph) -> Graph:
    """Without a 16-bit layer a graph is left alone, since its time then goes into moving memory."""

    def is_narrow_layer(node: Node) -> bool:
        call = node.operation
        return isinstance(call, Call) and call.signature.name in _LAYERS and node.inputs[0].dtype in _ROUNDING

    if not any(map(is_narrow_layer, graph.nodes)):
        return graph
    return rewrite(simplify.fold_constants(graph), _Widener())


def _only_picks(call: Call) -> bool:
    """Whether each of its results is one of its inputs, or zero."""
    kind = getattr(call.attrs, "act_type", getattr(call.attrs, "pool_type", call.signature.name))
    return kind in _MOVES or kind in ("relu", "max")


class _Widener:
    """A rule that gives each 16-bit result as a cast of its float32 twin, which later nodes read instead."""

    def __init__(self) -> None:
        self._twins: dict[Value, Value] = {}

    def __call__(self, builder: Builder, node: Node) -> Sequence[Value] | None:
        call, values, emit = node.operation, (*node.inputs, *node.outputs), Emitter(builder, node.name)
        if not isinstance(call, Call) or not any(value.dtype in _ROUNDING for value in values):
            return None
        if not all(dtypes.widened(value.dtype) is dtypes.float32 and value.size for value in values):
            return None
        if is_copy(call) or call.signature.name == "amp_multicast":
            pairs = zip(node.inputs, node.outputs)
            return [self._stored(emit, self._wide(emit, x), y, x.dtype is y.dtype) for x, y in pairs]
        if call.has_effects or not (call.signature.widens or call.signature.name in _MOVES):
            return None
        types = [replace(x, dtype=dtypes.float32) for x in node.inputs]
        twin = signature_of(call.signature.declared, call.attrs, types, not call.signature.lifted)
        if twin.shapes != call.signature.shapes or set(twin.dtypes) != {dtypes.float32}:
            return None
        narrowest = {x.dtype for x in node.inputs}
        results = emit.several(
            replace(call, signature=twin, holds_bfloat16=narrowest == {dtypes.bfloat16}),
            [self._wide(emit, x) for x in node.inputs],
            [y.shape for y in node.outputs],
        )
        return [
            self._stored(emit, result, y, _only_picks(call) and narrowest == {y.dtype})
            for result, y in zip(results, node.outputs)
        ]

    def _wide(self, emit: Emitter, x: Value) -> Value:
        if x.dtype in _ROUNDING and x not in self._twins:
            self._twins[x] = emit.call("Cast", x, dtype="float32")
        return self._twins.get(x, x)

    def _stored(self, emit: Emitter, wide: Value, like: Value, is_exact: bool) -> Value:
        if like.dtype not in _ROUNDING:
            return wide
        if not is_exact:
            wide = emit.map(lambda x: expr.apply(_ROUNDING[like.dtype], x), wide)
        narrow = emit.call("Cast", wide, dtype=dtypes.name(like.dtype))
        self._twins[narrow] = wide
        return narrow
