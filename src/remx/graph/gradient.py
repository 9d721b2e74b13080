"""Reverse-mode differentiation of a typed graph into a forward and a backward graph.

A `Map` has formulas for its gradients, and the hot operators have rules in `derivatives`, so their backward
nodes are compiled like forward ones. Any other call becomes a `Record`, and its gradient a `Pull`: the same
pullback that eager autograd uses.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from remx.core import dtypes
from remx.graph.derivatives import RULES, Backward, RowSum, Share
from remx.graph.emit import Emitter
from remx.graph.operations import Call, Map, Pull, Record, SumTo, View
from remx.graph.passes.recompute import find_recipes, recompute
from remx.graph.passes.simplify import drop_dead_code
from remx.graph.typed import Builder, Graph, Node, Unsupported, Value, rewrite
from remx.registry.signature import PointwiseSignature, Signature
from remx.scalar import expr


class _Step(NamedTuple):
    name: str
    inputs: Sequence[Value | None]  # None for one that needs no gradient
    outputs: Sequence[Value]
    backward: Backward


class Derivative:
    """`forward` returns the graph's outputs and then `saved`, which `backward` reads."""

    def __init__(self, graph: Graph, wanted: Sequence[bool], rules: Mapping[str, Any] = RULES) -> None:
        self._rules = rules
        self._wanted = [value for value, want in zip(graph.inputs, wanted) if want]
        self._active = set(self._wanted)  # the values that a wanted input can influence
        self._steps: list[_Step] = []
        graph = rewrite(graph, self._recorded)
        carriers = [*self._wanted, *graph.outputs, *(value for step in self._steps for value in step.inputs)]
        if not all(value.dtype.is_floating_point for value in self._active.intersection(carriers)):
            raise Unsupported("a gradient flows through integers")
        self._outputs = graph.outputs
        existing = {*graph.inputs, *(value for node in graph.nodes for value in node.outputs)}
        self._whole = self._reversed([True] * len(graph.outputs))
        self._recipes = find_recipes(graph, self._whole[0])
        nodes = recompute(self._whole[0], self._recipes).nodes
        read = (value for node in nodes for value in node.inputs if value.constant is None)
        self.saved = tuple(dict.fromkeys(value for value in read if value in existing))
        self.forward = Graph(graph.inputs, graph.nodes, (*graph.outputs, *self.saved))

    def backward(self, given: Sequence[bool]) -> tuple[Graph, list[bool]]:
        """The graph from `saved` and the `given` outputs' gradients, and which wanted inputs get one."""
        graph, reached = self._whole if all(given) else self._reversed(given)
        graph = recompute(graph, self._recipes)
        return Graph((*self.saved, *graph.inputs), graph.nodes, graph.outputs), reached

    def _recorded(self, builder: Builder, node: Node) -> Sequence[Value] | None:
        operation = node.operation
        wanted = [value in self._active for value in node.inputs]
        if isinstance(operation, Map):
            wanted = [want and gradient is not None for want, gradient in zip(wanted, operation.gradients)]
        elif isinstance(operation, View):
            assert operation.keeps_order
            wanted = wanted[:1]
        elif isinstance(operation, Call) and not operation.signature.op.differentiable:
            wanted = []
        elif isinstance(operation, Call) and _asks_torch(operation.signature):
            # It gives no gradient to integers, such as the lengths of a softmax.
            wanted = [want and value.dtype.is_floating_point for want, value in zip(wanted, node.inputs)]
        if not any(wanted):
            return None
        outputs, backward = _differentiated(Emitter(builder, node.name), node, wanted, self._rules)
        self._active.update(outputs)
        inputs = [value if want else None for value, want in zip(node.inputs, wanted)]
        self._steps.append(_Step(f"{node.name}_backward", inputs, outputs, backward))
        return outputs

    def _reversed(self, given: Sequence[bool]) -> tuple[Graph, list[bool]]:
        builder = Builder()
        shares: defaultdict[Value, list[Value | RowSum]] = defaultdict(list)
        heads = []
        for output, present in zip(self._outputs, given):
            if present:
                heads.append(Value(output.shape, output.dtype))
                shares[output].append(heads[-1])

        def settle(emit: Emitter, value: Value) -> Value | None:
            if not shares[value]:
                return None
            total = _total(emit, shares[value], value)
            shares[value] = [total]
            return total

        waiting = Counter(value for step in self._steps for value in step.inputs)
        for step in reversed(self._steps):
            emit = Emitter(builder, step.name)
            gradients = [settle(emit, value) for value in step.outputs]
            for value, share in zip(step.inputs, step.backward(emit, *gradients) if any(gradients) else ()):
                if value is not None and share is not None:
                    shares[value].append(share)
            waiting.subtract(step.inputs)
            # A weight's gradient is finished as soon as it can be, while its terms are in cache.
            for value in step.inputs:
                if value is not None and not waiting[value] and RowSum in map(type, shares[value]):
                    settle(emit, value)
        found = [settle(Emitter(builder, "gradient"), value) for value in self._wanted]
        graph = Graph(tuple(heads), tuple(builder.nodes), tuple(item for item in found if item is not None))
        return drop_dead_code(graph), [item is not None for item in found]


