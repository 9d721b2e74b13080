"""The `-model.json` file of `Block.save`: the tree of blocks, with the graphs of hybridized ones.

A block's entry is keyed by its class name in lower case and its position in a walk of the tree, parents
first. It holds the entries of its children beside its own fields.
"""

from __future__ import annotations

import json
from collections import OrderedDict
from collections.abc import Iterator
from itertools import count
from typing import Any

from remx.formats.files import replacing

from .. import symbol
from ..base import MXNetError
from ..symbol import Symbol
from ._tensors import in_current_mode, substitute

Entry = dict[str, Any]


def save_architecture(network: Any, filename: str) -> None:
    """Write the tree below `network`."""
    with replacing(filename) as file:
        file.write(json.dumps(_describe(network, count())).encode())


def _key(block: Any, positions: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(positions)}"


def _describe(block: Any, positions: Iterator[int]) -> Entry:
    key = _key(block, positions)
    entry: Entry = {"orig_name": block.name}
    if hasattr(block, "_cached_graph"):
        entry["hybridized"] = bool(block._cached_graph)
    if entry.get("hybridized"):
        inputs, graph = block._cached_graph
        entry["inputs"], entry["symbol"] = [variable.tojson() for variable in inputs], graph.tojson()
        entry["in_format"], entry["out_format"] = block._in_format, block._out_format
    entry["children"] = {child.name: attribute for attribute, child in block._children.items()}
    for child in block._children.values():
        entry |= _describe(child, positions)
    return {key: entry}


def load_architecture(network: Any, filename: str) -> None:
    """Give the blocks below `network` the saved names and graphs."""
    with open(filename, encoding="utf-8") as file:
        try:
            pairs = list(_pair_up(network, json.load(file), count()))
        except (KeyError, TypeError, ValueError) as error:
            raise MXNetError(
                f"'{filename}' does not describe this {type(network).__name__}: {error!r}"
            ) from None
    variables = _variables_by_saved_name(pairs)
    for block, entry in pairs:
        block._name = entry["orig_name"]
        # Children of equal name overwrite each other in the file, which then cannot say their keys.
        if len(entry["children"]) == len(block._children):
            block._children = OrderedDict(zip(entry["children"].values(), block._children.values()))
        if entry.get("hybridized"):
            block._clear_cached_op()
            inputs = [in_current_mode(symbol.load_json(text)) for text in entry["inputs"]]
            graph = in_current_mode(substitute(symbol.load_json(entry["symbol"]), variables))
            block._cached_graph, block._active = (inputs, graph), True
            block._in_format, block._out_format = entry["in_format"], entry["out_format"]


def _pair_up(block: Any, siblings: Entry, positions: Iterator[int]) -> Iterator[tuple[Any, Entry]]:
    entry = siblings[_key(block, positions)]
    yield block, entry
    for child in block._children.values():
        yield from _pair_up(child, entry, positions)


def _variables_by_saved_name(pairs: list[tuple[Any, Entry]]) -> dict[str, Symbol]:
    """Saved graphs use the prefixes of their time, and automatic prefixes have counted on since."""
    variables = {}
    for block, entry in pairs:
        saved_prefix = entry["orig_name"] + ("_" if block.prefix.endswith("_") else "")
        for name, parameter in block.params.items():
            if name.startswith(block.prefix):
                variables[saved_prefix + name.removeprefix(block.prefix)] = parameter.var()
    return variables
