"""The memory plan: where in the arena each buffer lies, so that those alive together never overlap."""

from collections.abc import Sequence

from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Step

ALIGNMENT = 64


def lifetimes(steps: Sequence[Step]) -> dict[Buffer, tuple[int, int]]:
    """The first and the last step that touches each buffer."""
    spans: dict[Buffer, tuple[int, int]] = {}
    for position, step in enumerate(steps):
        for place in (*step.reads, *step.writes):
            spans[place.buffer] = (spans.get(place.buffer, (position,))[0], position)
    return spans


def plan_arena(steps: Sequence[Step]) -> tuple[dict[Buffer, int], int]:
    """The byte offset of each arena buffer, and the arena's size."""
    spans = lifetimes(steps)
    offsets: dict[Buffer, int] = {}
    alive: list[Buffer] = []
    for position, step in enumerate(steps):
        alive = [buffer for buffer in alive if spans[buffer][1] >= position]
        for place in (*step.writes, *step.reads):
            if place.buffer.home is Home.ARENA and place.buffer not in offsets:
                donor = _donor(step, position, spans) if step.writes and place is step.writes[0] else None
                offsets[place.buffer] = offsets[donor] if donor else _first_fit(place.buffer, alive, offsets)
                alive.append(place.buffer)
    return offsets, max((_end(buffer, offsets) for buffer in offsets), default=0)


def plan_kept(saved: Sequence[Place]) -> tuple[dict[Buffer, int], int]:
    """The same for what a recorded call keeps, which is all alive at once."""
    offsets: dict[Buffer, int] = {}
    size = 0
    for buffer in dict.fromkeys(place.buffer for place in saved if place.buffer.home is Home.KEPT):
        offsets[buffer] = size
        size = _end(buffer, offsets)
    return offsets, size


def _donor(step: Step, position: int, spans: dict[Buffer, tuple[int, int]]) -> Buffer | None:
    """A buffer that the step's first result can overwrite, because nothing else will ever read it."""
    out = step.writes[0]
    for place in step.overwritable if step.kernel is not None else ():
        old = place.buffer
        if old.home is not Home.ARENA or spans[old][1] > position or old.dtype is not out.buffer.dtype:
            continue
        same_layout = (place.shape, place.strides, place.offset) == (out.shape, out.strides, out.offset)
        others = [other for other in (*step.reads, *step.writes) if other.buffer is old and other != place]
        if same_layout and old.bytes == out.buffer.bytes and not others:
            return old
    return None


def _end(buffer: Buffer, offsets: dict[Buffer, int]) -> int:
    return offsets[buffer] + -(-buffer.bytes // ALIGNMENT) * ALIGNMENT


def _first_fit(buffer: Buffer, alive: Sequence[Buffer], offsets: dict[Buffer, int]) -> int:
    # The lowest gap was in use most recently, so it is the likeliest to be in cache.
    start = 0
    for other in sorted(alive, key=offsets.__getitem__):
        if offsets[other] - start >= buffer.bytes:
            break
        start = max(start, _end(other, offsets))
    return start
