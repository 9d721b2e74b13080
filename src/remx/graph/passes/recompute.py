"""Spares the forward pass from saving what the backward pass can work out as it goes.

The gradient of `clip(batch_norm(x))` reads the normalized value and `x`. A few instructions get the first
from the second, which is quicker than writing it to memory and reading it back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from remx.graph.operations import Map
from remx.graph.passes.fusion import composed
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.scalar.expr import postorder

# The forward `Map`s that give a value, in order.
Recipes: TypeAlias = Mapping[Value, Sequence[Node]]

# Fewer elements than this stay in cache, where saving them costs next to nothing.
_LARGE = 1 << 16
_MOST_STEPS = 10
_CHEAP = frozenset({"add", "sub", "mul", "div", "neg", "abs", "maximum", "minimum", "lt", "le", "select"})


def find_recipes(forward: Graph, backward: Graph) -> Recipes:
    """The large values that only `Map`s would read, and that follow cheaply from one other saved value."""
    read = {value for node in backward.nodes for value in node.inputs}
    needed = {
        value for node in backward.nodes if not isinstance(node.operation, Map) for value in node.inputs
    }
    recipes: dict[Value, list[Node]] = {}
    for node in forward.nodes:
        if not isinstance(node.operation, Map) or (y := node.outputs[0]).size < _LARGE or y in needed:
            continue
        nodes = [*dict.fromkeys(step for value in node.inputs for step in recipes.get(value, ())), node]
        formulas, inputs = composed(nodes, [y])
        steps = [step.op for step in postorder(formulas) if step.args]
        large = [value for value in inputs if value.size >= _LARGE]
        if len(steps) <= _MOST_STEPS and _CHEAP.issuperset(steps) and len(large) == 1 and large[0] in read:
            recipes[y] = nodes
    return recipes


def recompute(backward: Graph, recipes: Recipes) -> Graph:
    """Write the recipes into the formulas that read their values."""

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        steps = dict.fromkeys(step for value in node.inputs for step in recipes.get(value, ()))
        if not steps:
            return None
        assert isinstance(node.operation, Map)
        exprs, inputs = composed([*steps, node], node.outputs)
        return builder.add(Node(node.name, replace(node.operation, exprs=exprs), tuple(inputs), node.outputs))

    return rewrite(backward, rule)
