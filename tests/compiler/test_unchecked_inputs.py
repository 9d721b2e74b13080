"""Generated code takes bare addresses. Whatever a program hands over gets the right answer or an error."""

import json

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import mxnet as mx
import remx
from mxnet import autograd, gluon, nd, sym
from remx.core.context import CPU
from remx.kernels import jit
from remx.runtime import boundary, bulk, updates
from remx.runtime.array import wrap
from remx.scalar.evaluate import BULK

SIDE = 200  # of a square that is large enough for the eager kernels
X, W = sym.var("x"), sym.var("w")


def hybridized(symbol):
    block = gluon.SymbolBlock(symbol, [sym.var(name) for name in symbol.list_inputs()])
    block.hybridize()
    return block


def uniform(*shape):
    return np.random.uniform(-1, 1, shape).astype("float32")


@pytest.fixture
def same_uncompiled(monkeypatch):
    """Asserts that the arrays from `work()` are those that it gives without generated code."""

    def compare(work):
        results = []
        for compiled in (True, False):
            monkeypatch.setattr(remx.settings, "compile", compiled)
            results.append([array.asnumpy() for array in work()])
        for got, wanted in zip(*results, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, strict=True)

    return compare


# Shapes, dtypes and layouts


def test_an_output_that_was_replaced_cannot_start_the_backward_plan():
    x = nd.ones((SIDE, SIDE))
    x.attach_grad()
    with autograd.record():
        y = hybridized(sym.exp(X) * X)(x)
    y.__setstate__(nd.ones(1).__getstate__())
    with pytest.raises(mx.MXNetError, match=r"compiled for float32 \(200, 200\) on cpu, but got .* \(1,\)"):
        y.backward()


def test_a_plan_refuses_strided_data():
    repeated = wrap(nd.NDArray, torch.ones(1).expand(SIDE, SIDE), CPU)
    with pytest.raises(mx.MXNetError, match=r"contiguous data, but got the strides \(0, 0\)"):
        hybridized(sym.exp(X) * X)(repeated)


@pytest.mark.parametrize("spoil", [lambda y: y[:1], torch.Tensor.half, torch.Tensor.t])
def test_a_plan_refuses_a_misfit_from_aten(spoil, monkeypatch):
    block, own = hybridized(sym.exp(sym.sort(X)) * X), remx.registry.signature.Signature.own
    x = nd.ones((SIDE, SIDE))
    block(x)
    spoiled = staticmethod(lambda *arguments: list(map(spoil, own(*arguments))))
    monkeypatch.setattr(remx.registry.signature.Signature, "own", spoiled)
    with pytest.raises(mx.MXNetError, match="was compiled for"):
        block(x)


@pytest.mark.parametrize("other", [((2, 3), "float32"), ((40, 30), "float16"), ((40, 30), "float64")])
def test_a_parameter_is_replaced_between_calls_and_before_backward(other):
    values, data = uniform(40, 30), uniform(5, 30)
    x, weight = nd.array(data), nd.array(values)
    product = sym.tanh(sym.FullyConnected(X, W, num_hidden=40, no_bias=True))
    executor = product.bind(mx.cpu(), {"x": x, "w": weight}, {"x": nd.zeros_like(x)})
    wanted = np.tanh(data @ values.T)
    np.testing.assert_allclose(executor.forward()[0].asnumpy(), wanted, atol=1e-5)
    executor.forward(is_train=True)
    weight.__setstate__(nd.ones(other[0], dtype=other[1]).__getstate__())
    executor.backward()
    np.testing.assert_allclose(executor.grad_dict["x"].asnumpy(), (1 - wanted**2) @ values, atol=1e-4)
    with pytest.raises(mx.MXNetError, match="FullyConnected"):
        executor.forward()


@pytest.mark.parametrize(("shape", "dtype"), [((SIDE, SIDE), "float16"), ((3,), "float32")])
def test_a_gradient_buffer_is_replaced_before_backward(shape, dtype):
    x = nd.full((SIDE, SIDE), 3)
    x.attach_grad()
    with autograd.record():
        y = hybridized(X * X * X)(x)
    x.grad.__setstate__(nd.zeros(shape, dtype=dtype).__getstate__())
    if shape == x.shape:
        y.backward()
        np.testing.assert_array_equal(x.grad.asnumpy(), np.full(shape, 27, dtype), strict=True)
    else:
        with pytest.raises(mx.MXNetError, match=r"into an array of shape \(3,\)"):
            y.backward()


