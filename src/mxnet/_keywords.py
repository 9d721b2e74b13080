"""Keywords that MXNet 2.0 renamed. Both names work under both APIs."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def rename(subject: str, keywords: dict[str, Any], other: str, own: str) -> None:
    """Move the keyword `other` to `own`, if it is given."""
    if other in keywords:
        if own in keywords:
            raise TypeError(f"{subject}: {own} and {other} mean the same; give only one")
        keywords[own] = keywords.pop(other)


def also_named(**own_names: str) -> Callable[[F], F]:
    """A decorator: with `also_named(device="ctx")`, the parameter `ctx` may be given as `device`."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            for other, own in own_names.items():
                rename(function.__qualname__, kwargs, other, own)
            return function(*args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def takes_device(function: F) -> F:
    """Let the parameter `ctx` be given as `device`."""
    return also_named(device="ctx")(function)
