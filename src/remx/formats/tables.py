"""Data sets in CSV, LibSVM and IDX files."""

import math
import os
import re
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from remx.core.errors import MXNetError, require
from remx.formats import files, text
from remx.formats.text import Line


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


def _parts(path: files.Path, separators: str) -> Iterator[tuple[list[Line], str]]:
    """The rows and the separator of each file that has rows. There is at least one."""
    found = False
    for name in _members(path):
        lines, separator = text.rows(name, text.read(name), separators)
        if lines:
            found = True
            yield lines, separator
    require(found, f"{files.file_name(path)}: there are no rows")


def _quick_table(lines: list[Line], separator: str, width: int, dtype: np.dtype) -> np.ndarray | None:
    """The table by NumPy's parser, or None if it takes `_careful_table` to read it or to name the fault."""
    rows = [line.text for line in lines]
    whole = dtype.kind != "f"
    # NumPy 1 drops an integer's fraction, and wraps one that is too large.
    if whole and any(map(re.compile(r"[^-+0-9,;\t ]|[0-9]{19}").search, rows)):
        return None
    try:
        delimiter = None if separator == text.SPACES else separator
        table = np.loadtxt(rows, np.int64 if whole else dtype, comments=None, delimiter=delimiter, ndmin=2)
    except ValueError:
        return None
    if whole and not np.iinfo(dtype).min <= int(table.min()) <= int(table.max()) <= np.iinfo(dtype).max:
        return None
    return table.astype(dtype, copy=False) if table.shape == (len(rows), width) else None


def _careful_table(lines: list[Line], separator: str, width: int, dtype: np.dtype) -> np.ndarray:
    # Only quotes let a comma into a number of a file that has no other separator.
    table = [
        (line, text.fields(line, "," if separator == text.SPACES and "," in line.text else separator))
        for line in lines
    ]
    commas = text.has_decimal_commas(table)
    bounds = None if dtype.kind == "f" else np.iinfo(dtype)

    def number(line: Line, field: str, place: str) -> float:
        if bounds is None:
            return text.real(line, field, place, commas)
        return text.whole(line, field, place, bounds.min, bounds.max, commas)

    rows = []
    for line, fields in table:
        row = [number(line, field, f"column {at}") for at, field in enumerate(fields, 1)]
        if len(row) != width:
            raise line.error(f"there are {len(row)} values, but the shape asks for {width}")
        rows.append(np.array(row, dtype))
    return np.stack(rows)


def _may_number_the_columns(lines: list[Line], separator: str, table: np.ndarray) -> bool:
    """Whether the first row is 0, 1, 2 and so on, as pandas names columns, and unlike the rows below."""
    width = table.shape[1]
    if len(lines) < 2 or not np.array_equal(table[0], np.arange(width)):
        return False
    if text.fields(lines[0], separator) != list(map(str, range(width))):
        return False
    if width < 3:  # so short a count is common in data, but not above numbers that all have a point
        return all("." in line.text for line in lines[1:])
    return not np.array_equal(table[1], np.arange(width) + table[1, 0])


@np.errstate(over="ignore")
def read_csv(path: files.Path, width: int, dtype: Any) -> np.ndarray:
    """The rows of text that has `width` numbers on each line, between commas, semicolons, tabs or spaces."""
    dtype, tables = np.dtype(dtype), []
    require(dtype.kind in "fiu", f"{files.file_name(path)}: cannot read numbers of type {dtype}")
    for lines, separator in _parts(path, ";\t,"):
        table = _quick_table(lines, separator, width, dtype)
        tables.append(_careful_table(lines, separator, width, dtype) if table is None else table)
        if _may_number_the_columns(lines, separator, tables[-1]):
            doubt = "this row is read as data. If it numbers the columns, as pandas does, delete it."
            warnings.warn(str(lines[0].error(doubt)), stacklevel=2)
    return tables[0] if len(tables) == 1 else np.concatenate(tables)


@dataclass(frozen=True)
class SparseRows:
    """A matrix in compressed sparse row form, with a label for each row."""

    labels: np.ndarray
    values: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


def _tokens(line: Line) -> list[str]:
    """The label and the features. A row holds only numbers, so quotes and semicolons only part them."""
    uncommented = line.text[0] + line.text[1:].partition("#")[0]
    tokens = uncommented.replace('"', " ").replace(";", " ").split()
    if not tokens:
        raise line.error("the label is empty")
    return tokens[:1] + [token for token in tokens[1:] if not token.startswith("qid:")]


def _features(line: Line, tokens: list[str], width: int, commas: bool) -> list[tuple[int, float]]:
    row = {}
    for token in tokens:
        index, colon, value = token.partition(":")
        if not (index.isdecimal() and len(index) < 19):
            raise line.error(f"{token[:40]!r} is not a pair of numbers, index:value")
        if (column := int(index)) >= width:
            raise line.error(f"the index {column} is outside 0 to {width - 1}; indices count from 0")
        if column in row:
            raise line.error(f"the index {column} occurs twice")
        row[column] = text.real(line, value, f"the value of {token[:40]!r}", commas) if colon else 1.0
    return sorted(row.items())


@np.errstate(over="ignore")
def read_libsvm(path: files.Path, width: int) -> SparseRows:
    """The rows of text in the form `label[:weight] [qid:n] index:value ... [# comment]`."""
    labels, values, indices, indptr = [], [], [], [0]
    weighted = None
    for lines, _ in _parts(path, ""):
        # A comma in a label may part several classes, so only the values can show that it is decimal.
        commas = any("," in line.text for line in lines) and text.has_decimal_commas(
            (line, [token.partition(":")[2] for token in _tokens(line)[1:]]) for line in lines
        )
        for line in lines:
            first, *tokens = _tokens(line)
            label, colon, weight = first.partition(":")
            labels.append(text.real(line, label, "the label", commas))
            if colon:
                text.real(line, weight, "the label's weight", commas)
                weighted = weighted or line
            for column, value in _features(line, tokens, width, commas):
                indices.append(column)
                values.append(value)
            indptr.append(len(indices))
    if weighted:
        doubt = "the first pair is read as label:weight, not as a feature, and the weight is not used."
        warnings.warn(str(weighted.error(doubt)), stacklevel=2)
    return SparseRows(
        np.array(labels, np.float32),
        np.array(values, np.float32),
        np.array(indices, np.int64),
        np.array(indptr, np.int64),
    )


def read_idx(path: files.Path, ndim: int) -> np.ndarray:
    """The bytes of an IDX file with `ndim` axes, the format of MNIST."""
    name = files.file_name(path)
    data, start = text.contents(name), 4 + 4 * ndim
    if len(data) < start or data[:4] != bytes([0, 0, 8, ndim]):
        cause = files.describe_foreign(data[:64]) or f"it is not an IDX file of bytes with {ndim} axes"
        raise MXNetError(f"cannot load {name}: {cause}")
    shape = struct.unpack_from(f">{ndim}I", data, 4)
    require(all(shape), f"cannot load {name}: it is empty, with the shape {shape}")
    if len(data) - start < math.prod(shape):
        raise MXNetError(f"cannot load {name}: it is cut short, with {len(data) - start} bytes for {shape}")
    return np.frombuffer(data, np.uint8, math.prod(shape), start).reshape(shape)
