"""The .params format of `nd.save`, `save_parameters`, `export` and checkpoints.

    u64 0x112 | u64 0 | u64 n | n arrays | u64 m (0 or n) | m x (u64 length, UTF-8 name)

An array is a u32 that picks its layout, then (parts in brackets only if sparse)

    storage type | [shape of the values] | shape | context | dtype | [index headers] | data | [indices]

Files of every release since 0.9 are read, and so are 2.0's .npy and zip files. Integers are little-endian.
A path that ends in .safetensors is written in that format, which is also read under any name.
"""

import io
import struct
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import IO

import torch

from remx.core import dtypes
from remx.core.errors import MXNetError, require
from remx.core.sparse import SparseTensor
from remx.formats import files, loading, npy, safetensors
from remx.formats.stored import MAX_AXES, Reader, Stored, raw_bytes

__all__ = ["Stored", "dump_array", "load", "loads", "parse_array", "save"]

_LIST_MAGIC = 0x112
# The first version has no storage type. In the third, no axes means a scalar and not "no array".
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _ROW_SPARSE, _CSR = range(3)
_DEVICE_TYPES = (1, 2, 3, 5)

# Arrays and their names. A list has no names, and the lone array of a .npy file has None.
Contents = tuple[list[Stored], list[str] | None]


def save(path: files.Path, entries: Sequence[Stored], names: Sequence[str], np_shape: bool) -> None:
    """Write `entries` to `path`, with one name each or no names. A failure leaves the old file whole."""
    require(len(names) in (0, len(entries)), f"cannot save {len(entries)} arrays under {len(names)} names")
    try:
        encoded = [name.encode() for name in names]
    except UnicodeEncodeError as error:
        raise MXNetError(
            f"cannot save {files.file_name(path)}: the name {error.object!r} is not text"
        ) from None
    if files.file_name(path).endswith(safetensors.SUFFIX):
        return safetensors.save(path, entries, names)
    with files.replacing(path) as file:
        file.write(struct.pack("<QQQ", _LIST_MAGIC, 0, len(entries)))
        for entry in entries:
            _write_array(file, entry, np_shape)
        file.write(struct.pack("<Q", len(names)))
        file.writelines(struct.pack("<Q", len(name)) + name for name in encoded)


def load(path: files.Path) -> Contents:
    """The arrays in the file at `path`, and their names."""
    name = files.file_name(path)
    with files.reading(name) as file, loading.reading_threads(torch.get_num_threads()) as threads:
        if not file.seekable():
            return _read_file(io.BytesIO(file.read()), name)
        return _read_file(file, name, threads)


def loads(data: bytes | bytearray | memoryview) -> Contents:
    """`load` for the contents of a file."""
    return _read_file(io.BytesIO(data), "the buffer")


def dump_array(entry: Stored, np_shape: bool) -> bytes:
    """One array without the list around it, as pickles hold it."""
    buffer = io.BytesIO()
    _write_array(buffer, entry, np_shape)
    return buffer.getvalue()


def parse_array(data: bytes | bytearray | memoryview) -> Stored:
    """The inverse of `dump_array`."""
    reader = Reader(io.BytesIO(data), memoryview(data).nbytes, "the pickled array")
    reader.place = "array 0"
    return _read_array(reader)


def _pack_shape(shape: Sequence[int]) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _write_array(file: IO[bytes], entry: Stored, np_shape: bool) -> None:
    tensor = entry.tensor
    if tensor is None:
        file.write(struct.pack("<Iii", *((_V3, _DENSE, -1) if np_shape else (_V2, _DENSE, 0))))
        return
    if isinstance(tensor, SparseTensor):
        values = tensor.values
        indices = [tensor.indices] if tensor.indptr is None else [tensor.indptr, tensor.indices]
        head = struct.pack("<Ii", _V2, len(indices)) + _pack_shape(values.shape)
    else:
        values, indices = tensor, []
        # The second version cannot hold a scalar: it would read back as "no array".
        head = struct.pack("<Ii", _V3 if np_shape or tensor.ndim == 0 else _V2, _DENSE)
    head += _pack_shape(tensor.shape) + struct.pack("<iii", *entry.context, dtypes.code(values.dtype))
    for part in indices:
        head += struct.pack("<i", dtypes.code(part.dtype)) + _pack_shape(part.shape)
    file.write(head)
    for part in (values, *indices):
        file.write(raw_bytes(part.detach().cpu().contiguous()))


