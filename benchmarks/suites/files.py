"""Loading arrays, graphs and records from files in the page cache, and how that grows with their number."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import report
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.rounds import Entry, Pace, measure, require_agreement
from benchmarks.harness.worker import BenchmarkError, Worker

LIBRARIES = (REMX, MXNET)
_JOBS = "benchmarks.jobs.files"


class _Workload(NamedTuple):
    title: str
    job: str
    items: int
    size: int  # bytes in an item, or nodes in a chain
    fresh: bool = False  # whether each call has a process of its own

    @property
    def name(self) -> str:
        return self.title.format(f"{self.items:,}")

    @property
    def tenfold(self) -> "_Workload":
        return self._replace(items=10 * self.items)


# A second load is timed apart, since it may reuse the memory of the first.
_GIGABYTE = _Workload(
    "load a 1 GB .params of {} arrays in a new process", "params", 250, 4_000_000, fresh=True
)
_SCALED = (
    _Workload("load a .params of {} small arrays", "params", 1_000, 1_000),
    _Workload("load a symbol of {} nodes", "symbol", 2_000, 100),
    _Workload("read {} records of 1 kB in order", "in_order", 10_000, 1_000),
    _Workload("read and unpack {} records of 5 kB by key", "by_key", 4_000, 5_000),
    _Workload("open an index of {} records", "index", 20_000, 0),
)
_WORKLOADS = {
    workload.name: workload
    for workload in (
        _GIGABYTE,
        _GIGABYTE._replace(title="load a 1 GB .params of {} arrays again", fresh=False),
        _Workload("read {} records of 110 kB in order", "in_order", 2_000, 110_000),
        *(each for small in _SCALED for each in (small, small.tenfold)),
    )
}


def names() -> list[str]:
    return list(_WORKLOADS)


def _touch_memory(size: int) -> None:
    """Use `size` bytes and free them, so that every library finds the same kind of free memory.

    A virtual machine hands pages that lie free for seconds back to its host, and they then cost three times
    as much to touch. That favours whichever library imports soonest after the last one has ended.
    """
    with mmap.mmap(-1, size, access=mmap.ACCESS_COPY) as memory:
        for offset in range(0, size, mmap.PAGESIZE):
            memory[offset] = 1


def _first_call(entry: Entry, size: int, options: Options) -> dict[str, Any]:
    with Worker(entry.library, entry.module, options) as worker:
        worker.versions()
        _touch_memory(2 * size)
        prepared: dict[str, Any] = worker.ask("prepare", entry.function, entry.arguments, 1)
        return prepared


def _first_calls(entries: Sequence[Entry], size: int, options: Options) -> tuple[Timing, ...]:
    rounds = [[_first_call(entry, size, options) for entry in entries] for _ in range(options.round_count(5))]
    require_agreement(entries, rounds[0], 0)
    return tuple(
        Timing(entry.library, "", tuple(c["seconds"] for c in calls), max(c["peak_bytes"] for c in calls))
        for entry, calls in zip(entries, zip(*rounds))
    )


def _measure(workload: _Workload, options: Options) -> Result:
    options.files.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.files) as folder:
        place, amount = {"folder": Path(folder)}, {"count": workload.items, "size": workload.size}
        entries = [Entry(name, _JOBS, workload.job, place) for name in LIBRARIES if name in options.libraries]
        try:
            with Worker(REMX, _JOBS, options) as writer:
                writer.ask("evaluate", f"write_{workload.job}", place | amount)
            if workload.fresh:
                return Result(workload.name, _first_calls(entries, workload.items * workload.size, options))
        except BenchmarkError as error:
            return Result(workload.name, failure=str(error))
        pace = Pace(options.round_count(5), 0 if options.quick else 0.15)
        return measure(workload.name, entries, options, pace, 0)


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    return (_measure(_WORKLOADS[name], options) for name in names)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    ours = {result.workload: timing for result in results if (timing := result.best(REMX))}
    notes = [
        f"- {small.tenfold.name}: {report.ratio(many.median / few.median)} the time of {small.items:,}."
        for small in _SCALED
        if (few := ours.get(small.name)) and (many := ours.get(small.tenfold.name))
    ]
    if (large := ours.get(_GIGABYTE.name)) and large.peak_bytes:
        share = report.ratio(large.peak_bytes / (_GIGABYTE.items * _GIGABYTE.size))
        notes.append(f"- {_GIGABYTE.name}: the peak memory is {share} the file's size.")
    return report.tables(results) + (["For remx:", "\n".join(notes)] if notes else [])
