"""Object code on disk. A cache that cannot be read or written only makes the first call slower."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

MAX_BYTES = 256 << 20

_CHECKSUM_BYTES = 32
_BLOCK_BYTES = 4096
# Entries are spread over folders by their first hex digit, so that a write lists only a part of the cache.
_FOLDERS = 16


def directory() -> Path | None:
    """Where kernels are kept: under `REMX_CACHE_DIR`, else under `remx` in the user's cache folder."""
    if chosen := os.environ.get("REMX_CACHE_DIR"):
        return Path(chosen, "kernels")
    for base in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(base):
            return Path(base, "remx", "kernels")
    return None


def read(key: str) -> bytes | None:
    """The code stored for `key`, or None if there is none or it is damaged."""
    path = _path(key)
    if path is None:
        return None
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    code = entry[_CHECKSUM_BYTES:]
    if entry[:_CHECKSUM_BYTES] != _checksum(key, code):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return code


def write(key: str, code: bytes) -> None:
    """Store `code`, and drop the entries that were used longest ago if the cache is full."""
    path = _path(key)
    if path is None:
        return
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(".part", dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_checksum(key, code) + code)
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise
        _trim(path.parent)


def _path(key: str) -> Path | None:
    root, name = directory(), hashlib.sha256(key.encode()).hexdigest()
    return None if root is None else root / name[0] / f"{name[1:40]}.kernel"


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _trim(folder: Path) -> None:
    entries = []
    for entry in list(os.scandir(folder)):
        if entry.name.endswith((".kernel", ".part")):
            with contextlib.suppress(OSError):
                status = entry.stat()
                entries.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), entry.path))
    room = MAX_BYTES // _FOLDERS
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
