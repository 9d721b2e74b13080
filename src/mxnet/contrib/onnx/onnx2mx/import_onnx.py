"""An ONNX graph that is already in memory, in MXNet's terms."""

from __future__ import annotations

from typing import Any

from mxnet import symbol
from mxnet._interop import arrays_of
from mxnet.gluon import SymbolBlock
from mxnet.ndarray import NDArray
from remx.interop.model import Model

Checkpoint = tuple[symbol.Symbol, dict[str, NDArray], dict[str, NDArray]]


def as_checkpoint(model: Model) -> Checkpoint:
    graph, arrays = symbol.Symbol(model.graph), arrays_of(model)
    states = {name: arrays.pop(name) for name in graph.list_auxiliary_states() if name in arrays}
    return graph, arrays, states


def as_block(model: Model, ctx: Any) -> SymbolBlock:
    graph = symbol.Symbol(model.graph)
    block = SymbolBlock(list(graph), [symbol.var(name) for name in model.inputs])
    block.collect_params().load_dict(arrays_of(model), ctx, cast_dtype=True, dtype_source="saved")
    return block


def _model(graph: Any, opset_version: int) -> Model:
    from remx.interop.onnx import importing

    return importing.import_graph(graph, opset_version)


class GraphProto:
    """Converts `onnx.GraphProto` messages."""

    def from_onnx(self, graph: Any, opset_version: int) -> Checkpoint:
        """The symbol, the arguments and the auxiliary states."""
        return as_checkpoint(_model(graph, opset_version))

    def graph_to_gluon(self, graph: Any, ctx: Any, opset_version: int) -> SymbolBlock:
        """A block with its parameters on `ctx`."""
        return as_block(_model(graph, opset_version), ctx)

    def get_graph_metadata(self, graph: Any) -> dict[str, list[tuple[Any, ...]]]:
        """(name, shape, ONNX's code of the dtype) per input, and (name, shape) per output. 0 is any size."""
        from remx.interop.onnx.importing import true_inputs

        def entry(item: Any) -> tuple[Any, ...]:
            return item.name, tuple(dim.dim_value for dim in item.type.tensor_type.shape.dim)

        return {
            "input_tensor_data": [
                (*entry(item), item.type.tensor_type.elem_type) for item in true_inputs(graph)
            ],
            "output_tensor_data": list(map(entry, graph.output)),
        }
