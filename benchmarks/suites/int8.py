"""Inference in int8, with each library quantizing the model itself, beside remx in float32."""

from collections.abc import Iterator, Sequence

from benchmarks import jobs
from benchmarks.harness import report
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure
from benchmarks.harness.worker import BenchmarkError
from benchmarks.networks import files
from benchmarks.networks.catalog import MODELS

LIBRARIES = (REMX, MXNET)


def names() -> list[str]:
    return ["resnet50_v1 1x3x224x224", "resnet18_v1 1x3x224x224"]


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    pace = Pace(options.round_count(7), 0 if options.quick else 0.12)
    for name in names:
        try:
            arguments = {"folder": files.ensure(MODELS[name], options), "network": MODELS[name].network}
        except BenchmarkError as error:
            yield Result(name, failure=str(error))
            continue
        # Without VNNI, MXNet's sums saturate, so only the outputs' types are compared between libraries.
        entries = [
            Entry(library, jobs.MODULES[library], "int8_inference", arguments, "int8")
            for library in LIBRARIES
        ]
        yield measure(f"{name} int8", entries, options, pace, None)
        plain = Entry(REMX, jobs.MODULES[REMX], "inference", arguments, "float32")
        yield measure(f"{name} float32", [plain], options, pace, None)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    return report.tables(results)
