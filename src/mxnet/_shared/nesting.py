"""The nested lists that control flow takes and returns: taking them apart, and giving results their form."""

from collections.abc import Iterable, Iterator
from typing import Any


def leaves(nested: Any, kind: type, subject: str) -> list[Any]:
    """Every item of nested lists and tuples, all of which must be of class `kind`."""
    if isinstance(nested, list | tuple):
        return [leaf for item in nested for leaf in leaves(item, kind, subject)]
    if not isinstance(nested, kind):
        raise AssertionError(
            f"{subject} must be {kind.__name__}s, alone or in nested lists, not {type(nested).__name__}"
        )
    return [nested]


def shaped_like(template: Any, items: Iterable[Any]) -> Any:
    """The nesting of `template`, as lists, around as many of `items` as it has room for."""

    def build(part: Any, remaining: Iterator[Any]) -> Any:
        return (
            [build(item, remaining) for item in part] if isinstance(part, list | tuple) else next(remaining)
        )

    return build(template, iter(items))


def step_result(result: Any, subject: str) -> tuple[Any, Any]:
    """The outputs and the new states that a loop's body has returned. None stands for an empty list."""
    if not isinstance(result, list | tuple) or len(result) != 2:
        raise AssertionError(f"{subject} must return two things, the outputs and the new states")
    outputs, states = result
    return [] if outputs is None else outputs, [] if states is None else states


def iteration_limit(max_iterations: Any) -> int:
    if max_iterations is None:
        raise ValueError("while_loop: max_iterations is required")
    limit = int(max_iterations.asscalar() if hasattr(max_iterations, "asscalar") else max_iterations)
    if limit < 0:
        raise ValueError(f"while_loop: max_iterations must not be negative, but is {limit}")
    return limit


def require_count(subject: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise ValueError(f"{subject}: there are {found}, but there must be {wanted}")
