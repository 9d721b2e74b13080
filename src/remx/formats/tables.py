"""Data sets in CSV, LibSVM and IDX files.

Text may have a byte order mark, any line ending and blank lines. What is not a number is an error that
names the file and the line.
"""

import codecs
import gzip
import math
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from remx.core.errors import MXNetError
from remx.formats import files


def _contents(name: str) -> bytes:
    with files.reading(name) as file:
        data = file.read()
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise MXNetError(f"{name}: the gzip data is damaged: {error}") from error


def _members(path: files.Path) -> list[str]:
    """The files that `path` stands for: names joined by ";", each of which may be a folder."""
    whole, names = files.file_name(path), []
    for name in [whole] if os.path.exists(whole) else filter(None, whole.split(";")):
        if os.path.isdir(name):
            inside = (os.path.join(name, entry) for entry in os.listdir(name) if not entry.startswith("."))
            names += sorted(filter(os.path.isfile, inside))
        else:
            names.append(name)
    return names


def lines(path: files.Path) -> Iterator[tuple[str, int, str]]:
    """The file name, number and stripped text of each line that is not blank."""
    for name in _members(path):
        data = _contents(name)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
        for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
            if line := line.strip():
                yield name, number, line


def _numbers(rows: list[str], dtype: Any) -> np.ndarray:
    return np.loadtxt(rows, dtype, comments=None, delimiter=",", quotechar='"', ndmin=2)


def _csv_fault(row: str, width: int, dtype: Any) -> str | None:
    try:
        count = _numbers([row], dtype).size
    except (ValueError, OverflowError) as error:
        for column, field in enumerate(row.split(","), 1):
            if not field.strip():
                return f"column {column} is empty"
            try:
                _numbers([field], dtype)
            except (ValueError, OverflowError):
                return (
                    f"{field[:40]!r} in column {column} is not a number of type {np.dtype(dtype)}; "
                    "the file must hold only numbers between commas, with no header"
                )
        return str(error)
    return None if count == width else f"there are {count} values, but the shape asks for {width}"


def read_csv(path: files.Path, width: int, dtype: Any) -> np.ndarray:
    """The rows of comma-separated text, which has `width` numbers on each line."""
    found = [(name, number, row) for name, number, line in lines(path) if (row := line.rstrip(", \t"))]
    if not found:
        raise MXNetError(f"{files.file_name(path)}: there are no rows")
    try:
        table = _numbers([row for _, _, row in found], dtype)
        if table.shape == (len(found), width):
            return table
    except (ValueError, OverflowError):
        pass  # NumPy does not know the line's number, so the lines are tried one at a time
    for name, number, row in found:
        if fault := _csv_fault(row, width, dtype):
            raise MXNetError(f"{name}, line {number}: {fault}")
    raise MXNetError(f"{files.file_name(path)}: a quotation mark is not closed on its line")


@dataclass(frozen=True)
class SparseRows:
    """A matrix in compressed sparse row form, with a label for each row."""

    labels: np.ndarray
    values: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


def _feature(token: str, width: int) -> tuple[int, float]:
    index, colon, value = token.partition(":")
    try:
        column, number = int(index), float(value) if colon else 1.0
    except ValueError:
        raise ValueError(f"{token[:40]!r} is not a pair of numbers, index:value") from None
    if not 0 <= column < width:
        raise ValueError(f"the index {column} is outside 0 to {width - 1}; indices count from 0")
    return column, number


def read_libsvm(path: files.Path, width: int) -> SparseRows:
    """The rows of text in the form `label[:weight] [qid:n] index:value ... [# comment]`."""
    labels, values, indices, indptr = [], [], [], [0]
    for name, number, line in lines(path):
        if not (tokens := line.partition("#")[0].split()):
            continue
        try:
            labels.append(float(tokens[0].partition(":")[0]))
        except ValueError:
            raise MXNetError(f"{name}, line {number}: the label {tokens[0][:40]!r} is not a number") from None
        try:
            pairs = [_feature(token, width) for token in tokens[1:] if not token.startswith("qid:")]
        except ValueError as error:
            raise MXNetError(f"{name}, line {number}: {error}") from None
        row = dict(sorted(pairs))
        if len(row) < len(pairs):
            raise MXNetError(f"{name}, line {number}: an index occurs twice")
        indices += list(row)
        values += list(row.values())
        indptr.append(len(indices))
    if not labels:
        raise MXNetError(f"{files.file_name(path)}: there are no rows")
    return SparseRows(
        np.array(labels, np.float32),
        np.array(values, np.float32),
        np.array(indices, np.int64),
        np.array(indptr, np.int64),
    )


def read_idx(path: files.Path, ndim: int) -> np.ndarray:
    """The bytes of an IDX file with `ndim` axes, the format of MNIST."""
    name = files.file_name(path)
    data, start = _contents(name), 4 + 4 * ndim
    if len(data) < start or data[:4] != bytes([0, 0, 8, ndim]):
        cause = files.describe_foreign(data[:64]) or f"it is not an IDX file of bytes with {ndim} axes"
        raise MXNetError(f"cannot load {name}: {cause}")
    shape = struct.unpack_from(f">{ndim}I", data, 4)
    if len(data) - start < math.prod(shape):
        raise MXNetError(f"cannot load {name}: it is cut short, with {len(data) - start} bytes for {shape}")
    return np.frombuffer(data, np.uint8, math.prod(shape), start).reshape(shape)
