"""Compiled float32 training of convolutional networks agrees with the interpreter in float64."""

import numpy as np
import pytest

import mxnet as mx
import remx

F = mx.sym


def convolution(g, x, shape):
    channels, rank = shape[1], len(shape) - 2
    kernel = g.pick((1, 1), (3, 3), (3, 3), (3, 3), (5, 2))[:rank]
    depthwise = g.random.rand() < 0.2
    filters = channels if depthwise else g.pick(channels, 5, 32, 40)
    groups = channels if depthwise else g.pick(1, 1, 1, 2) if channels % 2 == filters % 2 == 0 else 1
    reach = (3 * groups / (channels * np.prod(kernel))) ** 0.5
    weight = g.variable((filters, channels // groups, *kernel), -reach, reach)
    bias = g.variable((filters,)) if g.pick(True, False) else None
    stride, gap = g.pick((1, 1), (1, 1), (1, 1), (2, 2), (3, 1))[:rank], g.pick(1, 1, 1, 2)
    return F.Convolution(
        x, weight, bias, kernel=kernel, stride=stride, pad=[size // 2 * gap for size in kernel],
        dilate=(gap,) * rank, num_filter=filters, num_group=groups, no_bias=bias is None,
    )  # fmt: skip


def batch_norm(g, x, shape, **options):
    options = {"axis": g.pick(1, 1, 1, -1), "use_global_stats": g.pick(False, False, True)} | options
    size = (shape[options["axis"]],)
    parameters = [g.variable(size), g.variable(size), g.variable(size), g.variable(size, 0.5, 2)]
    return F.BatchNorm(x, *parameters, fix_gamma=g.pick(True, False), eps=0.01, momentum=0.8, **options)


def pooling(g, x, shape):
    rank = len(shape) - 2
    pooled = F.Pooling(
        g.pick(x, F.relu(x)), kernel=(3,) * rank, pad=(1,) * rank, stride=(g.pick(1, 2),) * rank,
        pool_type=g.pick("max", "max", "avg", "sum"), pooling_convention=g.pick("valid", "full"),
        count_include_pad=g.pick(None, False), global_pool=(whole := g.random.rand() < 0.2),
    )  # fmt: skip
    return F.broadcast_add(x, pooled) if whole else pooled


def activation(g, x, shape):
    return g.pick(F.relu, F.relu, F.tanh, lambda x: F.clip(x, 0, 6))(x)


def residual(g, x, shape):
    return x + g.partner(shape.__eq__)


def concat(g, x, shape):
    return F.concat(x, g.partner(lambda other: other[2:] == shape[2:]), dim=1)


MOVES = [convolution] * 4 + [batch_norm, activation, pooling] * 2 + [residual, concat]


def train(graph, symbol, compiled, request="write", frozen=()):
    """One step's outputs, gradients and new state, by name."""
    dtype, state = "float32" if compiled else "float64", symbol.list_auxiliary_states()
    arrays = {name: mx.nd.array(graph.arrays[name], dtype=dtype) for name in symbol.list_inputs()}
    trained = {name: array for name, array in arrays.items() if name not in (*state, *frozen)}
    for array in trained.values():
        array.attach_grad(request)
        array.grad[:] = 0.5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remx.settings, "compile", compiled)
        with mx.autograd.record():
            outputs = mx.nd.CachedOp(symbol)(*arrays.values())
        outputs = outputs if isinstance(outputs, list) else [outputs]
        random = np.random.RandomState(0)
        heads = [random.uniform(-1, 1, y.shape).astype("float32") for y in outputs]
        mx.autograd.backward(outputs, [mx.nd.array(head, dtype=dtype) for head in heads])
    found = {**dict(enumerate(outputs)), **{name: arrays[name] for name in state}}
    found |= {f"gradient of {name}": array.grad for name, array in trained.items()}
    return {name: array.asnumpy() for name, array in found.items()}


def assert_trains_alike(graph, symbol, **options):
    """Returns the steps of the compiled run."""
    with remx.profile() as report:
        got = train(graph, symbol, True, **options)
    assert not report.interpreted
    for name, want in train(graph, symbol, False, **options).items():
        # A bias before BatchNorm has the gradient 0, as a sum of many terms near 1.
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        np.testing.assert_allclose(got[name], want, rtol=0, atol=1e-4 * scale, err_msg=str(name))
    return report.steps


@pytest.mark.parametrize("seed", range(14))
@pytest.mark.usefixtures("poisoned")
def test_random_networks(random_graph, seed):
    random = np.random.RandomState(seed)
    sizes = random.randint(6, 18, 1 if seed % 7 == 6 else 2)
    graph = random_graph(seed, tuple(map(int, (random.randint(2, 4), random.choice([3, 16, 24]), *sizes))))
    assert_trains_alike(graph, graph.grow(8, MOVES), request=("write", "add")[seed % 2])


def stem_and_block(graph):
    def layer(x, channels, stride=1):
        reach = (3 * channels) ** -0.5
        weight = graph.variable((32, channels, 3, 3), -reach, reach)
        x = F.Convolution(
            x, weight, kernel=(3, 3), stride=(stride,) * 2, pad=(1, 1), num_filter=32, no_bias=True
        )
        return batch_norm(graph, x, (2, 32), axis=1, use_global_stats=False)

    x = F.Activation(layer(graph.values[0][0], 3, stride=2), "relu")
    x = F.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1))
    return F.Pooling(F.relu(x + layer(F.relu(layer(x, 32)), 32)), global_pool=True, pool_type="avg")


