"""An ONNX file as a symbol and its parameters."""

from __future__ import annotations

from typing import Any

from mxnet.contrib.onnx.onnx2mx.import_onnx import Checkpoint, GraphProto, as_checkpoint
from remx.formats.files import Path


def import_model(model_file: Path) -> Checkpoint:
    """The symbol, the arguments and the auxiliary states. One error lists every operator that is lacking."""
    from remx.interop.onnx import importing

    return as_checkpoint(importing.import_model(importing.read(model_file)))


def get_model_metadata(model_file: Path) -> dict[str, list[tuple[Any, ...]]]:
    """The inputs and outputs of the file's graph, as `GraphProto.get_graph_metadata` gives them."""
    from remx.interop.onnx import importing

    return GraphProto().get_graph_metadata(importing.read(model_file, weights=False).graph)
