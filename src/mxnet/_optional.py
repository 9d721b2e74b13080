"""Packages that only a few functions need."""

import importlib
from typing import Any


def optional_import(module: str, user: str) -> Any:
    """Import `module`, or say that `user` needs it and how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{user} needs the package {package}: pip install {package}") from error
