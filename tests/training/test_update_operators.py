"""What the operators' cases cannot express: writing in place, and lazy steps."""

import numpy as np
import pytest
import torch

import mxnet as mx
from remx.core import sparse
from remx.ops.optimizer import lazy
from remx.registry import lookup

ROWS = [1, 3]
LAZY = [
    ("sgd_update", 0, {"wd": 0.5}),
    ("sgd_mom_update", 1, {"wd": 0.5, "momentum": 0.5}),
    ("adam_update", 2, {"wd": 0.5}),
    ("ftrl_update", 2, {}),
    ("_sparse_adagrad_update", 1, {}),
]


def row_gradient(dtype=torch.float32):
    return sparse.SparseTensor("row_sparse", (5, 2), torch.rand(2, 2).to(dtype), torch.tensor(ROWS))


def test_several_weights_and_states_change_in_place():
    weights, momenta = [mx.nd.ones(2), mx.nd.full(3, 2)], [mx.nd.ones(2), mx.nd.ones(3)]
    arrays = [array for weight, mom in zip(weights, momenta) for array in (weight, weight * 2, mom)]
    rates = [np.float64(0.25), np.float32(0.5)]
    mx.nd.multi_sgd_mom_update(*arrays, out=weights, num_weights=2, lrs=rates, wds=[0, 0], momentum=0.25)
    assert [array.asnumpy()[0] for array in weights + momenta] == [0.75, 0.25, -0.25, -1.75]


def test_reset_arrays():
    arrays = [mx.nd.array([1, np.nan]), mx.nd.ones((2, 2), dtype="float16")]
    assert mx.nd.reset_arrays(*arrays, num_arrays=2) == []
    assert [array.asnumpy().tolist() for array in arrays] == [[0, 0], [[0, 0], [0, 0]]]


def test_centered_rmsprop_survives_a_steady_gradient():
    gradient = mx.nd.array(np.linspace(100, 200, 50))
    weight, *states = (mx.nd.zeros(50) for _ in range(4))
    for _ in range(40):
        mx.nd.rmspropalex_update(weight, gradient, *states, out=weight, lr=1e-9, gamma1=0.3)
    assert (weight.asnumpy() < 0).all()


@pytest.mark.parametrize(("name", "states", "options"), LAZY)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_lazy_step_is_the_dense_step_on_the_stored_rows(name, states, options, dtype):
    op, gradient = lookup(name), row_gradient(dtype)
    attrs = op.parse({"lr": 0.25, **options})
    before = [torch.rand(5, 2).to(dtype) + 0.5 for _ in range(1 + states)]
    for state in before[1:]:
        state[1] = 0
    weight, *rest = (sparse.convert(array, "row_sparse") for array in before)
    assert lazy.is_lazy(op, attrs, [weight, gradient, *rest])
    new_weight, _, *new_states = lazy.step_rows(op, attrs, [weight, gradient, *rest])

    full = [array.to(torch.float64) for array in (before[0], gradient.to_dense(), *before[1:])]
    for got, old, stepped in zip([new_weight, *new_states], before, op(*full, **vars(attrs)), strict=True):
        old[ROWS] = stepped[ROWS].to(dtype)
        torch.testing.assert_close(got.to_dense(), old)


def test_a_lazy_step_writes_into_the_memory_it_was_given():
    op, weight, gradient = lookup("sgd_update"), torch.ones(5, 2), row_gradient()
    assert lazy.step_rows(op, op.parse({"lr": 1}), [weight, gradient])[0] is weight
    torch.testing.assert_close(weight, 1 - gradient.to_dense())


def test_which_steps_are_not_lazy():
    op, weight, gradient = lookup("sgd_mom_update"), torch.ones(5, 2), row_gradient()
    assert lazy.is_lazy(op, op.parse({"lr": 1}), [weight, gradient, weight])
    assert not lazy.is_lazy(op, op.parse({"lr": 1, "lazy_update": False}), [weight, gradient, weight])
    assert not lazy.is_lazy(op, op.parse({"lr": 1}), [weight, gradient, gradient])
    assert not lazy.is_lazy(op, op.parse({"lr": 1}), [weight, weight, weight])
