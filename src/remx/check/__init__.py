"""The consistency checker: every operator's cases, on every path that a user can take.

Called as a function, it checks a model: `remx.check(block, *inputs)` is `models.check_block`.
"""

import importlib
import sys
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, block: Any, *inputs: Any, **options: Any) -> Any:
        return importlib.import_module("remx.check.models").check_block(block, *inputs, **options)


sys.modules[__name__].__class__ = _Callable
