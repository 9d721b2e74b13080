"""From a model to an ONNX file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper

import remx
from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.formats import files
from remx.interop.model import Model
from remx.interop.onnx import converters
from remx.interop.onnx.builder import IR_VERSION, OPSET_IMPORTS, Builder, describe, listing, names_read
from remx.interop.onnx.translation import translate
from remx.interop.onnx.value import Value
from remx.interop.output_layers import OUTPUT_LAYERS
from remx.registry import OPERATORS

_LARGEST_FILE = 2**31 - 2**24  # protobuf's limit, less room for the nodes


def supported_operators() -> list[str]:
    """The operators that can be exported, each under its main name."""
    names = {op.name for op in OPERATORS.values() if converters.covers(op)}
    return sorted(names.union(OUTPUT_LAYERS), key=str.lower)


def export_model(
    model: Model, shapes: Mapping[str, Sequence[int | str | None]], types: Mapping[str, DType]
) -> onnx.ModelProto:
    """The model in prediction mode. In `shapes`, None or a name stands for a size that each call chooses."""
    builder = Builder(model.np_shape, [*model.inputs, *model.parameters])
    outputs = [builder.name(name) for name in model.outputs]
    if any(
        dtype is dtypes.bfloat16 for dtype in [*types.values(), *(x.dtype for x in model.parameters.values())]
    ):
        raise MXNetError("cannot export bfloat16 values to ONNX; cast the model to float32 or float16 first")
    values = {name: builder.parameter(name, x.detach().cpu().numpy()) for name, x in model.parameters.items()}
    declared = []
    for name in model.inputs:
        dims = tuple(size if isinstance(size, int) else None for size in shapes[name])
        values[name] = Value(builder, name, types[name], dims)
        labels = [f"{name}_{axis}" if size is None else size for axis, size in enumerate(shapes[name])]
        declared.append(describe(values[name], labels))

    results = translate(builder, model.graph, [values[node.name] for node in model.variables])
    if builder.missing:
        raise MXNetError(listing("cannot export to ONNX, as there is no converter for:", builder.missing))

    builder.nodes += [
        helper.make_node("Identity", [x.name], [name], name) for x, name in zip(results, outputs)
    ]
    named = [Value(builder, name, x.dtype, x.dims) for x, name in zip(results, outputs)]
    graph = builder.graph("mxnet_converted_model", declared, named)
    read = set[str]().union(*map(names_read, graph.node))
    proto = helper.make_model(
        graph,
        opset_imports=OPSET_IMPORTS,
        ir_version=IR_VERSION,
        producer_name="remx",
        producer_version=remx.__version__,
    )
    # Added last, since `make_model` copies the graph.
    proto.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in builder.constants.items() if name in read
    )
    return proto


def with_inner_shapes(proto: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.shape_inference.infer_shapes(proto, data_prop=True)


def write(proto: onnx.ModelProto, path: files.Path) -> None:
    """Save `proto`. Weights that are too large for one file go to `path` + ".data"."""
    name = files.file_name(path)
    if sum(len(tensor.raw_data) for tensor in proto.graph.initializer) > _LARGEST_FILE:
        with files.replacing(f"{name}.data") as data:
            for tensor in proto.graph.initializer:
                if (length := len(tensor.raw_data)) > 1024:  # runtimes want shapes and axes in the graph
                    location = f"{os.path.basename(name)}.data"
                    onnx.external_data_helper.set_external_data(tensor, location, data.tell(), length)
                    data.write(tensor.raw_data)
                    tensor.ClearField("raw_data")
    with files.replacing(name) as file:
        file.write(proto.SerializeToString())
