"""Compiled and interpreted results agree on random graphs with shared inputs, NaN and inf included."""

import numpy as np
import pytest

import mxnet as mx
import remx
from remx.check.compare import mismatch
from remx.kernels import target as targets

F = mx.sym
TOLERANCES = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-11}


def activation(g, x, shape):
    return g.pick(
        lambda: F.relu(x),
        lambda: F.sigmoid(x),
        lambda: F.tanh(x),
        lambda: F.Activation(x, "softrelu"),
        lambda: F.LeakyReLU(x, act_type=g.pick("leaky", "elu", "gelu")),
        lambda: F.clip(x, 0, 6),
        lambda: x * 0.5 + 0.25,
        lambda: F.identity(x),
        lambda: F.sin(x) ** 2,
    )()


def binary(g, x, shape):
    return g.pick(F.elemwise_add, F.elemwise_add, F.elemwise_sub, F.elemwise_mul)(x, g.partner(shape.__eq__))


def broadcast(g, x, shape):
    other = g.variable(tuple(g.pick(1, size) for size in shape))
    return g.pick(F.broadcast_add, F.broadcast_mul, F.broadcast_sub)(*g.pick((x, other), (other, x)))


def convolution(g, x, shape):
    channels, size = shape[1], g.pick(1, 1, 3, 3, 3, 5)
    depthwise = g.random.rand() < 0.25
    filters = channels if depthwise else g.pick(channels, channels, 5, 16, 40)
    groups = channels if depthwise else g.pick(1, 1, 2) if channels % 2 == filters % 2 == 0 else 1
    reach = (3 * groups / (channels * size * size)) ** 0.5
    weight = g.variable((filters, channels // groups, size, size), -reach, reach)
    bias = g.variable((filters,)) if g.pick(True, False) else None
    stride, gap = g.pick(1, 1, 1, 2), g.pick(1, 1, 1, 2)
    return F.Convolution(
        x, weight, bias, kernel=(size, size), stride=(stride, stride), pad=(size // 2 * gap,) * 2,
        dilate=(gap, gap), num_filter=filters, num_group=groups, no_bias=bias is None,
    )  # fmt: skip


def batch_norm(g, x, shape):
    gamma, beta, mean = (g.variable(shape[1:2]) for _ in range(3))
    return F.BatchNorm(x, gamma, beta, mean, g.variable(shape[1:2], 0.5, 2), fix_gamma=g.pick(True, False))


def pooling(g, x, shape):
    return F.Pooling(
        x, kernel=(3, 3), pad=(1, 1), stride=g.pick((1, 1), (1, 1), (2, 2)),
        pool_type=g.pick("max", "avg", "sum"), pooling_convention=g.pick("valid", "full"),
        count_include_pad=g.pick(None, False),
    )  # fmt: skip


def concat(g, x, shape):
    axis = g.pick(1, 1, 1, 0, 3)
    other = g.partner(lambda s: s[:axis] + s[axis + 1 :] == shape[:axis] + shape[axis + 1 :])
    return F.concat(*g.pick((x, other), (other, x)), dim=axis) if np.prod(shape) < 20000 else None


def view(g, x, shape):
    axis = g.pick(1, 1, 2, 3)
    return g.pick(
        lambda: F.slice_axis(x, axis=axis, begin=shape[axis] // 3, end=None),
        lambda: F.slice(x, begin=(None,) * 4, end=(None,) * 4, step=(1, 1, g.pick(2, -1), 1)),
        lambda: F.transpose(x, g.pick((0, 1, 3, 2), (0, 2, 3, 1), (0, 3, 1, 2))),
        lambda: F.reshape(x, (0, 0, shape[3], shape[2])),
        lambda: F.split(x, 2, axis=1)[g.pick(0, 1)] if shape[1] % 2 == 0 else None,
    )()


def along_an_axis(g, x, shape):
    axis = g.pick(1, 3)
    return g.pick(
        lambda: g.pick(F.softmax, F.log_softmax)(x, axis=axis),
        lambda: F.LayerNorm(x, g.variable((shape[axis],)), g.variable((shape[axis],)), axis=axis, eps=0.1),
        lambda: F.broadcast_mul(x, F.mean(x, axis=g.pick(1, (2, 3), 3), keepdims=True)),
        lambda: F.broadcast_sub(x, F.max(x, axis=axis, keepdims=True)),
        lambda: F.reverse(x, axis=axis),
    )()


def product(g, x, shape):
    width = shape[3]
    if g.pick(True, False):
        return F.batch_dot(x, g.partner(shape.__eq__), transpose_b=True) / width
    hidden = g.pick(width, 7)
    weight = g.variable((hidden, width), -(width**-0.5), width**-0.5)
    return F.FullyConnected(x, weight, g.variable((hidden,)), num_hidden=hidden, flatten=False)


def upsampling(g, x, shape):
    return F.UpSampling(x, scale=2, sample_type="nearest") if np.prod(shape) < 5000 else None


POINTWISE = [activation, activation, activation, binary, binary, broadcast]
NETWORK = [activation] * 3 + [convolution] * 5 + [binary] * 3 + [batch_norm, concat, view] * 2
NETWORK += [broadcast, pooling, along_an_axis, product, upsampling]


def run(graph, symbol, compiled, request="null"):
    """The outputs, and with a `request` then the gradients."""
    names = symbol.list_inputs()
    arrays = [mx.nd.array(graph.arrays[name], dtype=graph.dtype) for name in names]
    if request != "null":
        for array in arrays:
            array.attach_grad(request)
            array.grad[:] = 0.5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remx.settings, "compile", compiled)
        with (mx.autograd.pause if request == "null" else mx.autograd.record)(train_mode=False):
            outputs = mx.nd.CachedOp(symbol, constants=set(names) - {"data"})(*arrays)
        outputs = outputs if isinstance(outputs, list) else [outputs]
        if request != "null":
            random = np.random.RandomState(0)
            heads = [mx.nd.array(random.uniform(-1, 1, y.shape), dtype=y.dtype) for y in outputs]
            mx.autograd.backward(outputs[::2], heads[::2], train_mode=False)
    for name, array in zip(names, arrays):
        np.testing.assert_array_equal(array.asnumpy(), graph.arrays[name])
    return [x.asnumpy() for x in (*outputs, *(array.grad for array in arrays if request != "null"))]


def assert_paths_agree(graph, symbol, request="null"):
    for got, want in zip(run(graph, symbol, True, request), run(graph, symbol, False, request), strict=True):
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        problem = mismatch(got, want, graph.dtype, TOLERANCES[graph.dtype], scale)
        assert problem is None, problem


def network(random_graph, seed):
    random = np.random.RandomState(seed)
    shape = (random.randint(1, 4), random.choice([3, 8, 16, 24]), *random.randint(3, 20, 2))
    graph = random_graph(seed, tuple(map(int, shape)))
    return graph, graph.grow(10, NETWORK)


@pytest.fixture(params=["host", "AVX2"])
def target(request):
    wanted = targets.host() if request.param == "host" else targets.AVX2
    with targets.compiling_for(wanted if wanted.runs_here() else targets.emulated(wanted)):
        yield


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.usefixtures("target", "poisoned")
def test_networks(random_graph, seed):
    assert_paths_agree(*network(random_graph, seed))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("target", "unshared_arena")
def test_no_kernel_strays_from_its_buffer(random_graph, seed):
    assert_paths_agree(*network(random_graph, seed))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.usefixtures("target", "poisoned")
def test_networks_put_nan_and_inf_in_the_same_places(random_graph, seed):
    graph, symbol = network(random_graph, seed)
    data = graph.arrays["data"]
    data.flat[graph.random.randint(data.size)] = (np.nan, np.inf, -np.inf)[seed % 3]
    assert_paths_agree(graph, symbol)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.usefixtures("poisoned")
def test_network_gradients(random_graph, seed):
    assert_paths_agree(*network(random_graph, seed), request=("write", "add")[seed % 2])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("poisoned")
def test_pointwise_regions_and_their_gradients(random_graph, seed, dtype):
    random = np.random.RandomState(seed)
    graph = random_graph(seed, tuple(map(int, random.randint(1, 20, random.randint(1, 4)))), dtype)
    symbol = graph.grow(9, POINTWISE)
    assert_paths_agree(graph, symbol)
    assert_paths_agree(graph, symbol, request=("write", "add")[seed % 2])
