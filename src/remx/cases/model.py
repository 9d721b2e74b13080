"""The vocabulary of cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

FLOATS = ("float32", "float64", "float16")
INTEGERS = ("int32", "int64", "int8", "uint8")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    """One input of a sample. `draw(random, dtype)` gives values, which are then rounded to `dtype`."""

    shape: Shape
    draw: Callable[[np.random.Generator, np.dtype], Any]
    dtype: str | None = None  # None: the dtype being checked
    differentiable: bool = True
    stype: str = "default"
    gradient_stype: str = "default"  # of its gradient buffer


def values(*shape: int, low: float = -2, high: float = 2, dtype: str | None = None) -> Input:
    """Numbers spread over [low, high]. Up to about a thousand floats are distinct, even in float16.

    Integers are drawn from five times the range, or from its part that the dtype holds.
    """

    def draw(random: np.random.Generator, kind: np.dtype) -> Any:
        if kind.kind == "f":
            size = int(np.prod(shape))
            places = (random.permutation(size) + random.uniform(0.2, 0.8, size)) / max(size, 1)
            return (low + (high - low) * places).reshape(shape)
        if kind.kind == "b":
            return random.integers(0, 2, shape)
        first = max(int(np.ceil(5 * low)), np.iinfo(kind).min)
        return random.integers(first, max(int(5 * high), first) + 1, shape)

    return Input(shape, draw, dtype)


def positive(*shape: int) -> Input:
    return values(*shape, low=0.5, high=2)


def indices(*shape: int, below: int, low: int = 0, dtype: str | None = "float32") -> Input:
    """Whole numbers in [low, below), which take no gradient."""
    return Input(shape, lambda random, kind: random.integers(low, below, shape), dtype, differentiable=False)


def fixed(data: Any, dtype: str | None = None, differentiable: bool = True) -> Input:
    """These very values."""
    return Input(np.shape(data), lambda random, kind: data, dtype, differentiable)


def constant(data: Any, dtype: str | None = None) -> Input:
    """These very values, whose gradient is not checked: labels, lengths, boxes."""
    return fixed(data, dtype, differentiable=False)


@dataclass(frozen=True)
class Sample:
    """One call. A sample with a 0-d or empty input runs under NumPy shape semantics."""

    inputs: tuple[Input, ...]
    attrs: Mapping[str, Any]
    training: bool = False
    dtypes: Sequence[str] | None = None  # only these of the case's dtypes
    gradient: bool = True  # off where the function has no derivative, such as at NaN or a jump
    np_shape: bool = False
    # How and why real MXNet 1.9.1 deliberately gives something else. It appears in docs/compatibility.md.
    differs: str | None = None
    stypes: Sequence[str] | None = None  # the outputs' storage types, where they are not all "default"

    def but(self, **changes: Any) -> Self:
        """This sample with some of the fields above changed."""
        return replace(self, **changes)


def sample(*inputs: Input | Shape, **attrs: Any) -> Sample:
    """A call on `inputs`, where a bare shape stands for `values(*shape)`."""
    made = tuple(item if isinstance(item, Input) else values(*item) for item in inputs)
    return Sample(made, attrs, np_shape=any(not item.shape or 0 in item.shape for item in made))


@dataclass(frozen=True)
class Case:
    """How one operator is checked.

    `reference(*inputs, **attrs)` gets float64 or int64 arrays and the attributes that the sample gives, so
    it states the defaults again. It also gets `training` if it has that parameter. It returns one output or
    a tuple, which ends with the new values of any auxiliary state. A 0-d result may stand for shape (1,).

    Gradients are compared with central differences of `reference`, unless `gradient(head, *inputs, **attrs)`
    gives them (one per input, None for zero; `head` is a list if there are several outputs).

    A random operator has `verify(outputs, *inputs, **attrs)`, which asserts what must hold, for the samples
    on which `reference` is None or returns None. All paths must then give the same values for one seed.
    """

    op: str
    reference: Callable[..., Any] | None
    samples: Sequence[Sample]
    refused: Sequence[Sample]  # calls that must raise MXNetError
    dtypes: Sequence[str] = FLOATS
    # The outputs' dtype, if not the one checked: a name, or `(dtype, **attrs)` -> a name or one per output.
    result: str | Callable[..., str | Sequence[str]] | None = None
    gradient: Callable[..., Any] | None = None
    verify: Callable[..., None] | None = None
    differentiable: bool = True  # if not, every gradient must be zero
    pointwise: bool = False  # each element is judged by its own size, not by the largest of the output
    dtype_attribute: str | None = None  # for an operator without inputs: what takes the dtype being checked
    differs: Mapping[str, str] = field(default_factory=dict)  # as `Sample.differs`, by dtype or for "all"
    # Where users call it through other functions: `(mx, F, *inputs, **attrs)` -> its outputs.
    call: Callable[..., Any] | None = None


CASES: dict[str, Case] = {}
FURTHER_SAMPLES: dict[str, list[Sample]] = {}  # for cases declared in other modules; `load` adds them


def case(op: str, reference: Callable[..., Any] | None, **fields: Any) -> Case:
    """Declare the case of the operator `op`; `fields` are those of `Case`."""
    if op in CASES:
        raise ValueError(f"the operator {op} has two cases")
    CASES[op] = Case(op, reference, **fields)
    return CASES[op]
