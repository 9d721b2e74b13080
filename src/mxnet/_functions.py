"""The functions of `nd`, `sym` and `npx`: one object per operator and namespace, made from the registry."""

import inspect
import sys
from collections.abc import Callable, Iterator, MutableMapping
from functools import cached_property
from types import MethodType
from typing import Any

from mxnet._keywords import rename
from mxnet.base import _Null
from remx.core import api
from remx.registry import OPERATORS, Op

# (operator, the function's name, positional arguments, keyword arguments) -> arrays or a symbol
Runner = Callable[[Op, str, tuple[Any, ...], dict[str, Any]], Any]

_NAMESPACES = ("_contrib_", "_linalg_", "_sparse_", "_image_", "_random_")
_NUMPY = ("_np_", "_npi_", "_npx_", "_npx__image_")


class OperatorFunction:
    """Calls one operator. Its signature and docstring are built on demand, to keep import quick."""

    def __init__(self, op: Op, name: str, module: str, run: Runner, extras: tuple[str, ...]) -> None:
        self.op = op
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self._run = run
        self._extras = extras

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(self.op, self.__name__, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<function {self.__module__}.{self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__

    @cached_property
    def __signature__(self) -> inspect.Signature:
        schema, parameter = self.op.schema, inspect.Parameter
        kind = parameter.KEYWORD_ONLY if schema.variadic else parameter.POSITIONAL_OR_KEYWORD
        if schema.variadic:
            inputs = [parameter(schema.inputs[0], parameter.VAR_POSITIONAL)]
        else:
            inputs = [parameter(name, kind, default=None) for name in schema.inputs]
        attributes = [
            parameter(name, kind, default=_Null if name in schema.required else item.default)
            for name, item in schema.attributes.items()
        ]
        extras = [
            parameter(name, kind, default=None) for name in self._extras if name not in schema.attributes
        ]
        return inspect.Signature([*inputs, *attributes, *extras, parameter("kwargs", parameter.VAR_KEYWORD)])

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        schema = self.op.schema
        lines = [inspect.getdoc(self.op.compute) or "", "", "Parameters", "----------"]
        lines += [f"{'*' * schema.variadic}{name} : array or symbol" for name in schema.inputs]
        for name, item in schema.attributes.items():
            required = name in schema.required and name != self.op.count
            lines.append(f"{name} : {item.words}" + " (required)" * required)
        return "\n".join(lines)


def names_in(namespace: str) -> Iterator[tuple[str, Op]]:
    """The functions of a namespace: a prefix such as "_contrib_", "_" for internal ones, or else ""."""
    excluded: tuple[str, ...]
    if namespace in _NAMESPACES or namespace in _NUMPY:
        excluded, prefix = (f"{namespace}_",), namespace
    else:
        excluded, prefix = _NUMPY if namespace else ("_",), ""
    for name, op in OPERATORS.items():
        if name.startswith(namespace) and not name.startswith(excluded):
            yield name.removeprefix(prefix), op


def populate(module: str, namespace: str, run: Runner, extras: tuple[str, ...]) -> list[str]:
    """Put a namespace's functions in a module, except where it defines its own. Returns their names."""
    entries: MutableMapping[str, Any] = vars(sys.modules[module])
    names = []
    for name, op in names_in(namespace):
        entries.setdefault(name, OperatorFunction(op, name, module, run, extras))
        names.append(name)
    return names


def mixed_kinds(subject: str, numpy: bool) -> TypeError:
    """The error for a classic array or symbol where an `mx.np` one is wanted (`numpy`), or the reverse."""
    wanted, given, method = ("mx.np", "a classic", "np") if numpy else ("classic", "an mx.np", "nd")
    return TypeError(
        f"{subject}: expected {wanted} arrays or symbols, but got {given} one; "
        f"convert it with as_{method}_ndarray(), which needs no copy.{'' if numpy else api.HINT}"
    )


def split_arguments(
    op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], operand: type, extras: tuple[str, ...]
) -> tuple[tuple[Any, ...], dict[str, Any], dict[str, Any]]:
    """Sort a call's arguments into variadic inputs, named inputs, and the rest that is given."""
    schema = op.schema
    if "device" in kwargs and "ctx" in schema.attributes:
        rename(op.name, kwargs, "device", "ctx")
    if schema.variadic:
        named = {
            key: kwargs.pop(key) for key in list(kwargs) if isinstance(kwargs[key], operand) and key != "out"
        }
        if op.count is not None and kwargs.get(op.count, _Null) is _Null:
            kwargs[op.count] = len(args) + len(named)
    else:
        if len(args) > len(schema.inputs):
            later = (*schema.attributes, *extras)
            if len(args) > len(schema.inputs) + len(later):
                raise TypeError(f"{op.name}: too many positional arguments ({len(args)})")
            given = dict(zip(later, args[len(schema.inputs) :]))
            if twice := given.keys() & kwargs.keys():
                raise TypeError(f"{op.name}: got two values for {twice.pop()}")
            kwargs.update(given)
        named = {}
        for position, name in enumerate(schema.inputs):
            if position < len(args) and name in kwargs and name not in schema.attributes:
                raise TypeError(f"{op.name}: got two values for {name}")
            value = args[position] if position < len(args) else kwargs.pop(name, None)
            if value is not None:
                named[name] = value
        args = ()
    return args, named, {key: value for key, value in kwargs.items() if value is not _Null}
