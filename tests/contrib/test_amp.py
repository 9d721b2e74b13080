"""Mixed precision: where the casts go, and that loss scaling leaves the steps as they were."""

import json

import numpy as np
import pytest

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.contrib import amp
from mxnet.symbol.register import INPUT_REWRITERS
from remx.runtime.interception import INTERCEPTORS


@pytest.fixture(autouse=True)
def undone_afterwards():
    yield
    amp.amp._amp_initialized = False
    INTERCEPTORS.clear()
    INPUT_REWRITERS.clear()


def network():
    net = gluon.nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(gluon.nn.Conv2D(4, 3), gluon.nn.BatchNorm(), gluon.nn.Activation("relu"), gluon.nn.Dense(3))
    net.initialize(mx.init.Xavier())
    return net


def checkpoint():
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="first")
    graph = mx.sym.softmax(mx.sym.FullyConnected(hidden, num_hidden=3, name="second"))
    shapes = dict(zip(graph.list_arguments(), graph.infer_shape(data=(2, 5))[0]))
    return graph, {name: nd.random.normal(shape=shape) for name, shape in shapes.items() if name != "data"}


@pytest.mark.parametrize("hybridize", [False, True])
def test_each_operator_gets_its_dtype(hybridize):
    class Mixed(gluon.HybridBlock):
        def hybrid_forward(self, F, x, weight, rows):
            y = F.FullyConnected(x, weight, num_hidden=2, no_bias=True)
            soft = F.Activation(y, act_type="softrelu")
            return y, F.relu(y), soft, F.exp(y + 20), F.broadcast_add(y, x), F.take(y, rows)

    amp.init()
    block = Mixed()
    block.hybridize(hybridize)
    x = nd.arange(8200).reshape(4100, 2) % 7
    outputs = block(x, nd.eye(2), nd.array([4099]))
    assert [np.dtype(y.dtype).itemsize for y in outputs] == [2, 2, 4, 4, 4, 2]
    assert np.isfinite(outputs[3].asnumpy()).all()
    assert outputs[5].asnumpy().tolist() == x[4099:].asnumpy().tolist()


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("unscale", [False, True])
def test_a_scaled_step_is_the_plain_step(hybridize, unscale):
    x, label = nd.random.normal(shape=(4, 2, 5, 5)), nd.array([0, 1, 2, 1])
    net, loss = network(), gluon.loss.SoftmaxCELoss()
    with autograd.record():
        plain = loss(net(x), label)
    plain.backward()
    weight = net[3].weight
    want = (weight.data() - weight.grad() / 4).asnumpy()

    amp.init()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    amp.init_trainer(trainer)
    before = weight.data().asnumpy()
    for _ in range(12):
        with autograd.record(), amp.scale_loss(loss(net(x), label), trainer) as scaled:
            scaled.backward()
        if unscale:
            amp.unscale(trainer)
        trainer.step(4)
        if not np.array_equal(weight.data().asnumpy(), before):
            break
    assert trainer._amp_loss_scaler.loss_scale < 2**16  # the first steps overflowed, and were skipped
    assert weight.data().dtype == np.float32
    np.testing.assert_allclose(weight.data().asnumpy(), want, atol=1e-2)


def test_the_scale_grows_after_a_run_of_good_steps():
    scaler = amp.loss_scaler.LossScaler()
    scaler._scale_seq_len = 2
    parameter = gluon.Parameter("weight", shape=(2,))
    parameter.initialize()
    assert [(scaler.has_overflow([parameter]), scaler.loss_scale)[1] for _ in range(2)] == [2**16, 2**17]


def test_a_loss_that_ignores_its_head_gradient_is_not_scaled():
    amp.init()
    net = gluon.nn.Dense(1, in_units=1, use_bias=False)
    net.initialize("ones")
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.25})
    amp.init_trainer(trainer)
    with autograd.record():
        loss = nd.LinearRegressionOutput(net(nd.ones((1, 1))), nd.zeros((1, 1)))
    with pytest.warns(UserWarning, match="not scaled"), amp.scale_loss(loss, trainer) as scaled:
        scaled.backward()
    trainer.step(1)
    assert net.weight.data().asscalar() == 0.75


def test_a_converted_model_agrees_and_stores_narrow_weights():
    graph, params = checkpoint()
    x = nd.random.normal(shape=(2, 5))
    new, stored, _ = amp.convert_model(
        graph, params, {}, excluded_sym_names=["second"], cast_optional_params=True
    )
    assert stored["first_weight"].dtype == np.float16 and stored["second_weight"].dtype == np.float32
    np.testing.assert_allclose(
        new.eval(data=x, **stored)[0].asnumpy(), graph.eval(data=x, **params)[0].asnumpy(), atol=2e-2
    )
    assert "amp_cast" not in graph.tojson(remove_amp_cast=False)


@pytest.mark.parametrize("target", ["float16", "bfloat16"])
def test_the_target_dtype_is_a_parameter(target):
    nodes = json.loads(amp.convert_symbol(checkpoint()[0], target).tojson(remove_amp_cast=False))["nodes"]
    assert [node["attrs"]["dtype"] for node in nodes if node["op"] == "amp_cast"] == [target] * 6 + [
        "float32"
    ]
    assert "FullyConnected" in amp.list_lp16_ops(target) and "softmax" in amp.list_fp32_ops(target)


@pytest.mark.parametrize("narrow", [False, True])
def test_a_converted_block(narrow):
    net, x = network(), nd.random.normal(shape=(2, 2, 5, 5))
    net.hybridize()
    want = net(x).asnumpy()
    got = amp.convert_hybrid_block(net, cast_optional_params=narrow)(x)
    assert got.dtype == np.float16
    np.testing.assert_allclose(got.asnumpy(), want, atol=1e-2)


def test_a_converted_bucketing_module_converts_new_buckets():
    def sym_gen(length):
        steps = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, flatten=False, name="step")
        return steps, ["data"], []

    module = mx.mod.BucketingModule(sym_gen, 4)
    module.bind([("data", (1, 4, 3))], for_training=False)
    module.init_params(mx.init.One())
    converted = amp.convert_bucketing_module(module)
    converted.bind([("data", (1, 4, 3))], for_training=False)
    converted.forward(mx.io.DataBatch([nd.ones((1, 2, 3))], bucket_key=2, provide_data=[("data", (1, 2, 3))]))
    (output,) = converted.get_outputs()
    assert output.dtype == np.float16 and output.asnumpy().tolist() == [[[3, 3], [3, 3]]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target_dtype": "int8"}, "float16 or bfloat16"),
        ({"fp32_ops": ["Nothing"]}, "no such operators"),
        ({"fp32_ops": ["exp"], "target_dtype_ops": ["exp"]}, "both"),
        ({"excluded_sym_names": ["third"]}, "lacks"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        amp.convert_symbol(checkpoint()[0], **options)
