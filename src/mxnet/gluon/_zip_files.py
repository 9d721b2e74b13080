"""Files that the model and data set repository keeps inside zip archives."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from remx.formats.files import replacing

from ._download import DownloadError, _get_repo_file_url, download


def fetch_from_zip(folder: Path, name: str, namespace: str, archive: str, sha1: str | None = None) -> Path:
    """The file `name` in `folder`. If absent it is taken from `archive`, which is downloaded if absent too.

    The file appears only once it is whole, and has passed the archive's own checksum.
    """
    target = folder / name
    if target.is_file():
        return target
    try:
        damaged = not zipfile.is_zipfile(folder / archive)
        path = download(_get_repo_file_url(namespace, archive), folder / archive, damaged, sha1)
        with zipfile.ZipFile(path) as members:
            found = [member for member in members.namelist() if PurePosixPath(member).name == name]
            if not found:
                raise DownloadError(f"{path} does not hold it")
            with members.open(found[0]) as source, replacing(target) as file:
                shutil.copyfileobj(source, file)
    except (DownloadError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DownloadError(
            f"{name} is missing, and could not be fetched: {error}\n"
            f"Put it or {archive} into '{folder}', or set MXNET_GLUON_REPO to a mirror that has {namespace}/."
        ) from error
    return target
