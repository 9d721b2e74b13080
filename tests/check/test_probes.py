"""Each probe finds a fault of its kind that is planted in an operator."""

import pytest
import torch

import mxnet as mx
from remx import cases
from remx.check import probes
from remx.check.compare import Disagreement
from remx.check.exemptions import EXEMPTIONS
from remx.registry import OPERATORS, lookup
from remx.runtime import invoke


def problems(name, dtype, kind):
    found = []
    for probed, (_, test) in probes.Prober(cases.load()[name], mx.cpu(), 0).probes(dtype):
        try:
            if probed == kind:
                test()
        except Disagreement as error:
            found.append(str(error))
    return found


def stalling_total(real, data, **attrs):
    return real(data, **attrs).clamp(-128, 128) if data.dtype is torch.float16 else real(data, **attrs)


def spinning(real, data, **attrs):
    while data.isnan().any():
        pass
    return real(data, **attrs)


def naive_norm(real, data, **attrs):
    return real(data, **attrs) + (data * data).sum() * 0


FAULTS = [
    ("empty input", "prod", "float32", lambda real, x, **attrs: real(x, **attrs) * bool(x.numel())),
    ("unchecked shape", "sum", "float32", lambda real, x, **attrs: real(x, **attrs) * (x.ndim < 4)),
    ("wild value", "sum", "float32", lambda real, x, **attrs: real(x + (x - x), **attrs)),
    ("wild value", "sum", "float32", spinning),
    ("narrow accumulator", "sum", "float16", stalling_total),
    ("early overflow", "norm", "float32", naive_norm),
    ("big integer", "max", "int64", lambda real, x, **attrs: real(x.double(), **attrs)),
]


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("remx.core.settings.compile", False)
    monkeypatch.setattr(probes, "_CPU_SECONDS", 0.5)


@pytest.mark.parametrize(("kind", "name", "dtype", "faulty"), FAULTS)
def test_a_fault_in_the_maths(plant, kind, name, dtype, faulty):
    assert not problems(name, dtype, kind)
    real = lookup(name).compute
    plant(name, compute=lambda *x, **attrs: faulty(real, *x, **attrs), widen=False)
    assert problems(name, dtype, kind)


def test_an_axis_that_is_wrapped_instead_of_checked(plant):
    def wrapped(data, *, axis, **_):
        return data.softmax(axis % max(data.ndim, 1))

    assert not problems("softmax", "float32", "unchecked attribute")
    compute = lambda data, length=None, **attrs: wrapped(data, **attrs)  # noqa: E731
    plant(
        "softmax",
        compute=compute,
        shape_rule=lambda inputs, outputs, _: outputs[0].unify(inputs[0]),
    )
    assert any("axis is accepted" in line for line in problems("softmax", "float32", "unchecked attribute"))


def test_a_target_that_is_cleared_before_its_input_is_read(monkeypatch):
    def clearing(op, inputs, attrs, targets):
        targets[0]._tensor.zero_()
        invoke.invoke_into(op, inputs, attrs, targets)

    assert not problems("softmax", "float32", "overlap")
    monkeypatch.setattr("mxnet.ndarray.register.invoke_into", clearing)
    assert problems("softmax", "float32", "overlap")


def test_a_gradient_that_needs_the_others_to_be_wanted(monkeypatch):
    real = invoke.tape.attach

    def forgetful(pullback, inputs, *rest):
        lone = any(array._source is None for array in inputs)
        real(invoke.Linear(lambda head: [None] * len(inputs)) if lone else pullback, inputs, *rest)

    assert not problems("dot", "float32", "lone gradient")
    monkeypatch.setattr(invoke.tape, "attach", forgetful)
    assert problems("dot", "float32", "lone gradient")


def test_every_exemption_names_an_operator():
    assert {
        name for reasons in EXEMPTIONS.values() for names in reasons.values() for name in names
    } <= OPERATORS.keys()
