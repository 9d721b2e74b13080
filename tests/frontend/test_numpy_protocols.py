"""Where `mx.np` meets NumPy: its protocols, the fallback, shared memory, and the switches."""

import json
import threading

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import autograd, gluon, np, npx, sym

VALUES = numpy.array([[0.5, 2, -1], [3, -4, 1.5]], "float32")


def variable():
    x = np.array(VALUES)
    x.attach_grad()
    return x


def test_numpys_functions_are_recorded_as_ours():
    x = variable()
    with autograd.record():
        y = numpy.sum(numpy.concatenate([x, numpy.flip(x, 0)]) * numpy.square(x)[0]) + numpy.trace(VALUES * x)
    y.backward()
    want = 2 * VALUES[[0, 0]] ** 2 + VALUES * numpy.eye(2, 3)
    want[0] += 4 * VALUES[0] * VALUES.sum(0)
    assert_allclose(x.grad.asnumpy(), want)


def test_what_we_lack_falls_back_and_says_so(caplog):
    x = np.array(VALUES, ctx=mx.cpu(1))
    for got, want in (
        (np.vander(x[0]), numpy.vander(VALUES[0])),
        (numpy.add.reduce(x, 1), VALUES.sum(1)),
        (numpy.concatenate([x, VALUES]), numpy.tile(VALUES, (2, 1))),
        (numpy.ravel(x, order="F"), VALUES.ravel("F")),
        (numpy.max(x, 0, initial=1), VALUES.max(0, initial=1)),
    ):
        assert (type(got), got.ctx) == (np.ndarray, mx.cpu(1))
        assert_array_equal(got.asnumpy(), want, strict=True)
    assert "np.vander falls back to NumPy" in caplog.text and "Falls back" in np.vander.__doc__
    assert numpy.fft.fft(x).dtype.kind == "c"


def test_a_fallback_keeps_what_it_writes():
    x, plain = np.zeros(3), numpy.ones(3)
    numpy.add.at(x, [0, 0], 1)
    assert np.nancumsum(x, out=x) is x and x.tolist() == [2, 2, 2]
    plain += x
    assert type(plain) is numpy.ndarray and plain.tolist() == [3, 3, 3]


def test_a_fallback_never_drops_a_gradient():
    x = variable()
    with autograd.record():
        for call in (np.cov, np.nanmax, numpy.add.reduce, lambda x: np.divmod(x, 2)):
            with pytest.raises(mx.MXNetError, match="cannot be recorded"):
                call(x * 2)
        assert np.count_nonzero(x) == 6 and np.nanmax(x.detach()) == 3
    with pytest.raises(TypeError, match="part of a graph"):
        np.cov(sym.var("x").as_np_ndarray())


def test_assignments_fill_a_buffer_while_recording():
    x = variable()
    with autograd.record():
        rows = np.zeros((2, 3))
        rows[0] = x[0]
        rows[1] = rows[0] * x[1]
        squares = rows * rows
        rows[rows < 0] = 0  # must not change what the gradient of `squares` reads
        total = squares.sum() + rows.sum()
    total.backward()
    a, b = VALUES
    assert_allclose(x.grad[1].asnumpy(), 2 * a * a * b + a * (a * b >= 0))
    assert_allclose(x.grad[0].asnumpy(), 2 * a * (1 + b * b) + (a >= 0) + b * (a * b >= 0))


def test_integers_carry_gradients_through_an_assignment():
    x = variable()
    with autograd.record():
        whole = np.zeros((3, 3), "int32")
        whole[1:] = x
    whole.backward()
    assert x.grad.tolist() == [[1, 1, 1], [1, 1, 1]]


def test_a_recorded_assignment_that_would_be_lost_is_refused():
    x = variable()
    with autograd.record():
        for target in (x, np.zeros((1, 3))[0], (x * 2)[0]):
            with pytest.raises(mx.MXNetError, match="Inplace"):
                target[0] = x[1, 1]


