"""`Plan`: the steps of one graph, grouped into native launches and ready to run."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from remx.core.context import Context
from remx.core.errors import MXNetError, blame
from remx.graph.typed import Graph
from remx.kernels import jit
from remx.kernels.launch import Launch
from remx.runtime.plan import memory
from remx.runtime.plan.lowering import lower
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Step
from remx.runtime.plan.weights import Weights

_ARENA = 0  # its slot
Table = list[Any]  # the tensor in each slot, during one call


class Arenas:
    """Working memory that calls borrow. Threads that call at once each get their own."""

    def __init__(self) -> None:
        self._idle: list[Tensor] = []

    def take(self, size: int) -> Tensor:
        try:
            arena = self._idle.pop()
        except IndexError:
            arena = None
        return arena if arena is not None and arena.numel() >= size else _empty((size,), torch.uint8)

    def give_back(self, arena: Tensor) -> None:
        self._idle.append(arena)


def _empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    try:
        return torch.empty(shape, dtype=dtype, device="cpu")
    except RuntimeError as error:
        raise blame("cannot allocate the graph's memory", error) from None


@dataclass(frozen=True)
class _Stage:
    """One trip out of Python: a launch of consecutive kernels, or one ATen call."""

    steps: Sequence[Step]
    allocate: Sequence[tuple[int, Buffer]]
    run: Callable[[Table, Context], None]
    release: Sequence[int]


class Plan:
    """Raises `KernelError` if a kernel cannot be built. Threads may run one plan at once."""

    def __init__(self, graph: Graph, owned: int, winograd: bool = False) -> None:
        self.graph = graph
        lowered = lower(graph, owned, winograd)
        self.steps = lowered.steps
        self._offsets, self.arena_bytes = memory.plan_arena(self.steps)
        self._spans = memory.lifetimes(self.steps)
        self._returned = {place.buffer for place in lowered.outputs} | {lowered.flag}

        # Slots: the arena, the inputs, the constants, and then whatever a call allocates.
        used = dict.fromkeys([*self._spans, *(place.buffer for place in lowered.outputs)])
        constants = [buffer for buffer in used if buffer.constant is not None]
        temporary = [buffer for buffer in used if buffer.home in (Home.HEAP, Home.RESULT)]
        self._slots = {
            buffer: slot for slot, buffer in enumerate([*lowered.inputs, *constants, *temporary], 1)
        }
        self._slots |= dict.fromkeys(self._offsets, _ARENA)
        self._constants = tuple(buffer.constant for buffer in constants if buffer.constant is not None)
        self._blank = [None] * len(temporary)
        self._flag = self._slots.get(lowered.flag)
        self._untouched = [(self._slots[buffer], buffer) for buffer in temporary if buffer not in self._spans]
        self._spans.pop(lowered.flag, None)
        self._outputs = list(map(self._reader, lowered.outputs))

        self._scratch_bytes = 0
        jit.compile_all(step.kernel for step in self.steps if step.kernel is not None)
        groups = itertools.groupby(self.steps, lambda step: step.kernel is not None or step)
        self._stages = self._staged([list(steps) for _, steps in groups])

    def run(
        self,
        inputs: Sequence[Any],
        weights: Weights,
        arenas: Arenas,
        context: Context,
        seconds: list[float] | None = None,
    ) -> list[Any] | None:
        """The outputs, or None if Winograd's method met NaN or inf. `seconds` collects each step's time."""
        stages = self._stages if seconds is None else self._single_steps
        arena = arenas.take(self.arena_bytes + self._scratch_bytes)
        table: Table = [arena, *inputs, *weights.evaluated(self, self._constants), *self._blank]
        for slot, buffer in self._untouched:
            table[slot] = _empty(buffer.shape, buffer.dtype)
        if self._flag is not None:
            table[self._flag] = torch.zeros((), dtype=torch.int32, device="cpu")
        for stage in stages:
            for slot, buffer in stage.allocate:
                table[slot] = _empty(buffer.shape, buffer.dtype)
            start = 0.0 if seconds is None else time.perf_counter()
            stage.run(table, context)
            if seconds is not None:
                seconds.append(time.perf_counter() - start)
            for slot in stage.release:
                table[slot] = None
            if self._flag is not None and table[self._flag].item():
                arenas.give_back(arena)
                return None
        arenas.give_back(arena)
        return [read(table) for read in self._outputs]

    @cached_property
    def _single_steps(self) -> list[_Stage]:
        return self._staged([[step] for step in self.steps])

    def _staged(self, groups: Sequence[Sequence[Step]]) -> list[_Stage]:
        stages, start = [], 0
        for steps in groups:
            span = range(start, start + len(steps))
            start = span.stop
            touched = {
                place.buffer for step in steps for place in (*step.reads, *step.writes)
            } & self._spans.keys()
            first = [b for b in touched if b.home is Home.HEAP and self._spans[b][0] in span]
            last = [
                b for b in touched - self._returned if b.home is not Home.ARENA and self._spans[b][1] in span
            ]
            run = self._aten(steps[0]) if steps[0].kernel is None else self._launch(steps)
            release = [self._slots[b] for b in last if b.home is not Home.CONSTANT]
            stages.append(_Stage(steps, [(self._slots[b], b) for b in first], run, release))
        return stages

    def _launch(self, steps: Sequence[Step]) -> Callable[[Table, Context], None]:
        local: dict[int, int] = {}

        def operand(place: Place) -> tuple[int, int]:
            offset = self._offsets.get(place.buffer, 0) + place.offset * place.buffer.dtype.itemsize
            return local.setdefault(self._slots[place.buffer], len(local)), offset

        launch = Launch((step.kernel, list(map(operand, step.arguments))) for step in steps if step.kernel)
        self._scratch_bytes = max(self._scratch_bytes, launch.scratch_bytes)
        slots, scratch = list(local), self.arena_bytes

        def run(table: Table, context: Context) -> None:
            launch.run([table[slot].data_ptr() for slot in slots], table[_ARENA].data_ptr() + scratch)

        return run

    def _aten(self, step: Step) -> Callable[[Table, Context], None]:
        function = step.function
        assert function is not None
        readers = [self._reader(place, contiguous=True) for place in step.reads]
        writers = list(map(self._writer, step.writes))

        def run(table: Table, context: Context) -> None:
            try:
                results = function([read(table) for read in readers], context)
            except MXNetError as error:
                raise blame(f"in {step.name!r}", error) from error
            for write, result in zip(writers, results):
                write(table, result)

        return run

    def _reader(self, place: Place, contiguous: bool = False) -> Callable[[Table], Any]:
        buffer, slot = place.buffer, self._slots[place.buffer]
        if buffer.home is not Home.ARENA and place.fills_buffer and place.shape == buffer.shape:
            return lambda table: table[slot]
        start = self._offsets.get(buffer, 0)

        def read(table: Table) -> Tensor:
            base = (
                table[slot]
                if slot != _ARENA
                else table[slot][start : start + buffer.bytes].view(buffer.dtype)
            )
            view = base.as_strided(place.shape, place.strides, base.storage_offset() + place.offset)
            return view.contiguous() if contiguous else view

        return read

    def _writer(self, place: Place) -> Callable[[Table, Any], Any]:
        if place.buffer.home is Home.RESULT:
            slot = self._slots[place.buffer]
            return lambda table, result: table.__setitem__(slot, result)
        read = self._reader(place)
        return lambda table, result: read(table).copy_(result)
