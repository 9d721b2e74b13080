"""Submodules that are imported on first use, to keep `import mxnet` quick."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def submodules(
    package: str, *names: str, **aliases: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` that give `package` its submodules `names`, and others under `aliases`.

    `from package import *` has them too, unless the package's own `__all__` says otherwise.
    """
    known = {name: name for name in names} | aliases
    entries = vars(sys.modules[package])

    def __dir__() -> list[str]:
        return sorted({*entries, *known})

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return [entry for entry in __dir__() if not entry.startswith("_")]
        if name not in known:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        entries[name] = importlib.import_module(f"{package}.{known[name]}")
        return entries[name]

    return __getattr__, __dir__
