"""Declaring an update rule, and deriving its other forms.

A rule is `(weight, grad, *states, *scalars, **attributes) -> (new weight, *new states)`. It may change the
states in place. Scalars are one-element tensors that all weights of a call share.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.registry import (
    FLOATS,
    Attrs,
    Floats,
    Op,
    Positive,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    equal,
    op,
    require,
)

Step = tuple[Tensor, ...]
_Parameter = inspect.Parameter
_MASTER = "weight32"


def scaled(grad: Tensor, rescale: float, clip: float) -> tuple[Tensor, float]:
    """The rescaled and clipped gradient, as a tensor and a factor: without clipping that costs no pass."""
    return (grad, rescale) if clip < 0 else ((grad * rescale).clamp_(-clip, clip), 1.0)


def prepared(grad: Tensor, rescale: float | Tensor, clip: float, weight: Tensor, wd: float = 0) -> Tensor:
    """`clip(rescale * grad + wd * weight)`, in memory of its own."""
    slope = grad * rescale
    if wd:
        slope.add_(weight, alpha=wd)
    return slope if clip < 0 else slope.clamp_(-clip, clip)


def average_square(average: Tensor, slope: Tensor, keep: float) -> Tensor:
    """Move `average`, in place, towards `slope ** 2`."""
    return average.mul_(keep).addcmul_(slope, slope, value=1 - keep)


@dataclass(frozen=True)
class Rule:
    """An update function, and the parts that its inputs play."""

    step: Callable[..., Step]
    state: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()
    single: tuple[str, ...] = ()  # inputs that are float32 whatever the weight is
    result_is_weight: bool = True  # otherwise it is a direction, which a master weight keeps in float32

    def parameters(self) -> tuple[list[str], list[_Parameter]]:
        """The names of the per-weight inputs, and the attributes."""
        found = inspect.signature(self.step).parameters.values()
        arrays = [p.name for p in found if p.kind is not p.KEYWORD_ONLY and p.name not in self.scalars]
        return arrays, [p for p in found if p.kind is p.KEYWORD_ONLY]

    def unify_shapes(self, inputs: Sequence[ShapeSlot], output: ShapeSlot) -> None:
        equal([*(slot for slot in inputs if slot.name not in self.scalars), output])
        for slot in inputs:
            if slot.name in self.scalars and slot.dims != ():
                slot.unify((1,))

    def unify_dtypes(self, inputs: Sequence[TypeSlot], output: TypeSlot) -> None:
        """`inputs` are those of one weight, without the scalars."""
        single = [slot for name, slot in zip(self.names, inputs) if name in self.single]
        single += [] if self.result_is_weight or not single else [output]
        for slot in single:
            slot.unify(dtypes.float32)
        equal([slot for slot in (*inputs, output) if slot not in single])
        inputs[0].require(FLOATS)

    @cached_property
    def names(self) -> list[str]:
        return self.parameters()[0]


def _signed(
    function: Callable[..., Any], inputs: Sequence[_Parameter], attributes: Sequence[_Parameter]
) -> Any:
    function.__signature__ = inspect.Signature([*inputs, *attributes])  # type: ignore[attr-defined]
    return function


def _inputs(*names: str) -> list[_Parameter]:
    return [_Parameter(name, _Parameter.POSITIONAL_OR_KEYWORD, annotation=Tensor) for name in names]


def _type_scalars(scalars: Sequence[TypeSlot], weight: TypeSlot, rule: Rule) -> None:
    """Scalars may be of any floating type; one that is not given follows the arithmetic."""
    for slot in scalars:
        if slot.dtype is None and weight.dtype is not None:
            slot.unify(dtypes.float32 if rule.single else weight.dtype)
        slot.require(FLOATS)


def declare(rule: Rule, name: str, *aliases: str) -> Op:
    """The operator that applies `rule` to one weight."""

    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        rule.unify_dtypes([slot for slot in inputs if slot.name not in rule.scalars], outputs[0])
        _type_scalars([slot for slot in inputs if slot.name in rule.scalars], inputs[0], rule)

    return op(
        name,
        *aliases,
        dtypes=TypeRule(FLOATS, infer),
        shapes=lambda inputs, outputs, attrs: rule.unify_shapes(inputs, outputs[0]),
        state=rule.state,
        differentiable=False,
        widen=not rule.single,
    )(rule.step)


def with_master(rule: Rule, single: Sequence[str] = (), master_last: bool = False) -> Rule:
    """`rule` applied to `weight32`, a float32 copy of the weight. States, and those in `single`, are float32.

    That copy comes before the scalars, or with `master_last` after them.
    """
    names, attributes = rule.parameters()
    inputs = [*names, *rule.scalars]
    inputs.insert(position := len(inputs) if master_last else len(names), _MASTER)

    def step(*arrays: Tensor, **options: Any) -> Step:
        others = (*arrays[2:position], *arrays[position + 1 :])
        results = rule.step(arrays[position], arrays[1].to(torch.float32), *others, **options)
        return (*results, results[0]) if rule.result_is_weight else results

    step.__doc__ = (
        f"{inspect.getdoc(rule.step)}\n\nThis form works on `{_MASTER}`, a float32 copy of the weight."
    )
    return replace(
        rule,
        step=_signed(step, _inputs(*inputs), attributes),
        state=(*rule.state, _MASTER) if rule.result_is_weight else rule.state,
        single=(*rule.state, *single, _MASTER),
    )


def declare_multi(
    rule: Rule, name: str, lists: Mapping[str, str], count: str = "num_weights", preloaded: bool = False
) -> Op:
    """The operator that applies `rule` to several weights, whose inputs come one weight after another.

    `lists` maps the attributes that differ by weight to the names of their lists. With `preloaded` those
    are further inputs and not attributes.
    """
    names, attributes = rule.parameters()
    width, shared = len(names), [*rule.scalars, *(lists.values() if preloaded else ())]

    def compute(*data: Tensor, **options: Any) -> Step:
        end = options.pop(count) * width
        scalars = data[end : end + len(rule.scalars)]
        columns = [x.tolist() for x in data[-len(lists) :]] if preloaded else map(options.pop, lists.values())
        weights, states = [], list[Tensor]()
        for start, own in zip(range(0, end, width), zip(*columns)):
            new, *rest = rule.step(*data[start : start + width], *scalars, **options, **dict(zip(lists, own)))
            weights.append(new)
            states += rest
        return (*weights, *states)

    def numbered(which: Sequence[str], attrs: Attrs) -> list[str]:
        return [f"{each}_{number}" for number in range(getattr(attrs, count)) for each in which]

    def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        tail = inputs[len(outputs) * width :]
        for number, output in enumerate(outputs):
            rule.unify_shapes(
                [*inputs[number * width : (number + 1) * width], *tail[: len(rule.scalars)]], output
            )
        for slot in tail[len(rule.scalars) :]:
            slot.unify((len(outputs),))
        for each in () if preloaded else lists.values():
            given = len(getattr(attrs, each))
            require(given == len(outputs), f"{each} has {given} items for {len(outputs)} weights")

    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        for number, output in enumerate(outputs):
            rule.unify_dtypes(inputs[number * width : (number + 1) * width], output)
        _type_scalars(inputs[len(outputs) * width :], inputs[0], rule)

    def listed(attribute: _Parameter) -> _Parameter:
        kind = Floats if attribute.annotation is float else tuple[attribute.annotation, ...]  # type: ignore[name-defined]
        return _Parameter(lists[attribute.name], _Parameter.KEYWORD_ONLY, annotation=kind)

    kept = [listed(p) if p.name in lists else p for p in attributes if not (preloaded and p.name in lists)]
    kept = [p for p in kept if p.name != "lazy_update"]
    kept.append(_Parameter(count, _Parameter.KEYWORD_ONLY, default=1, annotation=Positive))
    compute.__doc__ = (
        f"{inspect.getdoc(rule.step)}\n\nThis form updates `{count}` weights. The inputs are "
        f"{', '.join(names)} for each in turn{''.join(f', then {each}' for each in shared)}; "
        f"{' and '.join(lists.values())} have one item per weight."
    )
    return op(
        name,
        dtypes=TypeRule(FLOATS, infer),
        shapes=shapes,
        inputs=lambda attrs: [*numbered(names, attrs), *shared],
        outputs=lambda attrs: [f"output{number}" for number in range(getattr(attrs, count))],
        state=lambda attrs: numbered(rule.state, attrs),
        differentiable=False,
        widen=not rule.single,
    )(_signed(compute, [_Parameter("data", _Parameter.VAR_POSITIONAL, annotation=Tensor)], kept))
