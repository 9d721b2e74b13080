"""Attribute types. An operator's annotations say how each attribute is parsed, from a value or from text.

Understood: `int`, `float`, `bool`, `str`, `Literal[...]`, `DType`, `Context`, `Scalar`, `tuple[T, ...]`,
`T | None`, and `Annotated[T, AtLeast(n)]`.
"""

import operator
import re
import types
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from remx.core import context, dtypes


@dataclass(frozen=True)
class AtLeast:
    minimum: float


Positive: TypeAlias = Annotated[int, AtLeast(1)]
NonNegative: TypeAlias = Annotated[int, AtLeast(0)]
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Scalar: TypeAlias = int | float  # an integer stays one, so it is exact above 2**53

Parser = Callable[[Any], Any]


class Attrs(types.SimpleNamespace):
    """The parsed attributes of one call, defaults included. Never changed once made."""


def _integer(value: Any) -> int:
    if isinstance(value, str):
        value = _scalar(value)
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    if not -(2**63) <= (number := operator.index(value)) < 2**63:
        raise ValueError("too large")
    return number


def _scalar(value: Any) -> int | float:
    if isinstance(value, str):
        if value in ("True", "False"):
            return int(value == "True")
        return int(value.rstrip("L")) if re.fullmatch(r"\s*[-+]?\d+L?\s*", value) else float(value)
    return int(value) if isinstance(value, int | np.integer | np.bool_) else float(value)


def _boolean(value: Any) -> bool:
    return {"true": True, "1": True, "false": False, "0": False}[str(value).strip().lower()]


def _is_none(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value in ("None", ""))


def _sequence(item: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [part.strip() for part in re.sub(r"[()\[\]]", "", value).split(",") if part.strip()]
        elif isinstance(value, dict):
            raise TypeError("not a sequence")
        elif not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
            value = [value]
        return tuple(map(item, value))

    return parse


def _rows(row: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = re.findall(r"[(\[][^()\[\]]+[)\]]", value)
        return tuple(map(row, value))

    return parse


def _bounded(item: Parser, minimum: float) -> Parser:
    def parse(value: Any) -> Any:
        if not (parsed := item(value)) >= minimum:
            raise ValueError("too small")
        return parsed

    return parse


_PLAIN: dict[Any, tuple[Parser, str]] = {
    int: (_integer, "an integer"),
    float: (lambda value: float(_scalar(value)), "a number"),
    Scalar: (_scalar, "a number"),
    bool: (_boolean, "True or False"),
    str: (str, "text"),
    dtypes.DType: (dtypes.parse, "a dtype"),
    context.Context: (context.parse, "a context"),
}


@cache
def parser(annotation: Any) -> tuple[Parser, str]:
    """The function that parses values of this type, and the type in words."""
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return {choice: choice for choice in args}.__getitem__, f"one of {', '.join(map(repr, args))}"
    if origin is Annotated:
        item, words = parser(args[0])
        return _bounded(item, args[1].minimum), f"{words}, at least {args[1].minimum}"
    if origin is tuple:
        item, words = parser(args[0])
        nested = typing.get_origin(args[0]) is tuple
        return (_rows if nested else _sequence)(item), f"a tuple, each item {words}"
    if origin in (types.UnionType, typing.Union) and type(None) in args:
        rest = [arg for arg in args if arg is not type(None)]
        item, words = parser(rest[0] if len(rest) == 1 else rest[0] | rest[1])
        return (lambda value: None if _is_none(value) else item(value)), f"{words}, or None"
    raise TypeError(f"{annotation!r} is not an attribute type")


def to_text(value: Any) -> str:
    """An attribute as symbol files hold it. NumPy's scalars print as plain numbers."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | list):
        items = ", ".join(repr(item) if isinstance(item, str) else to_text(item) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dtypes.DType | np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic | int | float)
    ):
        return dtypes.name(dtypes.parse(value))
    return str(value)
