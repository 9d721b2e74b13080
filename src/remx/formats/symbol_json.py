"""Symbol JSON, from MXNet 0.8 on. Files are written as 1.9.1 writes them."""

import json
from collections.abc import Sequence
from typing import Any

from remx.core.errors import MXNetError, blame, require
from remx.core.shapes import from_edge, to_edge
from remx.graph.symbolic import Graph, Node, Output, nodes_of
from remx.registry import Ints, Op, lookup
from remx.registry.attributes import parser

_VERSION = 10901
_OLDEST = 800
# Once plain attributes, later spelled `__key__`.
HINTS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")


def dumps(heads: Sequence[Output], np_shape: bool) -> str:
    graph = _encode(heads)
    graph["attrs"] = {"mxnet_version": ["int", _VERSION]} | ({"is_np_shape": ["int", 1]} if np_shape else {})
    return json.dumps(graph, indent=2)


def _encode(heads: Sequence[Output]) -> dict[str, Any]:
    nodes = nodes_of(heads)
    ids = {node: position for position, node in enumerate(nodes)}
    records, rows = [], [0]
    for node in nodes:
        record: dict[str, Any] = {"op": "null" if node.op is None else node.op.name, "name": node.name}
        if node.text:
            record["attrs"] = dict(sorted(node.text.items()))
        state = node.op.state_positions(node.attrs) if node.op else ()
        record["inputs"] = [[ids[x.node], x.position, int(i in state)] for i, x in enumerate(node.inputs)]
        if node.subgraphs:
            record["subgraphs"] = [_encode(subgraph) for subgraph in node.subgraphs]
        records.append(record)
        rows.append(rows[-1] + len(node.outputs))
    return {
        "nodes": records,
        "arg_nodes": [ids[node] for node in nodes if node.op is None],
        "node_row_ptr": rows,
        "heads": [[ids[head.node], head.position, 0] for head in heads],
    }


def loads(text: str | bytes, subject: str = "symbol JSON", np_shape: bool = False) -> Graph:
    """The graph in `text`, upgraded to today's conventions. Errors start with `subject`.

    With `np_shape`, the unknown sizes in a file from outside NumPy shape semantics become -1.
    """
    try:
        graph = json.loads(text)
        require(isinstance(graph, dict), "the top level is not an object")
        attributes = graph.get("attrs", {})
        heads = _decode(graph, int(attributes.get("mxnet_version", ("int", _OLDEST))[1]))
        if np_shape and not attributes.get("is_np_shape", ("int", 0))[1]:
            _respell_unknown_sizes(heads)
        return heads
    except MXNetError as error:
        raise blame(subject, error) from None
    except KeyError as error:
        raise MXNetError(f"{subject}: not a symbol, as {error} is missing") from None
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise MXNetError(f"{subject}: not a symbol: {error}") from None


def _respell_unknown_sizes(heads: Graph) -> None:
    for node in nodes_of(heads):
        if (shape := parser(Ints | None)[0](node.text.get("__shape__"))) is not None and not all(
            shape or (0,)
        ):
            node.text["__shape__"] = str(to_edge(from_edge(shape, np_shape=False), np_shape=True))
        for subgraph in node.subgraphs:
            _respell_unknown_sizes(subgraph)


def _decode(graph: dict[str, Any], version: int) -> Graph:
    nodes: list[Node] = []

    def output(entry: Sequence[int]) -> Output:
        index, position = entry[:2]
        require(0 <= index < len(nodes), f"node {index} is used before it is defined")
        require(0 <= position < len(nodes[index].outputs), f"{nodes[index]!r} has no output {position}")
        return Output(nodes[index], position)

    for record in graph["nodes"]:
        name = record["name"]
        require(isinstance(name, str), f"the name of node {len(nodes)} is not text")
        text = {}
        for section in ("param", "attr", "attrs"):
            text.update({key: str(value) for key, value in record.get(section, {}).items()})
        text = {f"__{key}__" if key in HINTS else key: value for key, value in text.items()}
        try:
            if record["op"] == "null":
                nodes.append(Node(None, name, text))
            else:
                inputs = list(map(output, record["inputs"]))
                subgraphs = [_decode(subgraph, version) for subgraph in record.get("subgraphs", ())]
                nodes.append(_upgraded(lookup(record["op"]), name, text, inputs, subgraphs, version))
        except MXNetError as error:
            raise blame(f"node {name!r}", error) from None
    require(graph["heads"], "the graph has no outputs")
    return tuple(map(output, graph["heads"]))


def _upgraded(
    op: Op, name: str, text: dict[str, str], inputs: list[Output], subgraphs: list[Graph], version: int
) -> Node:
    for_inputs = {
        (key.removesuffix(f"_{hint}"), f"__{hint}__"): text.pop(key)
        for key in list(text)
        for hint in HINTS
        if key.endswith(f"_{hint}") and key.removesuffix(f"_{hint}") in op.schema.inputs
    }
    if version < 905 and op.name in ("argmax", "argmin") and text.get("axis") == "-1":
        del text["axis"]  # it meant all axes
    if op.count is not None:
        text.setdefault(op.count, str(len(inputs)))
        require(text[op.count] == str(len(inputs)) or op.inputs, f"{op.count} is not the number of inputs")
    names = list(op.input_names(Node(op, name, text, (), subgraphs).attrs))
    if version < 900:  # auxiliary states were not stored
        inputs += [Output(Node(None, f"{name}_{missing}", text)) for missing in names[len(inputs) :]]
    require(len(inputs) == len(names), f"{op.name} takes ({', '.join(names)}), but has {len(inputs)} inputs")
    for input_name, source in zip(names, inputs):
        if source.node.op is None:
            source.node.text.update(
                {key: value for (at, key), value in for_inputs.items() if at == input_name}
            )
            if version < 904 and input_name in op.initial:
                source.node.text.setdefault("__init__", op.initial[input_name])
    return Node(op, name, text, inputs, subgraphs)
