"""`remx.check(block, *inputs)` and `remx check MODEL-symbol.json` name the first node that goes wrong."""

import numpy as np
import pytest

import mxnet as mx
import remx
from mxnet import nd
from mxnet.gluon import HybridBlock, nn
from remx.cli import main
from remx.graph.passes import pointwise
from remx.registry import lookup
from remx.scalar import expr, functions


@pytest.fixture
def net():
    net = nn.HybridSequential(prefix="")
    net.add(nn.Dense(6, prefix="first_"), nn.BatchNorm(prefix="norm_"), nn.Dropout(0.3, prefix="drop_"))
    net.add(nn.Activation("softrelu", prefix="soft_"), nn.Dense(3, prefix="last_"))
    net.initialize(mx.init.Normal(1))
    return net


@pytest.mark.parametrize("training", [False, True])
def test_a_sound_model_agrees_and_is_left_alone(net, training):
    x = nd.random.normal(shape=(8, 5))
    net(x)
    report = remx.check(net, x, training=training)
    assert report, report
    assert len(report.findings) == 7 and 0 < report.findings[1].error < 1e-5
    assert not net._active and not net[1].running_mean.data().asnumpy().any()


def test_a_fault_of_the_compiler_is_traced_to_its_node(net, monkeypatch):
    bound = pointwise._bound

    def naive_softrelu(call, signature):
        value, *gradients = bound(call, signature)
        naive = functions.log1p(functions.exp(expr.variable(0)))
        return [naive if signature.name == "Activation" else value, *gradients]

    monkeypatch.setattr(pointwise, "_bound", naive_softrelu)
    report = remx.check(net, nd.random.normal(0, 200, (8, 5)), gradients=False)
    parted = {(item.path, item.node, item.error) for item in report.failures if item.node}
    assert parted == {("hybridized", "soft_fwd", np.inf), ("executor", "soft_fwd", np.inf)}


def test_a_wrong_gradient_is_traced_to_its_node(monkeypatch):
    class Chain(HybridBlock):
        def hybrid_forward(self, F, x):
            return F.tanh(F.cast(F.sin(x), dtype="float32", name="culprit"))

    def halved_in_float32(grad, data, out, attrs):
        return grad if data.element_size() == 8 else grad / 2

    monkeypatch.setattr(lookup("Cast"), "gradient_rule", halved_in_float32)
    (failure,) = remx.check(Chain(prefix=""), nd.ones((2, 3)), paths=["eager"]).failures
    assert (failure.stage, failure.node) == ("gradient", "culprit")
    assert failure.error == pytest.approx(0.5)


def test_lost_precision_is_measured():
    class Cancelling(HybridBlock):
        def hybrid_forward(self, F, x):
            return F.relu(F._internal._minus_scalar(x + 1e6, scalar=1e6, name="difference"))

    report = remx.check(Cancelling(prefix=""), nd.array([0.03, 0.5]), gradients=False)
    assert {item.node for item in report.failures} == {"difference"}
    assert report.failures[0].error == pytest.approx(0.06, rel=1e-3)


def test_a_block_that_differs_from_its_graph():
    class TwoFaced(HybridBlock):
        def hybrid_forward(self, F, x):
            return x * (2 if F is nd else 3)

    assert [item.path for item in remx.check(TwoFaced(), nd.ones(2)).failures] == ["block"]
    with pytest.raises(TypeError, match="HybridBlock"):
        remx.check(nn.Sequential(), nd.ones(2))


def test_the_command_checks_an_exported_model(net, tmp_path, capsys):
    net.hybridize()
    net(nd.ones((2, 5)))
    net.export(tmp_path / "net", epoch=3)
    command = ["check", str(tmp_path / "net-symbol.json")]
    assert main(command) == 2
    assert "--shape" in capsys.readouterr().err
    assert main([*command, "--shape", "data=8,5"]) == 0
    output = capsys.readouterr().out
    assert "net-0003.params" in output and output.count("agrees") == 6
    (tmp_path / "net-0003.params").unlink()
    assert main([*command, "--shape", "8x5", "--tolerance", "1e-12", "--forward-only"]) == 1
    assert "PARTS at first_fwd" in capsys.readouterr().out
