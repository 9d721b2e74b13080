"""The files of the well-known image data sets, fetched and checked."""

import shutil
import tarfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from remx.formats.files import replacing

from ..._download import DownloadError, _get_repo_file_url, check_sha1, download

File = tuple[str, str]  # name and SHA-1


def fetch(root: str, namespace: str, files: Sequence[File], archive: File | None = None) -> list[Path]:
    """The paths of `files` in `root`. Absent or damaged ones are downloaded, or taken from `archive`."""
    folder, remote = Path(root), f"gluon/dataset/{namespace}"

    def intact(file: File) -> bool:
        return (folder / file[0]).is_file() and check_sha1(folder / file[0], file[1])

    wanted = [file for file in files if not intact(file)]
    sources = [archive] if archive and wanted else wanted
    try:
        for name, checksum in sources:
            download(_get_repo_file_url(remote, name), folder / name, sha1_hash=checksum)
        if archive and wanted:
            _unpack(folder / archive[0], wanted, intact)
    except (DownloadError, tarfile.TarError, zlib.error, EOFError) as error:
        listed = ", ".join(f"{name} (SHA-1 {checksum})" for name, checksum in sources)
        raise DownloadError(
            f"The {namespace} data set is missing or damaged, and could not be fetched: {error}\n"
            f"Put {listed} into '{folder}', or set MXNET_GLUON_REPO to a mirror that has {remote}/."
        ) from error
    return [folder / name for name, _ in files]


def _unpack(archive: Path, wanted: Sequence[File], intact: Callable[[File], bool]) -> None:
    names = dict(wanted)
    with tarfile.open(archive) as members:
        for member in members:
            name = member.name.rpartition("/")[2]
            if name in names and (source := members.extractfile(member)) is not None:
                with source, replacing(archive.with_name(name)) as target:
                    shutil.copyfileobj(source, target)
    for file in wanted:
        if not intact(file):
            raise DownloadError(f"{archive} holds no intact {file[0]}")
