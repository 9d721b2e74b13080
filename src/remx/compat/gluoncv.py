"""Lets GluonCV be imported beside torch 2.

GluonCV has an MXNet half and a torch half. It does without the second if its check of torch raises
ImportError, but for torch 2, which remx installs, the check raises RuntimeError and the whole import fails.
This turns that one error into an ImportError. Nothing else in GluonCV is changed, and nothing in torch.
"""

import functools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_PACKAGE, _MODULE, _CHECK = "gluoncv", "gluoncv.check", "_require_pytorch_version"


def _soften(module: ModuleType | None) -> None:
    if (check := getattr(module, _CHECK, None)) is None:
        return

    @functools.wraps(check)
    def softened(*arguments: Any, **options: Any) -> None:
        try:
            check(*arguments, **options)
        except RuntimeError as error:
            raise ImportError(str(error)) from error

    setattr(module, _CHECK, softened)


class _Finder:
    """Finds `gluoncv.check` as Python would, and softens it once it has run."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name != _MODULE or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _soften(module)


def allow_import() -> None:
    """Have `import gluoncv` succeed, whether it is under way or comes later."""
    # GluonCV imports mxnet after it has taken the check from its module, and before it calls it.
    _soften(sys.modules.get(_PACKAGE))
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
