"""What ran when: operators, their gradients and the steps of compiled graphs, as `mxnet.profiler` reports."""

import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from remx.core import context as contexts
from remx.registry.pullback import Around, Gradients, Pullback
from remx.runtime import profile
from remx.runtime.interception import INTERCEPTORS, Call
from remx.runtime.profile import Plan

OPERATOR, CUSTOM, STORAGE = "operator", "Custom Operator", "Device Storage"


class Record(NamedTuple):
    phase: str  # as in a Chrome trace: X for a span, C for a counter's value, i for an instant
    category: str
    name: str
    start: float  # microseconds
    value: Any  # a span's microseconds, a counter's value, or an instant's scope
    thread: int


def now() -> float:
    return time.perf_counter_ns() / 1e3


class _Inside(threading.local):
    custom = ""  # the name of the Python operator that is running, as a prefix


class Timeline(profile.Profile):
    """Hands `Record`s to `sink` between `start` and `stop`. Outside, nothing of it is in a call's way."""

    def __init__(self, sink: Callable[[Record], None]) -> None:
        super().__init__(interpreted=deque(maxlen=0))  # type: ignore[arg-type]
        self.imperative = self.symbolic = True
        self.memory = self.running = False
        self._sink, self._inside = sink, _Inside()
        self._bytes: Counter[str] = Counter()

    def start(self) -> None:
        if not self.running:
            self.running = True
            INTERCEPTORS.append(self._intercept)
            profile.watch_all_threads(self)

    def stop(self) -> None:
        if self.running:
            self.running = False
            INTERCEPTORS.remove(self._intercept)
            profile.watch_all_threads(None)

    def note(self, phase: str, category: str, name: str, start: float, value: Any) -> None:
        if self.running:
            self._sink(Record(phase, category, name, start, value, threading.get_ident()))

    def add(self, plan: Plan, seconds: list[float]) -> None:
        start = now() - sum(seconds) * 1e6
        for step, length in zip(plan.steps, seconds) if self.symbolic else ():
            self.note("X", OPERATOR, step.name, start, length * 1e6)
            start += length * 1e6

    def timed(self, name: str, custom: bool, context: Any, function: Callable[..., Any], *args: Any) -> Any:
        """Run and note `function`. What a `custom` one runs in turn is noted under its name."""
        outer, start = self._inside.custom, now()
        if custom:
            self._inside.custom = f"{name}::"
        try:
            result = function(*args)
            if context is not None and contexts.is_gpu(context):
                torch.cuda.synchronize(contexts.torch_device(context))
            return result
        finally:
            self._inside.custom = outer
            label = f"{name}::pure_python" if custom else outer + name
            self.note("X", CUSTOM if custom or outer else OPERATOR, label, start, now() - start)

    def _intercept(self, call: Call) -> list[Any]:
        if not (self.symbolic if call.in_graph else self.imperative):
            return call.proceed(call.inputs)
        custom = call.op.name == "Custom"
        name = call.attrs.op_type if custom else call.op.name
        context = call.inputs[0]._context if call.inputs else contexts.current()
        outputs = self.timed(name, custom, context, call.proceed, call.inputs)
        # Control flow records the calls inside it, which are timed by themselves.
        if outputs and type(source := outputs[0]._source) is tuple and (custom or not call.op.on_arrays):
            entry = source[0]
            entry.pullback = _TimedPullback(self, f"_backward_{name}", custom, context, entry.pullback)
        if self.memory and not call.alias:
            self._follow(outputs)
        return outputs

    def _follow(self, arrays: Sequence[Any]) -> None:
        for array in arrays:
            if not array._sparse:
                name, storage = f"Memory: {array._context}", array._tensor.untyped_storage()
                self._count(name, storage.nbytes())
                weakref.finalize(storage, self._count, name, -storage.nbytes()).atexit = False

    def _count(self, name: str, change: int) -> None:
        self._bytes[name] += change
        self.note("C", STORAGE, name, now(), self._bytes[name])


class _TimedPullback(Around):
    def __init__(self, timeline: Timeline, name: str, custom: bool, context: Any, inner: Pullback) -> None:
        self._timeline, self._label, self.inner = timeline, (name, custom, context), inner

    def __call__(self, gradients: Gradients) -> Gradients:
        return self._timeline.timed(*self._label, self.inner, gradients)
