"""What the cases cannot say about random draws: the wrappers, seeding, and behaviour across calls."""

import numpy as np
import pytest
import torch

import mxnet as mx


def test_a_seed_repeats_the_draws_and_leaves_torch_alone():
    before = torch.get_rng_state()
    draws = []
    for seed in (1, 1, 2):
        mx.random.seed(seed)
        draws.append([mx.random.gamma(2, shape=8).asnumpy(), mx.random.randint(0, 10**9, 8).asnumpy()])
    np.testing.assert_array_equal(draws[0], draws[1])
    assert (np.array(draws[0]) != draws[2]).all()
    assert torch.equal(torch.get_rng_state(), before)


def test_shapes_come_from_the_arguments_the_parameters_or_out():
    ones = mx.nd.ones((2, 3))
    assert mx.nd.random.uniform().shape == (1,)
    assert mx.nd.random.randn(2, 3, loc=5).shape == (2, 3)
    assert mx.nd.random.normal(ones, ones, shape=4).shape == (2, 3, 4)
    out = mx.nd.zeros((4, 2), dtype="float64")
    assert mx.nd.random.uniform(1, 2, out=out) is out
    assert (out.asnumpy() >= 1).all()


def test_a_symbol_takes_its_shape_from_the_graph():
    total = mx.sym.var("x") + mx.sym.random.uniform(2, 3)
    (result,) = total.eval(x=mx.nd.zeros((2, 5)))
    assert result.shape == (2, 5)
    assert len(np.unique(result.asnumpy())) > 5


def test_exponential_takes_the_mean():
    for scale in (4, mx.nd.array([4])):
        assert mx.nd.random.exponential(scale, 10000).asnumpy().mean() == pytest.approx(4, abs=0.3)


def test_parameters_of_the_wrong_kind_are_refused():
    with pytest.raises(AssertionError, match="one kind"):
        mx.nd.random.uniform(mx.nd.zeros(2), 1)
    with pytest.raises(ValueError, match="numbers or NDArrays"):
        mx.nd.random.uniform("0", 1)
    with pytest.raises(mx.MXNetError, match="scale must be positive"):
        mx.nd.random.exponential(0)


@pytest.mark.parametrize("name", ["left_right", "top_bottom"])
def test_random_flips_flip_half_the_time(name):
    image = mx.nd.array([[[0], [1]], [[1], [1]]])
    flips = sum(getattr(mx.nd.image, f"random_flip_{name}")(image).asnumpy()[0, 0, 0] for _ in range(400))
    assert 135 < flips < 265


def test_random_factors_cover_their_range():
    pixel = mx.nd.ones((1, 1, 1))
    factors = [mx.nd.image.random_brightness(pixel, 2, 3).asnumpy().item() for _ in range(300)]
    assert 2 <= min(factors) < 2.1 and 2.9 < max(factors) <= 3


def test_random_crops_reach_every_place():
    image = mx.nd.array(np.arange(9).reshape(3, 3, 1))
    corners = {mx.nd.image.random_crop(image, width=2, height=2).asnumpy()[0, 0, 0] for _ in range(100)}
    assert corners == {0, 1, 3, 4}


def test_an_array_of_rates_may_reach_both_ends_of_its_range():
    assert not mx.nd.random.exponential(mx.nd.zeros(2), 9).asnumpy().any()
    assert (mx.nd.sample_exponential(mx.nd.zeros(2), shape=9).asnumpy() == np.inf).all()


def test_numpy_uniform_takes_its_ends_in_either_order():
    drawn = mx.np.random.uniform(3, 1, 2000).asnumpy()
    assert 1 < drawn.min() < 1.1 and 2.9 < drawn.max() <= 3
