"""Running an operator's function on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxnet import _functions
from mxnet.base import MXNetError
from remx.core.errors import InvalidTypeError
from remx.registry import Attrs, Op
from remx.runtime.array import Array
from remx.runtime.invoke import invoke, invoke_into

_EXTRAS = ("out", "name")


def run_as(kind: type[Array], op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `op` as a user would. The result is `out`, or one array of class `kind`, or a list of them."""
    variadic, named, given = _functions.split_arguments(op, args, kwargs, Array, _EXTRAS)
    out = given.pop("out", None)
    given.pop("name", None)
    targets = [out] if isinstance(out, Array) else out
    if targets is not None and not (isinstance(targets, list | tuple) and targets):
        raise InvalidTypeError(f"{op.name}: out must be an array or a list of arrays, but is {out!r}")
    if targets and not op.schema.inputs:
        _describe_target(op, targets[0], given)
    attrs = op.parse(given)
    inputs = (
        [*variadic, *_in_order(op, attrs, len(variadic), named)]
        if variadic or op.schema.variadic
        else list(named.values())
    )
    for value in (*inputs, *(targets or ())):
        if not isinstance(value, Array):
            raise AssertionError(f"{op.name}: expected an NDArray, but got {type(value).__name__}")
        if value._numpy is not kind._numpy:
            raise _functions.mixed_kinds(op.name, kind._numpy)
    if targets:
        invoke_into(op, inputs, attrs, targets)
        return out
    outputs = invoke(op, inputs, attrs, kind)
    return outputs[0] if len(outputs) == 1 else outputs


def _describe_target(op: Op, target: Any, given: dict[str, Any]) -> None:
    """An operator without inputs fills `out` as it is."""
    for name in ("shape", "dtype", "ctx"):
        if name in op.schema.attributes and given.get(name) is None:
            given[name] = getattr(target, name)


def _in_order(op: Op, attrs: Attrs, taken: int, named: Mapping[str, Any]) -> Sequence[Any]:
    if not named:
        return ()
    expected = op.input_names(attrs)[taken:]
    if unknown := named.keys() - set(expected):
        raise MXNetError(f"{op.name}: there is no input {unknown.pop()!r}; it takes {', '.join(expected)}")
    return [named[name] for name in expected if name in named]


def populate(module: str, namespace: str, kind: type[Array]) -> list[str]:
    """Fill a module with the operators of a namespace, as functions that return `kind`."""
    return _functions.populate(
        module, namespace, lambda op, name, args, kwargs: run_as(kind, op, args, kwargs), _EXTRAS
    )
