"""Writing a record file and its index, without losing the ones that are there.

Programs read a record file before they close its writer, or never close it. So files with nothing to lose are
written in place, and others are replaced when the writer is closed or dropped, or this process reads them.
"""

import atexit
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from remx.core.errors import InvalidValueError, MXNetError
from remx.formats import files

# By the real path of the record file, the writers that have yet to replace it.
_waiting: dict[str, "Writer"] = {}


def publish(name: str) -> None:
    """Bring the record file `name` up to date, if this process is writing its replacement."""
    if _waiting and (writer := _waiting.get(os.path.realpath(name))) is not None:
        writer.publish()


@atexit.register
def _settle_all() -> None:
    for writer in list(_waiting.values()):
        writer.settle()


def _last_uncaught_error() -> BaseException | None:
    return getattr(sys, "last_value", None)


class Writer:
    """Appends framed records to `path`, and their keys to `index_path`.

    Its owner must end with `close` or `discard`. With `whole`, even new files appear only when complete.
    """

    def __init__(self, path: files.Path, index_path: files.Path | None = None, whole: bool = False) -> None:
        self.name = files.file_name(path)
        self.offset = 0
        self._process, self._earlier_error = os.getpid(), _last_uncaught_error()
        self._failure: str | None = None
        self._drafts: list[files.Draft] = []
        publish(self.name)  # or an earlier writer, left open, would later replace this one's work
        names = [self.name] if index_path is None else [self.name, files.file_name(index_path)]
        # Both go the same way, since an index is of no use beside another version of the records.
        in_place = not whole and not any(os.path.isfile(name) and os.path.getsize(name) for name in names)
        with self._giving_up_on_failure():
            for name in names:
                self._drafts.append(files.Draft(name, in_place))
        self.index_file = None if index_path is None else self._drafts[1].file
        self._real_path = os.path.realpath(self.name)
        if not in_place:
            _waiting[self._real_path] = self

    def write(self, framed: bytes) -> None:
        """Add a record from `recordio.frame`."""
        self._append(self._drafts[0], framed)
        self.offset += len(framed)

    def index_line(self, key: Any) -> bytes:
        """The line that lists the next record under `key`."""
        text = str(key)
        if not text.strip() or "\t" in text or "\r" in text or "\n" in text:
            raise InvalidValueError(f"{self.name}: the key {key!r} is blank, or holds a tab or a line break")
        return f"{text}\t{self.offset}\n".encode(errors="surrogateescape")

    def write_index(self, line: bytes) -> None:
        """Add a line from `index_line`."""
        self._append(self._drafts[1], line)

    def _append(self, draft: files.Draft, data: bytes) -> None:
        if self._failure is not None:
            raise MXNetError(f"cannot write {self.name}: an earlier write failed: {self._failure}")
        try:
            draft.file.write(data)
            draft.file.flush()  # a forked child would write buffered bytes a second time
        except OSError:
            with self._giving_up_on_failure(), files.reporting("write", draft.name):
                raise

    def publish(self) -> None:
        """Put the files in their places. Later records are added to them there."""
        if self._stop_waiting():
            with self._giving_up_on_failure():
                for draft in self._drafts:  # first, so that the renames follow each other closely
                    draft.flush()
                for draft in self._drafts:
                    draft.publish()

    def settle(self) -> None:
        """Deal with a writer that was never closed: publish, unless the program has ended in an error."""
        if _last_uncaught_error() is self._earlier_error:
            self.publish()
        elif self._stop_waiting():
            kept = " and ".join(draft.file.name for draft in self._drafts)
            message = f"{self.name} is left as it was, after an error. The new records are in {kept}."
            warnings.warn(message, stacklevel=1)

    def close(self) -> None:
        """Publish the files, and release them."""
        self.publish()
        for draft in self._drafts:
            draft.close()

    def discard(self) -> None:
        """Release the files, and leave any that they were to replace."""
        self._stop_waiting()
        if self._process == os.getpid():
            for draft in self._drafts:
                draft.discard()

    def _stop_waiting(self) -> bool:
        """Whether there was something to publish. A forked child leaves that to its parent."""
        waiting = self._process == os.getpid() and self in _waiting.values()
        if waiting:
            del _waiting[self._real_path]
        return waiting

    @contextlib.contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._failure = str(error)
            self.discard()
            raise
