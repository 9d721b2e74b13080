import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

X = np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(prefix=None, units=2):
    net = nn.HybridSequential(prefix=prefix)
    with net.name_scope():
        net.add(nn.Dense(4), nn.BatchNorm(running_mean_initializer="uniform"), nn.Dense(units))
    return net


def used(net):
    net.initialize(mx.init.Normal(1))
    net.hybridize()
    net(nd.array(X))
    return net


def predictions(net):
    return net(nd.array(X)).asnumpy()


def imported(stem="net"):
    return gluon.SymbolBlock.imports(f"{stem}-symbol.json", "data", f"{stem}-0000.params")


def test_parameters_are_saved_by_path_and_load_under_another_prefix(tmp_path):
    net, other = used(network()), network()
    net.save_parameters(tmp_path / "net.params")
    assert list(nd.load("net.params"))[:4] == ["0.weight", "0.bias", "1.gamma", "1.beta"]
    other.load_parameters(tmp_path / "net.params")
    assert_allclose(predictions(other), predictions(net), atol=1e-5)


def test_files_keyed_by_name_load_too():
    net = used(network("a.b_"))
    with pytest.warns(UserWarning, match="deprecated"):
        net.save_params("old.params")
    net.export("net")
    for filename, other in (("old.params", network()), ("net-0000.params", network("a.b_"))):
        other.load_parameters(filename)
        assert_allclose(predictions(other), predictions(net), atol=1e-5)


def test_a_file_that_does_not_fit_changes_nothing():
    used(network(units=5)).save_parameters("wide.params")
    net = used(network())
    before = predictions(net)
    with pytest.raises(AssertionError, match=r"wide\.params.*dense1_weight"):
        net.load_parameters("wide.params")
    assert_array_equal(predictions(net), before)


def test_missing_extra_and_unnamed_arrays():
    net = used(network())
    net[:1].save_parameters("first.params")
    net.save_parameters("all.params")
    nd.save("list.params", [nd.ones(1)])
    with pytest.raises(AssertionError, match=r"'1\.gamma' is missing in file 'first\.params'"):
        network().load_parameters("first.params")
    with pytest.raises(ValueError, match=r"'1\.gamma' from file 'all\.params'"):
        network()[:1].load_parameters("all.params")
    with pytest.raises(mx.MXNetError, match=r"list\.params.*without names"):
        net.load_parameters("list.params")
    partial, short = network(), network()[:1]
    partial.load_parameters("first.params", allow_missing=True)
    short.load_parameters("all.params", ignore_extra=True)
    for loaded in (partial, short):
        assert_array_equal(loaded[0].weight.data().asnumpy(), net[0].weight.data().asnumpy())


@pytest.mark.parametrize(("source", "expected"), [("current", np.float32), ("saved", np.float64)])
def test_loading_another_dtype(source, expected):
    nd.save("wide.params", {"weight": nd.full((1, 1), 3, dtype="float64")})
    layer = nn.Dense(1, use_bias=False)
    with pytest.raises(AssertionError, match="cast_dtype=True"):
        layer.load_parameters("wide.params")
    layer.load_parameters("wide.params", cast_dtype=True, dtype_source=source)
    assert (layer.weight.data().dtype, layer.weight.data().asscalar()) == (expected, 3)


def test_a_shared_weight_can_be_stored_once():
    def tied():
        net, first = nn.HybridSequential(), nn.Dense(3, use_bias=False)
        net.add(first, nn.Dense(3, use_bias=False, params=first.params))
        return net

    net, other = used(tied()), tied()
    net.save_parameters("tied.params", deduplicate=True)
    assert list(nd.load("tied.params")) == ["1.weight"]
    other.load_parameters("tied.params")
    assert_allclose(predictions(other), predictions(net), atol=1e-5)


def test_export_and_import():
    with pytest.raises(RuntimeError, match="hybridize"):
        network().export("net")
    net = used(network("n_"))
    net.export("net")
    assert {"arg:n_batchnorm0_gamma", "aux:n_batchnorm0_running_var"} <= set(nd.load("net-0000.params"))
    block = imported()
    assert_allclose(predictions(block), predictions(net), atol=1e-5)
    assert block.params["n_batchnorm0_running_var"].grad_req == "null"
    block.save_parameters("again.params")
    bare = gluon.SymbolBlock.imports("net-symbol.json", "data")
    bare.load_parameters("again.params")
    assert_allclose(predictions(bare), predictions(net), atol=1e-5)


def test_optimize_for_allows_export_without_a_call():
    net = network()
    net.initialize(mx.init.Normal(1))
    net.optimize_for(nd.array(X), backend="MKLDNN")
    net.export("net")
    assert_allclose(predictions(imported()), predictions(net), atol=1e-5)


def test_an_imported_block_casts_and_exports_again():
    net = used(network("n_"))
    net.export("net")
    block = imported()
    block.cast("float16")
    block.export("half")
    half = imported("half")
    assert (half.params["n_dense0_weight"].dtype, half.params["n_batchnorm0_beta"].dtype) == (
        np.float16,
        np.float32,
    )
    assert_allclose(half(nd.array(X, dtype="float16")).asnumpy(), predictions(net), atol=2e-2)


def test_an_imported_block_used_twice_sums_its_gradient():
    class Twice(gluon.HybridBlock):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def hybrid_forward(self, F, x):
            return self.inner(x) + self.inner(2 * x)

    used(nn.Dense(1, prefix="d_")).export("net")
    net = Twice(imported())
    net.hybridize()
    with autograd.record():
        y = net(nd.array(X))
    y.backward()
    assert_allclose(net.inner.params["d_weight"].grad().asnumpy(), [3 * X.sum(axis=0)], atol=1e-5)


def test_a_symbol_block_cuts_out_features_and_shares_parameters():
    net, data = used(network("n_")), mx.sym.var("data")
    internals = net(data).get_internals()
    outputs = [internals["n_dense0_fwd_output"], internals["n_dense1_fwd_output"]]
    block = gluon.SymbolBlock(outputs, data, params=net.collect_params())
    net[0].weight.data()[:] = 1
    first, last = block(nd.array(X))
    assert_allclose(first.asnumpy(), np.repeat(X.sum(axis=1, keepdims=True), 4, axis=1), atol=1e-5)
    assert_allclose(last.asnumpy(), predictions(net), atol=1e-5)


def test_a_symbol_block_infers_shapes_at_its_first_call():
    data = mx.sym.var("data")
    block = gluon.SymbolBlock(mx.sym.FullyConnected(data, num_hidden=1, no_bias=True), data)
    block.initialize(mx.init.One())
    assert_allclose(predictions(block), X.sum(axis=1, keepdims=True), atol=1e-6)


def test_save_and_load_restore_the_graph_under_new_names():
    net, other = used(network()), network()
    net.save("whole")
    other.load("whole")
    assert other._active
    assert_allclose(predictions(other), predictions(net), atol=1e-5)
    with pytest.raises(mx.MXNetError, match=r"whole-model\.json.*Dense"):
        nn.Dense(1).load("whole")


def test_numpy_mode_round_trips(numpy_mode):
    net, other, x = network(), network(), mx.np.array(X)
    net.initialize()
    net.hybridize()
    expected = net(x).asnumpy()
    net.save_parameters("net.params")
    net.export("net")
    other.load_parameters("net.params")
    for block in (other, imported()):
        assert isinstance(block(x), mx.np.ndarray)
        assert_allclose(block(x).asnumpy(), expected, atol=1e-6)
