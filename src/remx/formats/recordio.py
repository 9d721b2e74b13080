"""RecordIO: a file of byte strings, its index, and the header in front of an image.

A record is one or more pieces of `u32 magic | u32 (part << 29 | length) | bytes | zeros up to a multiple
of 4`. It is cut wherever it holds the magic number at an aligned offset, and those four bytes are left out.
"""

import os
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from remx.core.errors import InvalidTypeError, InvalidValueError, MXNetError
from remx.formats import record_writer
from remx.formats.files import Path, describe_foreign, file_name, reporting

_MAGIC = struct.pack("<I", 0xCED7230A)
_PIECE = struct.Struct("<4sI")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_IMAGE_HEADER = struct.Struct("<IfQQ")


def as_bytes(data: Any, subject: str) -> bytes:
    """The contents of any bytes-like object."""
    try:
        return data if type(data) is bytes else memoryview(data).tobytes()
    except TypeError:
        raise InvalidTypeError(f"{subject}: expected bytes, got {type(data).__name__}") from None


def frame(payload: bytes, name: str) -> bytes:
    """`payload` as it is stored in the record file `name`."""
    if len(payload) >> _LENGTH_BITS:
        raise InvalidValueError(f"{name}: a record must be under 512 MiB, but has {len(payload)} bytes")
    pieces, start, found = [], 0, -1
    while (found := payload.find(_MAGIC, found + 1)) >= 0:
        if found % 4 == 0:
            pieces.append(payload[start:found])
            start = found + 4
    pieces.append(payload[start:])
    parts = [_WHOLE] if len(pieces) == 1 else [_FIRST, *[_MIDDLE] * (len(pieces) - 2), _LAST]
    return b"".join(
        _PIECE.pack(_MAGIC, part << _LENGTH_BITS | len(piece)) + piece + bytes(-len(piece) % 4)
        for part, piece in zip(parts, pieces)
    )


class Reader:
    """Reads records by offset. It has no position, so threads and forked processes can share it."""

    def __init__(self, path: Path) -> None:
        self.name = file_name(path)
        record_writer.publish(self.name)
        with reporting("read", self.name):
            self._file = open(self.name, "rb", buffering=0)  # noqa: SIM115
        self._absolute = os.path.abspath(self.name)
        self._lock = threading.Lock()
        self._size = 0  # when last looked at; a file may grow while it is read

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self._absolute,)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    __del__ = close

    def read(self, offset: int) -> tuple[bytes | None, int]:
        """The record at `offset`, or None at the end of the file, and the offset of the next one."""
        # Nearly every record is one piece inside the file. The rest, and every fault, take the long way.
        try:
            descriptor = self._file.fileno()
            magic, length = _PIECE.unpack(os.pread(descriptor, 8, offset))
            end = offset + 8 + length + -length % 4
            if magic == _MAGIC and not length >> _LENGTH_BITS and end <= self._size:
                payload = os.pread(descriptor, length, offset + 8)
                if len(payload) == length:
                    return payload, end
        except (AttributeError, OSError, OverflowError, struct.error):  # Windows has no pread
            pass
        with reporting("read", self.name):
            spans, end = self._spans(offset)
            return (_MAGIC.join([self._bytes(*span) for span in spans]) if spans else None), end

    def record(self, offset: int) -> tuple[bytes, int]:
        """As `read`, for an offset at which an index promises a record."""
        payload, end = self.read(offset)
        if payload is None:
            raise self._damaged(
                offset, "the file ends there; it is cut short, or the index is another file's"
            )
        return payload, end

    def offsets(self) -> Iterator[int]:
        """Where each record starts."""
        offset = 0
        with reporting("read", self.name):
            while (end := self._spans(offset)[1]) > offset:
                yield offset
                offset = end

    def _bytes(self, offset: int, count: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), count, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _spans(self, start: int) -> tuple[list[tuple[int, int]], int]:
        """The offset and length of each piece of a record, and where it ends."""
        size = self._size = os.fstat(self._file.fileno()).st_size
        spans: list[tuple[int, int]] = []
        offset = start
        while offset != size or spans:
            if not 0 <= offset <= size - _PIECE.size:
                raise self._damaged(start, f"the file is cut short at {size} bytes")
            magic, word = _PIECE.unpack(self._bytes(offset, _PIECE.size))
            if magic != _MAGIC:
                foreign = describe_foreign(self._bytes(0, 64))
                raise self._damaged(offset, foreign or "the RecordIO marker is missing")
            part, length = divmod(word, 1 << _LENGTH_BITS)
            if part not in ((_MIDDLE, _LAST) if spans else (_WHOLE, _FIRST)):
                raise self._damaged(offset, "the pieces of the record are out of order")
            spans.append((offset + _PIECE.size, length))
            offset += _PIECE.size + length + -length % 4
            if offset > size:
                raise self._damaged(start, f"it claims {length} bytes, but the file is cut short at {size}")
            if part in (_WHOLE, _LAST):
                break
        return spans, offset

    def _damaged(self, offset: int, cause: str) -> MXNetError:
        return MXNetError(f"{self.name}: cannot read a record at byte {offset}: {cause}")


class IRHeader(NamedTuple):
    """What precedes an image. `label` is a number, or `flag` numbers. The ids are free for any use."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """The record made of `header`, an `IRHeader` or its four values, and the bytes `s`."""
    body = as_bytes(s, "recordio.pack")
    try:
        _, label, first, second = header
        if label is None:
            raise TypeError("the label is None")
        labels = np.asarray(label, "<f4")
        if labels.ndim == 0:
            return _IMAGE_HEADER.pack(0, float(labels), first, second) + body
        return _IMAGE_HEADER.pack(labels.size, 0, first, second) + labels.tobytes() + body
    except (struct.error, TypeError, ValueError) as error:
        raise InvalidValueError(f"recordio.pack: {header!r} is not a valid header: {error}") from error


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header of a record, and the bytes after it."""
    record = as_bytes(s, "recordio.unpack")
    start = _IMAGE_HEADER.size
    if len(record) >= start:
        flag, label, first, second = _IMAGE_HEADER.unpack_from(record)
        start += 4 * flag
    if len(record) < start:
        raise InvalidValueError(
            f"recordio.unpack: the record has {len(record)} bytes, but its header and labels need {start}"
        )
    if flag:
        label = np.frombuffer(record, "<f4", flag, _IMAGE_HEADER.size).copy()
    return IRHeader(flag, label, first, second), record[start:]
