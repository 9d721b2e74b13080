import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import contrib, rnn

PARTS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
BIASED = {"i2h_bias_initializer": "normal", "h2h_bias_initializer": mx.init.Uniform(1)}


def elman(i2h, h2h, states):
    return [np.tanh(i2h + h2h)]


def lstm(i2h, h2h, states):
    write, forget, candidate, read = np.split(i2h + h2h, 4, axis=1)
    memory = expit(forget) * states[1] + expit(write) * np.tanh(candidate)
    return [expit(read) * np.tanh(memory), memory]


def gru(i2h, h2h, states):
    (reset, keep, _), new, old = (
        np.split(expit(i2h + h2h), 3, axis=1),
        *(np.split(x, 3, 1)[2] for x in (i2h, h2h)),
    )
    return [(1 - keep) * np.tanh(new + reset * old) + keep * states[0]]


def by_hand(update, cell, steps):
    """The outputs and last states for steps of shape (T, N, C), from zero states."""
    i2h, h2h, i2h_bias, h2h_bias = (getattr(cell, part).data().asnumpy() for part in PARTS)
    i2h, h2h = (weight.reshape(len(weight), -1) for weight in (i2h, h2h))
    states, outputs = [np.zeros((steps.shape[1], h2h.shape[1]))] * 2, []
    for step in steps:
        states = update(step @ i2h.T + i2h_bias, states[0] @ h2h.T + h2h_bias, states)
        outputs.append(states[0])
    return np.stack(outputs), states


def close(actual, expected):
    assert_allclose(
        actual.asnumpy(), expected.asnumpy() if isinstance(expected, nd.NDArray) else expected, atol=1e-5
    )


@pytest.mark.parametrize(("kind", "update"), [(rnn.RNNCell, elman), (rnn.LSTMCell, lstm), (rnn.GRUCell, gru)])
def test_cells(prepared, draw, kind, update):
    cell, x = prepared(kind(4, **BIASED)), draw(3, 2, 5)
    outputs, states = cell.unroll(3, nd.array(x), layout="TNC", merge_outputs=True)
    expected, expected_states = by_hand(update, cell, x)
    close(outputs, expected)
    for state, wanted in zip(states, expected_states, strict=True):
        close(state, wanted)


@pytest.mark.parametrize(("name", "update"), [("RNN", elman), ("LSTM", lstm), ("GRU", gru)])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolutional_cells_on_one_pixel_are_the_dense_ones(draw, name, update, rank):
    pixel, x = (1,) * rank, draw(3, 2, 5)
    cell = getattr(contrib.rnn, f"Conv{rank}D{name}Cell")((5, *pixel), 4, 1, 1, **BIASED)
    cell.initialize(mx.init.Normal(0.5))
    outputs, _ = cell.unroll(3, nd.array(x.reshape(3, 2, 5, *pixel)), layout="TNC", merge_outputs=True)
    close(outputs.reshape((3, 2, 4)), by_hand(update, cell, x)[0])


def test_convolutional_state_shape():
    cell = contrib.rnn.Conv2DLSTMCell(
        (2, 9, 8), 3, i2h_kernel=3, h2h_kernel=3, i2h_dilate=(2, 1), h2h_dilate=2
    )
    cell.initialize()
    output, states = cell(nd.ones((1, 2, 9, 8)), cell.begin_state(1))
    assert output.shape == states[1].shape == (1, 3, 5, 6)


def test_projected_cell(prepared, draw):
    cell, x = prepared(contrib.rnn.LSTMPCell(4, 2)), draw(3, 5)
    output, states = cell(nd.array(x), cell.begin_state(3))
    hidden, memory = lstm(x @ cell.i2h_weight.data().asnumpy().T, 0, [0, 0])
    close(output, hidden @ cell.h2r_weight.data().asnumpy().T)
    close(states[1], memory)


def test_symbolic_names():
    outputs, _ = rnn.LSTMCell(4, prefix="r_").unroll(2, [mx.sym.var("a"), mx.sym.var("b")])
    assert mx.sym.Group(outputs).list_outputs() == ["r_t0_out_output", "r_t1_out_output"]


class Unrolled(gluon.HybridBlock):
    def __init__(self, cell, length):
        super().__init__()
        self.cell, self.length = cell, length

    def hybrid_forward(self, F, x, lengths):
        return self.cell.unroll(self.length, x, merge_outputs=True, valid_length=lengths)


def test_padding_is_invisible_to_a_stack_of_both_directions(prepared, draw):
    stack = rnn.HybridSequentialRNNCell()
    stack.add(rnn.ResidualCell(rnn.BidirectionalCell(rnn.GRUCell(2), rnn.LSTMCell(2))))
    stack.add(rnn.DropoutCell(0.5))
    net, x = prepared(Unrolled(stack, 3)), nd.array(draw(2, 3, 4))
    outputs, states = net(x, nd.array([3, 2]))
    alone, states_alone = stack.unroll(2, x[1:, :2], merge_outputs=True)
    close(outputs[1:, :2], alone)
    assert not outputs[1, 2].asnumpy().any()
    for state, wanted in zip(states, states_alone, strict=True):
        close(state[1:], wanted)


