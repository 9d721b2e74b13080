"""`remx check` catches each kind of bug that MXNet has had, and names the path that has it."""

import shlex

import pytest
import torch

from remx.cli import main
from remx.graph.passes import pointwise
from remx.registry import lookup
from remx.runtime import tape
from remx.scalar import expr, functions


@pytest.fixture
def failures(capsys):
    """The failure lines of `remx check`, which must fail, and fail again by the command that it prints."""

    def run(*arguments):
        assert main(["check", *arguments]) == 1
        lines = capsys.readouterr().out.splitlines()
        (command,) = (
            line.partition("repeat the first with: ")[2] for line in lines if "repeat the first" in line
        )
        found = [line for line in lines if "] sample " in line]
        assert main(shlex.split(command)[1:]) == 1
        assert found[0] in capsys.readouterr().out
        return found

    return run


@pytest.mark.parametrize("name", ["log_sigmoid", "softrelu", "FullyConnected", "SoftmaxActivation", "exp"])
def test_the_operators_pass_without_a_planted_bug(name, capsys):
    assert main(["check", name, "--dtype", "float32", "--dtype", "float16"]) == 0
    assert "1 of 1 operators agree" in capsys.readouterr().out


def test_a_gradient_that_is_wrong_only_for_0d(plant, failures):
    plant("Cast", gradient_rule=lambda grad, data, out, attrs: grad if data.ndim else -grad)
    assert all("gradient" in line and "((), " in line for line in failures("Cast", "--dtype", "float32"))


def test_overflow_only_when_fused(monkeypatch, failures):
    # MXNet kept a second softrelu for fused code, and wrote it the naive way.
    bound = pointwise._bound

    def with_a_second_formula(call, signature):
        value, *gradients = bound(call, signature)
        naive = functions.log1p(functions.exp(expr.variable(0)))
        return [naive if signature.name == "softrelu" else value, *gradients]

    monkeypatch.setattr(pointwise, "_bound", with_a_second_formula)
    assert main(["check", "softrelu", "--dtype", "float32", "--path", "eager"]) == 0
    assert "it is inf, expected 89" in failures("softrelu", "--dtype", "float32", "--path", "fused")[0]


def test_float16_accumulation(plant, failures):
    def summed_in_place(data, weight, bias, *, flatten, **_):
        rows = data.reshape(len(data), weight.shape[1]) if flatten else data
        total = 0 if bias is None else bias
        for products in (rows[..., None, :] * weight).unbind(-1):
            total = total + products
        return total

    plant("FullyConnected", compute=summed_in_place, widen=False)
    assert any(
        "(1, 3000)" in line for line in failures("FullyConnected", "--dtype", "float16", "--path", "eager")
    )
    assert main(["check", "FullyConnected", "--dtype", "float64", "--path", "eager"]) == 0


def test_state_left_over_from_a_call_with_another_shape(plant, failures):
    real, last = lookup("FullyConnected").compute, {}

    def remembering(data, weight, bias, **attrs):
        last["rows"] = len(data)
        return real(data, weight, bias, **attrs)

    def gradient(grad, data, weight, bias, out, attrs):
        # Only as many rows as the latest forward pass had, as with a descriptor that calls share.
        grad = grad * (torch.arange(len(grad)) < last["rows"]).reshape(-1, *[1] * (grad.ndim - 1))
        rows, heads = data.reshape(-1, weight.shape[1]), grad.reshape(-1, len(weight))
        return heads @ weight, heads.T @ rows, heads.sum(0)

    plant("FullyConnected", compute=remembering, gradient_rule=gradient)
    assert all("gradient" in line for line in failures("FullyConnected", "--dtype", "float32"))


def test_add_treated_as_write(monkeypatch, failures):
    store = tape.store
    monkeypatch.setattr(tape, "store", lambda target, value, add=False: store(target, value))
    assert all("gradient, add" in line for line in failures("exp", "--dtype", "float32"))


def test_an_output_that_shares_its_inputs_memory(monkeypatch, failures):
    monkeypatch.setattr("remx.registry.signature.shares_memory", lambda *_: False)
    assert "afterwards" in failures("_copy", "--dtype", "float32", "--path", "eager")[0]


def test_an_unknown_operator_is_a_usage_error(capsys):
    assert main(["check", "softrelo"]) == 2
    assert "did you mean 'softrelu'" in capsys.readouterr().err
