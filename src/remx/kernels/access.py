"""Moving vectors to and from elements that lie anywhere, at offsets known when the kernel is generated."""

from __future__ import annotations

from collections.abc import Sequence

from remx.kernels.builder import Builder
from remx.kernels.values import Index, Pointer, Value


def strided_offset(flat: Index, extents: Sequence[int], strides: Sequence[int]) -> Index:
    """Where the element numbered `flat`, in row-major order over `extents`, lies under `strides`."""
    offset: Index = 0
    for extent, stride in reversed(list(zip(extents, strides))[1:]):
        if stride:
            offset = offset + flat % extent * stride
        flat = flat // extent
    return offset + flat * strides[0] if strides and strides[0] else offset


def load_at(b: Builder, base: Pointer, offsets: Sequence[int], lanes: int) -> Value:
    """A vector whose first lanes are the elements at `offsets`. The others hold any of them, or zero.

    Nothing is read below the lowest offset or above the highest.
    """
    result = None
    remaining = sorted(set(offsets))
    while remaining:
        start = remaining[0]
        window = [offset for offset in remaining if offset < start + lanes]
        remaining = remaining[len(window) :]
        if len(window) == 1:
            piece = b.broadcast(base + start, lanes)
        else:
            piece = b.load(base + start, lanes if remaining else window[-1] - start + 1, lanes=lanes)
        picks = list(range(lanes))
        for lane, offset in enumerate(offsets):
            if offset in window:
                picks[lane] = (lanes if result is not None else 0) + offset - start
        if result is not None:
            result = b.shuffle(result, picks, piece)
        else:
            result = piece if picks == list(range(lanes)) else b.shuffle(piece, picks)
    assert result is not None
    return result


def store_at(b: Builder, base: Pointer, offsets: Sequence[int], value: Value) -> None:
    """Write the first lanes of `value` to the elements at `offsets`, and nothing else."""
    value = value.to(base.dtype)
    starts = [lane for lane, offset in enumerate(offsets) if lane == 0 or offset != offsets[lane - 1] + 1]
    for start, stop in zip(starts, [*starts[1:], len(offsets)]):
        if start == 0:
            b.store(base + offsets[0], value, stop)
        else:
            b.store(base + offsets[start], b.shuffle(value, range(start, stop)))
