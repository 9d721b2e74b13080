"""A symbol as a table, or as a Graphviz drawing."""

import itertools
import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from mxnet._optional import optional_import
from mxnet.symbol import Symbol
from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.graph.symbolic import Node, Output, auxiliary_of, nodes_of
from remx.registry.attributes import to_text

_PARAMETER_ENDINGS = (
    "_weight", "_bias", "_beta", "_gamma", "_moving_var", "_moving_mean", "_running_var", "_running_mean",
)  # fmt: skip
_PARAMETER_INPUTS = ("weight", "bias", "gamma", "beta", "parameters")
_VARIABLE_COLOR, _OTHER_COLOR = "#a6dcc8", "#e3dcef"
# For an operator: its colour, and the attributes in its label.
_STYLES = {
    "Convolution": ("#f4a69a", ("kernel", "stride", "num_filter")),
    "Deconvolution": ("#f4a69a", ("kernel", "stride", "num_filter")),
    "FullyConnected": ("#f4a69a", ("num_hidden",)),
    "Activation": ("#f8efa8", ("act_type",)),
    "LeakyReLU": ("#f8efa8", ("act_type",)),
    "Pooling": ("#9cc3e4", ("pool_type", "kernel", "stride")),
    "BatchNorm": ("#c5bfe6", ()),
    "Concat": ("#f7c588", ()),
    "Custom": (_OTHER_COLOR, ("op_type",)),
}


def _nodes(symbol: Any) -> list[Node]:
    if not isinstance(symbol, Symbol):
        raise TypeError(f"expected a Symbol, but got {type(symbol).__name__}")
    return nodes_of(symbol._heads)


def _inferred(symbol: Symbol, what: str, given: Mapping[str, Any] | None) -> dict[Output, Any]:
    """The shape or the type of every value, or of none if nothing is `given`."""
    if given is None:
        return {}
    internals = symbol.get_internals()
    if (found := getattr(internals, f"infer_{what}")(**given)[1]) is None:
        raise InvalidValueError(f"the {what}s {dict(given)} do not settle those of the whole graph")
    return dict(zip(internals._heads, found))


def _printable(text: str) -> str:
    """`text` with control characters spelled out: a name from a model file must not steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _sample_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape[1:]))


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Any] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with its output shape, its number of trained values and the layers before it.

    Shapes and numbers need the inputs' `shape`s, by name. `positions` are where the columns end, in
    characters or as fractions of `line_length`.
    """
    nodes, shapes = _nodes(symbol), _inferred(symbol, "shape", shape)
    ends = [int(end * line_length if positions[-1] <= 1 else end) for end in positions]
    widths = [end - start for start, end in itertools.pairwise([0, *ends])]
    trained = {
        source.node
        for node in nodes
        if node.op is not None
        for role, source in zip(node.op.input_names(node.attrs), node.inputs)
        if source.node.op is None and role in _PARAMETER_INPUTS
    }
    hidden = trained | auxiliary_of(nodes)

    def row(*cells: Any) -> str:
        return "".join(f"{_printable(str(cell))[: width - 1]:{width}}" for cell, width in zip(cells, widths))

    def size(variables: Any) -> int:
        return sum(math.prod(shapes.get(Output(variable), (0,))) for variable in variables)

    layers = []
    for node in (node for node in nodes if node not in hidden):
        sources = [source.node for source in node.inputs]
        first, *others = [source.name for source in sources if source not in hidden] or [""]
        title = f"{node.name}({'null' if node.op is None else node.op.name})"
        line = row(title, _sample_shape(shapes.get(Output(node), ())), size(trained & {*sources}), first)
        layers.append("\n".join([line, *(row("", "", "", name) for name in others)]))
    thin, thick = "_" * line_length, "=" * line_length
    head = row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    body = f"\n{thin}\n".join(layers)
    print(thin, head, thick, body, thick, f"Total params: {size(trained)}", thin, sep="\n")


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Any] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """The graph as a `graphviz.Digraph`, whose `render` and `view` draw it.

    With the inputs' `shape`s or `dtype`s by name, each edge shows those of its value. `node_attrs` are
    Graphviz attributes for all nodes.
    """
    graphviz = optional_import("graphviz", "plot_network")
    nodes = _nodes(symbol)
    shapes, types = _inferred(symbol, "shape", shape), _inferred(symbol, "type", dtype)
    if repeated := [name for name, count in Counter(node.name for node in nodes).items() if count > 1]:
        names = _printable(", ".join(repeated))
        warnings.warn(f"There are multiple variables with the same name in your graph: {names}", stacklevel=2)

    def label(*lines: str) -> Any:
        # A name from a model file must not be read as markup, an entity, or one of Graphviz's escapes.
        escaped = (graphviz.escape(_printable(line).replace("&", "&amp;")) for line in lines)
        return graphviz.nohtml("\\n".join(escaped))

    hidden = {node for node in nodes if node.op is None and node.name.endswith(_PARAMETER_ENDINGS)}
    # Nodes go by number: names can repeat, and a colon in one would be taken for a port.
    shown = {node: f"node{i}" for i, node in enumerate(nodes) if not (hide_weights and node in hidden)}
    drawing = graphviz.Digraph(name=graphviz.escape(title), format=save_format, graph_attr={"rankdir": "BT"})
    for node, key in shown.items():
        if node.op is None:
            lines, look = [node.name], {"shape": "oval", "fillcolor": _VARIABLE_COLOR}
        else:
            color, keys = _STYLES.get(node.op.name, (_OTHER_COLOR, ()))
            details = [f"{name}={to_text(getattr(node.attrs, name))}" for name in keys if name in node.text]
            lines, look = [node.op.name, node.name, *details], {"shape": "box", "fillcolor": color}
        drawing.node(key, **{"label": label(*lines), "style": "filled", **look, **(node_attrs or {})})
        for source in (source for source in node.inputs if source.node in shown):
            notes = [_sample_shape(shapes[source])] if shapes else []
            notes += [f"({dtypes.name(dtypes.parse(types[source]))})"] if types else []
            drawing.edge(shown[source.node], key, label=label("".join(notes)))
    return drawing
