"""A look inside compiled graphs: what each became, which kernel runs each node, and how long that takes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from remx.graph.typed import Graph


class Plan(Protocol):
    """A plan for the CPU or for a GPU. Each step has a `name`, a `label` and a `kernel` or None."""

    @property
    def graph(self) -> Graph: ...

    @property
    def steps(self) -> Sequence[Any]: ...


@dataclass(frozen=True)
class StepTime:
    nodes: str  # the names of the user's nodes, joined by +
    kernel: str
    generated: bool  # if not, it ran on ATen
    seconds: float
    flops: int  # of a direct convolution or a matrix product; otherwise 0


@dataclass
class Profile:
    """What `profile` saw. Printing it gives the table of steps."""

    _seconds: dict[Plan, list[float]] = field(default_factory=dict)
    interpreted: list[str] = field(default_factory=list)  # why each uncompiled graph was left so

    @property
    def graphs(self) -> list[str]:
        """Each optimized graph that ran, as text."""
        return [str(plan.graph) for plan in self._seconds]

    @property
    def steps(self) -> list[StepTime]:
        """Every step of those graphs, with the shortest time that it took."""
        return [
            StepTime(
                step.name,
                step.label if step.kernel is None else step.kernel.name,
                step.kernel is not None,
                seconds,
                getattr(step.kernel, "flops", 0),
            )
            for plan, times in self._seconds.items()
            for step, seconds in zip(plan.steps, times)
        ]

    def add(self, plan: Plan, seconds: list[float]) -> None:
        self._seconds[plan] = list(map(min, self._seconds.get(plan, seconds), seconds))

    def __str__(self) -> str:
        lines = [f"{'microseconds':>12} {'GFLOP/s':>7}  {'kernel':52} nodes"]
        for step in self.steps:
            rate = f"{step.flops / step.seconds / 1e9:.0f}" if step.flops else ""
            kernel = step.kernel if step.generated else f"ATen: {step.kernel}"
            lines.append(f"{step.seconds * 1e6:12.1f} {rate:>7}  {kernel:52} {step.nodes}")
        lines.append(f"{sum(step.seconds for step in self.steps) * 1e6:12.1f} in all")
        return "\n".join([*lines, *(f"interpreted: {reason}" for reason in dict.fromkeys(self.interpreted))])


class _Active(threading.local):
    profile: Profile | None = None


active = _Active()


def watch_all_threads(report: Profile | None) -> None:
    """Give `report` the steps of every thread that is not inside `profile`."""
    _Active.profile = report


@contextmanager
def profile() -> Iterator[Profile]:
    """Time each step of every hybridized block and executor that this thread runs inside the block.

    >>> with remx.profile() as report:
    ...     net(x)
    >>> print(report.graphs[0], report, sep="\\n")
    """
    outer = dict(vars(active))
    active.profile = report = Profile()
    try:
        yield report
    finally:
        del active.profile
        vars(active).update(outer)
