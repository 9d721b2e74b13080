"""The two products of multi-head attention, on interleaved projections."""

from typing import Any

import numpy as np

from remx.cases.model import case, sample


def _part(x: Any, heads: int, number: int, parts: int) -> Any:
    """(time, batch, heads, width)"""
    return x.reshape(*x.shape[:2], heads, parts, x.shape[2] // heads // parts)[:, :, :, number]


def _scores(queries: Any, keys: Any) -> Any:
    scores = np.einsum("qbhw,kbhw->bhqk", queries, keys) / np.sqrt(keys.shape[3])
    return scores.reshape(-1, len(queries), len(keys))


def _mix(attention: Any, values: Any) -> Any:
    _, batch, heads, width = values.shape
    mixed = np.einsum("bhqk,kbhw->qbhw", attention.reshape(batch, heads, *attention.shape[1:]), values)
    return mixed.reshape(len(mixed), batch, heads * width)


case(
    "_contrib_interleaved_matmul_selfatt_qk",
    lambda x, heads: _scores(_part(x, heads, 0, 3), _part(x, heads, 1, 3)),
    samples=[sample((3, 2, 12), heads=2), sample((2, 0, 3), heads=1)],
    refused=[sample((3, 2, 9), heads=2), sample((3, 6), heads=1), sample((3, 2, 6), heads=0)],
)
case(
    "_contrib_interleaved_matmul_selfatt_valatt",
    lambda x, attention, heads: _mix(attention, _part(x, heads, 2, 3)),
    samples=[sample((3, 2, 12), (4, 3, 3), heads=2), sample((2, 0, 3), (0, 2, 2), heads=1)],
    refused=[sample((3, 2, 12), (2, 3, 3), heads=2), sample((3, 2, 8), (4, 3, 3), heads=2)],
)
case(
    "_contrib_interleaved_matmul_encdec_qk",
    lambda queries, x, heads: _scores(_part(queries, heads, 0, 1), _part(x, heads, 0, 2)),
    samples=[sample((2, 2, 4), (3, 2, 8), heads=2)],
    refused=[sample((2, 2, 4), (3, 2, 4), heads=2), sample((2, 1, 4), (3, 2, 8), heads=2)],
)
case(
    "_contrib_interleaved_matmul_encdec_valatt",
    lambda x, attention, heads: _mix(attention, _part(x, heads, 1, 2)),
    samples=[sample((3, 2, 8), (4, 2, 3), heads=2)],
    refused=[sample((3, 2, 8), (4, 3, 2), heads=2), sample((3, 2, 6), (4, 2, 3), heads=2)],
)
