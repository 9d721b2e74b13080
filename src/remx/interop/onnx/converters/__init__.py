"""One converter per operator, in files that mirror `remx.ops`. Importing this package registers them."""

from __future__ import annotations

from remx.interop.onnx import formulas
from remx.interop.onnx.converters import (  # noqa: F401
    activation,
    control,
    convolution,
    creation,
    detection,
    diagonal,
    index,
    normalization,
    numpy,
    order,
    product,
    recurrent,
    reduce,
    resize,
    shape,
    sliding_window,
)
from remx.interop.onnx.translation import CONVERTERS
from remx.registry import Op, PointwiseOp


def covers(op: Op) -> bool:
    """Whether `op` can be exported, if perhaps not with all its attributes."""
    if op.name in CONVERTERS or not isinstance(op, PointwiseOp):
        return op.name in CONVERTERS
    # Numbers do not change which functions a formula calls.
    return not formulas.lacking(op.formula(op.parse(dict.fromkeys(op.schema.required, 1))).value)
