import numpy as np
import pytest
import torch

import mxnet as mx
import remx
from mxnet.contrib import amp
from mxnet.gluon import nn
from remx.core import dtypes
from remx.kernels import target
from remx.kernels.conv import multipliers


@pytest.mark.parametrize("is_native", [False, True])
def test_convolution_stays_in_bfloat16_where_the_cpu_has_it(is_native, monkeypatch):
    seen, convolution = [], torch.convolution
    monkeypatch.setattr(dtypes, "has_native_bfloat16", lambda: is_native)
    monkeypatch.setattr(torch, "convolution", lambda x, *rest: seen.append(x.dtype) or convolution(x, *rest))
    x, weight = mx.nd.ones((1, 2, 4, 4)).astype("bfloat16"), mx.nd.ones((3, 2, 3, 3)).astype("bfloat16")
    weight.attach_grad()
    with mx.autograd.record():
        y = mx.nd.Convolution(x, weight, kernel=(3, 3), num_filter=3, no_bias=True)
    y.backward()
    assert set(seen) == {torch.bfloat16 if is_native else torch.float32}
    np.testing.assert_array_equal(y.astype("float32").asnumpy(), np.full((1, 3, 2, 2), 18))
    np.testing.assert_array_equal(weight.grad.astype("float32").asnumpy(), np.full(weight.shape, 4))


class Network(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stem, self.body, self.head = (nn.HybridSequential() for _ in range(3))
        self.stem.add(nn.Conv2D(35, 3, 2, 1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 1, 1))
        self.body.add(nn.Conv2D(33, 1), nn.Conv2D(33, 3, padding=1, groups=33), nn.Conv2D(35, 3, padding=1))
        self.head.add(nn.AvgPool2D(2), nn.Flatten(), nn.Dropout(0.5), nn.Dense(19, "tanh"), nn.Dense(4))

    def hybrid_forward(self, F, x):
        x = self.stem(x)
        return self.head(F.concat(self.body(x) + x, x))


def compiled_and_plain(net, x, monkeypatch):
    net.hybridize()
    with remx.profile() as report:
        found = net(x)
    monkeypatch.setattr(remx.settings, "compile", False)
    net.hybridize()
    expected = net(x)
    assert found.dtype == expected.dtype
    return found.astype("float32").asnumpy(), expected.astype("float32").asnumpy(), report.steps


@pytest.mark.parametrize("is_amp", [False, True])
@pytest.mark.parametrize(
    ("dtype", "multiplier"),
    [
        ("float16", None),
        ("bfloat16", None),
        ("bfloat16", multipliers.BfloatPairs()),
        ("bfloat16", multipliers.for_bfloat16(target.host())),
    ],
)
def test_a_16_bit_network_is_compiled(dtype, multiplier, is_amp, monkeypatch):
    monkeypatch.setattr(multipliers, "for_bfloat16", lambda target: multiplier)
    mx.random.seed(0)
    net, x = Network(), mx.nd.random.normal(shape=(3, 3, 13, 17))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(x)
    if is_amp:
        net = amp.convert_hybrid_block(net, dtype)
    else:
        net.cast(dtype)
        x = x.astype(dtype)
    found, expected, steps = compiled_and_plain(net, x, monkeypatch)
    assert {step.kernel for step in steps if not step.generated} <= {"Cast"}
    assert any("bfloat16" in step.kernel for step in steps) == (multiplier is not None)
    two_ulps = 2 * torch.finfo(getattr(torch, dtype)).eps
    np.testing.assert_allclose(found, expected, atol=two_ulps * np.abs(expected).max())


@pytest.mark.parametrize(("dtype", "ulp"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_a_compiled_network_rounds_after_each_operator(dtype, ulp, monkeypatch):
    data = mx.sym.var("data")
    sums = mx.sym.FullyConnected(data, mx.sym.ones((1, 2), dtype), num_hidden=1, no_bias=True)
    net = mx.gluon.SymbolBlock((sums + ulp / 2) - 1, data)
    # Each half of an ulp is lost where it is added to 1. In float32 the first row would give a whole one.
    x = mx.nd.array([[1, ulp / 2], [1, 2 * ulp]]).astype(dtype)
    found, expected, steps = compiled_and_plain(net, x, monkeypatch)
    assert any(step.generated for step in steps)
    assert found.tolist() == expected.tolist() == [[0], [2 * ulp]]
