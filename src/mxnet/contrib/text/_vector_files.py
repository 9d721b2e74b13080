"""Text files with a token and its vector on each line."""

import io
import warnings
from typing import Any

import numpy as np

from mxnet._expect import ExpectationError, expect
from remx.core.errors import InvalidValueError
from remx.formats.files import reading


def read_vectors(path: Any, delimiter: str, encoding: str) -> dict[str, np.ndarray]:
    """The vectors by token, in order. A header, and a token's later lines, are skipped with a warning."""
    vectors: dict[str, np.ndarray] = {}
    length = None
    with reading(path) as file:
        try:
            for number, line in enumerate(io.TextIOWrapper(file, encoding), start=1):
                text = (line.removeprefix("\ufeff") if number == 1 else line).rstrip()
                token, *fields = text.split(delimiter)
                place = f"{path}, line {number}"
                if not text:
                    continue
                expect(fields, f"{place}: expected a token and numbers, separated by {delimiter!r}")
                if token in vectors or len(fields) == 1:
                    reason = "has a vector already" if token in vectors else "has one number, like a header"
                    warnings.warn(f"{place} is skipped: {token!r} {reason}", stacklevel=4)
                    continue
                length = length or len(fields)
                expect(len(fields) == length, f"{place}: expected {length} numbers, but found {len(fields)}")
                vectors[token] = _numbers(fields, place)
        except UnicodeDecodeError as error:
            raise InvalidValueError(f"{path} is not in the encoding {encoding}: {error}") from error
    if not vectors:
        raise ExpectationError(f"{path} holds no vectors")
    return vectors


def _numbers(fields: list[str], place: str) -> np.ndarray:
    try:
        return np.array(fields, dtype=np.float32)
    except ValueError as error:
        raise InvalidValueError(f"{place}: {error}") from None
