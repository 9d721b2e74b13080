"""Writing the .lst files of `remx im2rec`."""

import os
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from remx.core.errors import require
from remx.formats.files import replacing

Entry = tuple[int, int, str]  # index, label, and path from the root

_SHUFFLE_SEED = 100  # im2rec.py's, so that a folder gives the same split as it did


def find(root: Path, extensions: Sequence[str], recursive: bool) -> tuple[list[Entry], dict[str, int]]:
    """The images under `root` in the order of their names, and the label of each folder that has some."""
    endings = tuple("." + extension.lower().lstrip(".") for extension in extensions)
    entries: list[Entry] = []
    labels: dict[str, int] = {}
    for folder, files in _walk(root, recursive, ()):
        for file in files:
            if file.name.lower().endswith(endings):
                label = labels.setdefault(folder.relative_to(root).as_posix(), len(labels))
                path = file.relative_to(root).as_posix()
                require(not set(path) & set("\t\r\n"), f"{path!r}: a list cannot hold a tab or line break")
                entries.append((len(entries), label, path))
    return entries, labels


def _walk(folder: Path, recursive: bool, above: tuple[Path, ...]) -> Iterator[tuple[Path, list[Path]]]:
    if (real := folder.resolve()) in above:  # a link that leads back up
        return
    children = sorted(folder.iterdir(), key=lambda child: child.name)
    yield folder, [child for child in children if child.is_file()]
    for child in children:
        if recursive and child.is_dir():
            yield from _walk(child, recursive, (*above, real))


def shuffled(entries: Sequence[Entry]) -> list[Entry]:
    """The entries in an order that is the same on every run."""
    result = list(entries)
    random.Random(_SHUFFLE_SEED).shuffle(result)
    return result


def split(entries: list[Entry], chunks: int, train: float, test: float) -> Iterator[tuple[str, list[Entry]]]:
    """The suffix of each list's name, and its entries."""
    size = -(-len(entries) // chunks)
    for number in range(chunks):
        chunk, stem = entries[number * size :][:size], f"_{number}" if chunks > 1 else ""
        if train == 1:
            yield stem, chunk
            continue
        start = int(size * test)
        # Without a list for the rest, rounding must not lose an image.
        end = start + int(size * train) if train + test < 1 else size
        if test:
            yield f"{stem}_test", chunk[:start]
        yield f"{stem}_train", chunk[start:end]
        if train + test < 1:
            yield f"{stem}_val", chunk[end:]


def write(path: str, entries: Sequence[Entry]) -> None:
    """Replace the list at `path`."""
    with replacing(path) as file:
        file.writelines(b"%d\t%f\t%s\n" % (index, label, os.fsencode(name)) for index, label, name in entries)
