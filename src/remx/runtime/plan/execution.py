"""`Plan`: the steps of one graph, grouped into native launches and ready to run."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from remx.core.context import Context
from remx.core.errors import MXNetError, blame
from remx.graph.typed import Graph
from remx.kernels import jit
from remx.kernels.launch import Launch
from remx.runtime.boundary import are_apart, require_fit, span_of
from remx.runtime.plan import memory
from remx.runtime.plan.lowering import lower
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Step, handed_on
from remx.runtime.plan.weights import Weights

_ARENA, _KEPT = 0, 1  # their slots
_HOST = torch.device("cpu")
_MOST_BYTES = 1 << 62  # so that every offset fits a signed word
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


def _admit(value: object, buffer: Buffer) -> None:
    """Check a tensor that the plan did not allocate. A pullback, which has no address, passes as it is."""
    if isinstance(value, Tensor):
        require_fit(value, buffer.shape, buffer.dtype, _HOST)


def _can_hold(tensor: Tensor, place: Place) -> bool:
    is_alike = tensor.shape == place.shape and tensor.dtype is place.buffer.dtype
    return is_alike and tensor.is_cpu and tensor.is_contiguous()


@dataclass(frozen=True)
class _Stage:
    """One trip out of Python: a launch of consecutive kernels, or one ATen call."""

    steps: Sequence[Step]
    allocate: Sequence[tuple[int, Buffer]]
    run: Callable[[Table, Context], None]
    release: Sequence[int]


class Plan:
    """Raises `KernelError` if a kernel cannot be built. Threads may run one plan at once.

    A forward plan's last `saved` outputs are the first inputs of the plans that come `after` it. Most lie in
    one block of `kept_bytes`. The others follow its results, and go before the later plan's other inputs.
    """

    def __init__(self, graph: Graph, winograd: bool, saved: int = 0, after: "Plan | None" = None) -> None:
        self.graph = graph
        lowered = lower(graph, saved, winograd, after.saved if after else ())
        self.steps = lowered.steps
        self.saved: Sequence[Place] = lowered.saved
        working, self.arena_bytes = memory.plan_arena(self.steps)
        kept, self.kept_bytes = memory.plan_kept((after or self).saved)
        self._offsets = working | kept
        self._spans = memory.lifetimes(self.steps)
        returned = [*lowered.outputs, *map(Place.of, handed_on(self.saved))]
        self._returned = {place.buffer for place in returned} | {lowered.flag}

        # Slots: the arena, the kept block, the inputs, the constants, and then whatever a call allocates.
        used = dict.fromkeys([*self._spans, *(place.buffer for place in returned)])
        if (size := sum(buffer.bytes for buffer in used)) > _MOST_BYTES:
            raise MXNetError(f"cannot allocate the graph's memory: its values take {size} bytes")
        constants = [buffer for buffer in used if buffer.constant is not None]
        temporary = [buffer for buffer in used if buffer.home in (Home.HEAP, Home.RESULT)]
        self._slots = {
            buffer: slot for slot, buffer in enumerate([*lowered.inputs, *constants, *temporary], 2)
        }
        self._slots |= dict.fromkeys(working, _ARENA) | dict.fromkeys(kept, _KEPT)
        self._constants = tuple(buffer.constant for buffer in constants if buffer.constant is not None)
        self._read = [(self._slots[buffer], buffer) for buffer in lowered.inputs if buffer in used]
        self._blank = [None] * len(temporary)
        self._flag = self._slots.get(lowered.flag)
        self._untouched = [(self._slots[buffer], buffer) for buffer in temporary if buffer not in self._spans]
        self._spans.pop(lowered.flag, None)
        self._outputs = list(map(self._reader, returned))
        self._targets = [
            (self._slots[place.buffer], place) if place.buffer.home is Home.HEAP and place.size else None
            for place in lowered.outputs
        ]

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
        kept: Tensor | None = None,
        into: Sequence[Tensor | None] = (),
        seconds: list[float] | None = None,
    ) -> list[Any] | None:
        """The outputs, or None if Winograd's method met NaN or inf. `seconds` collects each step's time.

        An output is computed straight `into` the tensor given for it, if it can be, and then is that tensor.
        """
        stages = self._stages if seconds is None else self._single_steps
        arena = arenas.take(self.arena_bytes + self._scratch_bytes)
        table: Table = [arena, kept, *inputs, *weights.evaluated(self, self._constants), *self._blank]
        for slot, buffer in self._read:
            _admit(table[slot], buffer)
        written = self._adopt(table, into) if into else {}
        for slot, buffer in self._untouched:
            table[slot] = _empty(buffer.shape, buffer.dtype)
        if self._flag is not None:
            table[self._flag] = torch.zeros((), dtype=torch.int32, device="cpu")
        for stage in stages:
            for slot, buffer in stage.allocate:
                if table[slot] is None:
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
        return [written[i] if i in written else read(table) for i, read in enumerate(self._outputs)]

    def _adopt(self, table: Table, into: Sequence[Tensor | None]) -> dict[int, Tensor]:
        """Put those of `into` that fit in `table`; or none, if a kernel could overwrite what it reads."""
        fitting = [
            (position, *target, tensor)
            for position, (target, tensor) in enumerate(zip(self._targets, into))
            if target is not None and tensor is not None and _can_hold(tensor, target[1])
        ]
        read = [span_of(table[slot]) for slot, _ in self._read if isinstance(table[slot], Tensor)]
        if not are_apart([span_of(tensor) for *_, tensor in fitting], read):
            return {}
        written = {}
        for position, slot, place, tensor in fitting:
            whole = place.buffer.shape
            table[slot] = tensor if place.shape == whole else tensor.view(whole)
            written[position] = tensor
        increment_version(written.values())
        return written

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
                b for b in touched - self._returned if b not in self._offsets and self._spans[b][1] in span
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
        if slot > _KEPT and place.fills_buffer and place.shape == buffer.shape:
            return lambda table: table[slot]
        start = self._offsets.get(buffer, 0)

        def read(table: Table) -> Tensor:
            base = (
                table[slot] if slot > _KEPT else table[slot][start : start + buffer.bytes].view(buffer.dtype)
            )
            view = base.as_strided(place.shape, place.strides, base.storage_offset() + place.offset)
            return view.contiguous() if contiguous else view

        return read

    def _writer(self, place: Place) -> Callable[[Table, Any], Any]:
        if place.buffer.home is not Home.RESULT:
            read = self._reader(place)
            return lambda table, result: read(table).copy_(result)
        slot = self._slots[place.buffer]

        def write(table: Table, result: object) -> None:
            _admit(result, place.buffer)
            table[slot] = result

        return write
