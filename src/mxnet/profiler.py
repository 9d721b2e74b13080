"""Time operators and your own sections, for a Chrome trace and a table of totals.

>>> profiler.set_config(aggregate_stats=True, filename="profile.json")
>>> profiler.set_state("run")
>>> net(x)
>>> print(profiler.dumps())
>>> profiler.dump()  # open the file in chrome://tracing or ui.perfetto.dev
"""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from mxnet._expect import expect
from mxnet._profiling.session import session
from mxnet._profiling.statistics import SORT_KEYS, Statistics, as_table
from remx.formats.files import file_name
from remx.runtime.timeline import now

_SCOPES = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}


def _on_worker(profile_process: str) -> None:
    expect(profile_process == "worker", f"profiler: there is no {profile_process!r} process, only 'worker'")


def set_config(
    *,
    filename: Any = "profile.json",
    profile_all: bool = False,
    profile_symbolic: bool = True,
    profile_imperative: bool = True,
    profile_memory: bool = True,
    profile_api: bool = True,
    continuous_dump: bool = False,
    dump_period: float = 1.0,
    aggregate_stats: bool = False,
    profile_process: str = "worker",
    gpu_memory_profile_filename_prefix: str | None = None,
) -> None:
    """Choose what is noted, and where the trace goes. What is not given goes back to its default.

    `profile_symbolic` covers graphs, `profile_imperative` eager calls and `profile_memory` the bytes that
    their results hold. There is no C API for `profile_api` to cover. `aggregate_stats` keeps the totals for
    `dumps`. `continuous_dump` writes the trace as it grows, at most every `dump_period` seconds.
    """
    _on_worker(profile_process)
    expect(gpu_memory_profile_filename_prefix is None, "profiler: the GPU memory report is not supported")
    expect(float(dump_period) > 0, f"profiler: dump_period must be positive, but is {dump_period}")
    session.filename = os.path.abspath(file_name(filename))
    session.dump_period = float(dump_period) if continuous_dump else None
    session.statistics = (session.statistics or Statistics()) if aggregate_stats else None
    timeline = session.timeline
    timeline.symbolic, timeline.imperative, timeline.memory = (
        bool(profile_all or on) for on in (profile_symbolic, profile_imperative, profile_memory)
    )


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start profiling with "run", and end it with "stop"."""
    _on_worker(profile_process)
    expect(state in ("run", "stop"), f"profiler: the state must be 'run' or 'stop', not {state!r}")
    session.started = state == "run"
    (session.timeline.start if session.started else session.timeline.stop)()


def pause(profile_process: str = "worker") -> None:
    """Note nothing until `resume`."""
    _on_worker(profile_process)
    session.timeline.stop()


def resume(profile_process: str = "worker") -> None:
    """Go on after `pause`."""
    _on_worker(profile_process)
    if session.started:
        session.timeline.start()


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the trace. `finished` also stops the profiler. What is left unwritten is written on exit."""
    _on_worker(profile_process)
    if finished:
        set_state("stop")
    session.dump(finished)


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """The totals as a "table" or as "json", ordered by "total", "avg", "min", "max" or "count"."""
    expect(format in ("table", "json"), f"profiler: format must be 'table' or 'json', not {format!r}")
    expect(sort_by in SORT_KEYS, f"profiler: sort_by must be one of {SORT_KEYS}, not {sort_by!r}")
    if session.statistics is None:
        warnings.warn("there are no totals without set_config(aggregate_stats=True)", stacklevel=2)
        return ""
    summary = session.statistics.summary(sort_by, ascending)
    if reset:
        session.statistics = Statistics()
    return json.dumps(summary, indent=2) if format == "json" else as_table(summary)


def profiler_set_config(mode: str = "symbolic", filename: Any = "profile.json") -> None:
    """The old form of `set_config`. `mode` is "symbolic" or "all"."""
    expect(mode in ("symbolic", "all"), f"profiler: mode must be 'symbolic' or 'all', not {mode!r}")
    set_config(filename=filename, profile_all=mode == "all", profile_imperative=False, profile_memory=False)


def profiler_set_state(state: str = "stop") -> None:
    """The old name of `set_state`."""
    set_state(state)


def dump_profile() -> None:
    """The old name of `dump`."""
    dump()


class _Named:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name


class Domain(_Named):
    """A category for your own tasks, frames, counters and markers."""

    def new_task(self, name: str) -> "Task":
        return Task(self, name)

    def new_frame(self, name: str) -> "Frame":
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> "Counter":
        return Counter(self, name, value)

    def new_marker(self, name: str) -> "Marker":
        return Marker(self, name)


class _Span(_Named):
    def __init__(self, category: str, name: str) -> None:
        super().__init__(name)
        self._category = category
        self._starts: list[float] = []

    def start(self) -> None:
        self._starts.append(now())

    def stop(self) -> None:
        expect(self._starts, f"profiler: {self.name!r} is stopped, but was not started")
        start = self._starts.pop()
        session.timeline.note("X", self._category, self.name, start, now() - start)


class Task(_Span):
    """A piece of work, from `start` to `stop`."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(domain.name, name)


class Frame(_Span):
    """One round of something that repeats, from `start` to `stop`."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(f"{domain.name},frame", name)


class Event(_Span):
    """A stretch of time outside any domain, from `start` to `stop`."""

    def __init__(self, name: str) -> None:
        super().__init__("event", name)


@contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """MXNet 2.0's named scope, which the trace shows as an event around what runs in it."""
    event = Event(name)
    event.start()
    try:
        yield
    finally:
        event.stop()


class Counter(_Named):
    """A number whose changes the trace shows."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(name)
        self._domain, self._value = domain, 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        self._value = int(value)
        session.timeline.note("C", self._domain.name, self.name, now(), self._value)

    def increment(self, delta: int = 1) -> None:
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


class Marker(_Named):
    """A moment."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        self.domain = domain

    def mark(self, scope: str = "process") -> None:
        """Note this moment, as one of the "thread", the "process" or everything ("global")."""
        expect(scope in _SCOPES, f"profiler: scope must be one of {list(_SCOPES)}, not {scope!r}")
        session.timeline.note("i", f"{self.domain.name},instant_marker", self.name, now(), _SCOPES[scope])
