"""The graph behind a `Symbol`: named nodes with attributes as text, and no shapes yet."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from remx.registry import Attrs, Op, require


class Output(NamedTuple):
    node: Node
    position: int = 0

    @property
    def name(self) -> str:
        """As `list_outputs` gives it."""
        node = self.node
        return (
            node.name if node.op is None else f"{node.name}_{node.op.output_names(node.attrs)[self.position]}"
        )


Graph: TypeAlias = tuple[Output, ...]  # a graph is known by its heads


class Subgraphs(tuple[Graph, ...]):
    """The graphs inside one node. `programs` is where the runtime keeps what it has made of them."""

    programs: Any = None


class Node:
    """A call of an operator, or with `op` None a variable. Only `__annotations__` in `text` may change."""

    __slots__ = ("attrs", "inputs", "name", "op", "plans", "subgraphs", "text")

    def __init__(
        self,
        op: Op | None,
        name: str,
        text: Mapping[str, str],
        inputs: Iterable[Output] = (),
        subgraphs: Iterable[Graph] = (),
    ) -> None:
        self.op = op
        self.name = name
        self.text = dict(text)
        self.inputs = tuple(inputs)
        self.subgraphs = Subgraphs(subgraphs)
        self.plans: Any = None  # where the runtime keeps what it compiled for graphs with this first head
        self.attrs = Attrs() if op is None else op.parse(self.text)
        if self.subgraphs:
            self.attrs = Attrs(**vars(self.attrs) | {"subgraphs": self.subgraphs})

    @property
    def outputs(self) -> Graph:
        count = 1 if self.op is None else len(self.op.output_names(self.attrs))
        return tuple(Output(self, position) for position in range(count))

    def __repr__(self) -> str:
        return f"{'variable' if self.op is None else self.op.name} {self.name!r}"


def nodes_of(heads: Sequence[Output]) -> list[Node]:
    """Every node once, depth first and inputs first. This order decides that of a symbol's arguments."""
    done: dict[Node, None] = {}
    stack = [(head.node, False) for head in reversed(heads)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack.extend((source.node, False) for source in reversed(node.inputs))
    return list(done)


def variables_of(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.op is None]


def auxiliary_of(nodes: Iterable[Node]) -> set[Node]:
    """The variables that some operator updates."""
    updated = (node.inputs[i].node for node in nodes if node.op for i in node.op.state_positions(node.attrs))
    return set(variables_of(updated))


def describe(heads: Sequence[Output]) -> str:
    """The graph as text, node by node, in the layout of MXNet's `debug_str`."""
    lines = ["Symbol Outputs:"]
    lines += [f"\toutput[{i}]={head.node.name}({head.position})" for i, head in enumerate(heads)]
    for node in nodes_of(heads):
        if node.op is None:
            lines.append(f"Variable:{node.name}")
            continue
        lines += ["-" * 20, f"Op:{node.op.name}, Name={node.name}", "Inputs:"]
        state = node.op.state_positions(node.attrs)
        for i, source in enumerate(node.inputs):
            version = f" version={int(i in state)}" if source.node.op is None else ""
            lines.append(f"\targ[{i}]={source.node.name}({source.position}){version}")
        if node.text:
            lines += ["Attrs:", *(f"\t{key}={value}" for key, value in sorted(node.text.items()))]
    return "\n".join(lines) + "\n"


def require_gradients(heads: Sequence[Output], wanted: Collection[Node]) -> None:
    """Refuse a graph in which the gradient of a `wanted` variable would pass an operator that has none."""
    nodes = nodes_of(heads)
    active = set(wanted)
    for node in nodes:
        if node.op is not None and node.op.differentiable and any(x.node in active for x in node.inputs):
            active.add(node)
    reached = {head.node for head in heads}
    for node in reversed(nodes):
        if node in reached and node in active and node.op is not None:
            require(node.op.no_gradient is None, f"{node!r} has no gradient, {node.op.no_gradient}")
            reached.update(x.node for x in node.inputs)


def rebuilt(
    heads: Sequence[Output], replacements: Mapping[Node, Output], skipped: Collection[str] = ()
) -> Graph:
    """A copy of the graph in which some variables are replaced, and operators named in `skipped` bypassed."""
    new = {Output(variable): output for variable, output in replacements.items()}
    for node in nodes_of(heads):
        if node not in replacements:
            inputs = [new[source] for source in node.inputs]
            bypass = node.op is not None and node.op.name in skipped
            copy = Node(node.op, node.name, node.text, inputs, node.subgraphs)
            new.update(zip(node.outputs, inputs if bypass else copy.outputs))
    return tuple(new[head] for head in heads)
