"""A trained model, as the converters and the command line take it."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, sparse
from remx.core.dtypes import DType
from remx.core.errors import InvalidValueError, MXNetError
from remx.core.shapes import Partial
from remx.core.state import state
from remx.formats import files, params, symbol_json
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.output_layers import without_output_layers

_SYMBOL_SUFFIX = "-symbol.json"
_PARAMETERS_SUFFIX = re.compile(r"(?:-(\d+))?\.(params|safetensors)$")


@dataclass(frozen=True)
class Model:
    """A graph for prediction. Each of its variables is named in `inputs` or in `parameters`."""

    graph: Graph
    parameters: Mapping[str, Tensor]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    np_shape: bool

    @property
    def variables(self) -> list[Node]:
        return variables_of(nodes_of(self.graph))

    def shapes(self, given: Mapping[str, Partial]) -> dict[Output, Partial]:
        """The shape of every value, as far as the parameters and the `given` inputs settle it."""
        known = {name: tuple(tensor.shape) for name, tensor in self.parameters.items()} | dict(given)
        edges = {Output(node): known.get(node.name) for node in self.variables}
        return infer_shapes(nodes_of(self.graph), edges, self.np_shape)

    def input_dtypes(self, given: Mapping[str, DType]) -> dict[str, DType]:
        """Each input's dtype: as given, or as the parameters demand, or else float32."""
        known = {name: tensor.dtype for name, tensor in self.parameters.items()} | dict(given)
        edges = {Output(node): known.get(node.name) for node in self.variables}
        found = infer_dtypes(nodes_of(self.graph), edges)
        by_name = {edge.name: found.get(edge) for edge in edges}
        return {name: by_name[name] or dtypes.float32 for name in self.inputs}


def _output_names(graph: Graph) -> tuple[str, ...]:
    """Distinct names. A block that is called twice gives both of its nodes the same one."""
    names: list[str] = []
    for head in graph:
        stem = head.name.removesuffix("_output")
        numbered = (f"{stem}_{number}" if number else stem for number in itertools.count())
        names.append(next(name for name in numbered if name not in names))
    return tuple(names)


def assemble(
    graph: Graph,
    arrays: Mapping[str, Any],
    np_shape: bool,
    inputs: Sequence[str] | None = None,
    *,
    as_written: bool = False,
) -> Model:
    """The model of a graph and its arrays, whose names may start with `arg:` or `aux:`.

    The variables without an array are the inputs, unless those are named. Unless the graph is wanted
    `as_written`, its output layers lose their labels.
    """
    outputs = _output_names(graph)
    graph = graph if as_written else without_output_layers(graph)
    names = list(dict.fromkeys(node.name for node in variables_of(nodes_of(graph))))
    stored = {re.sub(r"^(arg|aux):", "", name): array for name, array in arrays.items()}
    parameters = {
        name: sparse.dense(stored[name]) for name in names if name in stored and name not in (inputs or ())
    }
    free = [name for name in names if name not in parameters]
    if inputs is not None and (unbound := [name for name in free if name not in inputs]):
        raise InvalidValueError(f"there is no value for the parameters {', '.join(unbound[:5])}")
    return Model(graph, parameters, tuple(free if inputs is None else inputs), outputs, np_shape)


def read_arrays(path: files.Path) -> dict[str, Any]:
    """The named tensors in a parameter file."""
    entries, names = params.load(path)
    if entries and not names:
        raise MXNetError(f"{files.file_name(path)} holds arrays without names, not parameters")
    return {name: entry.tensor for name, entry in zip(names or (), entries) if entry.tensor is not None}


def read_graph(path: files.Path) -> tuple[Graph, bool]:
    """The graph in a symbol file, and whether it follows NumPy's shape semantics."""
    with files.reading(path) as file:
        text = file.read()
    if (foreign := files.describe_foreign(text[:256])) is not None:
        raise MXNetError(f"{files.file_name(path)} is not a symbol: {foreign}")
    np_shape = state.np_shape or re.search(rb'"is_np_shape"\s*:\s*\[\s*"int"\s*,\s*1', text) is not None
    return symbol_json.loads(text, files.file_name(path), np_shape), np_shape


def find_files(model: files.Path) -> tuple[str, str | None]:
    """The symbol file and the parameter file of a checkpoint, given one of them or their prefix.

    Unless it is named, the second is the latest beside the first, if there is any.
    """
    name = files.file_name(model)
    if (match := _PARAMETERS_SUFFIX.search(name)) and os.path.isfile(name):
        return name[: match.start()] + _SYMBOL_SUFFIX, name
    symbol = name if os.path.isfile(name) or name.endswith(".json") else name + _SYMBOL_SUFFIX
    prefix = symbol.removesuffix(_SYMBOL_SUFFIX).removesuffix(".json")
    found = [
        (int(match[1] or -1), match[2] == "params", path)
        for path in glob.glob(f"{glob.escape(prefix)}*")
        if (match := _PARAMETERS_SUFFIX.fullmatch(path[len(prefix) :]))
    ]
    return symbol, max(found)[2] if found else None


def load(model: files.Path, parameters: files.Path | None = None, *, as_written: bool = False) -> Model:
    """A model from its prefix, one of its two files or an ONNX file.

    One that is wanted `as_written`, to be looked at and not run, may lack its weights.
    """
    if files.file_name(model).endswith(".onnx"):
        from remx.interop.onnx import importing

        if parameters is not None:
            raise InvalidValueError(f"{files.file_name(model)} holds its own parameters")
        return importing.import_model(importing.read(model))
    symbol, latest = find_files(model)
    graph, np_shape = read_graph(symbol)
    if (source := parameters or latest) is None:
        if not as_written:
            raise files.MissingFileError(f"there is no .params or .safetensors file beside {symbol}")
        return assemble(graph, {}, np_shape, as_written=True)
    arrays = read_arrays(source)
    result = assemble(graph, arrays, np_shape, as_written=as_written)
    if arrays and not result.parameters:
        raise unrelated_files(symbol, files.file_name(source))
    return result


def unrelated_files(symbol: str, parameters: str) -> MXNetError:
    """The error for a parameter file that holds nothing of a graph."""
    return InvalidValueError(
        f"no array in {parameters} is named as a variable of {symbol}; "
        "from Gluon, write both with HybridBlock.export"
    )


def relative_error(got: Tensor, want: Tensor) -> float:
    """The largest difference as a share of the largest magnitude; inf if shapes or NaNs differ."""
    if got.shape != want.shape:
        return torch.inf
    got, want = got.detach().double(), want.double()
    equal = (got == want) | (got.isnan() & want.isnan())
    if equal.all():
        return 0.0
    difference = (got - want)[~equal].abs().nan_to_num(torch.inf, torch.inf).max()
    return float(difference / want.nan_to_num(0, 0, 0).abs().max())
