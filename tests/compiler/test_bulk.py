"""Large eager calls run a generated kernel, and agree with the small ones that `remx check` covers."""

import itertools

import numpy as np
import pytest

import mxnet as mx
import remx
from remx import cases
from remx.check import expected
from remx.check.compare import GRADIENT_TOLERANCES, TOLERANCES, mismatch
from remx.check.paths import function_of
from remx.kernels.flat import Flat
from remx.kernels.launch import Launch
from remx.runtime import bulk
from remx.scalar.evaluate import BULK

NAMES = ["clip", "round", "rint", "sign", "cbrt", "rsqrt", "softsign", "mish", "hard_sigmoid", "smooth_l1"]
NAMES += ["_greater", "_lesser_equal_scalar", "_maximum", "elemwise_div", "_power", "where", "add_n", "tanh"]


def value_and_gradients(trial, repeats):
    inputs = [mx.nd.array(np.tile(x.ravel(), repeats), dtype=x.dtype) for x in trial.inputs]
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record():
        y = function_of(mx.nd, trial.case.op)(*inputs, **trial.attrs)
    y.backward()
    return [array.asnumpy() for array in (y, *(x.grad for x in inputs))]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_large_arrays_agree_with_small_ones(name, dtype):
    case = cases.load()[name]
    for number, sample in enumerate(case.samples):
        trial = expected.draw(case, number, dtype, 0)
        if (
            sample.np_shape
            or len({x.shape for x in trial.inputs}) > 1
            or dtype not in (sample.dtypes or [dtype])
        ):
            continue
        repeats = BULK // trial.inputs[0].size + 2
        pairs = zip(value_and_gradients(trial, repeats), value_and_gradients(trial, 1))
        for position, (large, small) in enumerate(pairs):
            tolerance, scale = (GRADIENT_TOLERANCES[dtype], 1) if position else (TOLERANCES[dtype], 1e-2)
            if sample.gradient or not position:
                assert mismatch(large, np.tile(small, repeats), small.dtype.name, tolerance, scale) is None


def test_one_kernel_serves_every_length_and_scalar(monkeypatch):
    built = []
    monkeypatch.setattr(bulk, "Launch", lambda calls, threads: built.append(calls[0][0]) or Launch(calls))
    bulk._formula_launch.cache_clear()
    for extra in range(40):
        x = np.arange(BULK + extra, dtype="float32")
        np.testing.assert_array_equal(mx.nd.clip(mx.nd.array(x), extra, 9e9).asnumpy(), x.clip(extra))
    assert [type(kernel) for kernel in built] == [Flat]


