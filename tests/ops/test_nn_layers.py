"""What the cases of the neural network operators cannot say: names, inference, and the use of randomness."""

import numpy as np
import pytest

import mxnet as mx

LSTM = {"mode": "lstm", "state_size": 4, "num_layers": 2}


def layer(op, **attrs):
    return getattr(mx.sym, op)(mx.sym.var("data"), name="n", **attrs)


@pytest.mark.parametrize(
    ("op", "attrs", "data", "made", "outputs"),
    [
        (
            "Convolution",
            {"kernel": (3, 2), "num_filter": 6, "num_group": 2, "layout": "NHWC"},
            (1, 5, 5, 4),
            {"n_weight": (6, 3, 2, 2), "n_bias": (6,)},
            {"n_output": (1, 3, 4, 6)},
        ),
        (
            "Deconvolution",
            {"kernel": (4,), "stride": (2,), "pad": (1,), "num_filter": 6, "num_group": 2},
            (1, 4, 5),
            {"n_weight": (4, 3, 4)},
            {"n_output": (1, 6, 10)},
        ),
        (
            "BatchNorm",
            {"axis": -1, "output_mean_var": True},
            (2, 3, 4),
            {"n_gamma": (4,), "n_beta": (4,)},
            {"n_output": (2, 3, 4), "n_mean": (4,), "n_var": (4,)},
        ),
        (
            "GroupNorm",
            {"num_groups": 2, "output_mean_var": True},
            (3, 4, 5),
            {"n_gamma": (2,), "n_beta": (2,)},
            {"n_output": (3, 4, 5), "n_mean": (3, 2), "n_std": (3, 2)},
        ),
        ("SoftmaxOutput", {}, (2, 3), {"n_label": (2,)}, {"n_output": (2, 3)}),
        (
            "SoftmaxOutput",
            {"multi_output": True},
            (2, 3, 4, 5),
            {"n_label": (2, 20)},
            {"n_output": (2, 3, 4, 5)},
        ),
        ("LinearRegressionOutput", {}, (2, 1), {"n_label": (2,)}, {"n_output": (2, 1)}),
        ("make_loss", {}, (2,), {}, {"n_loss": (2,)}),
        (
            "UpSampling",
            {"scale": 3, "sample_type": "bilinear", "num_filter": 2},
            (1, 2, 4, 4),
            {"n_weight": (2, 1, 5, 5)},
            {"n_output": (1, 2, 12, 12)},
        ),
        (
            "RNN",
            {**LSTM, "projection_size": 3, "bidirectional": True, "state_outputs": True},
            (5, 2, 7),
            {"n_parameters": (784,), "n_state": (4, 2, 3), "n_state_cell": (4, 2, 4)},
            {"n_output": (5, 2, 6), "n_state_output": (4, 2, 3), "n_statecell_output": (4, 2, 4)},
        ),
    ],
)
def test_variables_and_outputs_get_their_names_and_shapes(op, attrs, data, made, outputs):
    symbol = layer(op, **attrs)
    arguments, results, _ = symbol.infer_shape(data=data)
    assert dict(zip(symbol.list_arguments(), arguments)) == {"data": data, **made}
    assert dict(zip(symbol.list_outputs(), results)) == outputs


def test_convolution_infers_its_data_from_its_output():
    total = layer("Convolution", kernel=(3, 3), num_filter=2) + mx.sym.var("other")
    assert total.infer_shape(data=(0, 5, 0, 0), other=(7, 2, 4, 6))[0][0] == (7, 5, 6, 8)


def test_batch_norm_keeps_float32_statistics_with_their_initializers():
    symbol = layer("BatchNorm")
    arguments, outputs, statistics = symbol.infer_type(data="float16")
    assert (arguments, outputs) == ([np.float16, np.float32, np.float32], [np.float16])
    assert statistics == [np.float32, np.float32]
    initializers = [symbol.attr_dict()[name]["__init__"] for name in symbol.list_auxiliary_states()]
    assert initializers == ['["zero", {}]', '["one", {}]']


def test_dropout_sends_the_gradient_through_its_own_mask():
    x = mx.nd.ones((50, 41))
    x.attach_grad()
    with mx.autograd.record():
        y, other = mx.nd.Dropout(x, p=0.75), mx.nd.Dropout(x, p=0.75)
    y.backward()
    assert np.unique(y.asnumpy()).tolist() == [0, 4]
    np.testing.assert_array_equal(x.grad.asnumpy(), y.asnumpy())
    assert not np.array_equal(y.asnumpy(), other.asnumpy())


@pytest.mark.parametrize("attrs", [{"kernel": (2, 2)}, {"global_pool": True}])
@pytest.mark.parametrize("channels", [1, 16])
def test_max_pooling_gives_the_gradient_to_the_first_of_a_tie(attrs, channels):
    x = mx.nd.ones((1, channels, 2, 2))
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.Pooling(x, **attrs)
    y.backward()
    assert x.grad.asnumpy().tolist() == [[[[1, 0], [0, 0]]] * channels]


@pytest.mark.parametrize("attrs", [{}, {"lstm_state_clip_min": -9, "lstm_state_clip_max": 9}])
def test_nan_beyond_the_sequence_length_reaches_no_output_or_gradient(attrs):
    x = mx.nd.array([1, 2, np.nan]).reshape(3, 1, 1)
    parameters, start = mx.nd.ones(16), mx.nd.zeros((1, 1, 1))
    parameters.attach_grad()
    attrs = {"mode": "lstm", "state_size": 1, "num_layers": 1, **attrs}
    with mx.autograd.record():
        short = mx.nd.RNN(x[:2], parameters, start, start, **attrs)
    short.backward()
    gradient = parameters.grad.asnumpy()
    with mx.autograd.record():
        padded = mx.nd.RNN(x, parameters, start, start, mx.nd.array([2]), use_sequence_length=True, **attrs)
    padded.backward()
    np.testing.assert_allclose(padded.asnumpy().ravel(), [*short.asnumpy().ravel(), 0], rtol=1e-5)
    np.testing.assert_allclose(parameters.grad.asnumpy(), gradient, rtol=1e-4, atol=1e-6)


def test_lstm_can_clip_nan_to_the_lower_bound():
    one = mx.nd.ones((1, 1, 1))
    clip = {"lstm_state_clip_min": -2, "lstm_state_clip_max": 3, "lstm_state_clip_nan": True}
    attrs = {"mode": "lstm", "state_size": 1, "num_layers": 1, "state_outputs": True}
    assert mx.nd.RNN(one, mx.nd.ones(16), one, one * np.nan, **attrs, **clip)[2].asscalar() == -2


def test_softmax_output_refuses_a_label_beyond_its_classes():
    data = mx.nd.ones((2, 3))
    data.attach_grad()
    with mx.autograd.record():
        out = mx.nd.SoftmaxOutput(data, mx.nd.array([0, 3]))
    with pytest.raises(mx.MXNetError, match="beyond the 3 classes"):
        out.backward()
