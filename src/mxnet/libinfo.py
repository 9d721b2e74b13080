"""Where MXNet's C library was. There is none, so the functions say that to the builds that ask."""

from typing import NoReturn

from mxnet.base import MXNetError, __version__

__all__ = ["__version__", "find_conf_path", "find_include_path", "find_lib_path"]


def _absent(what: str) -> NoReturn:
    raise MXNetError(f"this mxnet is remx, which has no {what}: nothing can be linked against it")


def find_lib_path(prefix: str = "libmxnet") -> NoReturn:
    _absent(f"shared library {prefix}")


def find_include_path() -> NoReturn:
    _absent("C headers")


def find_conf_path(prefix: str = "tvmop") -> NoReturn:
    _absent(f"{prefix} configuration")
