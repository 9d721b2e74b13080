"""Float32 inference on whole networks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import jobs
from benchmarks.harness import report
from benchmarks.harness.options import MXNET, ONNX_RUNTIME, OPENVINO, PYTORCH, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure
from benchmarks.harness.worker import BenchmarkError
from benchmarks.networks import files
from benchmarks.networks.catalog import BERT, MODELS, Model

LIBRARIES = (REMX, MXNET, PYTORCH, ONNX_RUNTIME, OPENVINO)
# Of the largest output. Rounding grows through a hundred layers; a wrong layer changes the first digit.
TOLERANCE = 1e-3


def names() -> list[str]:
    return list(MODELS)


def entries(model: Model, folder: Path, threads: int) -> Iterator[Entry]:
    def entry(library: str, function: str, variant: str = "", /, **arguments: object) -> Entry:
        return Entry(library, jobs.MODULES[library], function, {"folder": folder, **arguments}, variant)

    yield entry(REMX, "inference", network=model.network)
    for variant in jobs.MXNET_VARIANTS:
        yield entry(MXNET, "inference", variant, network=model.network, variant=variant)
    if model.network == BERT:
        yield entry(PYTORCH, "bert")
    elif model.in_pytorch:
        yield entry(PYTORCH, "resnet", "NCHW", channels_last=False)
        yield entry(PYTORCH, "resnet", "channels last", channels_last=True)
    for library in (ONNX_RUNTIME, OPENVINO):
        graphs = model.graphs(for_onnx_runtime=library == ONNX_RUNTIME)
        for graph in graphs:
            yield entry(library, "inference", graph if len(graphs) > 1 else "", graph=graph, threads=threads)


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    pace = Pace(options.round_count(7), 0 if options.quick else 0.12)
    for name in names:
        try:
            folder = files.ensure(MODELS[name], options)
        except BenchmarkError as error:
            yield Result(name, failure=str(error))
        else:
            yield measure(
                name, list(entries(MODELS[name], folder, options.threads)), options, pace, TOLERANCE
            )


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    return report.tables(results)
