import pickle

import numpy as np
import pytest

import mxnet as mx
from mxnet import init


def filled(initializer, shape, name="layer_weight", dtype="float32", **attrs):
    array = mx.nd.full(shape, 9, dtype=dtype)
    initializer(init.InitDesc(name, attrs), array)
    return array.asnumpy()


@pytest.mark.parametrize(
    ("initializer", "deviation", "bound"),
    [
        (init.Uniform(), 0.07 / 3**0.5, 0.07),
        (init.Normal(2), 2, None),
        (init.Xavier(), 0.05, 0.0075**0.5),
        (init.Xavier("gaussian", "in", 2), 0.1, None),
        (init.Xavier("gaussian", "out", 6), 0.1, None),
        (init.MSRAPrelu("in", slope=1), 0.005**0.5, None),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_random_initializers_have_their_spread(initializer, deviation, bound, dtype):
    values = filled(initializer, (150, 50, 2, 2), dtype=dtype).astype(float)
    assert values.std() == pytest.approx(deviation, rel=0.03)
    assert abs(values.mean()) < 0.04 * deviation
    peak = np.abs(values).max()
    assert peak > 3 * deviation if bound is None else peak == pytest.approx(bound, rel=2e-3)


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3)])
@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_orthogonal(shape, kind):
    matrix = filled(init.Orthogonal(2, kind), shape).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], [2, 2, 2], rtol=1e-5)


def test_the_seed_of_mxnet_alone_repeats_an_initializer():
    runs = []
    for _ in range(2):
        mx.random.seed(1)
        runs.append(filled(init.Orthogonal(), (3, 3)))
    np.testing.assert_array_equal(*runs)


def test_fixed_patterns():
    tent = [0.25, 0.75, 0.75, 0.25]
    np.testing.assert_array_equal(filled(init.Bilinear(), (2, 1, 4, 4))[1, 0], np.outer(tent, tent))
    assert filled(init.LSTMBias(2), (8,)).tolist() == [0, 0, 2, 2, 0, 0, 0, 0]
    for value in ([1, 2], np.array([1, 2]), mx.nd.array([1, 2])):
        assert filled(init.create(init.Constant(value).dumps()), (2, 2)).tolist() == [[1, 2], [1, 2]]


def test_fused_rnn_has_weights_first_and_then_biases():
    values = filled(init.FusedRNN(init.Constant(3), 1, 1, "lstm", forget_bias=5), (4 * (2 + 1 + 2),))
    assert values.tolist() == [3] * 12 + [0, 5, 0, 0] * 2
    with pytest.raises(AssertionError, match="fits no input size"):
        filled(init.FusedRNN("zeros", 1, 1, "lstm"), (21,))


def test_the_name_and_the_attribute_choose_the_pattern():
    endings = {"weight": 3, "bias": 0, "gamma": 1, "beta": 0, "moving_var": 1}
    assert {key: filled(init.Constant(3), (1,), f"a_{key}")[0] for key in endings} == endings
    assert filled(init.Zero(), (1,), "a_bias", __init__=init.Constant(4).dumps())[0] == 4
    with pytest.raises(ValueError, match="a_thing"):
        filled(init.Zero(), (1,), "a_thing")
    init.Zero()("stn_loc_bias", transform := mx.nd.zeros(6))
    assert transform.asnumpy().tolist() == [1, 0, 0, 0, 1, 0]


def test_load_and_mixed(tmp_path):
    mx.nd.save(tmp_path / "saved", {"arg:a_weight": mx.nd.array([1, 2])})
    loader = init.Load(tmp_path / "saved", init.Mixed(["b", "c"], [init.One(), init.Constant(5)]))
    assert [filled(loader, (2,), f"{name}_weight").tolist() for name in "abc"] == [[1, 2], [1, 1], [5, 5]]
    with pytest.raises(ValueError, match="no pattern matches d_weight"):
        filled(loader, (2,), "d_weight")
    with pytest.raises(AssertionError, match=r"a_weight has shape \(3,\)"):
        filled(loader, (3,), "a_weight")


def test_bad_arguments():
    with pytest.raises(ValueError, match="rnd_type"):
        init.Xavier("normal")
    with pytest.raises(ValueError, match="layer_weight has shape"):
        filled(init.Xavier(), (3,))


def test_pickles_name_the_module_that_mxnet_has():
    assert b"cmxnet.initializer\nXavier" in pickle.dumps(init.Xavier(), protocol=2)
