import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, expit

import mxnet as mx
from mxnet import autograd, nd
from mxnet.gluon import contrib, nn

RANKS = [1, 2, 3]


def run(layer, x):
    return layer(nd.array(x)).asnumpy()


def windows(x, size, stride):
    """(N, C, *positions, *window)."""
    rank = x.ndim - 2
    every = sliding_window_view(x, (size,) * rank, axis=tuple(range(2, x.ndim)))
    return every[(slice(None),) * 2 + (slice(None, None, stride),) * rank]


def convolve(x, weight, stride=1, padding=0):
    rank = x.ndim - 2
    patches = windows(np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * rank), weight.shape[-1], stride)
    summed = np.tensordot(patches, weight, ([1, *range(-rank, 0)], list(range(1, rank + 2))))
    return np.moveaxis(summed, -1, 1)


@pytest.mark.parametrize(
    ("layer", "formula"),
    [
        (lambda: nn.Activation("softrelu"), lambda x: np.logaddexp(0, x)),
        (lambda: nn.LeakyReLU(0.1), lambda x: np.maximum(x, 0.1 * x)),
        (nn.PReLU, lambda x: np.maximum(x, 0.25 * x)),
        (lambda: nn.ELU(2), lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
        (nn.SELU, lambda x: 1.050701 * np.where(x > 0, x, 1.673263 * np.expm1(x))),
        (nn.GELU, lambda x: x * (1 + erf(x / np.sqrt(2))) / 2),
        (lambda: nn.Swish(3), lambda x: x * expit(3 * x)),
        (nn.Flatten, lambda x: x.reshape(2, -1)),
        (lambda: nn.Lambda("tanh"), np.tanh),
        (lambda: nn.Dropout(0.5), lambda x: x),
        (lambda: nn.ReflectionPad2D(1), lambda x: np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")),
    ],
)
def test_formulas(prepared, draw, layer, formula):
    x = draw(2, 3, 4, 2)
    assert_allclose(run(prepared(layer()), x), formula(x), atol=1e-5)


@pytest.mark.parametrize("flatten", [True, False])
def test_dense(prepared, draw, flatten):
    layer, x = prepared(nn.Dense(5, "relu", flatten=flatten, bias_initializer="ones")), draw(2, 3, 4)
    y = run(layer, x)
    rows = x.reshape(2, -1) if flatten else x
    assert_allclose(y, np.maximum(rows @ layer.weight.data().asnumpy().T + 1, 0), atol=1e-5)


def test_dropout_shares_its_mask_along_axes(prepared):
    with autograd.train_mode():
        y = run(prepared(nn.Dropout(0.5, axes=(0,))), np.ones((3, 64)))
    assert set(y.flat) == {0, 2}
    assert (y == y[0]).all()


def test_embedding(prepared):
    layer = prepared(nn.Embedding(4, 3))
    assert_array_equal(run(layer, [[3, 0]]), layer.weight.data().asnumpy()[np.array([[3, 0]])])


@pytest.mark.parametrize("rank", RANKS)
def test_convolution(prepared, draw, rank):
    layer = prepared(
        getattr(nn, f"Conv{rank}D")(4, 3, strides=2, padding=1, groups=2, bias_initializer="ones")
    )
    x = draw(2, 6, *(5,) * rank)
    y = run(layer, x)
    groups = zip(np.split(x, 2, axis=1), np.split(layer.weight.data().asnumpy(), 2))
    assert_allclose(y, np.concatenate([convolve(*group, 2, 1) for group in groups], axis=1) + 1, atol=1e-4)


@pytest.mark.parametrize("rank", RANKS)
def test_transposed_convolution_is_the_adjoint(prepared, draw, rank):
    kind = getattr(nn, f"Conv{rank}DTranspose")
    layer = prepared(kind(2, 3, strides=2, padding=1, output_padding=1, use_bias=False))
    small, large = draw(1, 4, *(3,) * rank), draw(1, 2, *(6,) * rank)
    upsampled = run(layer, small)
    downsampled = convolve(large, layer.weight.data().asnumpy(), 2, 1)
    assert_allclose((upsampled * large).sum(), (small * downsampled).sum(), rtol=1e-4)


def test_convolution_arguments_are_checked():
    with pytest.raises(mx.MXNetError, match="4 groups"):
        nn.Conv2D(8, 3, groups=4, in_channels=6)
    with pytest.raises(AssertionError, match="kernel_size"):
        nn.Conv2D(8, (3, 3, 3))
    with pytest.raises(AssertionError, match="layout"):
        nn.Conv2D(8, 3, layout="NCW")
    assert nn.Conv2D(8, (3, 2), layout="NHWC", in_channels=5).weight.shape == (8, 3, 2, 5)


@pytest.mark.parametrize(("kind", "reduce"), [("Max", np.max), ("Avg", np.mean)])
@pytest.mark.parametrize("rank", RANKS)
def test_pooling(draw, rank, kind, reduce):
    x, last = draw(2, 3, *(5,) * rank), tuple(range(-rank, 0))
    pool, global_pool = getattr(nn, f"{kind}Pool{rank}D"), getattr(nn, f"Global{kind}Pool{rank}D")
    assert_allclose(run(pool(), x), reduce(windows(x, 2, 2), axis=last), atol=1e-6)
    assert_allclose(run(pool(3, strides=1), x), reduce(windows(x, 3, 1), axis=last), atol=1e-6)
    assert_allclose(run(global_pool(), x), reduce(x, axis=last, keepdims=True), atol=1e-6)
    assert run(pool(ceil_mode=True), x).shape == (2, 3, *(3,) * rank)


def test_average_pooling_can_leave_out_the_padding():
    assert run(nn.AvgPool1D(2, padding=1), [[[2, 4]]]).tolist() == [[[1, 2]]]
    assert run(nn.AvgPool1D(2, padding=1, count_include_pad=False), [[[2, 4]]]).tolist() == [[[2, 4]]]


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("kind", "options", "formula"),
    [
        (nn.BatchNorm, {}, lambda x: 2 * standardized(x, (0, 2)) + 1),
        (nn.BatchNorm, {"axis": -1, "scale": False}, lambda x: standardized(x, (0, 1)) + 1),
        (nn.BatchNormReLU, {}, lambda x: np.maximum(2 * standardized(x, (0, 2)) + 1, 0)),
        (contrib.nn.SyncBatchNorm, {"num_devices": 1}, lambda x: 2 * standardized(x, (0, 2)) + 1),
        (nn.InstanceNorm, {}, lambda x: 2 * standardized(x, 2) + 1),
        (nn.InstanceNorm, {"axis": 2}, lambda x: 2 * standardized(x, 1) + 1),
        (nn.LayerNorm, {"axis": 1}, lambda x: 2 * standardized(x, 1) + 1),
        (
            nn.GroupNorm,
            {"num_groups": 2},
            lambda x: 2 * standardized(x.reshape(3, 2, -1), 2).reshape(x.shape) + 1,
        ),
    ],
)
def test_normalization(prepared, draw, kind, options, formula):
    layer = prepared(kind(gamma_initializer=mx.init.Constant(2), beta_initializer="ones", **options))
    x = draw(3, 4, 5)
    with autograd.train_mode():
        assert_allclose(run(layer, x), formula(x), atol=1e-4)


@pytest.mark.parametrize("factors", [(2,), (2, 3), (2, 3, 4)])
def test_pixel_shuffle(prepared, draw, factors):
    rank = len(factors)
    layer = prepared(getattr(contrib.nn, f"PixelShuffle{rank}D")(factors if rank > 1 else factors[0]))
    x = draw(2, 2 * np.prod(factors), *(3, 2, 2)[:rank])
    y = run(layer, x)
    for channel, offsets in enumerate(itertools.product(*map(range, factors))):
        grid = tuple(slice(offset, None, factor) for offset, factor in zip(offsets, factors))
        assert_array_equal(y[(..., *grid)], x[:, channel :: np.prod(factors)])


@pytest.mark.parametrize("kind", [contrib.nn.Concurrent, contrib.nn.HybridConcurrent])
def test_concurrent(kind):
    layer = kind(axis=0)
    layer.add(contrib.nn.Identity(), nn.HybridLambda("square"))
    assert run(layer, [[2, 3]]).tolist() == [[2, 3], [4, 9]]
    layer.add(contrib.nn.Identity())
    assert run(layer[1:], [[2, 3]]).tolist() == [[4, 9], [2, 3]]


@pytest.mark.parametrize(
    "kind", [contrib.cnn.DeformableConvolution, contrib.cnn.ModulatedDeformableConvolution]
)
def test_deformable_convolution_starts_as_a_plain_one(prepared, draw, kind):
    layer, x = prepared(kind(4, 3, padding=1)), draw(2, 3, 5, 5)
    y = run(layer, x)
    assert_allclose(y, convolve(x, layer.deformable_conv_weight.data().asnumpy(), padding=1), atol=1e-4)


def test_layers_take_numpy_arrays(numpy_mode, prepared, draw):
    net, x = nn.HybridSequential(), draw(2, 3, 4, 4)
    net.add(nn.Conv2D(2, 3, use_bias=False), nn.InstanceNorm(), nn.MaxPool2D(), nn.Swish(), nn.Flatten())
    y = prepared(net)(mx.np.array(x))
    peaks = standardized(convolve(x, net[0].weight.data().asnumpy()), (2, 3)).max(axis=(2, 3))
    assert isinstance(y, mx.np.ndarray)
    assert_allclose(y.asnumpy(), peaks * expit(peaks), atol=1e-4)