@pytest.mark.parametrize("kind", [rnn.SequentialRNNCell, rnn.HybridSequentialRNNCell])
def test_a_stack_steps_through_its_cells(prepared, draw, kind):
    stack, x = kind(), draw(1, 2, 3)
    stack.add(rnn.LSTMCell(3))
    stack.add(rnn.ResidualCell(rnn.RNNCell(3)))
    output, states = prepared(stack)(nd.array(x[0]), stack.begin_state(batch_size=2))
    lower, _ = by_hand(lstm, stack[0], x)
    close(output, (lower + by_hand(elman, stack[1].base_cell, lower)[0])[0])
    assert len(states) == 3


def test_zoneout_repeats_the_previous_output(prepared, draw):
    cell, x = prepared(rnn.ZoneoutCell(rnn.RNNCell(200), zoneout_outputs=0.5)), draw(2, 1, 3)
    with autograd.train_mode():
        first, second = (y.asnumpy() for y in cell.unroll(2, nd.array(x), layout="TNC")[0])
    renewed = np.isclose(second, by_hand(elman, cell.base_cell, x)[0][1], atol=1e-5)
    assert 0.3 < renewed.mean() < 0.7
    assert_array_equal(second[~renewed], first[~renewed])


@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_keeps_its_mask_for_one_sequence(prepared, draw, drop_states):
    cell = prepared(contrib.rnn.VariationalDropoutCell(rnn.RNNCell(64), 0.1, drop_states, drop_outputs=0.5))
    x = nd.array(draw(1, 3, 8))
    with autograd.train_mode():
        first, second = (cell.unroll(3, x, merge_outputs=True)[0].asnumpy()[0] == 0 for _ in range(2))
    assert (first == first[0]).all()
    assert (first != second).any()


def test_a_mask_survives_inside_another_modifier(prepared):
    cell = prepared(rnn.ResidualCell(contrib.rnn.VariationalDropoutCell(rnn.RNNCell(64), drop_outputs=0.5)))
    x, states = nd.ones((1, 64)), cell.begin_state(batch_size=1)
    with autograd.train_mode():
        first, second = (cell(x, states)[0].asnumpy() for _ in range(2))
    assert (first == 1).any()
    assert_array_equal(first, second)


def test_dynamic_unroll_equals_unroll(draw):
    cell, x, lengths = rnn.LSTMCell(4), nd.array(draw(2, 3, 5)), nd.array([1, 3])
    cell.initialize(mx.init.Normal(0.5))
    expected, expected_states = cell.unroll(3, x, merge_outputs=True, valid_length=lengths)
    outputs, states = contrib.rnn.rnn_cell.dynamic_unroll(
        cell, x, cell.begin_state(2), layout="NTC", valid_length=lengths
    )
    for actual, wanted in zip([outputs, *states], [expected, *expected_states], strict=True):
        close(actual, wanted)


@pytest.mark.parametrize("kind", [rnn.RNN, rnn.LSTM, rnn.GRU])
def test_fused_layers_equal_their_cells(prepared, draw, kind):
    layer, x = prepared(kind(3, 2, layout="NTC", bidirectional=True, **BIASED)), nd.array(draw(2, 4, 5))
    outputs = layer(x)
    expected, expected_states = layer._unfuse().unroll(4, x, merge_outputs=True)
    close(outputs, expected)
    again, states = layer(x, layer.begin_state(2))
    close(again, expected)
    close(states[0], nd.stack(*expected_states[:: len(states)]))


def test_a_fused_layer_finds_its_batch_size_inside_a_graph(draw):
    net, x = gluon.nn.HybridSequential(), draw(3, 2, 5)
    net.add(rnn.GRU(4, input_size=5))
    net.initialize(mx.init.Normal(0.5))
    net.hybridize()
    close(net(nd.array(x)), by_hand(gru, net[0]._unfuse()[0], x)[0])
    assert next(iter(net._collect_params_with_prefix())) == "0._unfused.0.i2h_weight"


def test_a_fused_layer_in_numpy_mode(numpy_mode, prepared, draw):
    layer, x = prepared(rnn.LSTM(4)), draw(3, 2, 5)
    outputs, states = layer(mx.np.array(x), layer.begin_state(batch_size=2))
    assert {type(item) for item in (outputs, *states)} == {mx.np.ndarray}
    close(outputs, by_hand(lstm, layer._unfuse()[0], x)[0])


def test_misuse_is_named():
    x = nd.ones((3, 2, 5))
    with pytest.raises(ValueError, match=r"\(1, 2, 4\).*\(1, 7, 4\)"):
        rnn.GRU(4)(x, nd.ones((1, 7, 4)))
    with pytest.raises(ValueError, match="use_sequence_length"):
        rnn.GRU(4)(x, sequence_length=nd.ones(2))
    with pytest.raises(AssertionError, match="layout 'ntc'"):
        rnn.GRUCell(4).unroll(2, x, layout="ntc")
    with pytest.raises(AssertionError, match="num_layers"):
        rnn.GRU(4, 0)
    with pytest.raises(AssertionError, match="Expected 4 steps"):
        rnn.GRUCell(4).unroll(4, x)
    with pytest.raises(AssertionError, match="wrapped in a modifier"):
        rnn.ResidualCell(rnn.GRUCell(4)).base_cell.begin_state(2)
    with pytest.raises(NotImplementedError, match="unroll"):
        rnn.BidirectionalCell(rnn.GRUCell(4), rnn.GRUCell(4))(x[0], [])
