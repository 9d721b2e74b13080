"""`remx inspect`: a model's layers, shapes and parameters."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remx.cli._options import Report, add_model_command, table
from remx.core.errors import MXNetError

if TYPE_CHECKING:
    from remx.interop.model import Model

_EXAMPLES = """examples:
  remx inspect resnet --shape 1,3,224,224
  remx inspect resnet-symbol.json --plot resnet.svg

The exit status is 0, or 2 if the model cannot be read or the shapes do not fit it."""


def add_to(commands: Any) -> None:
    add = add_model_command(
        commands,
        "inspect",
        _inspect,
        help="list a model's layers, shapes and parameters",
        description="List each layer with its output shapes and the number of parameters that it brings in.\n"
        "A symbol file is enough. Sizes that cannot be inferred without --shape show as ?.",
        epilog=_EXAMPLES,
    )
    add("--plot", type=Path, metavar="FILE", help="draw the graph: .svg, .png, .pdf, or .dot for the source")


def _inspect(options: argparse.Namespace) -> Report:
    from remx.cli._session import Session
    from remx.core import dtypes
    from remx.core.shapes import describe
    from remx.graph.symbolic import Output, nodes_of
    from remx.interop.model import load

    model = load(options.model, options.params, as_written=True)
    if not model.parameters:  # then only its name tells an input from a weight
        given = {name for name, _ in options.shape}
        chosen = [name for name in model.inputs if name in given or name.startswith("data")]
        labels = [name for name in model.inputs if name.endswith("label") and name not in chosen]
        model = replace(model, inputs=(*(chosen or model.inputs[:1]), *labels))
    session = Session(model, options)
    shapes = {name: session.shape(name) for name in session.sizes}
    found = model.shapes(shapes)
    variables = {node.name: found.get(Output(node)) for node in model.variables}

    layers, counted = [], set(model.inputs)
    for node in nodes_of(model.graph):
        if node.op is not None:
            new = {x.node.name for x in node.inputs if x.node.op is None} - counted
            counted |= new
            layers.append(
                {
                    "name": node.name,
                    "operator": node.op.name,
                    "inputs": [source.node.name for source in node.inputs],
                    "shapes": [found.get(output) for output in node.outputs],
                    "parameters": _count([variables[name] for name in new]),
                }
            )
    weights = {name: dims for name, dims in variables.items() if name not in model.inputs}
    facts: dict[str, Any] = {
        "inputs": [
            {"name": name, "shape": variables.get(name), "dtype": dtypes.name(session.dtypes[name])}
            for name in model.inputs
        ],
        "outputs": [
            {"name": name, "shape": found.get(head)} for name, head in zip(model.outputs, model.graph)
        ],
        "layers": layers,
        "parameters": [{"name": name, "shape": dims} for name, dims in weights.items()],
        "parameter_count": _count(list(weights.values())),
    }
    rows = [("layer", "operator", "output", "parameters")] + [
        (x["name"], x["operator"], " ".join(map(describe, x["shapes"])), _spelled(x["parameters"]))
        for x in facts["layers"]
    ]
    lines = [f"input {x['name']}: {x['dtype']} {describe(x['shape'])}" for x in facts["inputs"]]
    lines += [table(rows), *(f"output {x['name']}: {describe(x['shape'])}" for x in facts["outputs"])]
    lines.append(f"{len(layers)} layers, {_spelled(facts['parameter_count'])} parameters")
    if options.plot:
        known = {name: dims for name, dims in variables.items() if dims and None not in dims}
        _plot(model, known if len(known) == len(variables) else None, options.plot)
    return Report(facts, "\n".join(lines))


def _count(shapes: list[Any]) -> int | None:
    return None if any(dims is None or None in dims for dims in shapes) else sum(map(math.prod, shapes))


def _spelled(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _plot(model: Model, shapes: dict[str, Any] | None, path: Path) -> None:
    import mxnet as mx
    from remx.formats import files

    if path.suffix not in (".svg", ".png", ".pdf", ".dot"):
        raise MXNetError(f"cannot draw {path}: its name must end in .svg, .png, .pdf or .dot")
    try:
        with mx.np_shape(model.np_shape):
            picture = mx.viz.plot_network(mx.sym.Symbol(model.graph), title=path.stem, shape=shapes)
        data = picture.source.encode() if path.suffix == ".dot" else picture.pipe(format=path.suffix[1:])
    except (ImportError, RuntimeError) as error:  # the package graphviz, or its program dot
        raise MXNetError(f"cannot draw {path}: {error}") from error
    with files.replacing(path) as file:
        file.write(data)
