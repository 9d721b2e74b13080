"""Tables of classes by name, so that a string or a JSON description can stand for an object."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from mxnet._expect import expect
from remx.core.errors import InvalidValueError, blame

_REGISTRY: dict[type, dict[str, type]] = defaultdict(dict)


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the table of `base_class`, from lower-case name to class."""
    return dict(_REGISTRY[base_class])


def _enter(table: dict[str, Any], name: str, klass: type, nickname: str) -> None:
    """Put `klass` in `table`, with a warning if it displaces another class."""
    previous = table.get(name.lower(), klass)
    if previous is not klass:
        warnings.warn(
            f"the {nickname} {name.lower()!r} now means {klass.__module__}.{klass.__name__}; "
            f"it was {previous.__module__}.{previous.__name__}",
            stacklevel=3,
        )
    table[name.lower()] = klass


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Make `register(klass, name=None)`, a class decorator. `nickname` is the family's name in messages."""

    def register(klass: type, name: str | None = None) -> type:
        """Let `create` build `klass` by `name`, which is the class's own unless given."""
        expect(
            isinstance(klass, type) and issubclass(klass, base_class),
            f"cannot register {klass!r} as a {nickname}: it is not a subclass of {base_class.__name__}",
        )
        _enter(_REGISTRY[base_class], name or klass.__name__, klass, nickname)
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Make `alias(*aliases)`, which gives a class decorator that registers further names."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[type], type]:
        """A class decorator that lets `create` build the class by each of `aliases`."""

        def decorate(klass: type) -> type:
            for each in aliases:
                register(klass, each)
            return klass

        return decorate

    return alias


def _parsed(text: str, nickname: str) -> Any:
    """The dict, or the `[name, arguments]`, in JSON text that may come from a file."""
    try:
        description = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(f"the {nickname} {text!r:.200} is not JSON: {error}") from None
    expect(
        isinstance(description, dict) or list(map(type, description)) == [str, dict],
        f"the {nickname} {text!r:.200} is not of the form [name, arguments]",
    )
    return description


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Make `create`, which builds the registered subclasses of `base_class`."""

    def create(*args: Any, **kwargs: Any) -> Any:
        """Build an object from its registered name and its constructor's arguments.

        In place of the name you may give an instance, which is returned, a dict of these keyword
        arguments, or the JSON text of such a dict or of `[name, arguments]`.
        """
        expect(args or nickname in kwargs, f"the name of the {nickname} to create is missing")
        wanted, *rest = args or [kwargs.pop(nickname)]
        if isinstance(wanted, str) and not wanted.startswith(("[", "{")):
            table = _REGISTRY[base_class]
            known = ", ".join(sorted(table))
            expect(wanted.lower() in table, f"{wanted!r} is not a registered {nickname}; these are: {known}")
            return table[wanted.lower()](*rest, **kwargs)
        expect(
            isinstance(wanted, str | dict | base_class),
            f"a {nickname} is given by name or as an instance of {base_class.__name__}, not as {wanted!r}",
        )
        expect(not rest and not kwargs, f"{wanted!r} is a complete {nickname} and takes no more arguments")
        if isinstance(wanted, base_class):
            return wanted
        description = _parsed(wanted, nickname) if isinstance(wanted, str) else wanted
        try:
            if isinstance(description, dict):
                return create(**description)
            return create(description[0], **description[1])
        except TypeError as error:
            raise blame(f"cannot make the {nickname} {wanted!r:.200}", error) from error

    return create
