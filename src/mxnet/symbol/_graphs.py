"""Where graphs begin: variables, groups and files."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxnet.attribute import AttrScope
from mxnet.ndarray.ndarray import _STORAGE_TYPE_STR_TO_ID
from mxnet.symbol._symbol import Symbol
from mxnet.symbol.register import annotations as as_text
from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.core.state import state
from remx.formats import symbol_json
from remx.graph.symbolic import Node, Output

__all__ = ["Group", "Variable", "fromjson", "load", "load_json", "var"]


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    profiler_scope: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """A variable: a named place for an array. Further keywords must look like `__key__`."""
    if not isinstance(name, str):
        raise TypeError(f"a variable's name must be a string, but is {name!r}")
    for key in kwargs:
        if not (key.startswith("__") and key.endswith("__")):
            raise ValueError(f"a variable has no attribute {key}; name your own __{key}__")
    if stype is not None and stype not in _STORAGE_TYPE_STR_TO_ID:
        raise InvalidValueError(f"{name}: stype must be 'default', 'csr' or 'row_sparse', but is {stype!r}")
    given = {
        "__shape__": shape,
        "__profiler_scope__": profiler_scope,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else dtypes.code(dtypes.parse(dtype)),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": None if stype is None else _STORAGE_TYPE_STR_TO_ID[stype],
    }
    text = AttrScope.current.get(attr) | {key: value for key, value in given.items() if value is not None}
    return Symbol([Output(Node(None, name, as_text(text | kwargs)))])


Variable = var


def Group(symbols: Sequence[Symbol], create_fn: Callable[..., Any] = Symbol) -> Any:
    """One symbol with the outputs of all `symbols`."""
    symbols = list(symbols)
    if not symbols or not all(isinstance(symbol, Symbol) for symbol in symbols):
        raise TypeError("Group needs a list of symbols")
    return create_fn([head for symbol in symbols for head in symbol._heads])


def load(fname: Any) -> Symbol:
    """The symbol in a JSON file."""
    return Symbol(symbol_json.load(fname, state.np_shape))


def load_json(json_str: str) -> Symbol:
    """The symbol in JSON text."""
    if not isinstance(json_str, str):
        raise TypeError(f"load_json: expected a string, but got {type(json_str).__name__}")
    return Symbol(symbol_json.loads(json_str, np_shape=state.np_shape))


fromjson = load_json
