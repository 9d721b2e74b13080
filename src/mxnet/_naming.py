"""Giving functions and classes their public paths, by which `help`, `pickle` and `copy` know them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def placed(function: F, module: str, name: str) -> F:
    """`function`, now saying that it is `name` of `module`, which is where a pickle will look for it."""
    function.__module__, function.__name__, function.__qualname__ = module, name, name
    return function


def as_function(method: F, module: str, name: str | None = None) -> F:
    """A bound method as a plain function of `module`, by default under the method's own name."""

    @functools.wraps(method)
    def function(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs)

    return placed(function, module, name or method.__name__)  # type: ignore[return-value]


def claim_classes(namespace: Mapping[str, Any]) -> None:
    """Give the classes in a module's `__all__` its path, so that pickles name them as MXNet's do."""
    for name in namespace["__all__"]:
        if isinstance(namespace[name], type):
            namespace[name].__module__ = namespace["__name__"]
