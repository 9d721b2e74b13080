"""`export_model`, in MXNet's terms. The package `onnx` is imported only when it is called."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet._interop import tensors_of
from mxnet.symbol import Symbol
from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.graph.symbolic import nodes_of, variables_of
from remx.interop import model as models

Shapes = Sequence[Sequence[int | str | None]]


def export_model(
    sym: Any,
    params: Any,
    in_shapes: Shapes | None = None,
    in_types: Any = np.float32,
    onnx_file_path: Any = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Shapes | None = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Shapes | None = None,
) -> Any:
    """Write a model for prediction to `onnx_file_path`, and return that path.

    `sym` is a symbol or its file, and `params` a dict of arrays, a pair of dicts, or their file. The inputs
    are the variables that `params` lacks, in the symbol's order; labels of output layers are not needed.
    `in_shapes` and `in_types` have one item for each, or one dtype may serve all. `input_shape` and
    `input_type` are their older names.

    With `dynamic`, a None in `dynamic_input_shapes` is a size that each call chooses, and a string is one
    with that name. Without those shapes all sizes are. `run_shape_inference` stores inner shapes too.

    >>> export_model("net-symbol.json", "net-0000.params", [(1, 3, 224, 224)], onnx_file_path="net.onnx",
    ...              dynamic=True, dynamic_input_shapes=[("batch", 3, 224, 224)])
    """
    from remx.interop.onnx import exporting

    if isinstance(sym, Symbol):
        graph, np_shape = sym._heads, sym._np_shape
    elif isinstance(sym, str | os.PathLike):
        graph, np_shape = models.read_graph(sym)
    else:
        raise InvalidValueError(
            f"export_model: sym must be a symbol or a file, but is a {type(sym).__name__}"
        )
    arrays = models.read_arrays(params) if isinstance(params, str | os.PathLike) else tensors_of(params)
    model = models.assemble(graph, arrays, np_shape)
    labelled = [x.name for x in variables_of(nodes_of(graph)) if x.name not in model.parameters]

    def by_input(argument: str, items: Any) -> Mapping[str, Any]:
        for names in (model.inputs, labelled):
            if isinstance(items, Sequence) and len(items) == len(names):
                return {name: item for name, item in zip(names, items) if name in model.inputs}
        raise InvalidValueError(
            f"export_model: {argument} needs one item for each variable that params lacks "
            f"({', '.join(model.inputs)}), but is {items!r}"
        )

    if dynamic_input_shapes is not None and not dynamic:
        warnings.warn("export_model: dynamic_input_shapes has no effect without dynamic=True", stacklevel=2)
    shapes = in_shapes if input_shape is None else input_shape
    if dynamic and dynamic_input_shapes is not None:
        sizes = {
            name: _sizes(item)
            for name, item in by_input("dynamic_input_shapes", dynamic_input_shapes).items()
        }
    else:
        sizes = {name: _sizes(item) for name, item in by_input("in_shapes", shapes).items()}
        sizes = {name: [None] * len(item) if dynamic else item for name, item in sizes.items()}
    types = in_types if input_type is None else input_type
    types = by_input("in_types", types if isinstance(types, list | tuple) else [types] * len(model.inputs))

    proto = exporting.export_model(model, sizes, {name: dtypes.parse(item) for name, item in types.items()})
    exporting.write(exporting.with_inner_shapes(proto) if run_shape_inference else proto, onnx_file_path)
    if verbose:
        logging.info("Wrote %d ONNX nodes to %s", len(proto.graph.node), onnx_file_path)
    return onnx_file_path


def _sizes(shape: Any) -> list[int | str | None]:
    if isinstance(shape, Sequence) and not isinstance(shape, str):
        sizes = [int(size) if isinstance(size, np.integer) else size for size in shape]
        if all(
            size is None or isinstance(size, str) or (isinstance(size, int) and size >= 0) for size in sizes
        ):
            return sizes
    raise InvalidValueError(f"export_model: a shape must be a tuple of sizes, but one is {shape!r}")


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """The operators that can be exported. Files are of opset 18, so for an older one there are none."""
    from remx.interop.onnx import builder, exporting

    return exporting.supported_operators() if opset_version is None or opset_version >= builder.OPSET else []