@pytest.mark.usefixtures("poisoned")
def test_a_residual_network_runs_on_fused_kernels(random_graph):
    graph = random_graph(0, (2, 3, 32, 32))
    steps = assert_trains_alike(graph, stem_and_block(graph), frozen=["data"])
    assert [step.kernel for step in steps if not step.generated] == ["assign"]
    names = [step.kernel for step in steps]
    assert sum("winograd" in name for name in names) == 6
    assert not any(name.startswith(("transpose", "data gradient")) for name in names)


def test_frozen_layers_still_update_their_statistics(random_graph):
    graph = random_graph(0, (2, 3, 32, 32))
    symbol = stem_and_block(graph)
    steps = assert_trains_alike(graph, symbol, frozen=symbol.list_arguments()[:7])
    assert [step.kernel for step in steps if not step.generated] == ["assign"]


def test_two_runs_give_the_same_bits(random_graph):
    graph = random_graph(0, (2, 3, 32, 32))
    symbol = stem_and_block(graph)
    np.testing.assert_equal(
        train(graph, symbol, True, frozen=["data"]), train(graph, symbol, True, frozen=["data"])
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_and_inf_reach_only_their_own_windows(random_graph, value):
    graph = random_graph(0, (2, 32, 8, 8))
    graph.arrays["data"][1, 4, 7, 7] = value
    weight = graph.variable((32, 32, 3, 3))
    symbol = F.Convolution(graph.values[0][0], weight, kernel=(3, 3), pad=(1, 1), num_filter=32, no_bias=True)
    assert all("winograd" in step.kernel for step in assert_trains_alike(graph, symbol) if step.flops)


@pytest.mark.parametrize(("mean", "deviation"), [(1000, 10), (0, 1e18)])
def test_statistics_survive_large_values(random_graph, mean, deviation):
    graph = random_graph(0, (4, 8, 30, 30))
    graph.arrays["data"] = graph.arrays["data"] * np.float32(deviation) + np.float32(mean)
    assert_trains_alike(graph, batch_norm(graph, *graph.values[0], axis=1, use_global_stats=False))


@pytest.mark.parametrize("second", [{}, {"output_mean_var": True}])
def test_a_layer_that_is_used_twice_sees_its_own_update(random_graph, second):
    graph = random_graph(0, (4, 8, 5, 5))
    parameters = [graph.variable((8,), 0.5, 2) for _ in range(4)]
    once = F.BatchNorm(graph.values[0][0], *parameters, fix_gamma=False, momentum=0.5)
    twice = F.BatchNorm(F.tanh(once) * 3, *parameters, fix_gamma=False, momentum=0.5, **second)
    assert_trains_alike(graph, twice[0])


@pytest.mark.parametrize("options", [{"kernel": (3, 3), "pad": (1, 1)}, {"global_pool": True}])
def test_the_first_of_equal_maxima_takes_the_gradient(random_graph, options):
    graph = random_graph(0, (2, 5, 13, 13))
    graph.arrays["data"] = graph.arrays["data"].round()
    steps = assert_trains_alike(graph, F.Pooling(graph.values[0][0], **options))
    assert any(step.kernel.startswith("gradient of max pool") for step in steps)


@pytest.mark.parametrize("activate", [lambda x: F.clip(x, -1, 1), lambda x: x * F.clip(x + 3, 0, 6) / 6])
@pytest.mark.usefixtures("poisoned")
def test_a_normalized_value_is_recomputed_rather_than_saved(random_graph, activate):
    graph = random_graph(0, (2, 32, 32, 32))
    x = activate(batch_norm(graph, *graph.values[0], axis=1, use_global_stats=False))
    with remx.profile() as report:
        train(graph, x, True)
    large = [line for line in report.graphs[1].splitlines() if line.endswith("input: float32[2,32,32,32]")]
    assert len(large) == 2  # the data, and the output's gradient
    assert_trains_alike(graph, x)


@pytest.mark.parametrize(
    ("shape", "filters", "options", "is_generated"),
    [
        ((2, 12, 5, 6), 3, {"kernel": (4, 4), "stride": (2, 2), "pad": (1, 1)}, True),
        ((2, 3, 5, 6), 9, {"kernel": (3, 2), "stride": (2, 3), "adj": (1, 2), "dilate": (2, 1)}, True),
        ((2, 9, 7), 9, {"kernel": (4,), "stride": (2,), "num_group": 9}, True),
        ((2, 4, 5, 5), 6, {"kernel": (3, 3), "stride": (2, 2), "target_shape": (10, 10)}, False),
    ],
)
@pytest.mark.usefixtures("poisoned")
def test_deconvolution(random_graph, shape, filters, options, is_generated):
    graph = random_graph(0, shape)
    weight = graph.variable((shape[1], filters // options.get("num_group", 1), *options["kernel"]))
    operands = graph.values[0][0], weight, graph.variable((filters,))
    symbol = F.tanh(F.Deconvolution(*operands, num_filter=filters, no_bias=False, **options))
    steps = assert_trains_alike(graph, symbol)
    assert any(step.kernel.startswith("weight gradient") for step in steps) == is_generated


def test_dropout_does_not_cost_a_network_its_winograd_kernels(random_graph):
    graph = random_graph(0, (2, 3, 32, 32))
    with remx.profile() as report:
        train(graph, F.Dropout(stem_and_block(graph)), True, frozen=["data"])
    assert sum("winograd" in step.kernel for step in report.steps) == 6
