"""Lists of images with their labels, from a .lst file or from Python."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from remx.formats.files import Path
from remx.formats.listings import read_list

Listing = dict[Any, tuple[np.ndarray, str]]  # labels and path, by key


def listed_in_file(path: Path, dtype: Any) -> Listing:
    """The lines of a .lst file, by their index."""
    return {key: (np.array(labels, dtype), name) for key, labels, name in read_list(path)}


def listed_in_rows(rows: Iterable[Sequence[Any]], dtype: Any) -> Listing:
    """Rows of [label, ..., path], under the keys "1", "2" and so on."""
    return {str(key): (np.array(row[:-1], dtype).ravel(), row[-1]) for key, row in enumerate(rows, 1)}
