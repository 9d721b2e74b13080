"""One whole step of float32 training: forward, softmax cross-entropy, backward and update."""

from collections.abc import Iterator, Sequence

from benchmarks.harness import report
from benchmarks.harness.options import MXNET, PYTORCH, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure
from benchmarks.networks.training import WORKLOADS

LIBRARIES = (REMX, MXNET, PYTORCH)
_DEEPAR = "train GluonTS DeepAR"
_TOLERANCE = 1e-3  # of each sample's loss, once the weights have moved


def names() -> list[str]:
    return [*WORKLOADS, _DEEPAR]


def entries(name: str) -> Iterator[Entry]:
    module = "benchmarks.jobs.deepar" if name == _DEEPAR else "benchmarks.jobs.gluon_training"
    arguments = {} if name == _DEEPAR else {"name": name}
    yield Entry(REMX, module, "step", arguments)
    for variant in ("dynamic", "static"):
        yield Entry(MXNET, module, "step", {**arguments, "variant": variant}, variant)
    if name != _DEEPAR:
        yield Entry(PYTORCH, "benchmarks.jobs.pytorch_training", "step", arguments)


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    pace = Pace(options.round_count(7), 0 if options.quick else 0.2)
    for name in names:
        yield measure(name, list(entries(name)), options, pace, _TOLERANCE)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    return report.tables(results)
