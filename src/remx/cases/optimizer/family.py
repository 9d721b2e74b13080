"""One description of an update rule gives the cases of its plain, mixed-precision and multi-tensor forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from remx.cases.model import Input, Sample, Shape, case, constant, sample, values

SIGNED, SQUARED = (-1.0, 1.0), (1.5, 3.0)  # ranges of states; a mean square exceeds the squared mean
PREPARED = {"wd": 0.25, "rescale_grad": 0.5, "clip_gradient": 0.4}
_SHAPES = [(3, 4), (5,), (2, 1, 3)]


def clipped(x: Any, limit: float) -> Any:
    return x if limit < 0 else np.clip(x, -limit, limit)


@dataclass(frozen=True)
class Update:
    """`reference(weight, grad, *states, *scalars, **attrs)`, and the attributes to try it with."""

    reference: Callable[..., tuple[Any, ...]]
    states: Sequence[tuple[float, float]]
    settings: Sequence[Mapping[str, Any]]
    scalars: Sequence[Sequence[float]] = ((),)  # the values to try

    def arrays(self, shape: Shape, master: bool) -> list[Input]:
        wide = "float32" if master else None
        states = [values(*shape, low=low, high=high, dtype=wide) for low, high in self.states]
        return [values(*shape), values(*shape), *states, *[values(*shape, dtype="float32")] * master]

    def on_master(self, weight: Any, grad: Any, *rest: Any, **attrs: Any) -> tuple[Any, ...]:
        count = len(self.states)
        results = self.reference(rest[count], grad, *rest[:count], *rest[count + 1 :], **attrs)
        return (*results, results[0])


def _scalars(numbers: Sequence[float], master: bool) -> list[Input]:
    return [constant([number], "float32" if master else None) for number in numbers]


def step_case(name: str, reference: Callable[..., Any], samples: Sequence[Sample], **fields: Any) -> None:
    """Declare a case, with the first sample refused if its second input has another shape or dtype."""
    first, second, *rest = samples[0].inputs
    wrong = (values(7), replace(second, dtype="int32"))
    refused = [*(samples[0].but(inputs=(first, item, *rest)) for item in wrong), *fields.pop("refused", ())]
    # A step gives its weight and gradient the gradient zero, as one sample shows. States take none at all.
    leading = samples[0].but(inputs=(first, second, *(replace(item, differentiable=False) for item in rest)))
    checked = [leading, *(item.but(gradient=False) for item in samples[1:])]
    case(name, reference, samples=checked, refused=refused, differentiable=False, **fields)


def _dtypes(master: bool) -> dict[str, Any]:
    return {"dtypes": ["float16", "float32"]} if master else {}


def single(
    name: str, update: Update, master: bool = False, more: Sequence[Sample] = (), **fields: Any
) -> None:
    calls: list[Any] = [((3, 4), attrs, numbers) for attrs in update.settings for numbers in update.scalars]
    calls += [(shape, update.settings[-1], update.scalars[0]) for shape in ((), (0, 2))]
    samples = [
        sample(*update.arrays(shape, master), *_scalars(numbers, master), **attrs)
        for shape, attrs, numbers in calls
    ]
    step_case(
        name, update.on_master if master else update.reference, [*samples, *more], **_dtypes(master), **fields
    )


def multi(
    name: str,
    update: Update,
    lists: Mapping[str, str],
    master: bool = False,
    count: str = "num_weights",
    preloaded: bool = False,
    **fields: Any,
) -> None:
    """`lists` maps the attributes that differ by weight to their lists, which are inputs if `preloaded`."""
    width = 2 + len(update.states) + master
    one: Callable[..., tuple[Any, ...]] = update.on_master if master else update.reference

    def reference(*data: Any, **attrs: Any) -> tuple[Any, ...]:
        end = attrs.pop(count) * width
        columns = data[end:] if preloaded else [attrs.pop(plural) for plural in lists.values()]
        scalars = () if preloaded else data[end:]
        steps = [
            one(*data[start : start + width], *scalars, **attrs, **dict(zip(lists, own)))
            for start, own in zip(range(0, end, width), zip(*columns))
        ]
        return (*(step[0] for step in steps), *(state for step in steps for state in step[1:]))

    def call(weights: int, listed: int, attrs: Mapping[str, Any], numbers: Sequence[float]) -> Sample:
        inputs = [array for shape in _SHAPES[:weights] for array in update.arrays(shape, master)]
        columns = {
            plural: [attrs.get(key, 0) * (n + 1) for n in range(listed)] for key, plural in lists.items()
        }
        if preloaded:
            inputs += [constant(columns.pop(plural), "float32") for plural in lists.values()]
        shared = {key: value for key, value in attrs.items() if key not in lists}
        return sample(*inputs, *_scalars(numbers, True), **shared, **columns, **{count: weights})

    first = update.settings[0], update.scalars[0]
    fields.setdefault("differs", {"all": "`out` may be left out; MXNet's operator failed without it."})
    samples = [call(3, 3, attrs, numbers) for attrs in update.settings for numbers in update.scalars]
    step_case(
        name,
        reference,
        [call(1, 1, *first), *samples],
        refused=[call(2, 1, *first)],
        **_dtypes(master),
        **fields,
    )
