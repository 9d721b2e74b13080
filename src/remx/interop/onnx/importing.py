"""From an ONNX file to a model."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from remx.core.errors import MXNetError, blame
from remx.formats import files
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.model import Model
from remx.interop.onnx import readers  # noqa: F401
from remx.interop.onnx.builder import listing
from remx.interop.onnx.reading import Gap, Scope, dims_of, variable
from remx.interop.onnx.walk import DAMAGE, STANDARD_DOMAINS, walk

_LARGEST_SHAPE = 1024  # elements; inference reads no constant that is larger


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
    return import_model(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]))


def import_model(proto: onnx.ModelProto) -> Model:
    """The model in classic operators, in which a 0-d value has the shape (1,)."""
    opset = max((item.version for item in proto.opset_import if item.domain in STANDARD_DOMAINS), default=1)
    scope, inputs = Scope(opset), true_inputs(proto.graph)
    try:
        graph = _with_shapes(proto)
        scope.values.update(
            (x.name, numpy_helper.to_array(x)) for x in proto.graph.initializer if _is_large(x)
        )
        walk(scope, graph, [(item.name, _input(item)) for item in inputs])
        heads = tuple(scope.edge(item.name) for item in graph.output)
    except (*DAMAGE, onnx.shape_inference.InferenceError) as error:
        raise blame("cannot import the ONNX model", error) from error
    if missing := _needed(scope.gaps, heads):
        raise MXNetError(listing("cannot import the ONNX model, as there is no converter for:", missing))
    names = [node.name for node in variables_of(nodes_of(heads))]
    parameters = {
        name: torch.from_numpy(np.array(scope.arrays[name], order="C"))
        for name in names
        if name in scope.arrays
    }
    outputs = tuple(item.name for item in graph.output)
    return Model(heads, parameters, tuple(item.name for item in inputs), outputs, np_shape=False)


def _is_large(tensor: onnx.TensorProto) -> bool:
    return math.prod(tensor.dims) > _LARGEST_SHAPE


def _with_shapes(proto: onnx.ModelProto) -> onnx.GraphProto:
    """The graph with inferred types. Large weights count as inputs, since inference takes 2 GB at most."""
    whole = proto.graph
    weights = [
        helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in whole.initializer if _is_large(x)
    ]
    small = [tensor for tensor in whole.initializer if not _is_large(tensor)]
    graph = helper.make_graph(
        whole.node, whole.name, [*true_inputs(whole), *weights], whole.output, small, None, whole.value_info
    )
    light = helper.make_model(graph, opset_imports=proto.opset_import, functions=proto.functions)
    return onnx.shape_inference.infer_shapes(light, data_prop=True).graph


def _input(item: onnx.ValueInfoProto) -> Output:
    dtype = helper.tensor_dtype_to_np_dtype(item.type.tensor_type.elem_type or onnx.TensorProto.FLOAT)
    return variable(item.name, dims_of(item.type), dtype)


def _needed(gaps: Mapping[Node, Gap], heads: Graph) -> dict[str, list[str]]:
    reached = set(nodes_of(heads))
    missing: dict[str, list[str]] = {}
    for gap, (reason, sources) in reversed(list(gaps.items())):
        if gap in reached:
            missing.setdefault(reason, []).insert(0, gap.name)
            reached.update(nodes_of([source for source in sources if source.node not in reached]))
    return missing
