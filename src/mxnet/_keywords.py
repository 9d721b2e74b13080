"""Parameters that MXNet 2.0 renamed, which have both names under both APIs, and those that it reordered."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from remx.core import api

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


def in_api_2(order: str, **defaults: Any) -> Callable[[F], F]:
    """A decorator for `__init__`: under `REMX_API=2`, its positional parameters and its other defaults."""
    names = order.split()

    def decorate(function: F) -> F:
        if api.LEVEL == 1:
            return function

        @functools.wraps(function)
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            if len(args) > len(names):
                raise TypeError(f"{type(self).__name__} takes at most {len(names)} positional arguments")
            given = dict(zip(names, args))
            unsaid = {name: value for name, value in defaults.items() if name not in given | kwargs}
            return function(self, **given, **kwargs, **unsaid)

        call.__signature__ = _reordered(inspect.signature(function), names, defaults)  # type: ignore[attr-defined]
        return call  # type: ignore[return-value]

    return decorate


def _reordered(signature: inspect.Signature, names: list[str], defaults: dict[str, Any]) -> inspect.Signature:
    own, parameter = signature.parameters, inspect.Parameter
    known = {name: item.default for name, item in own.items()} | defaults
    listed = [parameter(x, parameter.POSITIONAL_OR_KEYWORD, default=known.get(x)) for x in ("self", *names)]
    return inspect.Signature([*listed, parameter("kwargs", parameter.VAR_KEYWORD)])


class Alias:
    """A second name for the attribute `own`."""

    def __init__(self, own: str) -> None:
        self._own = own

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else getattr(instance, self._own)

    def __set__(self, instance: Any, value: Any) -> None:
        setattr(instance, self._own, value)
