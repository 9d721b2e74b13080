"""Lines, fields and numbers of text files as people save them. Every error names the file and the line."""

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from remx.core.errors import InvalidValueError, MXNetError
from remx.formats import files

SPACES = " "  # the separator of a table that has no other
_NUMBER_FIELD = re.compile(r'(^|[,;\t])[ "(+\-\u2212$.]*(\d|(nan|inf|infinity)\b)', re.IGNORECASE)
_LOOSE_NUMBER = re.compile(r"(?<!\w)\d")
_MISSING = re.compile(r"n/?a|n\.a\.|null|none|missing|#[^a-z]*[!?]|#N\W?[A-Z]", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def error(self, cause: str) -> InvalidValueError:
        return InvalidValueError(f"{self.file}, line {self.number}: {cause}")


def contents(name: str) -> bytes:
    """The bytes of a file, which may be compressed with gzip."""
    with files.reading(name) as file:
        data = file.read()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise MXNetError(f"{name}: the gzip data is damaged: {error}") from error
    if data and (foreign := files.describe_foreign(data[:256])):
        raise MXNetError(f"cannot load {name}: {foreign}")
    return data


def read(name: str) -> str:
    """The text of a file, with "\\n" between lines. Bytes outside UTF-8 still name the same path on disk."""
    data = contents(name)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def rows(name: str, text: str, separators: str) -> tuple[list[Line], str]:
    """The lines that hold data, and the first of `separators` that the first of them has, or `SPACES`.

    Left out are empty rows, comments, and the titles and column names above the first number.
    """
    # A "#" alone does not make a comment, since a spreadsheet's errors begin with one.
    lines = [
        Line(name, number, content)
        for number, line in enumerate(text.split("\n"), 1)
        if (content := line.rstrip(",; \t").lstrip(" ")) and content[:2] not in ("#", "# ", "#\t")
    ]
    first = next((at for at, line in enumerate(lines) if _NUMBER_FIELD.search(line.text)), None)
    if first is None:
        return lines, _separator(lines[0].text, separators) if lines else SPACES
    separator = _separator(lines[first].text, separators)
    start = next((at for at in range(first) if not _is_heading(lines[at].text, separator)), first)
    return lines[start:], separator


def _separator(row: str, candidates: str) -> str:
    unquoted = re.sub(r",[ \t]+", ",", "".join(row.split('"')[::2]))
    return next((candidate for candidate in candidates if candidate in unquoted), SPACES)


def _is_heading(text: str, separator: str) -> bool:
    """Whether a line above the first number cannot be a damaged row, which must not be dropped."""
    if any(_MISSING.fullmatch(field.strip(' "')) for field in re.split("[,;\t]", text)):
        return False
    return any(map(str.isalpha, text)) and not (separator == SPACES and _LOOSE_NUMBER.search(text))


def fields(line: Line, separator: str) -> list[str]:
    """The fields of a row, without their quotes and the spaces around them."""
    if '"' not in line.text:
        parts = line.text.split(None if separator == SPACES else separator)
    else:
        try:
            (parts,) = csv.reader([line.text], delimiter=separator, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise line.error(f"the quotation marks cannot be understood: {error}") from None
    return [part.strip() for part in parts]


def has_decimal_commas(table: Iterable[tuple[Line, Sequence[str]]]) -> bool:
    """Whether the numbers in `table` are written like 12,5. It is an error if that cannot be told."""
    comma, point, certain = None, None, False
    for line, numbers in table:
        for field in numbers:
            if "," in field:
                comma = comma or (line, field)
                certain = certain or not _THOUSANDS.fullmatch(field)
            if "." in field:
                point = point or field
    if comma and (point or not certain):
        line, field = comma
        doubt = f"the file also has {point[:40]!r}" if point else "it may separate thousands"
        raise line.error(
            f"cannot tell what the comma in {field[:40]!r} means, as {doubt}; "
            "write numbers with a decimal point and no thousands separator"
        )
    return comma is not None


def _plain(field: str, decimal_commas: bool) -> str:
    # Python would pass over the underscore in "2020_01".
    return (field.replace(",", ".") if decimal_commas else field).replace("\u2212", "-").replace("_", "?")


def _not_a_number(line: Line, field: str, place: str, kind: str) -> InvalidValueError:
    return line.error(f"{field[:40]!r} in {place} is not {kind}" if field else f"{place} is empty")


def real(line: Line, field: str, place: str, decimal_commas: bool = False) -> float:
    """The number in `field`, which errors locate as `place`."""
    try:
        return float(_plain(field, decimal_commas))
    except ValueError:
        raise _not_a_number(line, field, place, "a number") from None


def whole(line: Line, field: str, place: str, low: int, high: int, decimal_commas: bool = False) -> int:
    """As `real`, for an integer from `low` to `high`. It may be written like 12.0."""
    try:
        value = Decimal(_plain(field, decimal_commas))
        if low <= value <= high and value == value.to_integral_value():
            return int(value)
    except InvalidOperation:
        pass
    raise _not_a_number(line, field, place, f"a whole number from {low} to {high}")
