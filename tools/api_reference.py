"""A MkDocs hook: a line `::: dotted.name` becomes the signatures and docstrings of that module or class.

mkdocstrings cannot do it: operators become functions at import, and classes claim MXNet's module paths, which
it takes for cyclic imports.
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any


def _signature(item: Any) -> str:
    try:
        signature = inspect.signature(item)
    except (TypeError, ValueError):
        return ""
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(plain)))


def _entry(name: str, item: Any) -> str:
    # Docstrings are plain text with examples, so they are shown as they are written.
    return f"```text\n{name}{_signature(item)}\n\n{inspect.getdoc(item) or ''}".rstrip() + "\n```"


def _described(name: str, item: Any) -> Iterator[str]:
    yield _entry(name, item)
    for own, member in vars(item).items() if inspect.isclass(item) else ():
        if not own.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
            yield _entry(f"{name}.{own}", getattr(item, own))


def _section(path: str) -> Iterator[str]:
    found = pkgutil.resolve_name(path)
    yield f"## `{path}`"
    if not inspect.ismodule(found):
        yield from _described(found.__name__, found)
        return
    yield inspect.getdoc(found) or ""
    for name in sorted(getattr(found, "__all__", vars(found)), key=str.lower):
        item = getattr(found, name)
        is_ours = (getattr(item, "__module__", None) or "").startswith(("mxnet", path))
        if is_ours and callable(item) and not name.startswith("_"):
            yield f"### `{name}`"
            yield from _described(name, item)


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"(?m)^::: (\S+)$", lambda line: "\n\n".join(_section(line[1])), markdown)
