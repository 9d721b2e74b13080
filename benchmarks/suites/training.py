"""One whole step of float32 training: forward, softmax cross-entropy, backward and update."""

from collections.abc import Iterator, Sequence

from benchmarks.harness import report
from benchmarks.harness.options import MXNET, PYTORCH, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure
from benchmarks.networks.training import WORKLOADS

LIBRARIES = (REMX, MXNET, PYTORCH)
_GLUON = "benchmarks.jobs.gluon_training"
_TOLERANCE = 1e-3  # of each sample's loss, once the weights have moved


def names() -> list[str]:
    return list(WORKLOADS)


def entries(name: str) -> Iterator[Entry]:
    yield Entry(REMX, _GLUON, "step", {"name": name})
    for variant in ("dynamic", "static"):
        yield Entry(MXNET, _GLUON, "step", {"name": name, "variant": variant}, variant)
    yield Entry(PYTORCH, "benchmarks.jobs.pytorch_training", "step", {"name": name})


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    pace = Pace(options.round_count(7), 0 if options.quick else 0.2)
    for name in names:
        yield measure(name, list(entries(name)), options, pace, _TOLERANCE)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    return report.tables(results)
