"""The operators of `mx.np` that make new arrays."""

import torch
from torch import Tensor

from remx.core.context import Context
from remx.ops import creation
from remx.registry import ALL, DType, Op, Scalar, op, same, same_shape


def _renamed(name: str, classic: Op) -> None:
    """Under a NumPy name, an operator's result may be 0-d or empty."""
    op(name, dtypes=classic.type_rule, shapes=classic.shape_rule, for_shape=classic.for_shape)(
        classic.compute
    )


_renamed("_npi_zeros", creation.zeros)
_renamed("_npi_ones", creation.ones)
_renamed("_npi_arange", creation.arange)


@op("_npi_full_like", dtypes=same(ALL, out="dtype"), shapes=same_shape, differentiable=False, widen=False)
def full_like(
    a: Tensor, *, fill_value: Scalar, ctx: Context | None = None, dtype: DType | None = None
) -> Tensor:
    """An array of `fill_value` with the shape and device of `a`, and by default its dtype."""
    return torch.empty_like(a, dtype=dtype).fill_(creation.element(fill_value, dtype or a.dtype, a.device))