@pytest.mark.parametrize(
    ("left", "right"),
    [((BULK // 8, 9), (1, 9)), ((9,), (BULK // 8, 9)), ((BULK, 1), (1, 3)), ((BULK,), (1, 1))],
)
def test_large_operands_broadcast(left, right):
    random = np.random.default_rng(0)
    x, y = (random.integers(0, 3, shape).astype("float32") for shape in (left, right))
    result = mx.nd.broadcast_lesser(mx.nd.array(x), mx.nd.array(y)).asnumpy()
    np.testing.assert_array_equal(result, (x < y).astype("float32"), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("size", "other"), [(1, 70), (17, 19), (67, 131)])
def test_many_triangular_products_and_systems(size, other, dtype):
    random, batch = np.random.default_rng(0), BULK // (size * other) + 1
    matrices = (random.uniform(-1, 1, (batch, size, size)) / size + 2 * np.eye(size)).astype(dtype)
    for transpose, rightside, lower in itertools.product([False, True], repeat=3):
        given = random.uniform(-1, 1, (batch, other, size) if rightside else (batch, size, other)).astype(
            dtype
        )
        kept = np.tri(size, dtype=bool) if lower else np.tri(size, dtype=bool).T
        factor = np.where(kept, matrices, 0).astype("float64")
        factor = factor.swapaxes(1, 2) if transpose else factor
        inputs = [mx.nd.array(x, dtype=dtype) for x in (np.where(kept, matrices, np.nan), given)]
        for function, matrix in ((mx.nd.linalg.trmm, factor), (mx.nd.linalg.trsm, np.linalg.inv(factor))):
            result = function(*inputs, transpose=transpose, rightside=rightside, lower=lower, alpha=-2)
            wanted = -2 * (given @ matrix if rightside else matrix @ given)
            np.testing.assert_allclose(result.asnumpy(), wanted, rtol=0, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [(23, 31), (4, 13), (9, 5)])
def test_many_planes_are_resized(size, align_corners, dtype):
    def matrix(old, new):
        points = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * old / new - 0.5
        return np.stack([np.interp(points, np.arange(old), pixel) for pixel in np.eye(old)], 1)

    x = np.random.default_rng(0).uniform(-1, 1, (3, BULK // np.prod(size), 9, 13)).astype(dtype)
    result = mx.nd.contrib.BilinearResize2D(
        mx.nd.array(x, dtype=dtype), height=size[0], width=size[1], align_corners=align_corners
    )
    wanted = matrix(9, size[0]) @ x @ matrix(13, size[1]).T
    np.testing.assert_allclose(result.asnumpy(), wanted, rtol=0, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["Pooling", "Pooling_v1"])
def test_many_images_are_pooled_like_a_few(name, dtype):
    case, function = cases.load()[name], function_of(mx.nd, name)
    for number, sample in enumerate(case.samples):
        trial = expected.draw(case, number, dtype, 0)
        if not (x := trial.inputs[0].copy()).size or dtype not in (sample.dtypes or [dtype]):
            continue
        x.flat[x.size // 2] = np.nan
        repeats = BULK // x.size + 1
        few, many = (
            function(mx.nd.array(np.concatenate([x] * count), dtype=dtype), **trial.attrs).asnumpy()
            for count in (1, repeats)
        )
        assert mismatch(many, np.concatenate([few] * repeats), dtype, TOLERANCES[dtype], 1e-2) is None


@pytest.mark.parametrize("layout", ["NCDHW", "NDHWC"])
def test_one_large_clip_is_convolved_like_its_frames(layout):
    """A kernel of depth 1 makes a 3-D convolution a batch of 2-D ones, in value and in gradient."""
    random = np.random.default_rng(0)
    clip, weight, bias = (
        mx.nd.array(random.uniform(-1, 1, shape)) for shape in ((1, 4, 4, 48, 47), (6, 2, 1, 3, 2), (6,))
    )
    assert clip.size >= BULK
    there, back = ((0, 2, 3, 4, 1), (0, 4, 1, 2, 3)) if layout == "NDHWC" else [(0, 1, 2, 3, 4)] * 2
    shared = {"num_filter": 6, "num_group": 2}
    with mx.autograd.record():
        for x in (clip, weight, bias):
            x.attach_grad()
        whole = mx.nd.Convolution(
            clip.transpose(there), weight.transpose(there), bias,
            kernel=(1, 3, 2), stride=(1, 2, 1), pad=(0, 1, 2), dilate=(1, 1, 3), layout=layout, **shared,
        ).transpose(back)[0]  # fmt: skip
        frames = mx.nd.Convolution(
            clip[0].swapaxes(0, 1), weight[:, :, 0], bias,
            kernel=(3, 2), stride=(2, 1), pad=(1, 2), dilate=(1, 3), **shared,
        ).swapaxes(0, 1)  # fmt: skip
    head = mx.nd.array(random.uniform(-1, 1, whole.shape))
    results = [[y, *mx.autograd.grad(y, [clip, weight, bias], head)] for y in (whole, frames)]
    for actual, wanted in zip(*results):
        assert abs(actual - wanted).max().asscalar() < 1e-5 * abs(wanted).max().asscalar()


@pytest.mark.parametrize("width", [32, 33, 64, 71, 127, 5000])
def test_softmax_of_many_rows(width):
    x = np.random.default_rng(0).uniform(-8, 8, (BULK // width + 7, width)).astype("float32")
    x[0, 0], x[1, -1], x[2, 3], x[3], x[4, 1:], x[5, -1] = np.nan, np.nan, np.inf, -np.inf, -np.inf, 3e38
    with np.errstate(invalid="ignore"):
        shifted = x.astype("float64") - x.max(1, keepdims=True)
        wanted = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    np.testing.assert_allclose(mx.nd.log_softmax(mx.nd.array(x)).asnumpy(), wanted, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(mx.nd.softmax(mx.nd.array(x)).asnumpy(), np.exp(wanted), rtol=2e-6)


@pytest.mark.parametrize("width", [3, 131, 256])
def test_one_draw_from_each_of_many_rows_is_that_of_the_plain_way(width, monkeypatch):
    random = np.random.RandomState(width)
    weights = mx.nd.array(random.rand(40_000 // width, width) * (random.rand(width) < 0.6))
    drawn, ran, run = [], [], bulk._run
    monkeypatch.setattr(bulk, "_run", lambda launch, *rest: ran.append(launch) or run(launch, *rest))
    for compiled in (True, False):
        monkeypatch.setattr(remx.settings, "compile", compiled)
        mx.random.seed(1)
        drawn.append(mx.nd.sample_multinomial(weights).asnumpy())
    np.testing.assert_array_equal(*drawn)
    assert [launch.calls[0][0].name for launch in ran] == ["categorical"]
