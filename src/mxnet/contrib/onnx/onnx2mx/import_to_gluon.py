"""An ONNX file as a Gluon block."""

from __future__ import annotations

from typing import Any

from mxnet.contrib.onnx.onnx2mx.import_onnx import as_block
from mxnet.gluon import SymbolBlock
from remx.formats.files import Path


def import_to_gluon(model_file: Path, ctx: Any) -> SymbolBlock:
    """A block that takes the file's inputs in their order, with its parameters on `ctx`."""
    from remx.interop.onnx import importing

    return as_block(importing.import_model(importing.read(model_file)), ctx)