@pytest.mark.parametrize("state", [{"shape": 3}, {"shape": 1000, "dtype": "float16"}])
def test_an_optimizer_refuses_a_state_that_does_not_fit(state):
    weight = nd.ones(1000)
    with pytest.raises(mx.MXNetError, match="sgd_mom_update"):
        mx.optimizer.SGD(momentum=0.9).update(0, weight, nd.ones(1000), nd.zeros(**state))
    assert (weight == 1).asnumpy().all()


def test_eager_kernels_decline_operands_that_do_not_belong_together():
    square, points = torch.ones(SIDE, SIDE), torch.zeros(SIDE, 1, dtype=torch.float64)
    assert bulk.triangular(square, square, lower=True, solve=False) is not None
    assert bulk.triangular(square, square.expand(3, -1, -1), lower=True, solve=False) is None
    assert bulk.triangular(square.double(), square, lower=True, solve=False) is None
    assert bulk.categorical(square, points) is not None
    assert bulk.categorical(square, points[:1]) is None
    assert bulk.categorical(square, points.float()) is None
    assert bulk.bilinear(square[:0], SIDE, SIDE, align_corners=True) is None
    formula, row = remx.registry.lookup("sgd_update").compute, [square, square, square.clone()]
    assert updates.run(formula, [row], [formula.settings({"lr": 1})])
    assert not updates.run(formula, [row], [[1]])


def test_empty_arrays_pass_through_a_plan_both_ways():
    with mx.np_shape(True):
        x, weight = nd.zeros((0, 4)), nd.ones((3, 4))
        weight.attach_grad()
        with autograd.record():
            y = hybridized(sym.softmax(sym.tanh(sym.dot(X, W, transpose_b=True)) * 2))(x, weight)
        weight.grad[:] = 1
        y.backward()
        assert y.shape == (0, 3)
        np.testing.assert_array_equal(weight.grad.asnumpy(), np.zeros((3, 4)))


# Memory that is shared


def test_spans_that_touch_are_apart_and_those_that_overlap_are_not():
    assert boundary.are_apart([(4, 8), (8, 12), (6, 6)], [(0, 4), (0, 2), (12, 16), (5, 5)])
    for written, read in [([(4, 8), (7, 9)], []), ([(4, 8)] * 2, []), ([(4, 8), (20, 24)], [(7, 9)])]:
        assert not boundary.are_apart(written, read)
    assert not any(boundary.are_apart([(4, 8)], [span]) for span in [(0, 5), (0, 99), (5, 6), (4, 8)])


@pytest.mark.parametrize("shift", [0, 7])
def test_gradients_are_written_over_the_arguments(shift, same_uncompiled):
    values = uniform(2, 900 + shift)

    def work():
        memory = nd.array(values)
        arguments, gradients = ([row[s : s + 900].reshape(30, 30) for row in memory] for s in (0, shift))
        executor = sym.dot(X, W).bind(mx.cpu(), arguments, gradients)
        executor.forward(is_train=True)
        executor.backward(nd.ones((30, 30)))
        return [memory]

    same_uncompiled(work)


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("pair", [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)])
def test_a_weight_its_gradient_and_its_state_overlap(pair, shift, same_uncompiled):
    values = uniform(3, 101)

    def work():
        memory = nd.array(values)
        arrays = [row[:100] for row in memory]
        arrays[pair[0]] = memory[pair[1]][shift : shift + 100]
        mx.optimizer.SGD(learning_rate=1, momentum=0.5).update(0, *arrays)
        return [memory]

    same_uncompiled(work)


@pytest.mark.parametrize("name", ["tanh", "softmax"])
def test_out_overlaps_the_input(name, same_uncompiled):
    values = uniform(BULK + 3)

    def work():
        memory = nd.array(values)
        getattr(nd, name)(memory[:-3], out=memory[3:])
        return [memory]

    same_uncompiled(work)


# Memory from other libraries


def borrow(how):
    return {"dlpack": nd.from_dlpack, "numpy": nd.from_numpy}[how]


