"""Submodules that are imported on first use, to keep `import mxnet` quick."""

import importlib
from collections.abc import Callable
from types import ModuleType


def submodules(package: str, *names: str, **aliases: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for `package` that gives its submodules `names`, and others under `aliases`."""
    known = {name: name for name in names} | aliases

    def __getattr__(name: str) -> ModuleType:
        if name not in known:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{known[name]}")

    return __getattr__
