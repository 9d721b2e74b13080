"""Matrix products and factorizations."""

from collections.abc import Iterator

from benchmarks.operators.draw import definite, floats, triangular
from benchmarks.operators.workload import GPU_ONLY, Workload, call


def workloads(n: int) -> Iterator[Workload]:
    yield call("dot", floats(512 * n, 512), floats(512, 512))
    yield call("batch_dot", *2 * [floats(48 * n, 128, 64)], transpose_b=True)
    yield call("khatri_rao", floats(128 * n, 64), floats(128, 64))

    batch, size = 32 * n, 64
    square, lower = floats(batch, size, size), triangular(batch, size)
    yield call("_linalg_gemm", square, square, square)
    yield call("_linalg_gemm2", square, square)
    yield call("_linalg_syrk", square)
    yield call("_linalg_trmm", lower, square)
    yield call("_linalg_trsm", lower, square)
    yield call("_linalg_gelqf", floats(batch, size, 2 * size))
    for name in ("det", "slogdet", "inverse", "potrf", "syevd"):
        yield call(f"_linalg_{name}", definite(batch, size))
    for name in ("potri", "sumlogdiag", "extractdiag", "extracttrian"):
        yield call(f"_linalg_{name}", lower)
    yield call("_linalg_makediag", floats(batch, size))
    yield call("_linalg_maketrian", floats(batch, size * (size + 1) // 2))

    for name in ("_contrib_fft", "_contrib_ifft"):
        yield call(name, floats(1024 * n, 1024), alone=GPU_ONLY)
