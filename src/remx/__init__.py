"""The engine behind `import mxnet`: an operator registry, a graph compiler and generated kernels.

`remx.profile` looks inside compiled graphs, and `remx.settings` holds the compiler's switches.
`remx.check` checks a model, and `remx.to_torch` turns one into a `torch.nn.Module`.
"""

import importlib
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # On demand, so that importing `remx.cases` or the command line does not import torch.
    if name == "profile":
        return importlib.import_module("remx.runtime.profile").profile
    if name == "check":
        return importlib.import_module("remx.check")
    if name == "settings":
        return importlib.import_module("remx.core.settings")
    if name == "to_torch":
        return importlib.import_module("mxnet._interop").to_torch
    raise AttributeError(f"module 'remx' has no attribute {name!r}")
