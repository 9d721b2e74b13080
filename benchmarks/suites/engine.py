"""The engine's own costs: a fused formula, the dispatch of one small operator, and the tape."""

from collections.abc import Iterator, Sequence

from benchmarks import jobs
from benchmarks.harness import report
from benchmarks.harness.options import MXNET, PYTORCH, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.rounds import Entry, Pace, measure

LIBRARIES = (REMX, MXNET, PYTORCH)
_FORMULA = "fused formula, 4M floats"
_FUNCTIONS = {
    _FORMULA: "formula",
    "eager a + a, 4 floats": "small_add",
    "eager mx.np a + a, 4 floats": "small_np_add",
    "eager MLP gradient": "mlp_gradient",
}
_TOLERANCE = 1e-5


def names() -> list[str]:
    return list(_FUNCTIONS)


def entries(name: str) -> Iterator[Entry]:
    for library in LIBRARIES:
        for variant in jobs.MXNET_VARIANTS if (library, name) == (MXNET, _FORMULA) else [""]:
            arguments = {"variant": variant} if variant else {}
            yield Entry(library, jobs.MODULES[library], _FUNCTIONS[name], arguments, variant)


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    pace = Pace(options.round_count(9), 0 if options.quick else 0.15)
    for name in names:
        yield measure(name, list(entries(name)), options, pace, _TOLERANCE)


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    return report.tables(results)
