"""Reading files through MXNet's API, on remx and on real MXNet. `write_KIND` makes what `KIND` reads."""

import zlib
from pathlib import Path

import numpy as np

import mxnet as mx
from benchmarks.harness.job import Job
from benchmarks.jobs.gluon import versions

__all__ = ["versions"]


def write_params(folder: Path, count: int, size: int) -> None:
    arrays = {f"layer{number}_weight": mx.nd.full((size // 4,), number) for number in range(count)}
    mx.nd.save(str(folder / "x.params"), arrays)


def params(folder: Path) -> Job:
    def ends(arrays: dict) -> list[np.ndarray]:
        return [np.concatenate([array[-1:].asnumpy() for array in arrays.values()])]

    return Job(lambda: mx.nd.load(str(folder / "x.params")), ends, mx.nd.waitall)


def write_symbol(folder: Path, count: int, size: int) -> None:
    """Chains of `size` nodes side by side, since MXNet frees one long chain by recursion."""
    data, heads = mx.sym.var("data"), []
    for _ in range(count // size):
        heads.append(data)
        for _ in range(size):
            heads[-1] = mx.sym.Activation(heads[-1], act_type="relu")
    mx.sym.Group(heads).save(str(folder / "x.json"))


def symbol(folder: Path) -> Job:
    return Job(
        lambda: mx.sym.load(str(folder / "x.json")), lambda loaded: [np.array(len(loaded.get_internals()))]
    )


def _records(folder: Path, flag: str) -> "mx.recordio.MXIndexedRecordIO":
    return mx.recordio.MXIndexedRecordIO(str(folder / "x.idx"), str(folder / "x.rec"), flag)


def write_in_order(folder: Path, count: int, size: int) -> None:
    writer, draws = _records(folder, "w"), np.random.default_rng(0)
    for key in range(count):
        writer.write_idx(key, mx.recordio.pack((0, key % 1000, key, 0), draws.bytes(size)))
    writer.close()


write_by_key = write_index = write_in_order


def _summary(found: tuple[int, bytes]) -> list[np.ndarray]:
    total, last = found
    return [np.array([total, zlib.crc32(last)])]


def in_order(folder: Path) -> Job:
    def read() -> tuple[int, bytes]:
        total, record = 0, b""
        for record in iter(mx.recordio.MXRecordIO(str(folder / "x.rec"), "r").read, None):
            total += len(record)
        return total, record

    return Job(read, _summary)


def by_key(folder: Path) -> Job:
    """What a face-recognition data set does for each image, short of decoding it."""
    reader = _records(folder, "r")
    keys = np.random.RandomState(0).permutation(reader.keys).tolist()

    def read() -> tuple[int, bytes]:
        total, image = 0, b""
        for key in keys:
            header, image = mx.recordio.unpack(reader.read_idx(key))
            total += int(header.label)
        return total, image

    return Job(read, _summary)


def index(folder: Path) -> Job:
    return Job(lambda: _records(folder, "r"), lambda reader: [np.array(list(reader.idx.items()))])