def test_masks_and_index_arrays_in_a_hybridized_block():
    class Picks(gluon.HybridBlock):
        def hybrid_forward(self, F, x, rows):
            return x[x > 0], x[rows], x[rows, rows], x[..., x.argmax(1)]

    block = Picks()
    block.hybridize()
    for values in (VALUES, -VALUES):
        wanted = Picks.hybrid_forward(None, numpy, values, [1, 1, 0])
        for got, want in zip(block(np.array(values), np.array([1, 1, 0], "int32")), wanted, strict=True):
            assert_array_equal(got.asnumpy(), want, strict=True)


def test_shared_memory():
    x = np.arange(6)
    assert np.shares_memory(x[:3], x[2:]) and not np.shares_memory(x[:3], x[3:])
    assert not np.shares_memory(x, x[::2]) and not np.shares_memory(x, x[2:2])
    numpy.from_dlpack(x)[0] = np.from_dlpack(x)[1] = npx.from_dlpack(npx.to_dlpack_for_write(x))[2] = 9
    assert x.tolist() == [9, 9, 9, 3, 4, 5]
    assert np.asarray(x) is x and not np.shares_memory(np.asarray(x, copy=True), x)
    with pytest.raises(ValueError, match="need a copy"):
        np.asarray(x, "int32", copy=False)


def test_the_default_dtype_belongs_to_the_thread():
    def defaults():
        whole = np.ones(2, "int32")
        made = (
            np.array([1]),
            np.zeros(1),
            np.full(1, 0.5),
            np.eye(1),
            np.linspace(0, 1),
            whole.mean(),
            whole.std(),
        )
        return {item.dtype.name for item in made}

    elsewhere = []
    with mx.util.np_default_dtype():
        assert defaults() == {"float64"} and np.arange(2).dtype == "int64"
        thread = threading.Thread(target=lambda: elsewhere.append(defaults()))
        thread.start()
        thread.join()
    assert elsewhere == [defaults()] == [{"float32"}]


def test_both_orders_of_positional_arguments():
    x = np.array(VALUES)
    assert (
        np.max(x, 0, True).shape == np.max(x, 0, None, True).shape == np.sum(x, 0, None, True).shape == (1, 3)
    )
    assert np.sort(x, 1, True)[0].tolist() == np.sort(x, 1, "stable")[0].tolist()[::-1] == [2, 0.5, -1]


def test_the_custom_operators_of_mxnets_graphs():
    x = variable()
    with autograd.record():
        y = mx.nd.Custom(x.as_nd_ndarray(), op_type="resize_fallback", new_shape=(2, 4))
    y.backward()
    assert_array_equal(y.asnumpy(), numpy.resize(VALUES, (2, 4)))
    assert x.grad.tolist() == [[2, 2, 1], [1, 1, 1]]
    places = mx.nd.Custom(mx.nd.array([5, 1], dtype="int64"), op_type="unravel_index_fallback", shape=(2, 3))
    assert places.asnumpy().tolist() == [[1, 0], [2, 1]]


def test_the_spellings_in_graphs_of_mxnet_2():
    ends = {"start_int": "-3", "stop_int": "3", "start_double": "0", "stop_double": "0", "value_type": "0"}
    steps = [
        ("_npi_linspace", ends | {"num": "3"}, []),
        ("Concat", {"dim": "None", "num_args": "2"}, [[0, 0, 0], [0, 0, 0]]),
        ("sort", {"is_ascend_s": "0"}, [[1, 0, 0]]),
    ]
    nodes = [{"op": op, "name": op, "attrs": attrs, "inputs": inputs} for op, attrs, inputs in steps]
    graph = {
        "nodes": nodes,
        "arg_nodes": [],
        "heads": [[2, 0, 0]],
        "attrs": {"mxnet_version": ["int", 20000]},
    }
    assert sym.load_json(json.dumps(graph)).eval()[0].asnumpy().tolist() == [3, 3, 0, 0, -3, -3]
