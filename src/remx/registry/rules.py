"""Ready-made shape and dtype rules.

These take lists of slots, so that they suit any number of inputs. A rule written for one operator
(`Op.shapes`, `Op.dtypes`) gets one argument per input instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from remx.core import dtypes, shapes
from remx.core.dtypes import DType
from remx.core.shapes import ShapeSlot, TypeSlot
from remx.registry.attributes import Attrs

Slot = TypeVar("Slot", ShapeSlot, TypeSlot)
ShapeRule = Callable[[Sequence[ShapeSlot], Sequence[ShapeSlot], Attrs], None]


@dataclass(frozen=True)
class TypeRule:
    allowed: tuple[DType, ...]  # for the operator's main inputs
    infer: Callable[[Sequence[TypeSlot], Sequence[TypeSlot], Attrs], None]


def equal(slots: Sequence[Slot]) -> None:
    """Give all `slots` the same shape, or the same dtype."""
    for ordered in (slots, slots[::-1]):
        for earlier, later in pairwise(ordered):
            later.unify(earlier)


def same_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    """Every input and output has one shape."""
    equal([*inputs, *outputs])


def like_first(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    """The outputs have the shape of the first input."""
    equal([inputs[0], *outputs])


def broadcast_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    """The output has the shape that the inputs broadcast to."""
    outputs[0].unify(shapes.broadcast(*(slot.dims for slot in inputs)))


def same(allowed: Sequence[DType], *, free: Sequence[str] = (), out: DType | str | None = None) -> TypeRule:
    """All inputs and outputs share one of the `allowed` dtypes.

    Inputs named in `free`, such as indices, may have any dtype. `out` is the outputs' own dtype, or the name
    of the attribute that holds it; where that attribute is None they follow the inputs, or are float32.
    """

    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        tied = [slot for slot in inputs if slot.name not in free]
        fixed = getattr(attrs, out) if isinstance(out, str) else out
        if fixed is None and not tied:
            fixed = dtypes.float32
        if fixed is not None:
            for slot in outputs:
                slot.unify(fixed)
        equal(tied if fixed is not None else [*tied, *outputs])
        (tied or outputs)[0].require(allowed)

    return TypeRule(tuple(allowed), infer)
