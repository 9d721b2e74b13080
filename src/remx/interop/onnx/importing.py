"""From an ONNX file to a model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import numpy_helper

from remx.core.errors import MXNetError, blame
from remx.formats import files
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.model import Model
from remx.interop.onnx import readers  # noqa: F401
from remx.interop.onnx.builder import Unsupported, listing
from remx.interop.onnx.reading import READERS, Item, Scope, Step, dims_of, variable
from remx.registry.signature import FAILURES

_STANDARD = ("", "ai.onnx")


def read(path: files.Path, *, weights: bool = True) -> onnx.ModelProto:
    name = files.file_name(path)
    with files.reading(name) as file:
        data = file.read()
    try:
        proto = onnx.load_model_from_string(data)
        if not proto.graph.output:
            raise ValueError("it holds no graph")
        if weights:
            onnx.load_external_data_for_model(proto, os.path.dirname(name))
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        cause = files.describe_foreign(data[:256]) or error
        raise MXNetError(f"cannot load {name} as an ONNX model: {cause}") from None
    return proto


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [item for item in graph.input if item.name not in weights]


def import_graph(graph: onnx.GraphProto, opset: int) -> Model:
    return import_model(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)]))


def import_model(proto: onnx.ModelProto) -> Model:
    """The model in classic operators, in which a 0-d value has the shape (1,)."""
    opset = max((item.version for item in proto.opset_import if item.domain in _STANDARD), default=1)
    try:
        graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    except (ValueError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise MXNetError(f"cannot import the ONNX model: {error}") from None
    scope = Scope(opset, {item.name: item.type for item in (*graph.value_info, *graph.input, *graph.output)})
    scope.values.update((tensor.name, numpy_helper.to_array(tensor)) for tensor in graph.initializer)
    inputs = true_inputs(graph)
    for item in inputs:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(
            item.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
        )
        scope.values[item.name] = variable(item.name, dims_of(item.type), dtype)

    # A node without a counterpart becomes a variable, and counts only if an output turns out to need it.
    gaps: dict[Node, tuple[str, Graph]] = {}
    for node in graph.node:
        step = Step(scope, node)
        try:
            results = _results(step)
            if any(node.output[len(results) :]):
                raise Unsupported(f"more than {len(results)} outputs")
        except Unsupported as error:
            gap = Node(None, step.name, {})
            sources = tuple(x for name in node.input if isinstance(x := scope.values.get(name), Output))
            gaps[gap] = node.op_type + (f", with {error}" if str(error) else ""), sources
            results = [Output(gap)] * len(node.output)
        except (*FAILURES, KeyError) as error:
            raise blame(f"ONNX node {step.name!r} ({node.op_type})", error) from error
        scope.values.update(zip(node.output, results))

    heads = tuple(scope.edge(item.name) for item in graph.output)
    if missing := _needed(gaps, heads):
        raise MXNetError(listing("cannot import the ONNX model, as there is no converter for:", missing))
    names = [node.name for node in variables_of(nodes_of(heads))]
    parameters = {
        name: torch.from_numpy(np.array(scope.arrays[name], order="C"))
        for name in names
        if name in scope.arrays
    }
    outputs = tuple(item.name for item in graph.output)
    return Model(heads, parameters, tuple(item.name for item in inputs), outputs, np_shape=False)


def _results(step: Step) -> Sequence[Item]:
    node = step.node
    if node.domain not in _STANDARD:
        raise Unsupported(f"the domain {node.domain!r}")
    if (folded := _folded(step)) is not None:
        return folded
    if node.op_type not in READERS:
        raise Unsupported
    results = READERS[node.op_type](step)
    step.require_all_read()
    return results if isinstance(results, list) else [results]


def _folded(step: Step) -> list[np.ndarray] | None:
    """The outputs of a node whose inputs are all constants."""
    node = step.node
    feed = {name: step.scope.lookup(name) for name in node.input if name}
    varies = node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan"))
    if varies or not all(isinstance(value, np.ndarray) for value in feed.values()):
        return None
    from onnx.reference import ReferenceEvaluator  # slow to import

    wanted = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    alone = onnx.helper.make_graph([node], "folded", [], wanted)
    try:
        return list(map(np.asarray, ReferenceEvaluator(alone, {"": step.opset}).run(None, feed)))
    except (NotImplementedError, RuntimeError, TypeError):
        return None  # the reference lacks many old versions of operators


def _needed(gaps: Mapping[Node, tuple[str, Graph]], heads: Graph) -> dict[str, list[str]]:
    reached = set(nodes_of(heads))
    missing: dict[str, list[str]] = {}
    for gap, (reason, sources) in reversed(list(gaps.items())):
        if gap in reached:
            missing.setdefault(reason, []).insert(0, gap.name)
            reached.update(nodes_of([source for source in sources if source.node not in reached]))
    return missing
