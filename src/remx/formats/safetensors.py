"""Named dense arrays in the safetensors format, through the optional package of that name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from remx.core import dtypes
from remx.core.errors import MXNetError, require
from remx.formats import files
from remx.formats.stored import Stored, with_clean_booleans

SUFFIX = ".safetensors"


def _library() -> Any:
    try:
        import safetensors.torch
    except ImportError as error:
        raise MXNetError(f"{SUFFIX} files need the package safetensors: pip install safetensors") from error
    return safetensors


def recognizes(head: bytes) -> bool:
    """A file starts with the length of a JSON header, and then that."""
    return head[8:9] == b"{" and not any(head[4:8])


def save(path: files.Path, entries: Sequence[Stored], names: Sequence[str]) -> None:
    subject = f"cannot save {files.file_name(path)}"
    require(len(names) == len(entries), f"{subject}: safetensors needs names, so pass a dict")
    tensors = {}
    for name, entry in zip(names, entries):
        if not isinstance(entry.tensor, Tensor):
            raise MXNetError(f"{subject}: safetensors holds only dense arrays, and {name!r} is not one")
        tensors[name] = entry.tensor.to("cpu", copy=True)  # the library refuses shared memory
    data = _library().torch.save(tensors)
    with files.replacing(path) as file:
        file.write(data)


def loads(data: bytes, source: str) -> tuple[list[Stored], list[str]]:
    """The arrays, and their names in sorted order."""
    library = _library()
    try:
        tensors = library.torch.load(data)
        names = sorted(tensors)
        for name in names:
            dtypes.code(tensors[name].dtype)
    except KeyError as error:
        raise MXNetError(f"cannot load {source}: MXNet has no dtype {error}") from None
    except (library.SafetensorError, RuntimeError, ValueError) as error:
        raise MXNetError(f"cannot load {source}: truncated or damaged safetensors file: {error}") from None
    return [Stored(with_clean_booleans(tensors[name])) for name in names], names
