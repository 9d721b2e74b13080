"""The vector-building layer, through small kernels."""

from dataclasses import dataclass

import numpy as np
import pytest

from remx.kernels import jit
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.target import host


@dataclass(frozen=True, eq=False)
class RowStatistics(Kernel):
    """Each row's sum of squares and maximum; then, after a barrier, the total of the sums."""

    rows: int
    width: int
    arguments = ("float32", "float32", "float32")
    work = 1

    def scratch_bytes(self, threads):
        return 4 * self.rows

    def emit(self, b, x, peaks, total):
        with b.loop(*b.share(self.rows)) as row:
            squares, peak = b.variable(b.zeros()), b.variable(b.constant(-np.inf))
            at = b.variable(x + row * self.width)
            with b.loop(0, self.width, b.lanes) as i:
                b.prefetch(at.value + 64)
                piece = b.load(at.value, self.width - i)
                squares.value = b.fma(piece, piece, squares.value)
                peak.value = b.maximum(peak.value, b.load(at.value, self.width - i, fill=-np.inf))
                at.value += b.lanes
            b.store(b.scratch + row, b.sum(squares.value))
            b.store(peaks + row, b.max(peak.value))
        b.barrier()
        with b.when(b.thread == b.threads - 1):
            result = b.variable(0.0)
            with b.loop(self.rows) as row:
                result.value += b.load(b.scratch + row, lanes=1)
            b.store(total, result.value)


@dataclass(frozen=True, eq=False)
class CopyStart(Kernel):
    count: int
    dtype: str
    known: bool
    work = 1

    @property
    def arguments(self):
        return "float32", self.dtype

    def emit(self, b, x, out):
        count = self.count if self.known else b.minimum(b.threads * 100, self.count)
        b.store(out, b.load(x, count), count)


@dataclass(frozen=True, eq=False)
class Integers(Kernel):
    arguments = ("int64",)
    work = 1

    def emit(self, b, out):
        with b.loop(-9, 9) as i:
            results = [
                i // 4,
                i % 4,
                i // 3,
                i % 3,
                abs(i),
                b.load(b.table(range(18), "int64") + i + 9, lanes=1),
            ]
            for column, result in enumerate(results):
                b.store(out + (i + 9) * 6 + column, result)
        with b.loop(3, 3):
            b.store(out, b.value(77))


@dataclass(frozen=True, eq=False)
class MultiplyAdd(Kernel):
    arguments = ("float32", "float32")
    work = 1

    def emit(self, b, x, out):
        value = b.load(x, lanes=1)
        b.store(out, value * value - 1)
        b.store(out + 1, b.fma(value, value, -1))


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (7, 37)])
def test_loops_variables_and_barrier(run_guarded, target, rows, width):
    x = np.random.default_rng(0).integers(-9, 0, (rows, width)).astype("float32")
    peaks, total = np.zeros(rows, "float32"), np.zeros(1, "float32")
    run_guarded(RowStatistics(rows, width, target=target), x, peaks, total)
    assert peaks.tolist() == x.max(1).tolist()
    assert total[0] == (x * x).sum()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("known", [True, False])
def test_partial_vectors_touch_only_their_elements(run_guarded, target, dtype, known):
    for count in (1, 3, target.lanes - 1):
        x, out = np.arange(count, dtype="float32") + 0.1, np.zeros(count, dtype)
        run_guarded(CopyStart(count, dtype, known, target=target), x, out)
        np.testing.assert_array_equal(out, x.astype(dtype))


def test_the_guard_zones_notice_a_stray_write(run_guarded):
    with pytest.raises(AssertionError, match="out of bounds"):
        run_guarded(
            CopyStart(3, "float32", True), np.ones(3, "float32"), np.ones(2, "float32"), threads=[1, 1]
        )


def test_integers_behave_as_in_python(run_guarded):
    out = np.zeros((18, 6), "int64")
    run_guarded(Integers(), out, threads=[1])
    assert out.tolist() == [[i // 4, i % 4, i // 3, i % 3, abs(i), i + 9] for i in range(-9, 9)]


def test_only_fma_is_fused(run_guarded):
    out = np.zeros(2, "float32")
    run_guarded(MultiplyAdd(), np.array([1 + 2**-12], "float32"), out)
    assert out.tolist() == [2**-11, 2**-11 + 2**-24]


def test_misuse_is_reported_while_generating():
    b = Builder(host())
    with pytest.raises(TypeError, match="expected"):
        b.zeros() + b.thread
    with pytest.raises(TypeError, match="only when the kernel runs"):
        bool(b.thread == 0)


def test_other_processors_compile(foreign_target):
    assert "fmla" in (text := jit.to_assembly(RowStatistics(7, 37, target=foreign_target))) or "zmm" in text
    assert jit.to_object(CopyStart(3, "float16", False, target=foreign_target))
