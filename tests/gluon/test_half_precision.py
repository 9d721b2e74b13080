"""float16 and bfloat16 alike, through casting, training, saving and exporting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from remx.core import dtypes

pytestmark = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
X = np.array([[1, -2], [0.5, 3], [2, 0]], "float32")


def wide(array):
    return array.astype("float32").asnumpy()


def type_names(block):
    return [dtypes.name(dtypes.parse(item.data().dtype)) for item in block.collect_params().values()]


def network(dtype):
    net = nn.HybridSequential()
    with net.name_scope():
        net.add(nn.Dense(2, in_units=2), nn.BatchNorm(in_channels=2))
    net.cast(dtype)
    return net


def test_a_cast_network_is_saved_and_loaded(dtype, prepared, tmp_path):
    net, other, x = prepared(network(dtype)), network(dtype), nd.array(X).astype(dtype)
    assert type_names(net) == [dtype] * 2 + ["float32"] * 4
    net.save_parameters(tmp_path / "net")
    other.load_parameters(tmp_path / "net")
    assert_array_equal(wide(other[0].weight.data()), wide(net[0].weight.data()))
    assert_allclose(wide(net(x)), X @ wide(net[0].weight.data()).T, rtol=2**-6)

    plain = network("float32")
    with pytest.raises(AssertionError, match=f"is float32 but the saved array is {dtype}"):
        plain.load_parameters(tmp_path / "net")
    plain.load_parameters(tmp_path / "net", cast_dtype=True)
    assert_array_equal(plain[0].weight.data().asnumpy(), wide(net[0].weight.data()))
    plain.load_parameters(tmp_path / "net", cast_dtype=True, dtype_source="saved")
    assert type_names(plain) == type_names(net)


def test_an_imported_network_is_cast(dtype, tmp_path):
    net = network("float32")
    net.initialize(mx.init.One())
    net.optimize_for(nd.array(X))
    symbol_file, parameter_file = net.export(tmp_path / "net")
    block = gluon.SymbolBlock.imports(symbol_file, "data", parameter_file)
    block.cast(dtype)
    assert type_names(block) == [dtype] * 2 + ["float32"] * 4
    assert_allclose(wide(block(nd.array(X).astype(dtype))), net(nd.array(X)).asnumpy(), rtol=2**-7)


@pytest.mark.parametrize("multi_precision", [False, True])
@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.filterwarnings("ignore:small updates")
def test_a_step(dtype, prepared, devices, multi_precision):
    layer, contexts = nn.Dense(1, use_bias=False, in_units=2), [mx.cpu(index) for index in range(devices)]
    prepared(layer, mx.init.One()).reset_ctx(contexts)
    layer.cast(dtype)
    options = {"learning_rate": 0.25, "momentum": 0.5, "multi_precision": multi_precision}
    trainer = gluon.Trainer(layer.collect_params(), "sgd", options)
    with autograd.record():
        outputs = [layer(nd.array(X, context).astype(dtype)) for context in contexts]
    autograd.backward(outputs)
    trainer.step(devices)
    assert wide(layer.weight._reduce()).tolist() == [[0.125, 0.75]]


def test_copies_are_averaged(dtype):
    parameter = gluon.Parameter("weight", shape=1, dtype=dtype)
    parameter.initialize("ones", [mx.cpu(0), mx.cpu(1)])
    parameter.data(mx.cpu(1))[:] = 3
    parameter.reset_ctx(mx.cpu())
    assert wide(parameter.data()).tolist() == [2]


def test_a_parameter_is_shared(dtype):
    first = nn.Dense(1, dtype=dtype)
    assert nn.Dense(1, dtype=dtype, params=first.params).weight is first.weight
    with pytest.raises(AssertionError, match="its dtype"):
        nn.Dense(1, params=first.params)


def test_clipping(dtype):
    array = nd.array([3, 4, 12]).astype(dtype)
    assert gluon.utils.clip_global_norm([array], 6.5) == 13
    assert wide(array).tolist() == [1.5, 2, 6]
