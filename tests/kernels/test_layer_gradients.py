"""The kernels behind pooling and batch normalization in training, against float64."""

import random

import numpy as np
import pytest

from remx.kernels import jit
from remx.kernels.kernel import KernelError
from remx.kernels.pool import Pool
from remx.kernels.pool_gradient import MarkedMaxPool, PoolGradient
from remx.kernels.statistics import ChannelSums
from remx.scalar.expr import variable

A, B, C, D, E = map(variable, range(5))


def draw_pool(kind, rng, target):
    window = rng.choice([(3, 3), (2, 2), (1, 4), (12, 11)])
    stride, pad = (rng.randint(1, 3), rng.randint(1, 3)), tuple(rng.randint(0, n // 2) for n in window)
    size = tuple(n + rng.randint(0, 9) for n in window)
    # As under the convention "full", the last window may hang over the padding.
    out_size = tuple(
        min(-(-(n + 2 * p - w) // s), (n + p - 1) // s) + 1 for n, p, w, s in zip(size, pad, window, stride)
    )
    channels = rng.choice([3, 16, 70])
    return Pool(kind, 2, size, channels, out_size, window, stride, pad, rng.random() < 0.5, target=target)


def windows(pool):
    """Each output position, the slices of the input under it, and the divisor of its average."""
    for position in np.ndindex(pool.out_size):
        slices, divisor = [], 1
        for i, size, window, stride, pad in zip(position, pool.size, pool.window, pool.stride, pool.pad):
            start = i * stride - pad
            slices.append(slice(max(start, 0), min(start + window, size)))
            padded = min(start + window, size + pad) - start
            divisor *= padded if pool.count_include_pad else slices[-1].stop - slices[-1].start
        yield (slice(None), *position), (slice(None), *slices), divisor


@pytest.mark.parametrize("kind", ["max", "max", "avg", "sum"])
def test_pooling_gradient(run_guarded, target, request, kind):
    pool, rng = draw_pool(kind, random.Random(request.node.name), target), np.random.default_rng(0)
    # Few distinct values make many ties.
    x = rng.integers(-3, 3, (2, *pool.size, pool.channels)).astype(np.float32)
    scale = rng.choice([-2, 0.5], pool.channels).astype(np.float32)
    dy = rng.standard_normal((2, *pool.out_size, pool.channels), np.float32)
    y, expected = np.zeros_like(dy), np.zeros(x.shape)
    for out, under, divisor in windows(pool):
        part = (x * scale)[under]
        flat = part.reshape(2, -1, pool.channels)
        y[out] = flat.max(1)
        first = np.arange(flat.shape[1])[:, None] == flat.argmax(1)[:, None]
        weights = {"max": first.reshape(part.shape), "avg": 1 / divisor, "sum": 1}[kind]
        expected[under] += weights * dy[out][:, None, None]

    dtype = None if kind != "max" else "int8" if pool.window[0] < 12 else "int32"
    marks, output, dx = [], np.full_like(y, np.nan), np.full_like(x, np.nan)
    if dtype:
        marks.append(np.full(dy.shape, -1, dtype))
        run_guarded(MarkedMaxPool(pool, dtype, A * B, target=target), x, scale, output, *marks)
        np.testing.assert_array_equal(output, y)
    run_guarded(PoolGradient(pool, dtype, target=target), dy, *marks, dx)
    np.testing.assert_allclose(dx, expected, rtol=0, atol=1e-6 * abs(expected).max())


def test_nan_wins_and_minus_infinity_goes_to_the_first_input(run_guarded):
    pool = Pool("max", 1, (1, 3), 2, (1, 1), (1, 5), pad=(0, 1))
    x = np.array([[1, -np.inf], [np.nan, -np.inf], [5, -np.inf]], np.float32)
    y, marks = np.zeros(2, np.float32), np.zeros(2, np.int8)
    run_guarded(MarkedMaxPool(pool, "int8"), x, y, marks)
    np.testing.assert_array_equal(y, [np.nan, -np.inf])
    assert marks.tolist() == [2, 1]


def test_an_empty_window_has_no_mark():
    with pytest.raises(KernelError, match="every window"):
        MarkedMaxPool(Pool("max", 1, (2, 2), 1, (5, 5), (2, 2), pad=(2, 2)), "int8")


@pytest.mark.parametrize(("rows", "channels"), [(1, 1), (203, 37), (5000, 16)])
def test_channel_sums(run_guarded, target, rows, channels):
    rng = np.random.default_rng(0)
    # The variance is a ten-billionth of the squared mean, which float32 sums would lose altogether.
    x = (1e5 + rng.standard_normal((rows, channels + 2))).astype(np.float32)
    scale, mean, variance = (rng.standard_normal(channels, np.float32) for _ in range(3))
    results = (B + D / rows) * C, E / rows - (D / rows) * (D / rows)
    kernel = ChannelSums(
        (A - B, (A - B) * (A - B)), results, rows, channels, (channels + 2, 0, 0), target=target
    )
    source = x.ravel()[:-2].copy()
    run_guarded(kernel, source, source, scale, mean, variance)
    np.testing.assert_allclose(mean, x[:, :-2].mean(0, np.float64) * scale, rtol=1e-7)
    np.testing.assert_allclose(variance, x[:, :-2].var(0, np.float64), rtol=1e-7)


def test_compiles_for_other_processors(foreign_target):
    pool = Pool("max", 1, (9, 9), 21, (4, 4), (3, 3), (2, 2), target=foreign_target)
    assert jit.to_object(MarkedMaxPool(pool, "int8", target=foreign_target))
    assert jit.to_object(PoolGradient(pool, "int8", target=foreign_target))
    assert jit.to_object(ChannelSums((A,), (B,), 9, 21, (21,), target=foreign_target))
