"""Symbol JSON, from MXNet 0.8 on. Files are written as 1.9.1 writes them."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from remx.core.errors import MXNetError, blame, require
from remx.core.shapes import from_edge, to_edge
from remx.formats import files, numpy_spelling
from remx.formats.loading import without_collection
from remx.graph.symbolic import Graph, Node, Output, nodes_of
from remx.registry import Ints, Op, lookup
from remx.registry.attributes import parser

_VERSION = 10901
_OLDEST = 800
_ARRAY_MAGICS = (b"\x12\x01\0\0", b"PK\x03\x04", b"\x93NUMPY")
# What Python raises where JSON has another structure than a graph's.
_MALFORMED = (MXNetError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
# Once plain attributes, later spelled `__key__`.
HINTS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")

MAX_NESTING = 32  # of subgraphs
MAX_OUTPUTS = 10_000_000  # of all nodes together


def dumps(heads: Sequence[Output], np_shape: bool) -> str:
    graph = _encode(heads)
    graph["attrs"] = {"mxnet_version": ["int", _VERSION]} | ({"is_np_shape": ["int", 1]} if np_shape else {})
    # MXNet's parser knows no \u escapes, so they are left for what UTF-8 cannot hold.
    return json.dumps(graph, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _encode(heads: Sequence[Output]) -> dict[str, Any]:
    nodes = nodes_of(heads)
    ids = {node: position for position, node in enumerate(nodes)}
    records, rows = [], [0]
    for node in nodes:
        name, text = ("null", node.text) if node.op is None else numpy_spelling.written(node.op, node.text)
        record: dict[str, Any] = {"op": name, "name": node.name}
        if text:
            record["attrs"] = dict(sorted(text.items()))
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


def load(path: files.Path, np_shape: bool = False) -> Graph:
    """`loads` for the file at `path`."""
    with files.reading(path) as file:
        data = file.read()
    name = files.file_name(path)
    if data.startswith(_ARRAY_MAGICS):
        raise MXNetError(f"{name}: not a symbol: it holds arrays, which mx.nd.load opens")
    if foreign := files.describe_foreign(data[:256]):
        raise MXNetError(f"{name}: not a symbol: {foreign}")
    return loads(data, name, np_shape)


@without_collection()
def loads(text: str | bytes, subject: str = "symbol JSON", np_shape: bool = False) -> Graph:
    """The graph in `text`, upgraded to today's conventions. Errors start with `subject`.

    With `np_shape`, the unknown sizes in a file from outside NumPy shape semantics become -1.
    """
    try:
        graph = json.loads(text, strict=False)  # MXNet writes most control characters as they are
        require(isinstance(graph, dict), "the top level is not an object")
        attributes = graph.get("attrs", {})
        heads = _Decoder(int(attributes.get("mxnet_version", ("int", _OLDEST))[1])).graph(graph, depth=0)
        if np_shape and not attributes.get("is_np_shape", ("int", 0))[1]:
            _respell_unknown_sizes(heads)
        return heads
    except RecursionError:
        raise MXNetError(f"{subject}: not a symbol: its brackets are nested too deeply") from None
    except _MALFORMED as error:
        raise _restated(subject, "not a symbol", error) from None


def _restated(subject: str, verdict: str, error: Exception) -> MXNetError:
    if isinstance(error, MXNetError):
        return blame(subject, error)
    cause = f"{error} is missing" if isinstance(error, KeyError) else error
    return MXNetError(f"{subject}: {verdict}: {cause}")


def _respell_unknown_sizes(heads: Graph) -> None:
    for node in nodes_of(heads):
        if (shape := parser(Ints | None)[0](node.text.get("__shape__"))) is not None and not all(
            shape or (0,)
        ):
            node.text["__shape__"] = str(to_edge(from_edge(shape, np_shape=False), np_shape=True))
        for subgraph in node.subgraphs:
            _respell_unknown_sizes(subgraph)


class _Decoder:
    """Builds the graphs of one file, which the release numbered `version` wrote."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.outputs_left = MAX_OUTPUTS

    def graph(self, graph: dict[str, Any], depth: int) -> Graph:
        require(depth <= MAX_NESTING, f"subgraphs are nested more than {MAX_NESTING} deep")
        nodes: list[Node] = []
        counts: list[int] = []

        def output(entry: Sequence[int]) -> Output:
            index, position = entry[:2]
            if not 0 <= index < len(nodes):
                raise MXNetError(f"node {index} is used before it is defined")
            if type(position) is not int or not 0 <= position < counts[index]:
                raise MXNetError(f"{nodes[index]!r} has no output {position}")
            return Output(nodes[index], position)

        for record in graph["nodes"]:
            name = record.get("name") if isinstance(record, dict) else None
            if not isinstance(name, str):
                raise MXNetError(f"node {len(nodes)} has no name")
            try:
                node = self._node(record, output, depth)
                counts.append(1 if node.op is None else len(node.op.output_names(node.attrs)))
            except _MALFORMED as error:
                raise _restated(f"node {name!r}", "malformed", error) from None
            nodes.append(node)
            self.outputs_left -= counts[-1]
            if self.outputs_left < 0:
                raise MXNetError(f"the nodes have more than {MAX_OUTPUTS} outputs, which is the limit")
        for index in graph.get("arg_nodes", ()):
            if not 0 <= index < len(nodes):
                raise MXNetError(f"arg_nodes names node {index}, but there are {len(nodes)}")
        require(graph["heads"], "the graph has no outputs")
        return tuple(map(output, graph["heads"]))

    def _node(self, record: dict[str, Any], output: Callable[[Any], Output], depth: int) -> Node:
        text = {
            f"__{key}__" if key in HINTS else key: str(value)
            for section in ("param", "attr", "attrs")
            if section in record
            for key, value in record[section].items()
        }
        if record["op"] == "null":
            return Node(None, record["name"], text)
        inputs = list(map(output, record["inputs"]))
        subgraphs = [self.graph(subgraph, depth + 1) for subgraph in record.get("subgraphs", ())]
        name, text = numpy_spelling.read(record["op"], text)
        return _upgraded(lookup(name), record["name"], text, inputs, subgraphs, self.version)


