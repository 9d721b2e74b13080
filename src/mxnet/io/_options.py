"""The options of the file iterators. MXNet passed them on as text, so programs may give them so."""

import ast
import warnings
from dataclasses import fields
from typing import Any

from remx.core.errors import MXNetError

# These tune MXNet's logging, memory and approximate shuffling, and have no counterpart here.
_HINTS = {"verbose", "device_id", "shuffle_chunk_size", "shuffle_chunk_seed"}


def literal(value: Any) -> Any:
    """An option's value, which may be given as text such as "(3, 2)" or "False"."""
    try:
        return ast.literal_eval(value.strip().capitalize()) if isinstance(value, str) else value
    except (ValueError, SyntaxError):
        raise MXNetError(f"cannot understand the option value {value!r}") from None


def options_of(pipeline: Any, given: dict[str, Any], iterator: str) -> dict[str, Any]:
    """Those of the `given` options that the dataclass `pipeline` takes. As in MXNet, others are no error."""
    known = {field.name: field.type for field in fields(pipeline) if field.name != "mean_image"}
    given = {name: value for name, value in given.items() if value is not None}
    for name in sorted(given.keys() - known.keys() - _HINTS):
        warnings.warn(f"{iterator} has no option {name}, and ignores it.", stacklevel=3)
    return {
        name: value if known[name] is str else literal(value)
        for name, value in given.items()
        if name in known
    }
