"""`If`, `Scan` and `Loop`, as `cond`, `foreach` and `while_loop`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from remx.core.errors import require
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.readers.lengths import positions
from remx.interop.onnx.reading import Item, Step, dims_of, reads
from remx.interop.onnx.walk import walk

_ENDLESS = 2**31 - 1  # steps; exporters write this or more for a loop without a limit


class _Body:
    """A subgraph under construction. `step` adds nodes to it."""

    def __init__(self, parent: Step, graph: onnx.GraphProto | None = None) -> None:
        self.step = Step(parent.scope.inner(), parent.node)
        self.graph = graph or onnx.GraphProto()
        self.inputs = [Output(Node(None, item.name, {})) for item in self.graph.input]
        walk(self.step.scope, self.graph, [(x.name, x) for x in self.inputs])
        self.outputs = [self.step.scope.edge(item.name) for item in self.graph.output]

    def rank(self, output: int) -> int:
        if (dims := dims_of(self.graph.output[output].type)) is None:
            raise Unsupported("a scanned output of unknown rank")
        return len(dims)

    def following(self, new: Sequence[Output], old: Sequence[Output]) -> list[Output]:
        """The new states. Each reads its old one, since a loop's subgraph must have a variable for it."""
        require(len(new) == len(old), f"the body gives {len(new)} of its {len(old)} states")
        return [self.step("_identity_with_attr_like_rhs", *pair) for pair in zip(new, old)]

    def cut(self, heads: Sequence[Output]) -> tuple[Graph, list[Output]]:
        """The subgraph for `heads`, and for each of its variables the input or outer value that it means."""
        # A subgraph may return neither a variable nor one value twice.
        heads = [self.step("_copy", head) for head in heads]
        copies: dict[Output, Output] = {}
        meanings: dict[Node, Output] = {}
        for node in nodes_of(heads):
            if node not in self.step.scope.nodes:
                continue
            for source in node.inputs:
                if source not in copies:
                    copies[source] = Output(Node(None, f"{self.step.name}__input{len(meanings)}", {}))
                    meanings[copies[source].node] = source
            copy = Node(node.op, node.name, node.text, map(copies.__getitem__, node.inputs), node.subgraphs)
            copies.update(zip(node.outputs, copy.outputs))
        graph = tuple(copies[head] for head in heads)
        return graph, [meanings[node] for node in variables_of(nodes_of(graph))]


def _call(step: Step, op: str, graphs: Sequence[Graph], inputs: Sequence[Item], **attrs: Any) -> list[Output]:
    counts = {"num_args": len(graphs) + len(inputs), "num_outputs": len(graphs[-1])}
    return step.several(op, *inputs, subgraphs=graphs, **counts, **attrs)


def _places(items: Sequence[Output], among: Sequence[Output]) -> tuple[int, ...]:
    return tuple(map(among.index, items))


def _stacked(step: Step, body: _Body, output: int, rows: Output) -> Output:
    """A step's 0-d result has one axis here, which the stack of them must lose."""
    return rows if body.rank(output) else step.squeeze(rows, [1])


@reads("If")
def _(step: Step) -> list[Item]:
    branches = [step.get("then_branch"), step.get("else_branch")]
    if (known := step.constant(0)) is not None:  # then the other branch need not even fit
        body = _Body(step, branches[not known.item()])
        step.scope.nodes |= body.step.scope.nodes
        step.scope.types.update(zip(step.node.output, (item.type for item in body.graph.output)))
        return [body.step.scope.lookup(item.name) for item in body.graph.output]
    bodies = [_Body(step, branch) for branch in branches]
    graphs, needs = zip(_Body(step).cut([step[0]]), *(body.cut(body.outputs) for body in bodies))
    inputs = list(dict.fromkeys(source for needed in needs for source in needed))
    places = {f"{part}_input_locs": _places(x, inputs) for part, x in zip(("cond", "then", "else"), needs)}
    return [*_call(step, "_cond", graphs, inputs, **places)]


