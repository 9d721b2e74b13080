"""A traced graph and its parameters as the two files that every MXNet binding reads."""

import warnings
from typing import Any

from .. import symbol
from ..symbol import Symbol
from ._parameter_dict import ParameterDict
from ._parameter_files import Path, write_parameters
from .utils import _brief_print_list


def export_graph(
    graph: Symbol, parameters: ParameterDict, path: Path | None, epoch: int, remove_amp_cast: bool
) -> tuple[Any, Any]:
    """The names of the files written, or if `path` is None the symbol and the arrays they would hold."""
    tags = dict.fromkeys(graph.list_arguments(), "arg") | dict.fromkeys(graph.list_auxiliary_states(), "aux")
    tagged = {f"{tags[name]}:{name}": item for name, item in parameters.items() if name in tags}
    exported = set(tagged.values())
    if unused := [name for name, item in parameters.items() if item not in exported]:
        warnings.warn(f"Not in the graph, and not exported: {_brief_print_list(unused)}.", stacklevel=3)
    if path is None:
        kept = type(graph)(symbol.load_json(graph.tojson(remove_amp_cast))._heads)
        return kept, {key: item._reduce() for key, item in tagged.items()}
    symbol_file, parameter_file = f"{path}-symbol.json", f"{path}-{epoch:04d}.params"
    write_parameters(parameter_file, tagged)
    graph.save(symbol_file, remove_amp_cast=remove_amp_cast)
    return symbol_file, parameter_file
