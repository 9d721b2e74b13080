"""The elementwise operators of `mx.np` that depend on how a number is stored: bits, decimals and limits."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.numpy.promotion import common, promoting
from remx.registry import (
    ALL,
    INTEGERS,
    NUMBERS,
    DType,
    Scalar,
    broadcast_shape,
    op,
    require,
    same,
    same_shape,
)

_BITS = (*INTEGERS, dtypes.boolean)


def _declare(
    name: str, doc: str, function: Callable[[Tensor, Tensor], Tensor], allowed: Sequence[DType]
) -> None:
    def of_arrays(lhs: Tensor, rhs: Tensor) -> Tensor:
        dtype = common(lhs.dtype, rhs.dtype)
        return function(lhs.to(dtype), rhs.to(dtype))

    def of_scalar(data: Tensor, *, scalar: Scalar = 1, is_int: bool = True) -> Tensor:
        require(scalar % 1 == 0, f"the scalar must be a whole number, but is {scalar}")
        return function(data, torch.tensor(int(scalar), device=data.device).to(data.dtype))

    of_arrays.__doc__, of_scalar.__doc__ = doc, f"{doc}\n\ny is `scalar`."
    op(f"_npi_{name}", dtypes=promoting(allowed), shapes=broadcast_shape, differentiable=False)(of_arrays)
    op(f"_npi_{name}_scalar", dtypes=same(allowed), shapes=same_shape, differentiable=False)(of_scalar)


def _lcm(x: Tensor, y: Tensor) -> Tensor:
    divisor = torch.gcd(x, y).abs().clamp_min(1)
    return (x // divisor * y).abs()


_declare("bitwise_and", "The bits set in both x and y.", torch.bitwise_and, _BITS)
_declare("bitwise_or", "The bits set in x or y.", torch.bitwise_or, _BITS)
_declare("bitwise_xor", "The bits set in just one of x and y.", torch.bitwise_xor, _BITS)
_declare("lcm", "The least common multiple of x and y.", _lcm, INTEGERS)


@op("_npi_bitwise_not", dtypes=same(_BITS), shapes=same_shape, differentiable=False)
def bitwise_not(x: Tensor) -> Tensor:
    """Every bit of x inverted."""
    return ~x


@op("_npi_around", dtypes=same(NUMBERS), shapes=same_shape, differentiable=False)
def around(x: Tensor, *, decimals: int = 0) -> Tensor:
    """x rounded to `decimals` places, which may be negative. Halves go to the even neighbour."""
    if x.is_floating_point():
        if decimals == 0:
            return x.round()
        rounded = x.double().round(decimals=max(min(decimals, 308), -308))
        return torch.where(rounded.isfinite(), rounded, x)  # what overflows when scaled has no such places
    if decimals >= 0:
        return x
    if decimals < -18:
        return torch.zeros_like(x)
    unit, wide = 10**-decimals, x.long()
    units, rest = wide // unit, wide % unit
    return (units + (2 * rest + units % 2 > unit)) * unit


@op("_npi_nan_to_num", dtypes=same(ALL), shapes=same_shape, widen=False)
def nan_to_num(
    data: Tensor,
    *,
    copy: bool = True,
    nan: float = 0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """NaN and the infinities replaced, by default with 0 and the largest finite numbers of the dtype."""
    return torch.nan_to_num(data, nan, posinf, neginf)
