"""`remx.to_torch`, `torch.export` programs and safetensors."""

import copy
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch
from numpy.testing import assert_allclose

import mxnet as mx
import remx
from remx import cases
from remx.check import expected
from remx.check.compare import TOLERANCES, mismatch
from remx.check.paths import Hybridized
from remx.interop.model import assemble
from remx.interop.pytorch import control, plain
from remx.interop.pytorch.module import GraphModule


def test_a_module_predicts_as_its_block_and_owns_its_weights(convnet, prefix):
    x = mx.nd.random.normal(shape=(3, 3, 8, 8))
    want = convnet(x).asnumpy()
    for module in (remx.to_torch(convnet), remx.to_torch(prefix), remx.to_torch(convnet, x)):
        for twin in (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
            assert_allclose(twin(remx.to_torch(x)).detach(), want, atol=1e-5)
        assert module.state_dict().keys() == convnet.collect_params().keys()
        module.load_state_dict({name: value * 0 for name, value in module.state_dict().items()})
        assert not module(data=remx.to_torch(x)).any()
    assert np.array_equal(convnet(x).asnumpy(), want)


def test_a_training_step_equals_that_of_gluon():
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.rnn.LSTM(4), mx.gluon.nn.BatchNorm(axis=-1), mx.gluon.nn.Dense(2, "softrelu"))
    net.initialize(mx.init.Uniform(0.5))
    x = mx.nd.random.normal(shape=(5, 3, 2))
    module = remx.to_torch(net, x).train()
    module(remx.to_torch(x)).square().sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1).step()
    with mx.autograd.record():
        loss = net(x).square().sum()
    loss.backward()
    mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1}).step(1)
    for name, parameter in net.collect_params().items():
        assert_allclose(module.state_dict()[name], parameter.data().asnumpy(), atol=1e-4, err_msg=name)


def test_stated_gradients_are_kept_and_those_of_output_layers_are_not():
    x = torch.zeros(1, 2, requires_grad=True)
    data = mx.sym.var("data")
    for symbol, gradient in ((mx.sym.softrelu(data), [0.5, 0]), (mx.sym.SoftmaxOutput(data), [0.25, -0.25])):
        assert torch.autograd.grad(remx.to_torch(symbol)(x)[0, 0], x)[0].tolist() == [gradient]


def test_dropout_follows_the_mode_and_seed_of_torch():
    module, x = remx.to_torch(mx.sym.Dropout(mx.sym.var("data"))), torch.ones(64)
    assert module(x).equal(x)
    draws = []
    for _ in range(2):
        torch.manual_seed(1)
        draws.append(module.train()(x))
    assert draws[0].equal(draws[1]) and set(draws[0].tolist()) == {0, 2}


def test_wrong_inputs_are_refused(convnet):
    module = remx.to_torch(convnet)
    for inputs, message in (
        ((), "takes .data."),
        ((np.ones(2),), "torch.Tensor"),
        ((torch.ones(2),), "conv0"),
    ):
        with pytest.raises(mx.MXNetError, match=message):
            module(*inputs)


def test_arrays_pass_both_ways_without_a_copy():
    array, tensor = mx.nd.zeros(3), torch.zeros(3)
    remx.to_torch(array)[0] = torch.from_dlpack(array)[1] = 1
    mx.nd.from_dlpack(tensor)[2] = 2
    assert array.asnumpy().tolist() == [1, 1, 0] and tensor.tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    "name", [*plain.FORMS, *control.CONTROL, "LeakyReLU", "where", "_mod_scalar", "ones_like"]
)
@pytest.mark.parametrize("exporting", [False, True])
def test_operators_with_a_form_of_their_own_agree_with_the_reference(name, exporting, monkeypatch):
    # Tracing each sample would take a minute. The command line's tests trace whole models.
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: exporting)
    case, compared = cases.load()[name], 0
    for number, sample in enumerate(case.samples):
        trial = expected.draw(case, number, "float32", seed=0)
        ordinary = all(x.size and (np.abs(x.astype("float64")) < 1e15).all() for x in trial.inputs)
        if (
            sample.training
            or sample.stypes
            or "float32" not in (sample.dtypes or ["float32"])
            or not ordinary
        ):
            continue
        call = Hybridized(trial, mx.cpu(), {})
        with call.scope():
            module = GraphModule(assemble(call.symbol()._heads, {}, mx.is_np_shape()))
        outputs = module(**call.by_name([torch.from_numpy(x) for x in trial.inputs]))
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        for got, want, dtype in zip(
            outputs, trial.reference(), trial.result_dtypes(len(outputs)), strict=True
        ):
            want = np.atleast_1d(want) if got.ndim else want
            assert mismatch(got.numpy(), want, dtype, TOLERANCES["float32"], None) is None, (
                number,
                trial.attrs,
            )
            compared += 1
    assert compared


def test_parameters_save_to_and_load_from_safetensors(convnet, tmp_path):
    path = str(tmp_path / "net.safetensors")
    convnet.save_parameters(path)
    stored = safetensors.numpy.load_file(path)
    assert np.array_equal(stored["0.weight"], convnet[0].weight.data().asnumpy())
    safetensors.numpy.save_file({name: x + 1 for name, x in stored.items()}, path)
    convnet.load_parameters(path)
    assert np.array_equal(convnet[0].weight.data().asnumpy(), stored["0.weight"] + 1)


def test_safetensors_refuses_what_it_cannot_hold(tmp_path):
    path, x = tmp_path / "x.safetensors", mx.nd.ones((2, 2))
    mx.nd.save(path, {"a": x, "b": x})
    for data, message in (([x], "needs names"), ({"a": x.tostype("csr")}, "only dense")):
        with pytest.raises(mx.MXNetError, match=message):
            mx.nd.save(path, data)
    assert list(mx.nd.load(path)) == ["a", "b"]
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(mx.MXNetError, match=r"x\.safetensors: truncated"):
        mx.nd.load(path)