@reads("Scan")
def _(step: Step) -> list[Output]:
    if step.opset < 9:
        raise Unsupported("the batch axis of opset 8")
    body, count = _Body(step, step.get("body")), len(step.inputs) - step.get("num_scan_inputs")
    states, items, stacked = body.inputs[:count], body.inputs[count:], body.outputs[count:]
    graph, needed = body.cut([*stacked, *body.following(body.outputs[:count], states)])

    sequences: dict[Output, Output] = {}
    axes, backwards = (step.get(f"scan_input_{name}", [0] * len(items)) for name in ("axes", "directions"))
    for position, (item, axis, flip) in enumerate(zip(items, axes, backwards, strict=True), count):
        sequence = step.move(step[position], axis, 0, len(step.dims(position))) if axis else step[position]
        if item in needed:
            sequences[item] = step("reverse", sequence, axis=0) if flip else sequence
    if not sequences:
        raise Unsupported("a body that reads no scanned input")
    captured = [source for source in needed if source not in body.inputs]
    results = _call(
        step,
        "_foreach",
        [graph],
        [*sequences.values(), *step.inputs[:count], *captured],
        num_out_data=len(stacked),
        in_data_locs=_places(list(sequences), needed),
        in_state_locs=_places(states, needed),
        remain_locs=_places(captured, needed),
    )

    outputs = results[len(stacked) :]
    axes, backwards = (step.get(f"scan_output_{name}", [0] * len(stacked)) for name in ("axes", "directions"))
    for position, (rows, axis, flip) in enumerate(zip(results, axes, backwards), count):
        rows = _stacked(step, body, position, step("reverse", rows, axis=0) if flip else rows)
        outputs.append(step.move(rows, 0, axis, body.rank(position) + 1))
    return outputs


@reads("Loop")
def _(step: Step) -> list[Output]:
    body, test, count = _Body(step, step.get("body")), _Body(step), len(step.node.input[2:])
    (turn, running, *_), stacked = body.inputs, body.outputs[1 + count :]
    limit = _ENDLESS if (most := step.constant(0)) is None else min(max(most.item(), 1), _ENDLESS)
    if stacked and limit == _ENDLESS:
        raise Unsupported("scanned outputs, and no fixed limit on the steps")

    # The number of the turn and the condition are two more states. Without a first condition, none counts.
    first = [np.zeros(1, "int64"), step[1] if step.has(1) else np.ones(1, "bool")]
    following = [body.step("_plus_scalar", turn, scalar=1), body.outputs[0] if step.has(1) else running]
    graph, needed = body.cut(
        [*stacked, *body.following([*following, *body.outputs[1 : 1 + count]], body.inputs)]
    )
    holds = (
        test.step("_npi_multiply", running, test.step("_npi_less", turn, step[0])) if step.has(0) else running
    )
    condition, tested = test.cut([holds])
    sources = list(dict.fromkeys([*body.inputs, *tested, *needed]))
    results = _call(
        step,
        "_while_loop",
        [condition, graph],
        [*first, *(step[2 + state] for state in range(count)), *sources[len(body.inputs) :]],
        num_out_data=len(stacked),
        max_iterations=limit,
        cond_input_locs=_places(tested, sources),
        func_input_locs=_places(needed, sources),
        func_var_locs=_places(body.inputs, needed),
    )

    turns, _, *outputs = results[len(stacked) :]
    for position, rows in enumerate(results[: len(stacked)], 1 + count):
        rows = _stacked(step, body, position, rows)
        if step.has(1) or most != limit:  # MXNet fills the rest with zeros, where ONNX leaves it out
            rows = step(
                "_contrib_boolean_mask", rows, step("broadcast_lesser", positions(step, rows, 0), turns)
            )
        outputs.append(rows)
    return outputs
