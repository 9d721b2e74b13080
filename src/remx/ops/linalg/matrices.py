"""What the operators of linear algebra share."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from remx.core.shapes import describe
from remx.ops.axes import at_least, tie
from remx.registry import FLOATS, Op, ShapeSlot, op, require, same


def linalg(name: str, *aliases: str, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """Declare the operator that is both `nd.linalg.NAME` and `nd.linalg_NAME`."""
    return op(f"_linalg_{name}", f"linalg_{name}", *aliases, dtypes=same(FLOATS), **options)


def square(slot: ShapeSlot) -> None:
    """Learn that `slot` holds square matrices."""
    at_least(slot, 2)
    require(
        None in (slot[-2], slot[-1]) or slot[-2] == slot[-1],
        f"{slot.name} must hold square matrices, but has shape {describe(slot.dims)}",
    )
    tie(slot, slot, [(-2, -1)])


def one_per_matrix(matrices: ShapeSlot, out: ShapeSlot) -> None:
    """Learn that `out` holds one number for each of some square matrices."""
    square(matrices)
    if matrices.dims is not None:
        out.unify(matrices.dims[:-2])


def require_finite(name: str, matrices: Tensor) -> None:
    require(
        matrices.isfinite().all(), f"{name} must not hold NaN or inf"
    )  # LAPACK may never return from those


def triangle(matrices: Tensor, lower: bool) -> Tensor:
    return matrices.tril() if lower else matrices.triu()


def scaled(values: Tensor, factor: float) -> Tensor:
    return values if factor == 1 else values * factor
