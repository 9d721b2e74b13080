"""Nested lists of tensors, taken apart into a flat list and a format, and put together again.

A format is 0 for one tensor, -1 for None, n for a symbol with n outputs, or a list of formats.
It holds only integers and lists, so programs store it as JSON.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

from ..ndarray import NDArray
from ..symbol import Symbol

Format: TypeAlias = "int | list[Format]"
TENSOR, ABSENT = 0, -1


def _flatten(args: Any, inout_str: str) -> tuple[list[Any], Format]:
    """The leaves of `args`, None included, and its format. `inout_str` names `args` in errors."""
    leaves: list[Any] = []

    def describe(item: Any) -> Format:
        if isinstance(item, list | tuple):
            return [describe(part) for part in item]
        leaves.append(item)
        if isinstance(item, NDArray):
            return TENSOR
        if item is None:
            return ABSENT
        if isinstance(item, Symbol):
            count = len(item.list_outputs())
            return count if count > 1 else TENSOR
        raise ValueError(
            f"The {inout_str} of a hybridized block must be arrays, symbols, None or nested lists of them, "
            f"got {item!r} of type {type(item).__name__}."
        )

    return leaves, describe(args)


def _regroup(args: Sequence[Any], fmt: Format) -> Any:
    """Give the flat `args` the nesting that `fmt` describes. `args` holds a None for each -1."""

    def build(part: Format) -> Any:
        if isinstance(part, list):
            return [build(item) for item in part]
        if part != ABSENT:
            return _take(remaining, part)
        if next(remaining, None) is not None:
            raise ValueError(f"The format {fmt} expects None where a tensor was given.")
        return None

    remaining = iter(args)
    return build(fmt)


def regroup_present(tensors: Sequence[Any], fmt: Format) -> Any:
    """Like `_regroup`, for a flat list that leaves the Nones out, as a graph's outputs do."""

    def build(part: Format) -> Any:
        if isinstance(part, list):
            return [build(item) for item in part]
        return None if part == ABSENT else _take(remaining, part)

    remaining = iter(tensors)
    return build(fmt)


def same_arguments(first: Any, second: Any) -> bool:
    """Whether two formats of argument lists agree, apart from Nones at the end."""
    length = max(len(first), len(second))
    padded = [[*formats, *[ABSENT] * (length - len(formats))] for formats in (first, second)]
    return padded[0] == padded[1]


def leaves_of(nested: Any) -> Iterator[Any]:
    """Everything in nested lists and tuples that is neither."""
    if isinstance(nested, list | tuple):
        for item in nested:
            yield from leaves_of(item)
    else:
        yield nested


def _take(remaining: Iterator[Any], count: int) -> Any:
    taken = list(islice(remaining, count or 1))
    if len(taken) < (count or 1):
        raise ValueError("There are fewer tensors than the block's format describes.")
    return taken if count else taken[0]
