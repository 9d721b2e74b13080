"""Packing a list of images into a record file, for `remx im2rec`."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mxnet import image, nd
from remx.core.errors import MXNetError, require
from remx.formats import images, listings, recordio
from remx.formats.files import reading
from remx.formats.record_writer import Writer

Line = tuple[int, list[float], str]  # index, labels, and path from the root

_AHEAD_PER_THREAD = 8
_LINEAR = 1


class Recipe(NamedTuple):
    """How an image becomes a record. The fields are options of the command."""

    root: Path
    pass_through: bool
    resize: int
    center_crop: bool
    encoding: str
    quality: int
    color: int
    pack_label: bool

    def record(self, index: int, labels: list[float], name: str) -> bytes:
        path = self.root / name
        with reading(path) as file:
            encoded = file.read()
        if not self.pass_through:
            pixels = self._fitted(images.decode(encoded, self.color, str(path)))
            encoded = images.encode(pixels, self.encoding, self.quality)
        label = labels if self.pack_label and len(labels) > 1 else labels[0]
        return recordio.pack((0, label, index, 0), encoded)

    def _fitted(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        if self.center_crop:
            side = min(height, width)
            pixels = pixels[(height - side) // 2 :, (width - side) // 2 :][:side, :side]
        if not self.resize:
            return pixels
        array = nd.array(np.atleast_3d(pixels), dtype="uint8" if pixels.itemsize == 1 else "int32")
        return image.resize_short(array, self.resize, _LINEAR).asnumpy().astype(pixels.dtype)


def pack(path: Path, recipe: Recipe, threads: int) -> tuple[int, list[dict[str, str]]]:
    """Write the .rec and .idx of the list `path`. Gives the number of records, and the images left out."""
    require(
        not (recipe.pass_through and (recipe.resize or recipe.center_crop)),
        "--pass-through cannot go with --resize or --center-crop",
    )
    lines = listings.read_list(path)
    uses = Counter(index for index, _, _ in lines)
    for index, labels, name in lines:
        require(labels, f"{path}: {name} has no label")
        require(index >= 0 and uses[index] == 1, f"{path}: the index {index} is negative or repeated")
    target, skipped = path.with_suffix(".rec"), []
    writer = Writer(target, path.with_suffix(".idx"), whole=True)
    try:
        work = tqdm(
            _records(lines, recipe, threads), target.name, len(lines), False, unit="image", disable=None
        )
        for record, (index, _, name) in zip(work, lines):
            try:
                framed = recordio.frame(record.result(), name)
            except MXNetError as error:
                skipped.append({"path": name, "cause": str(error)})
                continue
            writer.write_index(writer.index_line(index))
            writer.write(framed)
        if skipped and not writer.offset:  # most likely the wrong root, which must not cost a good file
            raise MXNetError(f"no image of {path} can be read: {skipped[0]['cause']}")
        writer.close()
    finally:
        writer.discard()
    return len(lines) - len(skipped), skipped


def _records(lines: Sequence[Line], recipe: Recipe, threads: int) -> Iterator[Future[bytes]]:
    """The records in order. `Executor.map` would hold all of them in memory behind a slow disk."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[bytes]] = deque()
        for line in lines:
            pending.append(pool.submit(recipe.record, *line))
            if len(pending) > threads * _AHEAD_PER_THREAD:
                yield pending.popleft()
        yield from pending
