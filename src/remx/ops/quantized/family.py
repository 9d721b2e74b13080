"""What the quantized operators share: ranges as further inputs and outputs, and a float operator's rules."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from remx.core import dtypes
from remx.core.quantized import BYTES
from remx.registry import Attrs, DType, Op, ShapeSlot, TypeRule, TypeSlot, op, require
from remx.registry.declaration import SUPPLIED
from remx.registry.rules import ShapeRule

F = TypeVar("F", bound=Callable[..., Any])
# The first output's dtype, from the attributes and the dtypes of the inputs. None while it is open.
Result = Callable[[Attrs, Sequence[DType | None]], DType | None]

WITH_RANGE = ("output", "min_output", "max_output")


def is_calibrated(attrs: Attrs) -> bool:
    given = (attrs.min_calib_range is not None, attrs.max_calib_range is not None)
    require(given[0] == given[1], "min_calib_range and max_calib_range must be given together")
    return given[0]


def is_range(name: str) -> bool:
    return name.startswith(("min_", "max_")) or name.endswith(("_min", "_max", "_scale", "_shift"))


def like_data(attrs: Attrs, types: Sequence[DType | None]) -> DType | None:
    return types[0]


def float_or_ranged(attrs: Attrs) -> Sequence[str]:
    """The outputs of an operator that can leave its result in float32."""
    return WITH_RANGE if getattr(attrs, "quantized", True) and not attrs.enable_float_output else ("output",)


def product_dtype(attrs: Attrs, types: Sequence[DType | None]) -> DType:
    if len(float_or_ranged(attrs)) == 1:
        return dtypes.float32
    return dtypes.int8 if is_calibrated(attrs) else dtypes.int32


def typed(result: Result, allowed: Sequence[DType] = BYTES, **fixed: DType) -> TypeRule:
    """Ranges are float32, the inputs in `fixed` have those dtypes, and the others one of `allowed`."""

    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        choices = allowed if getattr(attrs, "quantized", True) else (dtypes.float32,)
        for slot in inputs:
            if is_range(slot.name) or slot.name in fixed:
                slot.unify(fixed.get(slot.name, dtypes.float32))
            elif len(choices) == 1:
                slot.unify(choices[0])
            else:
                slot.require(choices)
        outputs[0].unify(result(attrs, [slot.dtype for slot in inputs]))
        for slot in outputs[1:]:
            slot.unify(dtypes.float32)

    return TypeRule(tuple(allowed), infer)


def ranged(rule: ShapeRule | None) -> ShapeRule:
    """`rule` for the arrays themselves, and the shape (1,) for their ranges."""
    assert rule is not None

    def infer(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        for slot in (*inputs, *outputs):
            if is_range(slot.name):
                slot.unify((1,))
        arrays = ([slot for slot in slots if not is_range(slot.name)] for slots in (inputs, outputs))
        rule(next(arrays), next(arrays), attrs)

    return infer


def quantized_op(*names: str, shapes: ShapeRule | None, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """`op` for an operator that has no gradient and, unless `outputs` says otherwise, gives a range."""
    options.setdefault("outputs", WITH_RANGE)
    return op(*names, shapes=ranged(shapes), differentiable=False, **options)


def attributes_of(base: Op) -> Callable[[F], F]:
    """Let a function's `**attrs` stand for the attributes of `base`."""

    def declare(compute: F) -> F:
        own, theirs = (inspect.signature(f, eval_str=True) for f in (compute, base.compute))
        inputs = [p for p in own.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [p for p in theirs.parameters.values() if p.kind is p.KEYWORD_ONLY and p.name not in SUPPLIED]
        vars(compute)["__signature__"] = own.replace(parameters=[*inputs, *added])
        return compute

    return declare