def _upgraded(
    op: Op, name: str, text: dict[str, str], inputs: list[Output], subgraphs: list[Graph], version: int
) -> Node:
    for_inputs = {
        (key.removesuffix(f"_{hint}"), f"__{hint}__"): text.pop(key)
        for key in list(text)
        if key.endswith(HINTS)
        for hint in HINTS
        if key.endswith(f"_{hint}") and key.removesuffix(f"_{hint}") in op.schema.inputs
    }
    if version < 905 and op.name in ("argmax", "argmin") and text.get("axis") == "-1":
        del text["axis"]  # it meant all axes
    if version >= 20000:  # it spells out every default, even of attributes that came after 1.9
        text = {key: value for key, value in text.items() if value != "None" or _takes(op, key)}
    if op.count is not None:
        text.setdefault(op.count, str(len(inputs)))
        require(text[op.count] == str(len(inputs)) or op.inputs, f"{op.count} is not the number of inputs")
    node = Node(op, name, text, inputs, subgraphs)
    names = list(op.input_names(node.attrs))
    if version < 900 and len(inputs) < len(names):  # auxiliary states were not stored
        require(len(names) <= len(op.schema.inputs), f"{op.name} lacks {len(names) - len(inputs)} inputs")
        inputs += [Output(Node(None, f"{name}_{missing}", text)) for missing in names[len(inputs) :]]
        node = Node(op, name, text, inputs, subgraphs)
    if len(inputs) != len(names):
        raise MXNetError(f"{op.name} takes ({', '.join(names[:20])}), but has {len(inputs)} inputs")
    op.state_positions(node.attrs)  # which checks how subgraphs are wired
    for input_name, source in zip(names, inputs):
        if source.node.op is None:
            source.node.text.update(
                {key: value for (at, key), value in for_inputs.items() if at == input_name}
            )
            if version < 904 and input_name in op.initial:
                source.node.text.setdefault("__init__", op.initial[input_name])
    return node


def _takes(op: Op, key: str) -> bool:
    return op.schema.open_ended or key in op.schema.attributes or key.startswith("__")
