"""What a sample should give, worked out from the case's reference alone."""

import inspect
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from remx.cases.model import Case, Sample

_STEP = 1e-6
_WHOLE_GRADIENT_UP_TO = 150  # elements; a larger input's gradient is checked at some of them
_PROBES = 24


@dataclass(frozen=True)
class Trial:
    """A sample in one dtype, with its values drawn."""

    case: Case
    number: int
    dtype: str
    inputs: list[np.ndarray]
    attrs: dict[str, Any]
    random: np.random.Generator

    @property
    def sample(self) -> Sample:
        return [*self.case.samples, *self.case.refused][self.number]

    @property
    def differentiable(self) -> list[bool]:
        """For each input, whether its gradient is checked."""
        return [
            self.sample.gradient and spec.differentiable and array.dtype.kind == "f"
            for spec, array in zip(self.sample.inputs, self.inputs)
        ]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of the case's functions with this trial's attributes."""
        extra = {"training": self.sample.training} if "training" in _parameters(function) else {}
        with np.errstate(all="ignore"):
            return function(*arguments, **self.attrs, **extra)

    def reference(self, inputs: Sequence[np.ndarray] | None = None) -> list[np.ndarray] | None:
        """The outputs and then the new state, or None if they are random."""
        if self.case.reference is None:
            return None
        results = self.call(self.case.reference, *map(exact, self.inputs if inputs is None else inputs))
        if results is None:
            return None
        return list(map(np.asarray, results if isinstance(results, tuple | list) else [results]))

    def result_dtypes(self, count: int) -> list[str]:
        result = self.case.result or self.dtype
        names = result(self.dtype, **self.attrs) if callable(result) else result
        return [names] * count if isinstance(names, str) else list(names)

    def gradients(self, heads: Sequence[np.ndarray]) -> list[np.ma.MaskedArray | None]:
        """For each input whose gradient is checked, that gradient. Masked elements were not worked out."""
        inputs, heads = list(map(exact, self.inputs)), [head.astype("float64") for head in heads]
        given: Sequence[Any] = [None] * len(inputs)
        if self.case.differentiable and self.case.gradient is not None:
            given = self.call(self.case.gradient, heads[0] if len(heads) == 1 else heads, *inputs)
            given = [*(given if isinstance(given, tuple | list) else [given]), *[None] * len(inputs)]
        elif self.case.differentiable:
            given = [
                self._differences(inputs, i, heads) if on else None
                for i, on in enumerate(self.differentiable)
            ]
        return [
            np.ma.asarray(np.zeros(x.shape) if gradient is None else gradient) if on else None
            for on, x, gradient in zip(self.differentiable, inputs, given)
        ]

    def _differences(self, inputs: list[np.ndarray], position: int, heads: Sequence[np.ndarray]) -> Any:
        x = inputs[position]
        places = np.arange(x.size)
        if x.size > _WHOLE_GRADIENT_UP_TO:
            places = self.random.choice(x.size, _PROBES, replace=False)
        gradient = np.ma.masked_all(x.size)
        for place in places:
            step = _STEP * max(1.0, abs(x.flat[place]))
            sides = []
            for shift in (step, -step):
                moved = x.copy()
                moved.flat[place] += shift
                sides.append(self.reference([*inputs[:position], moved, *inputs[position + 1 :]]) or [])
            changes = (np.subtract(ahead, behind, dtype="float64") for ahead, behind in zip(*sides))
            total = sum((head * change.reshape(head.shape)).sum() for head, change in zip(heads, changes))
            gradient[place] = total / (2 * step)
        return gradient.reshape(x.shape)


def exact(array: np.ndarray) -> np.ndarray:
    return array.astype("float64" if array.dtype.kind == "f" else "int64")


def rounded(values: Any, dtype: str | np.dtype) -> np.ndarray:
    """`values` in `dtype`: too large a float becomes inf, and too large an integer wraps."""
    values = np.asarray(values)
    with np.errstate(all="ignore"):
        return (values.astype("int64") if np.dtype(dtype).kind in "iu" else values).astype(dtype)


def draw(case: Case, number: int, dtype: str, seed: int) -> Trial:
    """The trial of a sample, or past their end of a refused one. It depends on nothing but the arguments."""
    sample = [*case.samples, *case.refused][number]
    random = np.random.default_rng([seed, number, zlib.crc32(f"{case.op} {dtype}".encode())])
    kinds = [np.dtype(spec.dtype or dtype) for spec in sample.inputs]
    inputs = [rounded(spec.draw(random, kind), kind) for spec, kind in zip(sample.inputs, kinds)]
    attrs = ({case.dtype_attribute: dtype} if case.dtype_attribute else {}) | dict(sample.attrs)
    return Trial(case, number, dtype, inputs, attrs, random)


_known_parameters: dict[Any, Any] = {}


def _parameters(function: Callable[..., Any]) -> Any:
    if function not in _known_parameters:
        plain = inspect.isfunction(function) or hasattr(function, "keywords")  # a ufunc has no signature
        _known_parameters[function] = inspect.signature(function).parameters if plain else ()
    return _known_parameters[function]
