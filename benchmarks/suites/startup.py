"""ResNet-50's first call in a fresh process, from `hybridize()` on a net that has its weights."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import jobs
from benchmarks.harness import report
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.rounds import Entry, require_agreement
from benchmarks.harness.worker import BenchmarkError, Worker
from benchmarks.networks import files
from benchmarks.networks.catalog import MODELS
from benchmarks.suites.models import TOLERANCE

LIBRARIES = (REMX, MXNET)
_MODEL = MODELS["resnet50_v1 1x3x224x224"]
_EMPTY, _WARM = "resnet50_v1 first call, empty cache", "resnet50_v1 first call, warm cache"


def names() -> list[str]:
    return [_EMPTY, _WARM]


def _first_call(entry: Entry, cache: str, options: Options) -> dict[str, Any]:
    with Worker(entry.library, entry.module, options, {"REMX_CACHE_DIR": cache}) as worker:
        prepared: dict[str, Any] = worker.ask("prepare", entry.function, entry.arguments, 1)
        return prepared


def _timings(folder: Path, options: Options) -> list[Timing]:
    """remx on an empty cache, remx on what that left, and then MXNet's variants, which keep no cache."""
    arguments = {"folder": folder, "network": _MODEL.network}
    entries = 2 * [Entry(REMX, jobs.MODULES[REMX], "first_call", arguments)] + [
        Entry(MXNET, jobs.MODULES[MXNET], "first_call", {**arguments, "variant": variant}, variant)
        for variant in jobs.MXNET_VARIANTS
        if MXNET in options.libraries
    ]
    rounds = []
    for _ in range(options.round_count(3)):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append([_first_call(entry, cache, options) for entry in entries])
        require_agreement(entries, rounds[-1], TOLERANCE)
    return [
        Timing(
            entry.library,
            entry.variant,
            tuple(call["seconds"] for call in calls),
            statistics.median_high(call["peak_bytes"] for call in calls),
        )
        for entry, calls in zip(entries, zip(*rounds))
    ]


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    try:
        empty, warm, *peers = _timings(files.ensure(_MODEL, options), options)
    except BenchmarkError as error:
        yield from (Result(name, failure=str(error)) for name in names)
    else:
        yield from (Result(name, (empty if name == _EMPTY else warm, *peers)) for name in names)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    shares = [
        f"- {result.workload}: remx's peak memory is {report.ratio(ours.peak_bytes / peer.peak_bytes)} "
        f"the {peer.peak_bytes / 1e6:.0f} MB of MXNet ({peer.variant})."
        for result in results
        if (ours := result.best(REMX)) and ours.peak_bytes
        for peer in result.timings
        if peer.library == MXNET and peer.peak_bytes
    ]
    return report.tables(results) + (["\n".join(shares)] if shares else [])