@pytest.mark.parametrize("how", ["dlpack", "numpy"])
def test_memory_at_an_odd_address_is_copied(how):
    values = np.zeros(4 * BULK + 1, np.uint8)[1:].view("float32")
    values[:] = uniform(BULK)
    x = borrow(how)(values)
    assert x._tensor.data_ptr() % 4 == 0
    np.testing.assert_allclose(nd.tanh(x).asnumpy(), np.tanh(values), atol=1e-6)


@pytest.mark.parametrize("how", ["dlpack", "numpy"])
def test_read_only_memory_is_never_written(how, tmp_path):
    if how == "dlpack" and np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("this NumPy lends no read-only memory")
    np.ones(BULK, "float32").tofile(tmp_path / "state")
    mapped = np.memmap(tmp_path / "state", "float32", "r")
    state = borrow(how)(mapped)
    nd.sgd_mom_update(nd.ones(BULK), nd.ones(BULK), state, lr=1, momentum=0.5)
    assert (set(state.asnumpy()), set(mapped)) == ({-0.5}, {1})


@pytest.mark.parametrize("step", [-1, 2])
def test_strided_memory_is_refused(step):
    values = uniform(6, 4)[::step]
    for source in (values, values.__dlpack__()):
        with pytest.raises(mx.MXNetError, match="only a C-contiguous tensor"):
            nd.from_dlpack(source)


def test_an_axis_of_one_element_may_run_backwards():
    values = uniform(1, 4)[::-1]
    np.testing.assert_array_equal(nd.from_dlpack(values).asnumpy(), values)


def through_jvp(module, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(module(forward_ad.make_dual(x.clone(), x))).tangent


TORCH_WAYS = {
    "negated view": lambda module, x: module(torch._neg_view(-x)),
    "export": lambda module, x: torch.export.export(module, (x * 0,)).module()(x),
    "make_fx": lambda module, x: make_fx(module)(x * 0)(x),
    "trace": lambda module, x: torch.jit.trace(module, x * 0, check_trace=False)(x),
    "vmap": lambda module, x: torch.vmap(module)(x[None])[0],
    "jvp": through_jvp,
}
TORCH_GRAPHS = {
    "formula": (sym.tanh(X), (SIDE, SIDE)),
    "records": (sym.contrib.box_decode(X, X), (1, BULK, 4)),
    "linear": (sym.contrib.BilinearResize2D(X, height=SIDE, width=SIDE), (1, 1, 9, 9)),
}


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("graph", "way"),
    [("formula", "negated view"), ("records", "export"), *(("linear", way) for way in TORCH_WAYS)],
)
def test_tensors_whose_values_are_not_just_their_memory_stay_on_aten(graph, way):
    symbol, shape = TORCH_GRAPHS[graph]
    module, x = remx.to_torch(symbol, {}, {}), torch.from_numpy(uniform(*shape))
    torch.testing.assert_close(TORCH_WAYS[way](module, x), module(x))


# Indices and sizes


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_any_index_stays_inside_the_table(dtype, poisoned):
    limits = np.iinfo(dtype) if "int" in dtype else np.finfo(dtype)
    rows = {limits.min: 0, -1: 0, 2: 2, 5: 4, limits.max: 4}
    rows |= {} if "int" in dtype else {np.nan: 0, -np.inf: 0, np.inf: 4, 2.0**32: 4, 3.9: 3}
    values, wanted = uniform(5, 19), list(rows.values())
    table = nd.array(values)
    table.attach_grad()
    block = hybridized(sym.Embedding(X, W, input_dim=5, output_dim=19))
    with remx.profile() as report:
        with autograd.record():
            found = block(nd.array(list(rows), dtype=dtype), table)
        found.backward()
    assert {"gatherrows", "scatterrows"} <= {step.kernel.split()[0] for step in report.steps}
    np.testing.assert_array_equal(found.asnumpy(), values[wanted])
    np.testing.assert_array_equal(table.grad.asnumpy()[:, -1], np.bincount(wanted, minlength=5))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e9])
def test_a_bad_weight_draws_no_category(bad):
    weights = nd.ones((SIDE, SIDE))
    weights[7, 9] = bad
    with pytest.raises(mx.MXNetError, match="finite and at least 0"):
        nd.sample_multinomial(weights)


