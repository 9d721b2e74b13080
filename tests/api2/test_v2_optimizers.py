"""The optimizers' signatures, formulas and protocol in MXNet 2.0."""

import pickle

import numpy as np
import pytest

from mxnet import nd, optimizer

# The first row of the weight after the three steps below, in MXNet 2.0.0b1.
RESULTS = [
    ("groupadagrad", {"epsilon": 0.01}, [1.61976, 0.441801, 1.01027]),
    ("sgd", {}, [1.687451, 0.416257, 0.985644]),
    ("sgd", {"momentum": 0.8}, [1.61853, 0.414776, 0.969539]),
    ("signum", {}, [1.614053, 0.450157, 0.928738]),
    ("signum", {"momentum": 0, "wd_lh": 0.1}, [1.563154, 0.437777, 0.999173]),
    ("dcasgd", {}, [1.687477, 0.416258, 0.985653]),
    ("dcasgd", {"momentum": 0.8}, [1.618577, 0.414777, 0.969549]),
    ("nag", {}, [1.547117, 0.429391, 0.975559]),
    ("adagrad", {"epsilon": 0.01}, [1.665274, 0.442711, 0.931376]),
    ("adadelta", {"epsilon": 0.01}, [1.727602, 0.409727, 0.979872]),
    ("adam", {"epsilon": 0.01}, [1.65908, 0.413591, 0.957626]),
    ("adamax", {"epsilon": 0.01}, [1.631803, 0.437472, 0.915417]),
    ("nadam", {"epsilon": 0.01}, [1.652284, 0.449813, 0.929813]),
    ("ftrl", {}, [0.533233, 0.043099, 0.058991]),
    ("ftml", {"epsilon": 0.01}, [1.671266, 0.442828, 0.93217]),
    ("lars", {"epsilon": 0.01}, [1.763844, 0.400186, 0.978734]),
    ("lars", {"momentum": 0.8, "epsilon": 0.01}, [1.763644, 0.400181, 0.978687]),
    ("lamb", {"epsilon": 0.01}, [1.485389, 0.513825, 1.007223]),
    ("rmsprop", {"epsilon": 0.01}, [1.456935, 0.506962, 0.873381]),
    (
        "rmsprop",
        {"centered": True, "momentum": 0.5, "rho": 0.7, "epsilon": 0.01},
        [1.394636, 0.452185, 0.880539],
    ),
    ("lans", {"epsilon": 0.01}, [1.496814, 0.511657, 1.009078]),
    ("adamw", {"epsilon": 0.01}, [1.665084, 0.427304, 0.984805]),
    ("adamw", {"correct_bias": False, "epsilon": 0.01}, [1.358271, 0.518088, 1.008312]),
    ("adabelief", {"epsilon": 0.01}, [1.739909, 0.401925, 0.976776]),
    ("adabelief", {"correct_bias": False, "epsilon": 0.01}, [1.665883, 0.408359, 0.972185]),
]


@pytest.mark.parametrize(("name", "options", "expected"), RESULTS)
def test_steps_with_decay_and_clipping(name, options, expected):
    random = np.random.RandomState(0)
    weight, wd = nd.array(random.randn(2, 3)), 0 if name == "groupadagrad" else 0.1
    rule = optimizer.create(name, learning_rate=0.05, wd=wd, rescale_grad=0.5, clip_gradient=0.6, **options)
    update = optimizer.get_updater(rule)
    for gradient in random.randn(3, 2, 3):
        update(0, nd.array(gradient), weight)
    assert weight.asnumpy()[0] == pytest.approx(expected, abs=1e-5)


def test_signatures_and_defaults():
    assert (optimizer.SGD(0.9).lr, optimizer.SGD().lr, optimizer.SGD().lazy_update) == (0.9, 0.1, False)
    assert (optimizer.AdaGrad(eps=3).epsilon, optimizer.AdaGrad(1, 2).epsilon) == (3, 2)
    assert pickle.loads(pickle.dumps(optimizer.RMSProp(1, 0.5))).rho == 0.5
    assert optimizer.sgd.SGD is optimizer.SGD


def test_a_subclass_gets_lists_and_float32_masters():
    class Nudge(optimizer.Optimizer):
        def step(self, indices, weights, grads, states):
            assert indices == [0] and weights[0].dtype == np.float32
            weights[0] += grads[0]

    weight, update = nd.array([2048], dtype="float16"), optimizer.get_updater(Nudge(multi_precision=True))
    for _ in range(4):
        update(0, nd.array([0.5], dtype="float16"), weight)
    assert weight.asscalar() == 2050


def test_sgd_keeps_the_master_first():
    update = optimizer.get_updater(optimizer.SGD(1, 0.5, multi_precision=True))
    update(0, nd.ones(1, dtype="float16"), nd.full(1, 4, dtype="float16"))
    assert [part.asscalar() for part in update.states[0]] == [3, -1]
