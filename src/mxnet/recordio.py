"""Record files: many small items, usually images, packed into one file that is quick to read."""

import os
import weakref
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from mxnet._expect import expect
from remx.core.errors import InvalidValueError, MXNetError, blame
from remx.formats import images, listings, recordio
from remx.formats.files import Path, file_name
from remx.formats.record_writer import Writer
from remx.formats.recordio import IRHeader, pack

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]


class MissingKeyError(MXNetError, KeyError):
    """The index of a record file lacks a key."""


# An error about a record's bytes can name the file, since the reader that gave them still holds them.
_readers: "weakref.WeakValueDictionary[int, MXRecordIO]" = weakref.WeakValueDictionary()


class MXRecordIO:
    """Reads (`flag` "r") or writes ("w") the records of the file `uri` in order.

    A reader can be pickled or inherited by a forked process. Each copy goes on from the same record.
    A writer replaces a file that holds records only when it is closed or dropped, or this process reads them.
    """

    _latest: tuple[bytes | None, int] = (None, 0)  # the record that was read last, and its offset

    def __init__(self, uri: Path, flag: str) -> None:
        self.is_open = False
        self.uri = file_name(uri)
        self.flag = flag
        self.open()

    def open(self) -> None:
        """Start at the beginning. A writer drops what it has written."""
        if self.flag not in ("r", "w"):
            raise InvalidValueError(f"{self.uri}: flag must be 'r' or 'w', but is {self.flag!r}")
        if self._is_writing() and self.flag == "w":
            self._file.discard()
        self.close()
        self.writable = self.flag == "w"
        self._file: Any = self._writer() if self.writable else recordio.Reader(self.uri)
        self._offset = 0
        self.pid: int | None = os.getpid()
        self.is_open = True
        _readers[id(self)] = self

    def _writer(self) -> Writer:
        return Writer(self.uri)

    def _is_writing(self) -> bool:
        return getattr(self, "is_open", False) and self.writable

    def close(self) -> None:
        """Release the file."""
        if getattr(self, "is_open", False):
            file, self._file, self.is_open, self.pid = self._file, None, False, None
            if self.writable:  # shallow copies share a reader, which closes with the last of them
                file.close()

    def __del__(self) -> None:
        if self._is_writing():
            self._file.settle()
        self.close()

    def reset(self) -> None:
        """Go back to the first record. A writer drops what it has written."""
        self.open()

    def __getstate__(self) -> dict[str, Any]:
        if self._is_writing():
            raise MXNetError(f"{self.uri} is open for writing, and a copy would overwrite it: close it first")
        return {name: value for name, value in vars(self).items() if name != "_latest"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _readers[id(self)] = self
        if self.is_open and "_file" not in state:  # MXNet pickled it, and kept no position
            self.is_open = False
            self.open()

    def _require_open(self, writing: bool) -> None:
        if not self.is_open or self.writable != writing:
            expect(False, f"{self.uri} is not open for {'writing' if writing else 'reading'}")
        if writing and self.pid != os.getpid():
            raise MXNetError(f"{self.uri} can be written only by the process that opened it")

    def write(self, buf: bytes) -> None:
        """Add a record."""
        self._require_open(writing=True)
        self._file.write(recordio.frame(recordio.as_bytes(buf, self.uri), self.uri))
        self._offset = self._file.offset

    def read(self) -> bytes | None:
        """The next record, or None after the last."""
        self._require_open(writing=False)
        offset = self._offset
        payload, self._offset = self._file.read(offset)
        self._latest = payload, offset
        return payload


class MXIndexedRecordIO(MXRecordIO):
    """A record file with an index at `idx_path`, so that records can be read by key, from any thread.

    `keys` lists the keys in the order of writing, and `idx` maps them to byte offsets.
    """

    def __init__(self, idx_path: Path, uri: Path, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path = idx_path
        self.key_type = key_type
        self.fidx: IO[bytes] | None = None
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.keys, offsets = ([], []) if self.writable else listings.read_index(self.idx_path, self.key_type)
        self.idx = dict(zip(self.keys, offsets))
        self.fidx = self._file.index_file if self.writable else None

    def _writer(self) -> Writer:
        return Writer(self.uri, self.idx_path)

    def close(self) -> None:
        self.fidx = None
        super().close()

    def _offset_of(self, key: Any) -> int:
        self._require_open(writing=False)
        if key not in self.idx:
            raise MissingKeyError(f"{file_name(self.idx_path)} has no key {key!r}")
        return self.idx[key]

    def seek(self, idx: Any) -> None:
        """Make the record with the key `idx` the next that `read` gives."""
        self._offset = self._offset_of(idx)

    def tell(self) -> int:
        """The byte offset of the next record."""
        return self._offset

    def read_idx(self, idx: Any) -> bytes:
        """The record with the key `idx`."""
        offset = self._offset_of(idx)
        payload, self._offset = self._file.record(offset)
        self._latest = payload, offset
        return payload

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Add a record under the key `idx`."""
        key, offset = self.key_type(idx), self._offset
        self._require_open(writing=True)
        line = self._file.index_line(key)
        self.write(buf)
        self._file.write_index(line)
        self.idx[key] = offset
        self.keys.append(key)


def pack_img(header: Any, img: np.ndarray, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """The record for a grey or BGR image. `quality` is 0 to 100 for JPEG, and 0 to 9 for PNG."""
    return pack(header, images.encode(img, img_fmt, quality))


def _located(record: bytes, error: MXNetError) -> MXNetError:
    """`error`, with the file and the place if `record` is the last that some reader gave."""
    for reference in _readers.valuerefs():
        # Python keeps one copy of the shortest byte strings, so theirs says nothing of where they came from.
        if (reader := reference()) is not None and (latest := reader._latest)[0] is record and record[1:]:
            return blame(f"{reader.uri}, record at byte {latest[1]}", error)
    return error


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header of a record, and the bytes after it."""
    try:
        return recordio.unpack(s)
    except InvalidValueError as error:
        raise _located(s, error) from None


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """The header and image of a record: BGR if `iscolor` is 1, grey if 0, and as stored if -1."""
    header, encoded = unpack(s)
    try:
        return header, images.decode(encoded, iscolor, f"recordio.unpack_img, id {header.id}")
    except MXNetError as error:
        raise _located(s, error) from error.__cause__
