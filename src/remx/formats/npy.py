"""MXNet 2.0's array files: one .npy, or a zip of them."""

import ast
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO

import numpy as np
import torch

from remx.core import dtypes
from remx.core.errors import MXNetError
from remx.core.sparse import SparseTensor
from remx.formats import files
from remx.formats.stored import Reader, Stored, raw_bytes

NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_CSR_PARTS = ("data", "indices", "indptr", "shape", "format")
# Deflate cannot expand its input more than about a thousand times.
_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1040}


def save_npy(path: files.Path, entry: Stored) -> None:
    """Write one dense array. A failure leaves the old file whole."""
    values = _values(entry.tensor, files.file_name(path))
    with files.replacing(path) as file:
        np.save(file, values)


def save_zip(path: files.Path, entries: Mapping[str, Stored]) -> None:
    """Write dense and csr arrays as an uncompressed zip. A failure leaves the old file whole."""
    target = files.file_name(path)
    members: dict[str, np.ndarray] = {}
    for name, entry in entries.items():
        if isinstance(tensor := entry.tensor, SparseTensor) and tensor.indptr is not None:
            parts = [_values(part, target) for part in (tensor.values, tensor.indices, tensor.indptr)]
            parts += [np.array(tensor.shape, np.int64), np.array(b"csr")]
            members |= {f"{name}/{part}": values for part, values in zip(_CSR_PARTS, parts)}
        else:
            members[name] = _values(tensor, target)
    with files.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, values in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=values.nbytes >= 1 << 30) as member:
                np.save(member, values)


def _values(tensor: torch.Tensor | SparseTensor | None, target: str) -> np.ndarray:
    if not isinstance(tensor, torch.Tensor) or tensor.dtype is torch.bfloat16:
        raise MXNetError(f"cannot save {target}: the .npy format cannot hold this array; use mx.nd.save")
    return tensor.detach().cpu().contiguous().numpy()


def read_npy(reader: Reader) -> torch.Tensor:
    """The array of a .npy stream, in C order and native byte order."""
    magic, major, _ = reader.unpack("6sBB", "the .npy signature")
    if magic != NPY_MAGIC:
        raise reader.error("not a .npy array")
    (length,) = reader.unpack("H" if major == 1 else "I", "the header's length")
    if length > 1 << 16:
        raise reader.error(f"a .npy header of {length} bytes is not plausible")
    text = reader.take(length, "the .npy header").decode("latin-1")
    try:
        header = ast.literal_eval(text.strip())
        shape = tuple(int(size) for size in header["shape"])
        stored_type, by_columns = np.dtype(header["descr"]), header["fortran_order"]
        dtype = dtypes.parse(stored_type)
    except (
        KeyError,
        MemoryError,
        OverflowError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise reader.error(f"unusable .npy header {text.strip()[:200]!r}: {error}") from None
    tensor = reader.tensor(shape[::-1] if by_columns else shape, dtype, "the data")
    if not stored_type.isnative:
        np.frombuffer(raw_bytes(tensor), f"u{dtype.itemsize}").byteswap(inplace=True)
    return tensor.permute(tuple(reversed(range(len(shape))))).contiguous() if by_columns else tensor


def read_zip(stream: IO[bytes], size: int, source: str) -> tuple[list[Stored], list[str]]:
    """The arrays of a zip of .npy members, and their names in sorted order."""
    try:
        with zipfile.ZipFile(stream) as archive:
            arrays = _read_members(archive, size, source)
    except MXNetError:
        raise
    except (
        EOFError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise MXNetError(f"cannot load {source}: truncated or damaged zip archive: {error}") from error
    names = sorted(arrays)
    return [arrays[name] for name in names], names


def _read_members(archive: zipfile.ZipFile, size: int, source: str) -> dict[str, Stored]:
    def member(name: str) -> Reader:
        entry = archive.getinfo(name + ".npy")
        if entry.compress_type not in _EXPANSION:
            raise MXNetError(f"cannot load {source}: {entry.filename!r} is compressed, but not by deflate")
        limit = entry.compress_size * _EXPANSION[entry.compress_type]
        reader = Reader(archive.open(entry), min(entry.file_size, limit), source)
        reader.place = f"member {entry.filename!r}"
        return reader

    if sum(entry.compress_size for entry in archive.infolist()) > size:
        raise zipfile.BadZipFile("its members claim more bytes than it has")
    members = [name for name in archive.namelist() if not name.endswith("/")]
    for name in members:
        if not name.endswith(".npy"):
            raise MXNetError(f"cannot load {source}: the zip archive holds {name!r}, which is not an array")
    left = {name.removesuffix(".npy") for name in members}
    arrays = {}
    for prefix in [name.removesuffix("format") for name in left if name.split("/")[-1] == "format"]:
        parts = [prefix + part for part in _CSR_PARTS]
        if not left.issuperset(parts):
            continue
        left.difference_update(parts)
        marker = member(parts[-1])
        # 2.0 writes a malformed header on this member; only its last bytes can be trusted.
        if not marker.take(marker.size, "the sparse format").endswith(b"csr"):
            raise marker.error("csr is the only supported sparse format")
        values, indices, indptr, shape = (read_npy(member(part)) for part in parts[:-1])
        marker.place = f"csr array {prefix.rstrip('/')!r}"
        sizes = tuple(shape.long().flatten().tolist())
        arrays[prefix.rstrip("/")] = Stored(marker.sparse(sizes, values, indices, indptr))
    return arrays | {name: Stored(read_npy(member(name))) for name in left}
