"""The dtype rules of `mx.np`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
import torch

from remx.core import api, dtypes
from remx.core.errors import InvalidTypeError
from remx.registry import FLOATS, INTEGERS, Attrs, DType, TypeRule, TypeSlot

# The elementwise operators also take the integer types that MXNet 2.0 added.
WHOLE = (*INTEGERS, torch.int16, torch.uint16, torch.uint32, torch.uint64)
NUMERIC = FLOATS + WHOLE
EVERY = (*NUMERIC, dtypes.boolean)


def common(left: DType, right: DType) -> DType:
    """The type in which two arrays meet: a float wins over any integer, otherwise NumPy's rule holds."""
    if left.is_floating_point or right.is_floating_point:
        return dtypes.promoted(left, right)
    result = dtypes.parse(np.promote_types(dtypes.to_numpy(left), dtypes.to_numpy(right)))
    if result.is_floating_point:
        raise InvalidTypeError(f"no integer type holds both {dtypes.name(left)} and {dtypes.name(right)}")
    return result


def alike(*tensors: torch.Tensor) -> list[torch.Tensor]:
    """The tensors in their common type."""
    dtype = reduce(common, (tensor.dtype for tensor in tensors))
    return [tensor.to(dtype) for tensor in tensors]


def floating(dtype: DType) -> DType:
    """`dtype` if it is a float, and otherwise the default float."""
    return dtype if dtype.is_floating_point else dtypes.float32


def measuring(dtype: DType) -> DType:
    """The result of a function such as `sqrt`. As in NumPy, MXNet 2.0 gives float16 for one-byte types."""
    return dtypes.float16 if api.HALF_FROM_BYTES and dtype.itemsize == 1 else floating(dtype)


def boolean(dtype: DType) -> DType:
    return dtypes.boolean


def promoting(
    allowed: Sequence[DType] = EVERY, result: Callable[[DType], DType] | None = None, skip: int = 0
) -> TypeRule:
    """The inputs after the first `skip` meet in their common type, and `result` turns that into the output's.

    An input of unknown type is taken to be like the others, which is how parameters get theirs.
    """

    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        known = [slot.dtype for slot in inputs[skip:] if slot.dtype is not None]
        met = known[0] if known else outputs[0].dtype if result is None else None
        if met is None:
            return
        for dtype in known[1:]:
            met = common(met, dtype)
        for slot in inputs[skip:]:
            slot.unify(slot.dtype or met)
        TypeSlot("the common type of the inputs" if len(known) > 1 else inputs[-1].name, met).require(allowed)
        outputs[0].unify(met if result is None else result(met))

    return TypeRule(tuple(allowed), infer)


def _beside_scalar(
    result: Callable[[DType], DType], inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs
) -> None:
    dtype = inputs[0].dtype
    if dtype is None:
        return
    inputs[0].require(EVERY)
    if not dtype.is_floating_point and not attrs.is_int:
        dtype = dtypes.float64  # float32 would round the integers above 2**24
    outputs[0].unify(result(dtypes.int64 if dtype is dtypes.boolean else dtype))


# An array keeps its type beside a number, unless the number is of a higher kind.
BESIDE_SCALAR = TypeRule(EVERY, partial(_beside_scalar, lambda dtype: dtype))
FLOATING_BESIDE_SCALAR = TypeRule(EVERY, partial(_beside_scalar, floating))
