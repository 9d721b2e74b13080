"""How operators are declared. `remx.ops` holds the declarations, and imports what it needs from here."""

from remx.core.dtypes import ALL, FLOATS, INTEGERS, NUMBERS, DType
from remx.core.errors import require
from remx.core.shapes import Shape, ShapeSlot, TypeSlot, normalize_axis
from remx.registry.attributes import AtLeast, Attrs, Floats, Ints, NonNegative, Positive, Scalar
from remx.registry.declaration import OPERATORS, Op, lookup, op, register
from remx.registry.formula import PointwiseOp, pointwise
from remx.registry.rules import TypeRule, broadcast_shape, equal, like_first, same, same_shape

__all__ = [
    "ALL", "FLOATS", "INTEGERS", "NUMBERS", "OPERATORS", "AtLeast", "Attrs", "DType", "Floats", "Ints",
    "NonNegative", "Op", "PointwiseOp", "Positive", "Scalar", "Shape", "ShapeSlot", "TypeRule", "TypeSlot",
    "broadcast_shape", "equal", "like_first", "lookup", "normalize_axis", "op", "pointwise", "register",
    "require", "same", "same_shape",
]  # fmt: skip
