"""The dtype rules of `mx.np`."""

from collections.abc import Callable, Sequence
from functools import partial

from remx.core import dtypes
from remx.registry import ALL, Attrs, DType, TypeRule, TypeSlot


def common(left: DType, right: DType) -> DType:
    """The type in which two arrays meet. That of uint8 and int8 is int32, as there is no int16 arithmetic."""
    result = dtypes.promoted(left, right)
    return result if result in (left, right) else dtypes.int32 if result.itemsize == 2 else result


def floating(dtype: DType) -> DType:
    """`dtype` if it is a float, and otherwise the default float."""
    return dtype if dtype.is_floating_point else dtypes.float32


def boolean(dtype: DType) -> DType:
    return dtypes.boolean


def promoting(
    allowed: Sequence[DType] = ALL, result: Callable[[DType], DType] | None = None, skip: int = 0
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
    inputs[0].require(ALL)
    if not dtype.is_floating_point and not attrs.is_int:
        dtype = dtypes.float64  # float32 would round the integers above 2**24
    outputs[0].unify(result(dtypes.int64 if dtype is dtypes.boolean else dtype))


# An array keeps its type beside a number, unless the number is of a higher kind.
BESIDE_SCALAR = TypeRule(ALL, partial(_beside_scalar, lambda dtype: dtype))
FLOATING_BESIDE_SCALAR = TypeRule(ALL, partial(_beside_scalar, floating))
