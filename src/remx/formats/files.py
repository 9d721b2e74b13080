"""Opening files so that a failure names the file and never destroys the previous version."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from typing import BinaryIO

from remx.core.errors import MXNetError

Path = str | bytes | os.PathLike


class FileError(MXNetError, OSError):
    """The operating system refused a file. Programs catch it as either `MXNetError` or `OSError`."""


class MissingFileError(FileError, FileNotFoundError):
    """The file, or its folder, does not exist."""


def file_name(path: Path) -> str:
    """`path` as text, less the `file://` that MXNet allowed in front of it."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise MXNetError(f"expected a file name, got {type(path).__name__}")
    name = os.fsdecode(path).removeprefix("file://")
    if name.startswith(("s3://", "hdfs://", "http://", "https://")):
        raise MXNetError(f"{name}: only local files are supported; copy it to a local folder")
    if not name or "\0" in name:
        raise MXNetError(f"{name!r} is not a valid file name")
    return name


@contextlib.contextmanager
def reporting(action: str, name: str) -> Iterator[None]:
    """Turn the system's errors into `FileError`s that say "cannot `action` `name`"."""
    try:
        yield
    except MXNetError:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        failure = kind(f"cannot {action} {name}: {error.strerror or error}")
        failure.errno = error.errno
        raise failure from error


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for binary reading. Failures to open or read are `MXNetError`s that name it."""
    name = file_name(path)
    with reporting("read", name), open(name, "rb") as file:
        yield file


class Draft:
    """The next version of the file `name`, written to `file`. The old one stays whole until `publish`.

    Its permissions carry over, and a symbolic link is followed. With `in_place` it is emptied at once.
    """

    def __init__(self, name: str, in_place: bool = False) -> None:
        self.name = name
        self._temporary: str | None = None
        with reporting("write", name):
            try:
                old: os.stat_result | None = os.stat(name)
            except FileNotFoundError:
                old = None
            # Renaming over a pipe or /dev/null would replace it with a plain file.
            if in_place or (old is not None and not stat.S_ISREG(old.st_mode)):
                self.file: BinaryIO = open(name, "wb")  # noqa: SIM115
                return
            self._target = os.path.realpath(name)
            if old is not None:
                # A rename would get past a read-only file, so ask whether writing is allowed.
                os.close(os.open(self._target, os.O_WRONLY))
            temporary = os.path.join(os.path.dirname(self._target), f".remx-{secrets.token_hex(8)}.tmp")
            self.file, self._temporary = open(temporary, "xb"), temporary  # noqa: SIM115
            try:
                if old is not None:
                    _inherit(temporary, old)
            except BaseException:
                self.discard()
                raise

    def flush(self) -> None:
        """Get the contents onto the disk, as `publish` needs them."""
        if self._temporary is not None and not self.file.closed:
            with reporting("write", self.name):
                self.file.flush()
                os.fsync(self.file.fileno())

    def close(self) -> None:
        with reporting("write", self.name):
            self.file.close()

    def publish(self) -> None:
        """Take the old file's place."""
        if self._temporary is not None:
            with reporting("write", self.name):
                os.replace(self._temporary, self._target)
            self._temporary = None
            _flush_folder(os.path.dirname(self._target))

    def discard(self) -> None:
        """Close the file, and delete it unless it is in the old one's place already."""
        with contextlib.suppress(OSError):
            self.file.close()
        if self._temporary is not None:
            with contextlib.suppress(OSError):
                os.unlink(self._temporary)
            self._temporary = None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give the binary file of a `Draft`, which becomes `path` once the block ends without an error."""
    draft = Draft(file_name(path))
    try:
        with reporting("write", draft.name):
            yield draft.file
        draft.flush()
        draft.close()
        draft.publish()
    finally:
        draft.discard()


def replace_ending(name: str, old: bytes, new: bytes) -> None:
    """Write `new` over the last bytes of a file, `old`, in place. A write that fails is undone."""
    with reporting("write", name):
        start = max(os.path.getsize(name) - len(old), 0)

        def write(ending: bytes) -> None:
            with open(name, "r+b") as file:
                file.seek(start)
                file.write(ending)
                file.truncate()

        try:
            write(new)
        except BaseException:
            write(old)
            raise


def _inherit(name: str, old: os.stat_result) -> None:
    """Give the file the old one's permissions, and its group and owner as far as this user may."""
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(name, -1, old.st_gid)
            os.chown(name, old.st_uid, -1)
    os.chmod(name, stat.S_IMODE(old.st_mode))


def _flush_folder(name: str) -> None:
    """Make a rename outlast a power cut, on the systems that let a folder be flushed."""
    with contextlib.suppress(OSError):
        descriptor = os.open(name, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def describe_foreign(head: bytes) -> str | None:
    """What a file that starts with `head` is, if it is one of those often mistaken for a model."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        return "the file is empty"
    if text.startswith((b"<!doctype", b"<html", b"<head", b"<?xml", b"<error")):
        return "it is an HTML or XML page, as a failed download leaves; download it again"
    if text.startswith((b"version https://git-lfs", b"version git-lfs")):
        return "it is a Git LFS pointer; run `git lfs pull` to get the real file"
    if head.startswith(b"\x1f\x8b"):
        return "it is compressed with gzip; unpack it first"
    return None
