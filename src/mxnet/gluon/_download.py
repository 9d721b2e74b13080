"""Fetching files, with checksums and retries."""

from __future__ import annotations

import hashlib
import os
import time
import urllib.request
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from tqdm import tqdm

from remx.formats.files import replacing

from .._expect import expect
from ..base import MXNetError

_DEFAULT_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 30
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5.0
# Of the 4xx answers, only "request timeout" and "too many requests" can turn out otherwise next time.
_PASSING_CLIENT_ERRORS = (408, 429)


class DownloadError(MXNetError):
    """A file could not be fetched, or arrived damaged."""


def check_sha1(filename: str | os.PathLike[str], sha1_hash: str) -> bool:
    """Whether the file's SHA-1 is the hexadecimal `sha1_hash`."""
    with open(filename, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` to `path`, a file or an existing folder (by default the current one), and return the file.

    An existing file is kept unless `overwrite` is set or it fails `sha1_hash`. It is replaced only by a
    complete download with the right checksum. A failed attempt is repeated up to `retries` times.
    """
    expect(retries >= 0, f"retries must be at least 0, got {retries}.")
    target = "" if path is None else os.path.expanduser(path)
    if path is None or os.path.isdir(target):
        name = urlsplit(url).path.rpartition("/")[2]
        expect(name, f"'{url}' does not end in a file name: pass one as path.")
        target = os.path.join(target, name)
    if not verify_ssl:
        # Programs filter this warning by its first words, which are also urllib3's.
        warnings.warn(
            "Unverified HTTPS request: with verify_ssl=False, the server's identity is not checked.",
            stacklevel=2,
        )
    if not overwrite and os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target

    Path(target).absolute().parent.mkdir(parents=True, exist_ok=True)
    attempts = 0
    while True:
        attempts += 1
        try:
            with replacing(target) as file:
                _copy_checked(_chunks(url, verify_ssl), file, sha1_hash)
            return target
        except DownloadError as error:
            if attempts > retries or _is_final(error.__cause__):
                tried = "1 attempt" if attempts == 1 else f"{attempts} attempts"
                raise DownloadError(f"Cannot download {url} to '{target}' in {tried}: {error}") from error
        time.sleep(min(_FIRST_PAUSE_SECONDS * 2 ** (attempts - 1), _LONGEST_PAUSE_SECONDS))


def _copy_checked(chunks: Iterator[bytes], file: IO[bytes], sha1_hash: str | None) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in chunks:
        file.write(chunk)
        digest.update(chunk)
    if sha1_hash and digest.hexdigest() != sha1_hash.lower():
        raise DownloadError(f"its SHA-1 is {digest.hexdigest()}, not {sha1_hash}")


@contextmanager
def _opened(url: str, verify_ssl: bool) -> Iterator[tuple[Iterable[bytes], int | None]]:
    """The body of `url` in pieces, and its length if that is known."""
    if urlsplit(url).scheme == "file":
        with urllib.request.urlopen(url) as file:
            yield iter(lambda: file.read(_CHUNK_BYTES), b""), int(file.headers["Content-Length"])
        return
    # As in MXNet, so that programs keep their settings for it, such as REQUESTS_CA_BUNDLE. It imports slowly.
    import requests

    response = requests.get(url, stream=True, verify=verify_ssl, timeout=_TIMEOUT_SECONDS)
    with closing(response):
        response.raise_for_status()
        length = "" if "Content-Encoding" in response.headers else response.headers.get("Content-Length", "")
        if length.isdigit():
            response.raw.enforce_content_length = False  # `_chunks` checks it, with a plainer message
        yield response.iter_content(_CHUNK_BYTES), int(length) if length.isdigit() else None


def _chunks(url: str, verify_ssl: bool) -> Iterator[bytes]:
    """The body of `url`, with a progress bar on a terminal. Any failure to receive it is a DownloadError."""
    received, label = 0, url.rpartition("/")[2]
    try:
        with (
            _opened(url, verify_ssl) as (body, size),
            tqdm(total=size, desc=label, unit="B", unit_scale=True, disable=None) as progress,
        ):
            for chunk in body:
                received += len(chunk)
                progress.update(len(chunk))
                yield chunk
    except (OSError, ValueError) as error:
        raise DownloadError(str(error)) from error
    if size is not None and received != size:
        raise DownloadError(f"the connection closed after {received} of {size} bytes")


def _is_final(cause: BaseException | None) -> bool:
    """Whether another attempt would fail in the same way."""
    if (response := getattr(cause, "response", None)) is not None:
        return 400 <= response.status_code < 500 and response.status_code not in _PASSING_CLIENT_ERRORS
    # A malformed address, a certificate that does not verify, or a missing local file.
    while cause is not None and not isinstance(cause, ValueError | FileNotFoundError):
        cause = cause.__cause__ or cause.__context__
    return cause is not None


def _get_repo_url() -> str:
    """The address of the model and data set repository, with a final slash. MXNET_GLUON_REPO sets it."""
    return (os.environ.get("MXNET_GLUON_REPO") or _DEFAULT_REPOSITORY).removesuffix("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    """The address of a file in that repository."""
    return f"{_get_repo_url()}{namespace}/{filename}"
