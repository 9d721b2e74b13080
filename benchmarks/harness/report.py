"""Results as tables and JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from benchmarks.harness.options import LIBRARIES, REMX
from benchmarks.harness.results import Result, Timing

Table = list[list[str]]  # the first row is the heading


def duration(seconds: float) -> str:
    """Three significant digits, in a unit that suits."""
    rounded = float(f"{seconds:.3g}")
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if rounded >= pair[1]), ("µs", 1e-6))
    return f"{rounded / size:#.3g}".rstrip(".") + f" {unit}"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}x"


def libraries_in(results: Sequence[Result]) -> list[str]:
    return [library for library in LIBRARIES if any(result.best(library) for result in results)]


def _table(results: Sequence[Result], cell: Callable[[Result, Timing], str]) -> Table:
    libraries = libraries_in(results)
    return [["Workload", *libraries]] + [
        [r.workload, *(cell(r, best) if (best := r.best(library)) else "" for library in libraries)]
        for r in results
    ]


def _time_cell(result: Result, timing: Timing) -> str:
    text = duration(timing.median) + (f" ±{timing.spread:.0%}" if len(timing.rounds) > 1 else "")
    if timing.library != REMX and sum(1 for library in LIBRARIES if result.best(library)) > 2:
        text += f" ({ratio(result.speedup_over(timing))})"
    return text


def time_table(results: Sequence[Result]) -> Table:
    """Medians with their spread. Among several peers, each has remx's speedup over it in brackets."""
    timed = [result for result in results if result.timings]
    table = _table(timed, _time_cell)
    if any(result.fastest_peer for result in timed):
        table[0] += ["Fastest peer", "Speedup"]
        for row, result in zip(table[1:], timed):
            peer = result.fastest_peer
            row += [
                ", ".join(filter(None, (peer.library, peer.variant))) if peer else "",
                ratio(result.speedup),
            ]
    return table


def memory_table(results: Sequence[Result]) -> Table:
    """Peak memory above the bare import, for each library's fastest variant."""
    measured = [r for r in results if r.timings and all(t.peak_bytes is not None for t in r.timings)]
    return _table(measured, lambda _, timing: f"{(timing.peak_bytes or 0) / 1e6:.0f} MB")


def markdown(table: Table) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(row: Sequence[str]) -> str:
        cells = [row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:]))]
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(line, [table[0], rule, *table[1:]]))


def tables(results: Sequence[Result]) -> list[str]:
    """The paragraphs of a suite's usual report."""
    titled = (
        ("Time for one call, as the median of the rounds:", time_table(results)),
        ("Peak memory above the bare import:", memory_table(results)),
    )
    return [f"{title}\n\n{markdown(table)}" for title, table in titled if len(table) > 1]


def progress_line(result: Result) -> str:
    if result.failure:
        return f"{result.workload}: FAILED: {result.failure}"
    if result.skipped:
        return f"{result.workload}: not timed: {result.skipped}"
    times = [f"{' '.join(filter(None, (t.library, t.variant)))} {duration(t.median)}" for t in result.timings]
    return f"{result.workload}: {', '.join(times)}" + (f": {ratio(result.speedup)}" if result.speedup else "")


def setting(machine: Mapping[str, Any], versions: Mapping[str, str]) -> str:
    return (
        f"{machine['processor']}, {machine['vectors']}, "
        f"{machine['threads']} threads on {machine['cores']} cores. "
        + ", ".join(f"{name} {version}" for name, version in versions.items())
        + "."
    )


def as_json(result: Result) -> dict[str, Any]:
    timings = [{**asdict(t), "median": t.median, "spread": t.spread} for t in result.timings]
    return {**asdict(result), "timings": timings, "speedup": result.speedup}
