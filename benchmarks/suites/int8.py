"""Inference in int8, with each library quantizing the model itself, beside remx in bfloat16 and float32.

A workload that names an instruction set holds both libraries to it, which stands in for an older processor.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from benchmarks import jobs
from benchmarks.harness import report, rounds
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.rounds import Entry, Pace
from benchmarks.harness.worker import BenchmarkError
from benchmarks.networks import files
from benchmarks.networks.catalog import MODELS

LIBRARIES = (REMX, MXNET)
_RESNET_50, _RESNET_18 = "resnet50_v1 1x3x224x224", "resnet18_v1 1x3x224x224"
# The model, and oneDNN's name for the newest instructions that may be used.
_WORKLOADS = {
    _RESNET_50: (_RESNET_50, "ALL"),
    f"{_RESNET_50}, up to VNNI": (_RESNET_50, "AVX512_CORE_VNNI"),
    f"{_RESNET_50}, up to AVX2": (_RESNET_50, "AVX2"),
    _RESNET_18: (_RESNET_18, "ALL"),
}
_PRECISIONS = ("float32", "bfloat16", "int8")
# Of float32's largest output. On these random weights int8 is off by 0.19, in remx and in MXNet with VNNI.
# MXNet is not held to it, since without VNNI its sums saturate.
_TOLERANCE = 0.3


def names() -> list[str]:
    return list(_WORKLOADS)


def _timings(name: str, options: Options) -> list[Timing]:
    model, instructions = _WORKLOADS[name]
    shared = {"folder": files.ensure(MODELS[model], options), "network": MODELS[model].network}
    entries = [
        Entry(
            library, jobs.MODULES[library], "lower_precision", {**shared, "precision": precision}, precision
        )
        for library, precision in [*((REMX, precision) for precision in _PRECISIONS), (MXNET, "int8")]
        if library in options.libraries
    ]
    pace = Pace(options.round_count(15), 0 if options.quick else 0.12, drops_variants=False)
    with ExitStack() as stack:
        workers = rounds.start(entries, options, stack, {"DNNL_MAX_CPU_ISA": instructions})
        prepared = rounds.prepare(entries, workers, calls=2)
        rounds.require_agreement(entries[: len(_PRECISIONS)], prepared, _TOLERANCE)
        rounds.require_agreement(entries, prepared, None)
        times = rounds.interleave(entries, workers, pace)
    return [Timing(entry.library, entry.variant, own) for entry, own in zip(entries, times)]


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    for name in names:
        try:
            timings = _timings(name, options)
        except BenchmarkError as error:
            yield Result(name, failure=str(error))
            continue
        for precision in _PRECISIONS:
            yield Result(f"{name}: {precision}", tuple(t for t in timings if t.variant == precision))


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    timed = [result for result in results if result.timings]
    table = [["Workload", *_PRECISIONS, "MXNet int8", "int8 over MXNet", "int8 over float32"]]
    for start in range(0, len(timed), len(_PRECISIONS)):
        floats, halves, integers = timed[start : start + len(_PRECISIONS)]
        medians = [timing.median for result in (floats, halves, integers) for timing in result.timings]
        times = [*map(report.duration, medians), ""][:4]
        ratios = map(report.ratio, (integers.speedup, integers.speedup_over(floats.best(REMX))))
        table.append([floats.workload.rpartition(":")[0], *times, *ratios])
    return [report.markdown(table)]
