"""Text files that list things: the .idx and the .lst of a record file, and the names of classes."""

import contextlib
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from remx.core.errors import require
from remx.formats import text
from remx.formats.files import Path, file_name

_SEPARATORS = "\t;,"
_LARGEST_OFFSET, _LARGEST_ID = 2**63 - 1, 2**64 - 1
_NUMBERED = re.compile(r"(?:[0-9]{1,18}+\t[0-9]{1,18}+\n)++")
_AS_WRITTEN = re.compile(r"(?:[^\t\n]++\t[0-9]{1,18}+\n)++")


def read_index(path: Path, key_type: Callable[[str], Any] = int) -> tuple[list[Any], list[int]]:
    """The keys in an .idx file, in its order, and their offsets."""
    name = file_name(path)
    content = text.read(name)
    # An index can have tens of millions of lines, and nearly all are as the writer left them.
    if key_type is int and _NUMBERED.fullmatch(content):
        numbers = np.fromstring(content, np.int64, sep=" ")  # without a string for each field
        return numbers[::2].tolist(), numbers[1::2].tolist()
    if _AS_WRITTEN.fullmatch(content):
        parts = content.replace("\t", "\n").split("\n")
        with contextlib.suppress(ValueError):
            return list(map(key_type, parts[:-1:2])), list(map(int, parts[1::2]))
    keys, offsets = [], []
    for line, parts in _rows(name, content):
        if len(parts) != 2:
            raise line.error(f"expected 'key TAB offset', got {line.text[:80]!r}")
        keys.append(_key(line, parts[0], key_type))
        offsets.append(text.whole(line, parts[1], "the offset", 0, _LARGEST_OFFSET))
    return keys, offsets


def _key(line: text.Line, field: str, key_type: Callable[[str], Any]) -> Any:
    if key_type is int:
        return text.whole(line, field, "the key", -_LARGEST_OFFSET, _LARGEST_ID)
    try:
        return key_type(field)
    except ValueError as error:
        raise line.error(f"the key {field[:40]!r} does not suit key_type: {error}") from None


def _rows(name: str, content: str) -> list[tuple[text.Line, list[str]]]:
    lines, separator = text.rows(name, content, _SEPARATORS)
    if not lines:
        warnings.warn(f"{name} lists nothing.", stacklevel=3)
    return [(line, text.fields(line, separator)) for line in lines]


def read_list(path: Path) -> list[tuple[int, list[float], str]]:
    """The index, labels and image path on each line of an .lst file."""
    name = file_name(path)
    table = _rows(name, text.read(name))
    commas = text.has_decimal_commas((line, parts[:-1]) for line, parts in table)
    entries = []
    for line, parts in table:
        if len(parts) < 3 or not parts[-1]:
            raise line.error(f"expected 'index TAB label ... TAB path', got {line.text[:80]!r}")
        index = text.whole(line, parts[0], "column 1", -_LARGEST_OFFSET, _LARGEST_ID, commas)
        labels = [text.real(line, part, f"column {at}", commas) for at, part in enumerate(parts[1:-1], 2)]
        entries.append((index, labels, parts[-1]))
    if repeats := len(entries) - len({index for index, _, _ in entries}):
        warnings.warn(f"{name}: {repeats} lines repeat an index, and hide the earlier image.", stacklevel=2)
    return entries


def read_names(path: Path) -> list[str]:
    """The name on each line. A blank line among them counts, since a name's place is its number."""
    name = file_name(path)
    content = text.read(name).encode(errors="surrogateescape").decode(errors="replace").rstrip()
    require(content, f"{name} lists no names")
    return [line.strip() for line in content.split("\n")]