def _asks_torch(signature: Signature) -> bool:
    written = isinstance(signature, PointwiseSignature) or signature.op.gradient_rule is not None
    return not written and any(dtype.is_floating_point for dtype in signature.dtypes)


def _total(emit: Emitter, shares: Sequence[Value | RowSum], like: Value) -> Value:
    terms = [share for share in shares if isinstance(share, Value)]
    batches: defaultdict[tuple[Callable[..., Value], tuple[int, ...]], list[RowSum]] = defaultdict(list)
    for share in reversed(shares):  # in forward order, in which other nodes may have joined them already
        if isinstance(share, RowSum):
            batches[share.total, tuple(matrix.shape[1] for matrix in share.matrices)].append(share)
    for (total, _), batch in batches.items():
        terms.append(total(emit, *(emit.concat(parts, 0) for parts in zip(*(x.matrices for x in batch)))))
    terms = [emit.reshape(term, like.shape) for term in terms]
    if len(terms) == 1:
        return terms[0]
    formula = reduce(add, map(expr.variable, range(len(terms))))
    return emit(Map((formula,), like.shape, (like.dtype,)), terms, like.shape, like.dtype)


def _differentiated(
    emit: Emitter, node: Node, wanted: Sequence[bool], rules: Mapping[str, Any]
) -> tuple[Sequence[Value], Backward]:
    """Add the forward nodes for `node`. Returns their outputs, and the way back."""
    operation = node.operation
    if isinstance(operation, Map):
        return emit.builder.add(node), lambda emit, grad: _through_map(emit, node, operation, wanted, grad)
    if isinstance(operation, View):
        return emit.builder.add(node), lambda emit, grad: [grad]
    assert isinstance(operation, Call)
    floats = [*node.outputs, *(value for value, want in zip(node.inputs, wanted) if want)]
    suited = all(x.dtype is dtypes.float32 for x in floats) and all(x.size for x in (*node.inputs, *floats))
    rule = rules.get(operation.signature.name) if suited else None
    return (rule and rule(emit, node, operation.attrs)) or _through_aten(emit, node, operation, wanted)


def _through_map(
    emit: Emitter, node: Node, operation: Map, wanted: Sequence[bool], grad: Value
) -> list[Share]:
    available = [*node.inputs, *node.outputs, grad]
    shares: list[Share] = []
    for position, (x, want) in enumerate(zip(node.inputs, wanted)):
        if not want:
            shares.append(None)
            continue
        # What is still to be summed stays wide, so that it is rounded once.
        dtype = x.dtype if x.shape == operation.shape else operation.working
        formula, used = operation.gradient_map(position, dtype)
        share = emit(formula, [available[i] for i in used], operation.shape, dtype)
        if x.shape != operation.shape:
            share = emit(SumTo(x.shape, x.dtype), [share], x.shape, x.dtype)
        shares.append(share)
    return shares


def _through_aten(
    emit: Emitter, node: Node, call: Call, wanted: Sequence[bool]
) -> tuple[Sequence[Value], Backward]:
    record = Record(call, tuple(wanted))
    pullback = Value((), dtypes.uint8)  # no tensor; its type only holds a place
    emit.builder.add(Node(node.name, record, node.inputs, (*node.outputs, pullback)))

    def backward(emit: Emitter, *gradients: Value | None) -> list[Share]:
        pull = Pull(record, tuple(gradient is not None for gradient in gradients))
        shares = [Value(x.shape, x.dtype) if want else None for x, want in zip(node.inputs, wanted)]
        emit.builder.add(
            Node(emit.name, pull, (pullback, *filter(None, gradients)), tuple(filter(None, shares)))
        )
        return list(shares)

    return node.outputs, backward
