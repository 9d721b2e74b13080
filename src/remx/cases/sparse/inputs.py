"""Sparse inputs, and sparse samples for the cases of dense operators."""

from dataclasses import replace
from typing import Any

import numpy as np

from remx.cases.model import FURTHER_SAMPLES, Input, Sample, values

CSR, ROW_SPARSE = "csr", "row_sparse"


def stored(stype: str, source: Input) -> Input:
    """`source` in another storage type."""
    return replace(source, stype=stype)


def by_rows(source: Input) -> Input:
    """`source` with a row_sparse gradient buffer."""
    return replace(source, gradient_stype=ROW_SPARSE)


def holed(stype: str, *shape: int, low: float = -2, high: float = 2, shift: int = 0) -> Input:
    """An array in which every third row is zero, and if it is csr every third other element too.

    Inputs with different `shift` store some of the same places, but not all.
    """
    full, places = values(*shape, low=low, high=high), np.indices(shape)
    kept = (places[0] + shift) % 3 != 1
    if stype == CSR:
        kept &= (places[0] + places[1] + shift) % 3 != 0

    def draw(random: np.random.Generator, kind: np.dtype) -> Any:
        return np.where(kept, full.draw(random, kind), 0)

    return Input(shape, draw, stype=stype)


def blank(stype: str, *shape: int) -> Input:
    """An array that stores nothing."""
    return Input(shape, lambda random, kind: np.zeros(shape), stype=stype)


def giving(stype: str, call: Sample, **changes: Any) -> Sample:
    return call.but(stypes=[stype], **changes)


def also(op: str, *samples: Sample) -> None:
    """Add samples to the case of `op`."""
    FURTHER_SAMPLES.setdefault(op, []).extend(samples)
