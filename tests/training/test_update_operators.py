"""What the operators' cases cannot express: writing in place, and lazy steps."""

import numpy as np
import pytest
import torch

import mxnet as mx
from mxnet.ndarray import _update_steps
from remx.core import sparse
from remx.registry import lookup
from remx.registry.storage import Call, choose

ROWS = [1, 3]
LAZY = [
    ("sgd_update", 0, {"wd": 0.5}),
    ("sgd_mom_update", 1, {"wd": 0.5, "momentum": 0.5}),
    ("adam_update", 2, {"wd": 0.5}),
    ("ftrl_update", 2, {}),
    ("_sparse_adagrad_update", 1, {}),
]


def row_gradient(dtype=torch.float32):
    return sparse.SparseTensor(
        "row_sparse", (5, 2), torch.tensor([[1, -2], [0.5, 3]]).to(dtype), torch.tensor(ROWS)
    )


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


def test_the_contrib_steps_agree_with_one_another():
    def state():
        return [mx.nd.array(values) for values in ([1, -2], [4, 2], [0, 0], [0, 0], [1, -2])]

    def listed(arrays):
        return [[array] for array in arrays]

    steps, lists = _update_steps, {"lrs": [0.5], "wds": [0.25]}
    adamw = [
        steps.adamw_update(*state()[:4], 0.5, 0.5, 2, beta2=0.99, wd=0.25),
        steps.mp_adamw_update(*state(), mx.nd.array([0.5]), 0.5, 2, beta2=0.99, wd=0.25),
        steps.multi_adamw_update(*listed(state()[:4]), 0.5, etas=[2], beta2=0.99, **lists),
        steps.multi_mp_adamw_update(*listed(state()), 0.5, etas=[2], beta2=0.99, **lists),
    ]
    np.testing.assert_allclose([weight.asnumpy() for weight in adamw], [[-0.5, -2]] * 4, rtol=1e-5)
    lamb = [
        steps.multi_lamb_update(*listed(state()[:4]), [1], **lists),
        steps.multi_mp_lamb_update(*listed(state()), [1], **lists),
    ]
    direction = np.array([1.25, 0.5])
    expected = [1, -2] - 0.5 * 5**0.5 * direction / np.linalg.norm(direction)
    np.testing.assert_allclose([weight.asnumpy() for weight in lamb], [expected] * 2, rtol=1e-5)


def lazy_step(op, inputs, in_place=True, **attrs):
    """The new weight and states, or None if the call is not lazy."""
    attrs = op.parse(attrs)
    form, stypes = choose(op, list(map(sparse.stype_of, inputs)), attrs)
    return form and form.compute(*inputs, Call(op, attrs, stypes, mx.cpu(), False, in_place))


@pytest.mark.parametrize(("name", "states", "options"), LAZY)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_lazy_step_is_the_dense_step_on_the_stored_rows(name, states, options, dtype):
    op, gradient = lookup(name), row_gradient(dtype)
    before = [torch.linspace(0.5, 2 + n, 10).reshape(5, 2).to(dtype) for n in range(1 + states)]
    for state in before[1:]:
        state[1] = 0
    weight, *rest = (sparse.convert(array, "row_sparse") for array in before)
    results = lazy_step(op, [weight, gradient, *rest], lr=0.25, **options)

    full = [array.to(torch.float64) for array in (before[0], gradient.to_dense(), *before[1:])]
    for got, old, stepped in zip(results, before, op(*full, lr=0.25, **options), strict=True):
        old[ROWS] = stepped[ROWS].to(dtype)
        torch.testing.assert_close(got.to_dense(), old)


def test_a_lazy_step_writes_to_the_weight_only_if_that_is_out():
    op, weight, gradient = lookup("sgd_update"), torch.ones(5, 2), row_gradient()
    (copy,) = lazy_step(op, [weight, gradient], in_place=False, lr=1)
    assert weight.eq(1).all()
    assert lazy_step(op, [weight, gradient], lr=1)[0] is weight
    torch.testing.assert_close([weight, copy], [1 - gradient.to_dense()] * 2)


def test_which_steps_are_not_lazy():
    op, gradient = lookup("sgd_mom_update"), row_gradient()
    weight, mom = torch.ones(2, 5, 2)
    assert lazy_step(op, [weight, gradient, mom], lr=1)
    assert not lazy_step(op, [weight, gradient, mom], lr=1, lazy_update=False)
    assert not lazy_step(op, [weight, gradient, gradient], lr=1)
    assert not lazy_step(op, [weight, gradient.to_dense(), mom], lr=1)