@loading.without_collection()
def _read_file(stream: IO[bytes], source: str, threads: Executor | None = None) -> Contents:
    head = stream.read(256)
    reader = Reader(stream, stream.seek(0, io.SEEK_END), source, threads)
    stream.seek(0)
    if head.startswith(npy.ZIP_MAGICS):
        return npy.read_zip(stream, reader.size, source)
    if head.startswith(npy.NPY_MAGIC):
        return [Stored(npy.read_npy(reader))], None
    if safetensors.recognizes(head):
        return safetensors.loads(stream.read(), source)
    if not head or not struct.pack("<Q", _LIST_MAGIC).startswith(head[:8]):
        raise MXNetError(f"cannot load {source}: not an MXNet array file: {_describe(head)}")
    _, _, count = reader.unpack("QQQ", "the header")
    reader.need(4 * count, f"{count} arrays")
    entries = []
    for number in range(count):
        reader.place = f"array {number} of {count}"
        entries.append(_read_array(reader))
    return entries, _read_names(reader, count)


def _read_names(reader: Reader, arrays: int) -> list[str]:
    reader.place = "names"
    (count,) = reader.unpack("Q", "the number of names")
    if count not in (0, arrays):
        raise reader.error(f"{count} names for {arrays} arrays")
    names = []
    for number in range(count):
        reader.place = f"name {number}"
        encoded = reader.take(reader.unpack("Q", "its length")[0], "its text")
        try:
            names.append(encoded.decode())
        except UnicodeDecodeError:
            raise reader.error(f"{encoded[:40]!r} is not UTF-8") from None
    return names


def _describe(head: bytes) -> str:
    if head.lstrip().startswith(b"{"):
        return "it is JSON; a symbol file is opened with mx.sym.load"
    return files.describe_foreign(head) or f"it starts with {head[:16]!r}"


def _read_sizes(reader: Reader, axes: int, code: str = "q", then: str = "") -> tuple[int, ...]:
    """The sizes of a shape, and the fields `then` after them."""
    if not 0 <= axes <= MAX_AXES:
        raise reader.error(f"{axes} is not a valid number of axes")
    return reader.unpack(code * axes + then, "an array's header")


def _dtype(reader: Reader, code: int) -> torch.dtype:
    try:
        return dtypes.from_code(code)
    except MXNetError as error:
        raise reader.error(str(error)) from None


def _read_index_header(reader: Reader) -> tuple[tuple[int, ...], torch.dtype]:
    code, axes = reader.unpack("ii", "the header of the indices")
    return _read_sizes(reader, axes), _dtype(reader, code)


def _read_array(reader: Reader) -> Stored:
    # Fields are read several at a time, since each read costs a small array as much as its data does.
    (version,) = reader.unpack("I", "an array's header")
    storage, size_code, values_shape = _DENSE, "q", None
    if version in (_V2, _V3):
        storage, axes = reader.unpack("ii", "an array's header")
    elif version == _V1:
        (axes,) = reader.unpack("i", "an array's header")
    else:  # before 0.11 an array began with its number of axes
        axes, size_code = version, "I"
    if storage in (_ROW_SPARSE, _CSR):
        fields = _read_sizes(reader, axes, then="i")
        values_shape, axes = fields[:-1], fields[-1]
    elif storage != _DENSE:
        raise reader.error(f"unknown storage type {storage}")
    if axes == (-1 if version == _V3 else 0):
        return Stored(None)
    fields = _read_sizes(reader, axes, size_code, then="iii")
    shape, context, dtype = fields[:-3], (fields[-3], fields[-2]), _dtype(reader, fields[-1])
    if context[0] not in _DEVICE_TYPES or context[1] < 0:
        raise reader.error(f"unknown context: device type {context[0]}, id {context[1]}")
    if values_shape is None:
        return Stored(reader.tensor(shape, dtype, "the data"), context)
    # A storage type's code is also its number of index arrays.
    headers = [_read_index_header(reader) for _ in range(storage)]
    # MXNet writes the values' shape before it waits for them, so only the indices tell their number.
    values = reader.tensor(headers[-1][0][:1] + values_shape[1:], dtype, "the values")
    parts = [reader.tensor(*header, "the indices") for header in headers]
    return Stored(reader.sparse(shape, values, parts[-1], parts[0] if storage == _CSR else None), context)
