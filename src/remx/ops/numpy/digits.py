"""The elementwise operators of `mx.np` that depend on how a number is stored: bits, decimals and limits."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.numpy.promotion import BESIDE_SCALAR, EVERY, NUMERIC, WHOLE, alike, promoting
from remx.registry import DType, Scalar, broadcast_shape, op, require, same, same_shape
from remx.scalar.evaluate import number, signed

_BITS = (*WHOLE, dtypes.boolean)
_SIGNLESS = (torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor)  # right for all of uint64
Function = Callable[[Tensor, Tensor], Tensor]


def _declare(
    name: str,
    doc: str,
    function: Function,
    allowed: Sequence[DType],
    reflected: bool = False,
    differentiable: bool = False,
) -> None:
    """Declare the forms with two arrays, with a scalar for y and, if `reflected`, with a scalar for x."""
    takes_floats = dtypes.float32 in allowed

    def computable(x: Tensor) -> Tensor:
        return x.long() if x.dtype is torch.uint64 and function in _SIGNLESS else signed(x)

    def of_arrays(lhs: Tensor, rhs: Tensor) -> Tensor:
        return function(*map(computable, alike(lhs, rhs)))

    def beside(order: int) -> Callable[..., Tensor]:
        def of_scalar(data: Tensor, *, scalar: Scalar = 1, is_int: bool = True) -> Tensor:
            require(takes_floats or scalar % 1 == 0, f"the scalar must be a whole number, but is {scalar}")
            if not data.is_floating_point():  # widely, as the scalar may lie outside a narrow type
                data = data.double() if takes_floats and not is_int else computable(data).long()
            return function(*(data, number(scalar, data.dtype, data.device))[::order])

        of_scalar.__doc__ = f"{doc}\n\n{'y' if order > 0 else 'x'} is `scalar`."
        return of_scalar

    of_arrays.__doc__ = doc
    options: dict[str, Any] = {"differentiable": differentiable, "flat_on_integers": True}
    op(f"_npi_{name}", dtypes=promoting(allowed), shapes=broadcast_shape, **options)(of_arrays)
    rule = BESIDE_SCALAR if takes_floats else same(allowed)
    for prefix, order in [("", 1), ("r", -1)][: 1 + reflected]:
        op(f"_npi_{prefix}{name}_scalar", dtypes=rule, shapes=same_shape, **options)(beside(order))


def _lcm(x: Tensor, y: Tensor) -> Tensor:
    divisor = torch.gcd(x, y).abs().clamp_min(1)
    return (x // divisor * y).abs()


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if x.is_floating_point():
        return x // y
    # Integers trap on a divisor of 0, and the smallest one on -1.
    wide = y.long()
    quotient = x // torch.where((wide == 0) | (wide == -1), 1, wide)
    return torch.where(wide == -1, x * wide, quotient * (wide != 0))


def _fmod(x: Tensor, y: Tensor) -> Tensor:
    nothing = y == 0 if y.is_floating_point() or not y.is_signed() else (y == 0) | (y == -1)
    return torch.where(nothing, 0, torch.fmod(x, torch.where(nothing, 1, y)))


_declare("bitwise_and", "The bits set in both x and y.", torch.bitwise_and, _BITS)
_declare("bitwise_or", "The bits set in x or y.", torch.bitwise_or, _BITS)
_declare("bitwise_xor", "The bits set in just one of x and y.", torch.bitwise_xor, _BITS)
_declare("bitwise_left_shift", "The bits of x moved up by y places.", torch.bitwise_left_shift, WHOLE, True)
_declare(
    "bitwise_right_shift", "The bits of x moved down by y places.", torch.bitwise_right_shift, WHOLE, True
)
_declare("lcm", "The least common multiple of x and y.", _lcm, WHOLE)
_declare("gcd", "The greatest common divisor of x and y.", lambda x, y: torch.gcd(x, y).abs(), WHOLE)
_declare("floor_divide", "x / y rounded down. For integers it is 0 where y is 0.", _floor_divide, EVERY, True)
_declare("fmod", "The remainder of x / y with the sign of x, and 0 where y is 0.", _fmod, NUMERIC, True, True)


@op("_npi_bitwise_not", dtypes=same(_BITS), shapes=same_shape, differentiable=False)
def bitwise_not(x: Tensor) -> Tensor:
    """Every bit of x inverted."""
    return ~x if x.dtype is dtypes.boolean else ~x.long()


@op("_npi_around", dtypes=same(NUMERIC), shapes=same_shape, differentiable=False)
def around(x: Tensor, *, decimals: int = 0) -> Tensor:
    """x rounded to `decimals` places, which may be negative. Halves go to the even neighbour."""
    if x.is_floating_point():
        if decimals == 0:
            return x.round()
        # Scaled in its own precision where that can hold the factor, as NumPy does: float32 6.35 gives 6.4.
        rounded = (x if abs(decimals) <= 38 else x.double()).round(decimals=max(min(decimals, 308), -308))
        return torch.where(rounded.isfinite(), rounded, x)  # what overflows when scaled has no such places
    if decimals >= 0:
        return x
    if decimals < -18:
        return torch.zeros_like(x)
    unit, wide = 10**-decimals, signed(x).long()
    units, rest = wide // unit, wide % unit
    return (units + (2 * rest + units % 2 > unit)) * unit


@op("_npi_nan_to_num", dtypes=same(EVERY), shapes=same_shape, widen=False)
def nan_to_num(
    data: Tensor,
    *,
    copy: bool = True,
    nan: float = 0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """NaN and the infinities replaced, by default with 0 and the largest finite numbers of the dtype."""
    return torch.nan_to_num(data, nan, posinf, neginf) if data.is_floating_point() else data
