"""Every registered operator, called eagerly, beside real MXNet; or alone at two sizes, with `--scaling`."""

import fnmatch
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
from PIL import Image

import mxnet  # noqa: F401  (importing it registers the operators)
from benchmarks import operators
from benchmarks.harness import report, rounds
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.rounds import Entry, Pace
from benchmarks.harness.worker import BenchmarkError, Worker
from benchmarks.operators import image
from benchmarks.operators.workload import Workload
from remx.registry import OPERATORS

LIBRARIES = (REMX, MXNET)
_MODULE = "benchmarks.jobs.operators"
_TOLERANCE = 1e-4  # of the largest output
_FLOOR = 0.7
_SLOWEST = 25

# What GluonTS, GluonCV, GluonNLP, d2l, Sockeye and InsightFace rely on. None should be under the floor.
DOWNSTREAM = """
    Concat broadcast_* slice_axis where gammaln _sample_gamma _sample_normal _sample_uniform
    _sample_multinomial _linalg_gemm2 _linalg_potrf _linalg_trsm _linalg_trmm _linalg_syrk
    _linalg_sumlogdiag _linalg_syevd _foreach _while_loop _cond Custom Cast Activation LeakyReLU BatchNorm
    Convolution Pooling Dropout FullyConnected _contrib_BilinearResize2D _contrib_AdaptiveAvgPooling2D
    _contrib_SyncBatchNorm _contrib_box_nms _contrib_box_iou _contrib_box_encode _contrib_box_decode
    _contrib_bipartite_matching _contrib_ROIAlign _contrib_arange_like amp_multicast _image_*
    _contrib_interleaved_matmul_* _contrib_div_sqrt_dim *_adamw_update dot _contrib_SparseEmbedding
    elemwise_add elemwise_mul _contrib_boolean_mask _unravel_index topk Crop UpSampling MakeLoss smooth_l1
    SoftmaxActivation L2Normalization _contrib_DeformableConvolution
""".split()  # noqa: SIM905

# The larger inputs fall out of the caches, which alone can cost a few times. Work that is wrongly quadratic
# costs ten.
_CACHE_ALLOWANCE = 4
# glibc maps each block over 32 MB afresh, so only the larger size would pay page faults.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def registered() -> set[str]:
    return {op.name for op in OPERATORS.values() if not op.name.startswith("_np")}


def names() -> list[str]:
    """The workloads of registered operators, and then the operators that have none."""
    known = registered()
    workloads = [workload for workload in operators.table().values() if workload.operator in known]
    return [w.name for w in workloads] + sorted(known - {w.operator for w in workloads})


def is_downstream(operator: str) -> bool:
    return any(fnmatch.fnmatchcase(operator, pattern) for pattern in DOWNSTREAM)


def _write_photograph(n: int) -> None:
    """Smooth patches under some grain, which compress about as a photograph does."""
    random, height, width = np.random.default_rng(0), image.HEIGHT * n, image.WIDTH
    patches = Image.fromarray(random.integers(20, 235, (height // 16, width // 16, 3), np.uint8))
    grain = random.integers(0, 16, (height, width, 1), np.uint8)
    path = image.photograph(n)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(patches.resize((width, height), Image.Resampling.BILINEAR)) + grain).save(
        path, quality=90
    )


def _entries(name: str, options: Options, compared: bool) -> list[Entry]:
    sides = (
        [(REMX, 1), (REMX, 10)] if options.scaling else [(x, 1) for x in LIBRARIES if x in options.libraries]
    )
    return [
        Entry(
            library,
            _MODULE,
            "operator",
            {"name": name, "n": n, "compared": compared},
            f"{n}x" * options.scaling,
        )
        for library, n in sides
    ]


def _measure(workload: Workload, workers: Sequence[Worker], options: Options) -> Result:
    compared = len(workers) > 1 and not options.scaling and not workload.alone
    entries = _entries(workload.name, options, compared)
    if not compared and not options.scaling:
        entries, workers = entries[:1], workers[:1]
    prepared = rounds.prepare(entries, workers, calls=1)
    if compared:
        rounds.require_agreement(entries, prepared, None if workload.random else _TOLERANCE)
    pace = Pace(options.round_count(3 if options.scaling else 5), 0 if options.quick else 0.012)
    times = rounds.interleave(entries, workers, pace)
    return Result(workload.name, tuple(Timing(e.library, e.variant, own) for e, own in zip(entries, times)))


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    variables = _KEEP_FREED_MEMORY if options.scaling else {}
    workers: list[Worker] = []
    if {"_cvimdecode", "_cvimread"} & set(names):
        for n in (1, 10):
            _write_photograph(n)
    with ExitStack() as stack:
        for name in names:
            if name in operators.UNTIMED:
                yield Result(name, skipped=operators.UNTIMED[name])
                continue
            if name not in operators.table():
                yield Result(name, failure="benchmarks/operators has neither a workload nor a reason for it")
                continue
            try:
                if not workers or not all(worker.is_alive for worker in workers):
                    stack.close()
                    workers = rounds.start(_entries(name, options, False), options, stack, variables)
                yield _measure(operators.table()[name], workers, options)
            except BenchmarkError as error:
                yield Result(name, failure=str(error))


def geometric_mean(results: Sequence[Result]) -> tuple[float, int]:
    """The mean speedup and the number of operators in it. Each counts once, however many workloads it has."""
    speedups = defaultdict(list)
    for result in results:
        if result.speedup:
            speedups[operators.table()[result.workload].operator].append(result.speedup)
    return statistics.geometric_mean(map(statistics.geometric_mean, speedups.values())), len(speedups)


def _listed(title: str, table: report.Table) -> str:
    return f"{title}:\n\n{report.markdown(table)}" if len(table) > 1 else f"{title}: none."


def _comparison(results: Sequence[Result]) -> Iterator[str]:
    compared = sorted((result for result in results if result.speedup), key=lambda r: r.speedup or 0)
    if compared:
        mean, count = geometric_mean(compared)
        yield f"Speedup over MXNet, as the geometric mean of {count} operators: {report.ratio(mean)}."
        yield _listed("The lowest speedups", report.time_table(compared[:_SLOWEST]))
        under = [r for r in compared if (r.speedup or 0) < _FLOOR]
        flagged = [r for r in under if is_downstream(operators.table()[r.workload].operator)]
        yield _listed(f"Under {_FLOOR}x and needed by downstream packages", report.time_table(flagged))
    if alone := [result for result in results if result.timings and not result.speedup]:
        reasons = ["Why", *(operators.table()[r.workload].alone or "MXNet was left out" for r in alone)]
        yield _listed("Timed alone", [[*row, why] for row, why in zip(report.time_table(alone), reasons)])


def _scaling(results: Sequence[Result]) -> Iterator[str]:
    table = [["Workload", "Usual size", "Ten times", "Time grew", "Work grew"]]
    timed = [result for result in results if result.timings]
    for result in timed:
        usual, large = (timing.median for timing in result.timings)
        needed = operators.table()[result.workload].growth.value
        if large / usual > _CACHE_ALLOWANCE * needed:
            cells = report.duration(usual), report.duration(large), f"{large / usual:.0f}x", f"{needed}x"
            table.append([result.workload, *cells])
    yield _listed(
        f"Of {len(timed)} workloads, those whose time outgrew their work over {_CACHE_ALLOWANCE} times",
        table,
    )


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    paragraphs = list(_scaling(results) if options.scaling else _comparison(results))
    if skipped := [f"- {report.progress_line(result)}" for result in results if result.skipped]:
        paragraphs.append("\n".join(skipped))
    return paragraphs
