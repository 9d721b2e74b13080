"""Pooling, transposes, reductions and normalizations on random shapes, against NumPy in float64."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from remx.kernels import jit
from remx.kernels.kernel import KernelError
from remx.kernels.normalize import LRN, LayerNorm, Softmax
from remx.kernels.pool import Pool
from remx.kernels.reduce import Reduce
from remx.kernels.transpose import Transpose

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LOWEST = np.finfo("float32").min
WIDTHS = [1, 2, 3, 4, 5, 8, 16, 21, 64, 77, 150]


@pytest.fixture(params=range(10))
def rng(request, target):
    return np.random.default_rng([request.param, target.lanes, len(target.features)])


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw(rng, *shape):
    """Normal values, sometimes with a few that are not finite."""
    x = rng.normal(size=shape).astype("float32")
    if rng.random() < 0.4 and x.size > 20:
        x.flat[rng.integers(x.size, size=3)] = np.nan, np.inf, -np.inf
    return x


class Rows:
    """`values` in memory that ends with the last row, with NaN in any gap between rows."""

    def __init__(self, values, gap=0):
        count, width = int(np.prod(values.shape[:-1])), values.shape[-1]
        self.stride, self.shape = width + gap, values.shape
        self.memory = np.full(max(count * self.stride - gap, 0), np.nan, "float32")
        self.view = as_strided(self.memory, (count, width), (4 * self.stride, 4))
        self.view[...] = values.reshape(count, width)

    def check(self, expected, rtol=1e-6, atol=0.0):
        np.testing.assert_allclose(self.view.reshape(self.shape), expected, rtol, atol)
        self.view[...] = np.nan
        assert self.memory.tobytes() == np.full_like(self.memory, np.nan).tobytes(), "a gap was written to"


def buffers(rng, x, out_shape):
    return Rows(x, pick(rng, 0, 0, 1, 11)), Rows(np.full(out_shape, 123.0), pick(rng, 0, 0, 1, 11))


def pooled(x, kind, out_size, window, stride, pad, count_include_pad):
    out = np.zeros((x.shape[0], *out_size, x.shape[3]))
    for position in itertools.product(*map(range, out_size)):
        spans = [np.arange(w) + i * s - p for i, w, s, p in zip(position, window, stride, pad)]
        inside = [span[(span >= 0) & (span < n)] for span, n in zip(spans, x.shape[1:3])]
        padded = [span[span < n + p] for span, n, p in zip(spans, x.shape[1:3], pad)]
        values = x[:, inside[0]][:, :, inside[1]].astype("float64")
        if kind == "max":
            result = values.max((1, 2)) if values.size else LOWEST
        else:
            divisor = np.prod([len(span) for span in (padded if count_include_pad else inside)])
            result = values.sum((1, 2)) / (max(divisor, 1) if kind == "avg" else 1)
        out[:, position[0], position[1]] = result
    return out


def test_pool(run_guarded, target, rng):
    kind, include = pick(rng, "max", "max", "avg", "avg", "sum"), pick(rng, True, False)
    window, stride, pad = (tuple(rng.integers(low, low + 3, 2).tolist()) for low in (1, 1, 0))
    size = tuple(int(rng.integers(w, 10)) for w in window)
    rounding = pick(rng, np.floor, np.ceil)
    out_size = tuple(int(rounding((n + 2 * p - w) / s)) + 1 for n, w, s, p in zip(size, window, stride, pad))
    x = draw(rng, pick(rng, 1, 3), *size, pick(rng, *WIDTHS))
    expected = pooled(x, kind, out_size, window, stride, pad, include)
    source, out = buffers(rng, x, expected.shape)
    options = (window, stride, pad, include, source.stride, out.stride)
    run_guarded(
        Pool(kind, len(x), size, x.shape[3], out_size, *options, target=target), source.memory, out.memory
    )
    out.check(expected, atol=0 if kind == "max" else 2e-6)


@pytest.mark.parametrize(
    ("kind", "include", "window", "stride", "pad", "expected"),
    [
        ("max", True, 2, 2, 1, [1, 3, 5, LOWEST]),
        ("avg", True, 2, 2, 1, [0.5, 2.5, 4.5, 0]),
        ("avg", False, 2, 2, 1, [1, 2.5, 4.5, 0]),
        ("avg", True, 2, 4, 0, [1.5, 5]),
        ("sum", True, 2, 3, 1, [1, 7, 0]),
    ],
)
def test_edge_windows_are_as_in_mxnet(run_guarded, kind, include, window, stride, pad, expected):
    out = np.zeros(len(expected), "float32")
    kernel = Pool(kind, 1, (1, 5), 1, (1, len(expected)), (1, window), (1, stride), (0, pad), include)
    run_guarded(kernel, np.arange(1, 6, dtype="float32"), out)
    assert out.tolist() == expected


@pytest.mark.parametrize("side", [7, 150])
def test_global_average(run_guarded, target, side):
    x = np.random.default_rng(0).normal(1000, 1, (2, side, side, 37)).astype("float32")
    out = np.zeros((2, 37), "float32")
    run_guarded(Pool("avg", 2, (side, side), 37, (1, 1), (side, side), target=target), x, out)
    np.testing.assert_allclose(out, x.mean((1, 2), dtype="float64"), 5e-7)


def test_transpose(run_guarded, target, rng):
    x = draw(rng, pick(rng, 1, 2), pick(rng, *WIDTHS), pick(rng, *WIDTHS))
    expected = x.transpose(0, 2, 1)
    source, out = buffers(rng, x, expected.shape)
    run_guarded(Transpose(*x.shape, source.stride, out.stride, target=target), source.memory, out.memory)
    out.check(expected, 0)


@pytest.mark.parametrize("shape", [(2, 3, 45), (2, 45, 3), (1, 35, 33)])
def test_transpose_of_dense_images(run_guarded, target, shape):
    x = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    out = np.zeros((shape[0], shape[2], shape[1]), "float32")
    run_guarded(Transpose(*shape, target=target), x, out)
    np.testing.assert_array_equal(out, x.transpose(0, 2, 1))


def test_softmax(run_guarded, target, rng):
    x = draw(rng, pick(rng, 1, 5, 37), pick(rng, 2, 3, *WIDTHS, 3000)) * 4 + pick(rng, 0, -500, 500)
    scale, log = pick(rng, 1.0, 0.125, -2.0), pick(rng, True, False)
    shifted = x.astype("float64") * scale
    shifted -= shifted.max(1, keepdims=True)
    expected = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    source, out = buffers(rng, x, x.shape)
    out = pick(rng, out, source)
    run_guarded(
        Softmax(*x.shape, scale, log, source.stride, out.stride, target=target), source.memory, out.memory
    )
    out.check(*((expected, 1e-6, 1e-6) if log else (np.exp(expected), 1e-5, 1e-40)))


def normalized(x, gamma, beta):
    x = x.astype("float64")
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gamma + beta


def test_layer_norm(run_guarded, target, rng):
    x = draw(rng, pick(rng, 1, 5), pick(rng, *WIDTHS, 768))
    gamma, beta = rng.normal(size=(2, x.shape[1])).astype("float32")
    source, out = buffers(rng, x, x.shape)
    out = pick(rng, out, source)
    kernel = LayerNorm(*x.shape, 1e-5, source.stride, out.stride, target=target)
    run_guarded(kernel, source.memory, gamma, beta, out.memory)
    out.check(normalized(x, gamma, beta), atol=1e-6)


@pytest.mark.parametrize(("mean", "spread"), [(0, 1e20), (1e20, 1e15), (1e20, 0), (1e4, 0.01), (0, 1e-30)])
def test_layer_norm_of_extreme_rows(run_guarded, mean, spread):
    x = np.random.default_rng(0).normal(mean, spread, (3, 50)).astype("float32")
    x[0] = [3e38] + [-3e38] * 49
    out = np.zeros_like(x)
    run_guarded(LayerNorm(3, 50), x, np.ones(50, "float32"), np.zeros(50, "float32"), out)
    np.testing.assert_allclose(out, normalized(x, 1, 0), 1e-6)


def test_reduce(run_guarded, target, rng):
    kind, inner = pick(rng, "sum", "mean", "max", "min"), pick(rng, 1, 1, 1, *WIDTHS)
    x = draw(rng, pick(rng, 1, 3), pick(rng, *WIDTHS, *[100_003 // inner] * 5), inner)
    out = np.zeros((len(x), inner), "float32")
    run_guarded(Reduce(kind, *x.shape, target=target), x, out)
    np.testing.assert_allclose(out, getattr(x.astype("float64"), kind)(1), 1e-7, 1e-12)


@pytest.mark.parametrize("inner", [1, 3])
@pytest.mark.parametrize("value", [0.1, 3e38])
def test_long_means_lose_nothing(run_guarded, inner, value):
    x, out = np.full((1, 1_000_000, inner), value, "float32"), np.zeros(inner, "float32")
    run_guarded(Reduce("mean", *x.shape), x, out)
    assert (out == np.float32(value)).all()


def test_lrn(run_guarded, target, rng):
    x = draw(rng, pick(rng, 1, 7), pick(rng, *WIDTHS)) * 10
    size, beta = pick(rng, 1, 3, 5, 9), pick(rng, 0.75, 0.75, 0.5, 0.6)
    squares = np.pad(x.astype("float64") ** 2, [(0, 0), (size // 2,) * 2])
    sums = sum(squares[:, i : i + x.shape[1]] for i in range(size))
    source, out = buffers(rng, x, x.shape)
    out = pick(rng, out, source)
    kernel = LRN(*x.shape, size, 0.01, beta, 2.0, source.stride, out.stride, target=target)
    run_guarded(kernel, source.memory, out.memory)
    out.check(x / (2 + 0.01 / size * sums) ** beta)


def test_empty_arrays(run_guarded):
    nothing = np.zeros(0, "float32")
    kernels = [Transpose(2, 0, 5), Transpose(0, 5, 5), Reduce("max", 0, 4, 2), Reduce("sum", 2, 4, 0)]
    kernels += [kind(*shape) for kind in (Softmax, LayerNorm) for shape in ((0, 9), (0, 2), (9, 0))]
    kernels += [
        LRN(3, 0, 5),
        Pool("max", 0, (4, 4), 8, (2, 2), (2, 2)),
        Pool("avg", 1, (4, 4), 0, (1, 1), (4, 4)),
    ]
    for kernel in kernels:
        run_guarded(kernel, *[nothing] * len(kernel.arguments))
    for (kind, expected), inner in itertools.product([("sum", 0), ("mean", np.nan)], (1, 3)):
        out = np.ones(2 * inner, "float32")
        run_guarded(Reduce(kind, 2, 0, inner), nothing, out)
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (lambda: Pool("lp", 1, (4, 4), 8, (2, 2), (2, 2)), "Pool kernel has no kind 'lp'"),
        (lambda: Pool("max", 1, (4, 4), 8, (2, 2), (2, 2), (0, 1)), "positive window and stride"),
        (lambda: Pool("max", 1, (4, 4), 8, (1, 3), (2, 2), (1 << 40, 1)), "takes a stride"),
        (lambda: Transpose(1, 4, 5, x_stride=4), "the stride 4 for 5 elements"),
        (lambda: Reduce("max", 1, 0, 1), "the max of nothing"),
        (lambda: Softmax(-1, 3), "negative extent"),
        (lambda: LRN(1, 8, 4), "an odd size, not 4"),
    ],
)
def test_bad_descriptions_are_refused(describe, message):
    with pytest.raises(KernelError, match=message):
        describe()


def test_other_processors_compile(foreign_target):
    descriptions = [
        (Pool, "max", 1, (9, 9), 21, (5, 5), (3, 3), (2, 2), (1, 1)),
        (Pool, "avg", 1, (20, 20), 21, (1, 1), (20, 20)),
        (Transpose, 2, 3, 50),
        (Transpose, 2, 21, 50),
        (Softmax, 21, 2),
        (Softmax, 3, 77, 0.5, True),
        (LayerNorm, 3, 77),
        (Reduce, "sum", 1, 100_000, 1),
        (Reduce, "min", 2, 9, 21),
        (LRN, 3, 21, 5),
    ]
    for kind, *fields in descriptions:
        assert jit.to_object(kind(*fields, target=foreign_target))
