"""Calling an operator's function on symbols, which adds a node to the graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from mxnet import _functions
from mxnet.attribute import AttrScope
from mxnet.base import MXNetError
from mxnet.name import NameManager
from remx.formats.symbol_json import HINTS
from remx.graph.symbolic import Graph, Node, Output
from remx.registry import Attrs, Op
from remx.registry.attributes import to_text

_EXTRAS = ("name", "attr", "out")
# Each may put other nodes before the inputs of a new one, as mixed precision does with its casts.
INPUT_REWRITERS: list[Callable[[Op, Attrs, Sequence[Output]], list[Output]]] = []


class SymbolBase:
    """Some outputs of a graph."""

    __slots__ = ("_heads",)
    _array_class: ClassVar[Any] = None  # what running it gives, if not NDArray

    def __init__(self, handle: Sequence[Output] | None) -> None:
        self._heads: Graph = tuple(handle or ())


def annotations(given: Mapping[str, Any]) -> dict[str, str]:
    """Attributes as text, with hints such as `lr_mult` under their stored names."""
    return {f"__{key}__" if key in HINTS else key: to_text(value) for key, value in given.items()}


def single_output(symbol: Any, subject: str) -> Output:
    if not isinstance(symbol, SymbolBase):
        raise AssertionError(f"{subject}: expected a Symbol, but got {type(symbol).__name__}")
    if len(symbol._heads) != 1:
        raise MXNetError(f"{subject}: expected one output, but the symbol has {len(symbol._heads)}; index it")
    return symbol._heads[0]


def compose(op: Op, hint: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Graph:
    """The outputs of a new node. An input that is not given becomes a variable named after the node."""
    variadic, named, given = _functions.split_arguments(op, args, kwargs, SymbolBase, _EXTRAS)
    given.pop("out", None)
    name = NameManager.current.get(given.pop("name", None), hint.lower())
    scoped = AttrScope.current.get(given.pop("attr", None))
    op.parse(
        {key: value for key, value in given.items() if key not in HINTS}
    )  # errors quote the values as given
    text = annotations(given | scoped)
    names = op.input_names(op.parse(text))
    if op.omit and len(args) == len(named) == len(names):  # positions pass over the inputs left out
        named = dict(zip(names, named.values()))
    if len(variadic) > len(names) or (named.keys() - set(names[len(variadic) :])):
        got = [*(f"arg{i}" for i in range(len(variadic))), *named]
        raise MXNetError(f"{op.name}: expected the inputs ({', '.join(names)}), but got ({', '.join(got)})")
    symbols = dict(zip(names, variadic)) | named
    inputs = []
    for key in names:
        if key in symbols:
            source = single_output(symbols[key], f"{key} of {op.name}")
        else:
            source = Output(Node(None, f"{name}_{key}", text))
        if source.node.op is None and key in op.initial:
            source.node.text.setdefault("__init__", op.initial[key])
        inputs.append(source)
    for rewrite in INPUT_REWRITERS:
        inputs = rewrite(op, op.parse(text), inputs)
    return Node(op, name, text, inputs).outputs


def compose_as(
    kind: type[SymbolBase], op: Op, hint: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call `op` as a user would, on symbols of class `kind`. For `mx.np`, several outputs come as a list."""
    for value in (*args, *kwargs.values()):
        if isinstance(value, SymbolBase) and value._array_class is not kind._array_class:
            raise _functions.mixed_kinds(op.name, kind._array_class is not None)
    heads = compose(op, hint, args, kwargs)
    return kind(heads) if kind._array_class is None or len(heads) == 1 else [kind([head]) for head in heads]


def populate(module: str, namespace: str, kind: type[SymbolBase]) -> list[str]:
    """Fill a module with the operators of a namespace, as functions that return `kind`."""
    return _functions.populate(module, namespace, lambda *call: compose_as(kind, *call), _EXTRAS)
