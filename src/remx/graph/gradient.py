"""Reverse-mode differentiation of a typed graph into a forward and a backward graph.

A `Map` has formulas for its gradients, so its backward nodes fuse like forward ones. Any other call becomes
a `Record`, and its gradient a `Pull`: the same pullback that eager autograd uses.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add

from remx.core import dtypes
from remx.graph.operations import Call, Map, Pull, Record, SumTo, View, reshape
from remx.graph.typed import Builder, Graph, Node, Unsupported, Value
from remx.scalar import expr


class Derivative:
    """`forward` returns the graph's outputs and then `saved`, which `backward` reads."""

    def __init__(self, graph: Graph, wanted: Sequence[bool]) -> None:
        self._graph = graph
        self._wanted = [value for value, want in zip(graph.inputs, wanted) if want]
        self._active = set(self._wanted)  # the values that a wanted input can influence
        self._nodes = [self._recording(node) for node in graph.nodes]
        if not all(value.dtype.is_floating_point for value in self._active):
            raise Unsupported("a gradient flows through integers")
        existing = {*graph.inputs, *(value for node in self._nodes for value in node.outputs)}
        nodes = self._reversed([True] * len(graph.outputs))[1]
        read = (value for node in nodes for value in node.inputs if value.constant is None)
        self.saved = tuple(dict.fromkeys(value for value in read if value in existing))
        self.forward = Graph(graph.inputs, tuple(self._nodes), (*graph.outputs, *self.saved))

    def backward(self, given: Sequence[bool]) -> tuple[Graph, list[bool]]:
        """The graph from `saved` and the `given` outputs' gradients, and which wanted inputs get one."""
        heads, nodes, gradients = self._reversed(given)
        outputs = tuple(gradient for gradient in gradients if gradient is not None)
        return Graph((*self.saved, *heads), tuple(nodes), outputs), [item is not None for item in gradients]

    def _recording(self, node: Node) -> Node:
        operation = node.operation
        wanted = [value in self._active for value in node.inputs]
        if isinstance(operation, Map):
            wanted = [want and gradient is not None for want, gradient in zip(wanted, operation.gradients)]
        elif isinstance(operation, View):
            assert operation.keeps_order
            wanted = wanted[:1]
        elif isinstance(operation, Call) and not operation.signature.op.differentiable:
            wanted = []
        if not any(wanted):
            return node
        self._active.update(node.outputs)
        if not isinstance(operation, Call):
            return node
        pullback = Value((), dtypes.uint8)  # no tensor; its type only holds a place
        return Node(node.name, Record(operation, tuple(wanted)), node.inputs, (*node.outputs, pullback))

    def _reversed(self, given: Sequence[bool]) -> tuple[list[Value], list[Node], list[Value | None]]:
        builder = Builder()
        parts: defaultdict[Value, list[Value]] = defaultdict(list)
        heads = []
        for output, present in zip(self._graph.outputs, given):
            if present:
                heads.append(Value(output.shape, output.dtype))
                if output in self._active:
                    parts[output].append(heads[-1])

        def total(value: Value, name: str) -> Value | None:
            terms = parts.get(value, [])
            if len(terms) < 2:
                return terms[0] if terms else None
            formula = reduce(add, map(expr.variable, range(len(terms))))
            return builder.emit(
                name, Map((formula,), value.shape, (value.dtype,)), terms, value.shape, value.dtype
            )

        for node in reversed(self._nodes):
            name = f"{node.name}_backward"
            gradients = [total(value, name) for value in node.outputs]
            if any(gradients):
                for value, gradient in self._pulled(builder, name, node, gradients):
                    parts[value].append(gradient)
        gradients = [total(value, "gradient") for value in self._wanted]
        return heads, builder.nodes, gradients

    def _pulled(
        self, builder: Builder, name: str, node: Node, gradients: Sequence[Value | None]
    ) -> list[tuple[Value, Value]]:
        """Each active input of `node`, with this node's share of its gradient."""
        operation = node.operation
        arrived = [gradient for gradient in gradients if gradient is not None]
        if isinstance(operation, Record):
            inputs = [value for value, wanted in zip(node.inputs, operation.wanted) if wanted]
            pull = Pull(operation, tuple(gradient is not None for gradient in gradients[:-1]))
            outputs = tuple(Value(value.shape, value.dtype) for value in inputs)
            return list(zip(inputs, builder.add(Node(name, pull, (node.outputs[-1], *arrived), outputs))))
        if isinstance(operation, View):
            x = node.inputs[0]
            return [(x, builder.emit(name, reshape(x.shape), arrived, x.shape, x.dtype))]
        assert isinstance(operation, Map)
        available = [*node.inputs, *node.outputs, *arrived]
        shares = []
        for x, formula in zip(node.inputs, operation.gradients):
            if formula is not None and x in self._active:
                used = expr.inputs_used([formula])
                exprs = expr.substitute([formula], {old: expr.variable(new) for new, old in enumerate(used)})
                # What is still to be summed stays wide, so that it is rounded once.
                dtype = x.dtype if x.shape == operation.shape else operation.working
                operands = [available[position] for position in used]
                share = builder.emit(
                    name, Map(exprs, operation.shape, (dtype,)), operands, operation.shape, dtype
                )
                if x.shape != operation.shape:
                    share = builder.emit(name, SumTo(x.shape, x.dtype), [share], x.shape, x.dtype)
                shares.append((x, share))
        return shares
