"""Arrays, the tape, and the ways to run an operator or a whole graph.

Importing this package declares every operator. It leaves out LLVM, the kernels and the compiler (`program`),
which take longer to import than all the rest, and are loaded by the first call that may use them.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import remx.ops  # noqa: F401  (fills the registry)
from remx.ops.shortcuts import Shortcuts
from remx.registry.records import RecordFormula
from remx.registry.signature import Signature
from remx.runtime import fused  # noqa: F401  (operators that need the graph)
from remx.runtime.control import custom, subgraphs  # noqa: F401  (operators that need the runtime)
from remx.scalar.evaluate import Evaluator


def _deferred(module: str, name: str) -> Any:
    """A static method that calls the function `name` of a submodule, having imported that the first time."""

    @cache
    def function() -> Callable[..., Any]:
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)

    return staticmethod(lambda *arguments, **options: function()(*arguments, **options))


Evaluator.in_bulk = _deferred("bulk", "evaluate")
Shortcuts.triangular = _deferred("bulk", "triangular")
Shortcuts.bilinear = _deferred("bulk", "bilinear")
Shortcuts.pool = _deferred("bulk", "pool")
Shortcuts.softmax = _deferred("bulk", "softmax")
Shortcuts.categorical = _deferred("bulk", "categorical")
Shortcuts.update = _deferred("updates", "run")
Shortcuts.update_on_gpu = _deferred("gpu.updates", "run")
Signature.copy_in_bulk = _deferred("bulk", "contiguous")
RecordFormula.in_bulk = _deferred("records", "evaluate")