def test_elements_past_two_to_the_31_are_reached():
    rows, width = (1 << 21) + 2, 1 << 10
    try:
        table = nd.zeros((rows, width))  # pages that are never touched take no memory
    except mx.MXNetError:
        pytest.skip("the system lends no 8 GB of address space")
    table[rows - 1] = 3
    lookup = hybridized(sym.Embedding(X, W, input_dim=rows, output_dim=width))
    corners = sym.slice(X, begin=(1, 0), end=(None, None), step=(rows - 2, 1))
    with remx.profile() as report:
        results = [lookup(nd.array([1, rows - 1], dtype="int64"), table)]
        results.append(hybridized(corners * corners - 2 * corners)(table))
    assert [step.generated for step in report.steps] == [True, True]
    for result in results:
        np.testing.assert_array_equal(result.asnumpy(), [[0] * width, [3] * width])


@pytest.mark.parametrize("side", [1 << 13, 1 << 17])
@pytest.mark.parametrize("finish", [sym.sum, sym.transpose])
def test_a_graph_too_large_for_any_memory_says_so(side, finish):
    a, b, c, d = (X.reshape([-1 if i == axis else 1 for i in range(4)]) for axis in range(4))
    whole = sym.broadcast_mul(sym.broadcast_add(a, b), sym.broadcast_add(c, d))
    with pytest.raises(mx.MXNetError, match="cannot allocate"):
        hybridized(finish(whole))(nd.ones(side))


@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (8, 1), (8, 8)])
@pytest.mark.parametrize("names", [["stride"], ["stride", "pad"], ["dilate", "pad"]])
def test_a_window_whose_positions_could_overflow_stays_on_aten(channels, groups, names, same_uncompiled):
    geometry = dict.fromkeys(names, (1 << 40, 1))
    layer = sym.Convolution(X, W, kernel=(3, 3), num_filter=8, num_group=groups, no_bias=True, **geometry)
    arrays = [nd.ones((2, channels, 5, 5)), nd.ones((8, channels // groups, 3, 3))]
    with pytest.warns(RuntimeWarning, match=f"stride, padding or dilation of {1 << 40}"):
        same_uncompiled(lambda: layer.bind(mx.cpu(), arrays).forward())


def test_a_long_stride_costs_no_memory(same_uncompiled, poisoned):
    layer = sym.Convolution(X, W, kernel=(3, 3), num_filter=8, no_bias=True, stride=(1 << 16, 1))
    arrays = [nd.array(uniform(2, 3, 5, 5)), nd.array(uniform(8, 3, 3, 3))]
    same_uncompiled(lambda: layer.bind(mx.cpu(), arrays).forward())
    assert max(map(len, poisoned)) < 1 << 20


# Text


def test_no_text_of_a_graph_file_reaches_the_generated_code(monkeypatch):
    marker, kernels, compile_all = "from_the_file", [], jit.compile_all
    layer = sym.Convolution(X, kernel=(3, 3), num_filter=4)
    layer = sym.Pooling(sym.LeakyReLU(sym.BatchNorm(layer), slope=0.3), kernel=(2, 2))
    graph = json.loads(sym.softmax(sym.FullyConnected(layer, num_hidden=5) * 3).tojson())
    for number, node in enumerate(graph["nodes"]):
        node["name"] = f'{marker}{number}"\n}}%'
        node.setdefault("attrs", {})["__note__"] = marker

    def watched(given):
        kernels.extend(given := list(given))
        return compile_all(given)

    monkeypatch.setattr(jit, "compile_all", watched)
    symbol = sym.load_json(json.dumps(graph))
    executor = symbol.simple_bind(mx.cpu(), **{symbol.list_arguments()[0]: (2, 3, 8, 8)})
    executor.forward()
    executor.forward(is_train=True)
    executor.backward()
    assert len(kernels) > 10
    assert not any(marker in text for kernel in set(kernels) for text in (kernel.to_ir(), kernel.description))

    graph["nodes"][-2]["attrs"]["scalar"] = f"3 {marker}"
    with pytest.raises(mx.MXNetError, match="scalar must be"):
        sym.load_json(json.dumps(graph))
