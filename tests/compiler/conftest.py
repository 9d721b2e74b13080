"""Fixtures that build random graphs, and watch the memory that plans use."""

import numpy as np
import pytest
import torch

import mxnet as mx
from remx.runtime.plan import execution, memory
from remx.runtime.plan.places import Home

GUARD = 256
POISON = 0xFF  # all ones is NaN in every float format


class RandomGraph:
    """Grows a symbol one random operator at a time. Any earlier value may be read again."""

    def __init__(self, seed, shape, dtype="float32"):
        self.random = np.random.RandomState(seed)
        self.dtype = dtype
        self.arrays = {}
        self.values = [(self.variable(shape, name="data"), shape)]

    def variable(self, shape, low=-1.0, high=1.0, name=None):
        name = name or f"p{len(self.arrays)}"
        self.arrays[name] = self.random.uniform(low, high, shape).astype(self.dtype)
        return mx.sym.var(name)

    def pick(self, *options):
        return options[self.random.randint(len(options))]

    def grow(self, steps, moves):
        for _ in range(steps):
            recent = self.values[-1] if self.random.rand() < 0.7 else self.pick(*self.values)
            if (made := self.pick(*moves)(self, *recent)) is not None:
                known = {name: self.arrays[name].shape for name in made.list_inputs()}
                self.values.append((made, made.infer_shape(**known)[1][0]))
        extra = [value for value, _ in self.values if self.random.rand() < 0.12]
        return mx.sym.Group([self.values[-1][0], *extra])

    def partner(self, fits):
        return self.pick(*(value for value, shape in self.values if fits(shape)))


@pytest.fixture
def random_graph():
    return RandomGraph


@pytest.fixture
def poisoned(monkeypatch):
    """Every buffer that a plan allocates starts as NaN, between guard zones that are checked afterwards."""
    blocks = []

    def guarded(shape, dtype):
        size = int(np.prod(shape)) * dtype.itemsize
        blocks.append(torch.full((size + 2 * GUARD,), POISON, dtype=torch.uint8))
        return blocks[-1][GUARD : GUARD + size].view(dtype).reshape(shape)

    monkeypatch.setattr(execution, "_empty", guarded)
    yield blocks
    assert all((block[:GUARD] == POISON).all() and (block[-GUARD:] == POISON).all() for block in blocks)


@pytest.fixture
def unshared_arena(monkeypatch, poisoned):
    """Each arena buffer gets memory of its own, with a guard zone after it."""
    gaps = []

    def spread_out(steps):
        offsets, end = {}, 0
        for buffer in memory.lifetimes(steps):
            if buffer.home is Home.ARENA:
                offsets[buffer] = end
                end = -(-(end + buffer.bytes + GUARD) // 64) * 64
                gaps.append((offsets[buffer] + buffer.bytes, end))
        return offsets, end

    arenas = []
    give_back = execution.Arenas.give_back
    monkeypatch.setattr(memory, "plan_arena", spread_out)
    monkeypatch.setattr(execution.Arenas, "give_back", lambda *a: (arenas.append(a[1]), give_back(*a)))
    yield
    assert all((arena[start:stop] == POISON).all() for arena in arenas for start, stop in gaps)
