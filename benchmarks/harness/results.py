"""What a run measured."""

import statistics
from dataclasses import dataclass

from benchmarks.harness.options import REMX


@dataclass(frozen=True)
class Timing:
    """One library, used in one way, on one workload."""

    library: str
    variant: str
    rounds: tuple[float, ...]  # seconds a call
    peak_bytes: int | None = None  # above the bare import

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a share of the median."""
        if len(self.rounds) < 2:
            return 0.0
        low, _, high = statistics.quantiles(self.rounds, n=4, method="inclusive")
        return (high - low) / 2 / self.median


@dataclass(frozen=True)
class Result:
    workload: str
    timings: tuple[Timing, ...] = ()
    failure: str | None = None  # fails the run
    skipped: str | None = None  # why this cannot be timed

    def best(self, library: str) -> Timing | None:
        """The library's fastest variant."""
        return min((t for t in self.timings if t.library == library), key=lambda t: t.median, default=None)

    @property
    def fastest_peer(self) -> Timing | None:
        return min((t for t in self.timings if t.library != REMX), key=lambda t: t.median, default=None)

    def speedup_over(self, peer: Timing | None) -> float | None:
        """How many times faster remx is; under 1, it is slower."""
        ours = self.best(REMX)
        return peer.median / ours.median if ours and peer else None

    @property
    def speedup(self) -> float | None:
        return self.speedup_over(self.fastest_peer)
