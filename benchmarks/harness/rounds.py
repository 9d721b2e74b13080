"""Timing one workload: check that the libraries agree, then let them take turns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from benchmarks.harness.agreement import disagreement
from benchmarks.harness.options import MXNET, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.worker import BenchmarkError, Worker

# A variant this much slower than another of the same library, in each of the first rounds, sits out the rest.
_HOPELESS = 1.3
_HEATS = 2


@dataclass(frozen=True)
class Entry:
    """One library's way to do a workload: `module.function(**arguments)` makes the job."""

    library: str
    module: str
    function: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""

    @property
    def label(self) -> str:
        return f"{self.library} ({self.variant})" if self.variant else self.library


@dataclass(frozen=True)
class Pace:
    rounds: int
    seconds: float  # of calls in each turn; 0 makes it one call
    drops_variants: bool = True  # only a library's fastest matters


def turns(count: int, number: int) -> Iterator[int]:
    """The order of round `number`. It rotates, so that no one is always first."""
    return ((number + place) % count for place in range(count))


def require_agreement(
    entries: Sequence[Entry], prepared: Sequence[Mapping[str, Any]], tolerance: float | None
) -> None:
    for entry, other in zip(entries[1:], prepared[1:]):
        if problem := disagreement(prepared[0]["outputs"], other["outputs"], tolerance):
            raise BenchmarkError(f"{entries[0].label} and {entry.label} disagree: {problem}")


def prepare(entries: Sequence[Entry], workers: Sequence[Worker], calls: int) -> list[dict[str, Any]]:
    """Make every job. Nothing is timed yet, so the workers may do it side by side."""
    for entry, worker in zip(entries, workers):
        worker.send("prepare", entry.function, dict(entry.arguments), calls)
    replies, problems = [], []
    for worker in workers:
        try:
            replies.append(worker.receive())
        except BenchmarkError as error:  # an answer left unread would be taken for the next one
            problems.append(str(error))
    if problems:
        raise BenchmarkError("; ".join(problems))
    return replies


def _calls_in_a_turn(worker: Worker, seconds: float) -> int:
    calls = 1
    # Waking the threads weighs on a short batch, so one estimate is not enough.
    while seconds and (each := worker.ask("time", calls, 0)) * calls < seconds / 2:
        calls = round(seconds / each)
    return calls


def _is_hopeless(place: int, entries: Sequence[Entry], times: Sequence[Sequence[float]]) -> bool:
    rivals = (own for entry, own in zip(entries, times) if entry.library == entries[place].library)
    return any(min(times[place]) > _HOPELESS * max(own) for own in rivals)


def interleave(entries: Sequence[Entry], workers: Sequence[Worker], pace: Pace) -> list[tuple[float, ...]]:
    """Seconds a call, by entry and round. One worker runs at a time, and answers once its threads sleep."""
    calls = [_calls_in_a_turn(worker, pace.seconds) for worker in workers]
    times: list[list[float]] = [[] for _ in workers]
    running = list(range(len(workers)))
    for number in range(pace.rounds):
        if number == _HEATS and pace.drops_variants:
            running = [place for place in running if not _is_hopeless(place, entries, times)]
        for turn in turns(len(running), number):
            place = running[turn]
            warm_up = 0 if calls[place] == 1 else 1 + calls[place] // 10
            times[place].append(workers[place].ask("time", calls[place], warm_up))
    return [tuple(own) for own in times]


def start(
    entries: Sequence[Entry], options: Options, stack: ExitStack, variables: Mapping[str, str] | None = None
) -> list[Worker]:
    """A worker for each entry, which `stack` ends."""
    workers = {}
    # While it loads, MXNet times its kernels to decide which get threads, so it loads on a quiet machine.
    for place, entry in sorted(enumerate(entries), key=lambda pair: pair[1].library != MXNET):
        workers[place] = stack.enter_context(Worker(entry.library, entry.module, options, variables))
        if entry.library == MXNET:
            workers[place].versions()
    return [workers[place] for place in range(len(entries))]


def measure(name: str, entries: Sequence[Entry], options: Options, pace: Pace, tolerance: float) -> Result:
    """Time a workload in workers that serve nothing else, so that their peak memory is its own."""
    entries = [entry for entry in entries if entry.library in options.libraries]
    try:
        with ExitStack() as stack:
            workers = start(entries, options, stack)
            prepared = prepare(entries, workers, calls=2)
            require_agreement(entries, prepared, tolerance)
            times = interleave(entries, workers, pace)
    except BenchmarkError as error:
        return Result(name, failure=str(error))
    return Result(
        name,
        tuple(Timing(e.library, e.variant, t, p["peak_bytes"]) for e, t, p in zip(entries, times, prepared)),
    )
