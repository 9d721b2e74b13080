"""Reshaping to a shape that is itself computed."""

from torch import Tensor

from remx.ops.shape.reshape import reshape
from remx.registry import ALL, Attrs, ShapeSlot, op, same


@op("_contrib_dynamic_reshape", dtypes=same(ALL, free=["shape"]), dynamic=True, widen=False)
def dynamic_reshape(data: Tensor, shape: Tensor) -> Tensor:
    """`Reshape` with the sizes, and its codes 0 to -4, in the vector `shape`."""
    result: Tensor = reshape(data, shape=tuple(shape.long().tolist()))
    return result


@dynamic_reshape.shapes
def _(data: ShapeSlot, shape: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    shape.require_rank(1)
