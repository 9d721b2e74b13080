"""Calls that no case spells out, made from its samples: one family for each kind of fault that MXNet had."""

import math
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from remx.check.expected import Trial, rounded
from remx.core import dtypes
from remx.core.errors import MXNetError
from remx.registry import lookup
from remx.registry.signature import specialize

LONG = 4200  # terms: a float16 total of ones stalls at 2048
_LARGEST_ARRAY = 200_000  # elements, once lengthened
_WILD_VALUES = (np.nan, np.inf, -np.inf, 1e18, -1e18, -1.5)
MOST_NEGATIVE, HUGE = 1 - 2**31, 2**62  # one less crashes numpy.trace, which is a reference
_WILD_ATTRIBUTES: dict[type, tuple[Any, ...]] = {
    int: (0, -1, MOST_NEGATIVE, HUGE),
    float: (0.0, -1.0, np.nan, np.inf),
}


def _with_inputs(trial: Trial, inputs: Sequence[np.ndarray]) -> Trial:
    return replace(trial, inputs=list(inputs))


def _with_input(trial: Trial, position: int, values: np.ndarray) -> Trial:
    return _with_inputs(trial, [values if i == position else x for i, x in enumerate(trial.inputs)])


def _resized(trial: Trial, resize: Callable[[np.ndarray, int], np.ndarray]) -> Iterator[Trial]:
    """Each length changed in every input that has it, and then each axis changed in one input alone."""
    seen = set()
    for position, array in enumerate(trial.inputs):
        for axis, length in enumerate(array.shape):
            together = [resize(x, x.shape.index(length)) if length in x.shape else x for x in trial.inputs]
            together[position] = resize(array, axis)
            for varied in (_with_inputs(trial, together), _with_input(trial, position, together[position])):
                if (shapes := tuple(x.shape for x in varied.inputs)) not in seen:
                    seen.add(shapes)
                    yield varied


def _repeated_to(length: Callable[[int], int]) -> Callable[[np.ndarray, int], np.ndarray]:
    return lambda x, axis: x.take(np.arange(length(x.shape[axis])), axis, mode="wrap")


def emptied(trial: Trial) -> Iterator[Trial]:
    return _resized(trial, _repeated_to(lambda length: 0))


def misshapen(trial: Trial) -> Iterator[Trial]:
    """One axis longer by one or cut to one, and an axis more or fewer."""
    yield from _resized(trial, _repeated_to(lambda length: length + 1))
    yield from _resized(trial, _repeated_to(lambda length: 1))
    for position, array in enumerate(trial.inputs):
        yield _with_input(trial, position, array[None])
        if array.ndim > 1:
            yield _with_input(trial, position, array[0])


def with_one_longer(trial: Trial) -> Iterator[Trial]:
    """One axis of one input is longer by one."""
    for position, array in enumerate(trial.inputs):
        for axis in range(array.ndim):
            yield _with_input(trial, position, _repeated_to(lambda length: length + 1)(array, axis))


def lengthened(trial: Trial) -> Iterator[Trial]:
    for varied in _resized(trial, _repeated_to(lambda length: LONG)):
        if _largest_array(varied) <= _LARGEST_ARRAY:
            yield varied


def _largest_array(trial: Trial) -> float:
    """The size of the largest input or output, as far as inference tells it."""
    op, shapes = lookup(trial.case.op), [x.shape for x in trial.inputs]
    if trial.case.call is None:
        attrs = ({op.count: len(shapes)} if op.count else {}) | trial.attrs
        try:
            types = [dtypes.parse(x.dtype) for x in trial.inputs]
            found = specialize(op, op.parse(attrs), shapes, types, np_shape=True).shapes
            # A result whose shape depends on data, as a lookup's does, can have the axes of all inputs.
            shapes += [sum(shapes, ()) if shape is None else shape for shape in found]
        except MXNetError:
            return math.inf
    return max(map(math.prod, shapes))


def with_wild_values(trial: Trial) -> Iterator[Trial]:
    """One element of one input is far from anything that the sample has."""
    for position, array in enumerate(trial.inputs):
        limits = np.iinfo(array.dtype) if array.dtype.kind in "iu" else None
        for value in _WILD_VALUES if limits is None else {limits.min, limits.max}:
            changed = array.copy()
            changed.flat[-1] = rounded(value, array.dtype)
            yield _with_input(trial, position, changed)


def with_big_integers(trial: Trial) -> Iterator[Trial]:
    """The data, but not the indices, lies just past the last integer that a float of its width holds."""
    offset = 2 ** (53 if trial.dtype == "int64" else 24) + 1
    is_data = [spec.dtype is None and spec.differentiable for spec in trial.sample.inputs]
    if any(is_data):
        yield _with_inputs(trial, [x + offset if on else x for x, on in zip(trial.inputs, is_data)])


def with_huge_values(trial: Trial) -> Iterator[Trial]:
    """The first input is so large that its squares overflow."""
    if trial.differentiable[:1] == [True]:
        factor = 300 if trial.dtype == "float16" else 1e20
        yield _with_input(
            trial, 0, rounded(trial.inputs[0].astype("float64") * factor, trial.inputs[0].dtype)
        )


def _number_type(annotation: Any) -> type | None:
    """`int` or `float`, if the attribute holds such numbers, alone or in a tuple."""
    if annotation in _WILD_ATTRIBUTES:
        return annotation
    if typing.get_origin(annotation) is typing.Literal:
        return None
    found = [kind for part in typing.get_args(annotation) if (kind := _number_type(part)) is not None]
    return float if float in found else next(iter(found), None)


def with_wild_attributes(trial: Trial) -> Iterator[tuple[str, Any, Trial]]:
    """(name, number, trial) with that attribute, or its first item, set to that number."""
    op = lookup(trial.case.op)
    for name, attribute in op.schema.attributes.items():
        current = trial.attrs.get(name, attribute.default)
        kind = _number_type(attribute.annotation)
        for number in _WILD_ATTRIBUTES[kind] if kind is not None and name != op.count else ():
            value = (number, *current[1:]) if isinstance(current, tuple | list) else number
            yield name, number, replace(trial, attrs=trial.attrs | {name: value})
