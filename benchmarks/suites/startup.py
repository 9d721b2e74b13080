"""What a fresh process waits for: the import, and ResNet-50's first call, from `hybridize()` on."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import jobs
from benchmarks.harness import report
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.rounds import Entry, require_agreement
from benchmarks.harness.worker import BenchmarkError, Worker, environment
from benchmarks.networks import files
from benchmarks.networks.catalog import MODELS
from benchmarks.suites.models import TOLERANCE

LIBRARIES = (REMX, MXNET)
_MODEL = MODELS["resnet50_v1 1x3x224x224"]
_EMPTY, _WARM = "resnet50_v1 first call, empty cache", "resnet50_v1 first call, warm cache"
_IMPORT = "import mxnet, CPU time after import torch"
_IMPORT_SCRIPT = """
import time, torch
start = time.process_time()
import mxnet
print(time.process_time() - start)
"""


def names() -> list[str]:
    return [_IMPORT, _EMPTY, _WARM]


def _import_seconds(options: Options) -> float:
    variables = environment(options.threads)
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    ended = subprocess.run(
        [sys.executable, "-c", _IMPORT_SCRIPT], env=variables, capture_output=True, text=True
    )
    if ended.returncode:
        raise BenchmarkError(f"the import ended with status {ended.returncode}: {ended.stderr[-350:]}")
    return float(ended.stdout)


def _import(options: Options) -> Result:
    try:
        _import_seconds(options)  # leaves the bytecode, as installing does
        rounds = tuple(_import_seconds(options) for _ in range(options.round_count(7)))
    except BenchmarkError as error:
        return Result(_IMPORT, failure=str(error))
    return Result(_IMPORT, (Timing(REMX, "", rounds),))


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


def _first_calls(names: Sequence[str], options: Options) -> Iterator[Result]:
    try:
        empty, warm, *peers = _timings(files.ensure(_MODEL, options), options)
    except BenchmarkError as error:
        yield from (Result(name, failure=str(error)) for name in names)
    else:
        yield from (Result(name, (empty if name == _EMPTY else warm, *peers)) for name in names)


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    if _IMPORT in names:
        yield _import(options)
    if calls := [name for name in names if name != _IMPORT]:
        yield from _first_calls(calls, options)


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
