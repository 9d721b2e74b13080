"""What the cases of the tensor operators cannot say: partial inference, names, views, odd gradients."""

import numpy as np
import pytest

import mxnet as mx
from mxnet import nd, sym

a, b, c = map(sym.var, "abc")


def inferred(symbol, **shapes):
    arguments, outputs, _ = symbol.infer_shape_partial(**shapes)
    return dict(zip(symbol.list_arguments(), arguments)) | {"out": outputs[0]}


def gradient(function, values):
    x = nd.array(values, dtype="float64")
    x.attach_grad()
    with mx.autograd.record():
        y = function(x)
    y.backward()
    return x.grad.asnumpy()


@pytest.mark.parametrize(
    ("symbol", "given", "out", "found"),
    [
        (sym.reshape(a, shape=(-1, 6)), {"a": (0, 2, 3)}, (4, 6), (4, 2, 3)),
        (sym.flatten(a), {"a": (0, 2, 3)}, (4, 6), (4, 2, 3)),
        (sym.expand_dims(a, axis=1), {}, (4, 1, 2), (4, 2)),
        (sym.transpose(a, axes=(1, 2, 0)), {}, (2, 3, 4), (4, 2, 3)),
        (sym.swapaxes(a, 0, 1), {"a": (0, 3)}, (3, 5), (5, 3)),
        (sym.concat(a, b), {"b": (0, 2)}, (4, 5), (4, 3)),
        (sym._internal._rnn_param_concat(a, a, b, dim=0), {"b": (4,)}, (10,), (3,)),
        (sym.stack(a, b, axis=1), {}, (4, 2, 3), (4, 3)),
        (sym.split(a, 3)[0], {}, (4, 2), (4, 6)),
        (sym.split(a, 3, squeeze_axis=True)[1], {}, (4, 2), (4, 3, 2)),
        (sym.slice_axis(a, 1, 0, 2), {"a": (0, 5)}, (4, 2), (4, 5)),
        (sym.sum(a, axis=1), {"a": (0, 5, 0)}, (4, 2), (4, 5, 2)),
        (sym.Embedding(a, b, 9, 3), {"a": (0, 2)}, (4, 2, 3), (4, 2)),
        (sym.space_to_depth(a, 2), {}, (1, 8, 2, 3), (1, 2, 4, 6)),
        (sym.linalg.gemm2(a, b), {"b": (3, 5)}, (4, 5), (4, 3)),
        (sym.linalg.trsm(a, b), {"b": (3, 5)}, (3, 5), (3, 3)),
    ],
)
def test_input_shape_follows_from_the_output(symbol, given, out, found):
    assert inferred(sym.elemwise_add(symbol, c), c=out, **given)["a"] == found


def test_unknown_sizes_pass_through():
    assert inferred(sym.reshape(a, shape=(0, -3)), a=(0, 2, 3))["out"] == (0, 6)
    assert inferred(sym.batch_dot(a, b), a=(0, 2, 3), b=(4, 3, 5))["out"] == (4, 2, 5)
    assert inferred(sym.SequenceLast(a, b, use_sequence_length=True), a=(5, 4, 3))["b"] == (4,)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (sym._internal._ones(shape=(0,)), [1, 1, 1, 1]),
        (sym._internal._zeros_without_dtype(), [0, 0, 0, 0]),
        (sym._internal._arange(start=0.1, step=0.1, repeat=2, infer_range=True), [0.1, 0.1, 0.2, 0.2]),
    ],
)
def test_a_source_takes_its_size_from_the_graph(source, expected):
    (out,) = sym.elemwise_add(a, source).bind(mx.cpu(), {"a": nd.zeros(4)}).forward()
    np.testing.assert_allclose(out.asnumpy(), expected, rtol=1e-6)


def test_output_names():
    assert sym.split(a, 1, name="s").list_outputs() == ["s_output0"]
    assert sym.topk(a, name="t").list_outputs() == ["t_output"]
    assert sym.topk(a, ret_typ="both", name="t").list_outputs() == ["t_output0", "t_output1"]
    assert sym.linalg.det(a, name="d").list_outputs() == ["d_output0"]


def test_embedding_dtype_is_only_a_default():
    layer = sym.Embedding(a, b, 4, 2, dtype="float16")
    assert layer.infer_type(a="int32")[1] == [np.float16]
    assert layer.infer_type(a="int32", b="float64")[1] == [np.float64]


def test_the_reshape_method_aliases_and_the_function_copies():
    x = nd.zeros(4)
    nd.reshape(x, shape=(2, 2))[0] = 1
    x.reshape(2, 2)[1] = 2
    assert x.asnumpy().tolist() == [0, 0, 2, 2]


def test_set_value_fills_out():
    x = nd.zeros((2, 2), dtype="int32")
    nd._internal._set_value(src=7, out=x)
    assert x.asnumpy().tolist() == [[7, 7], [7, 7]]


@pytest.mark.parametrize("row", [(), (3,)])
def test_the_last_of_many_writes_to_a_place_counts(row):
    count = 100_000
    values = np.broadcast_to(np.arange(count), (*row, count)).T
    out = nd.scatter_nd(nd.array(values), nd.array([np.arange(count) % 2]), shape=(2, *row))
    np.testing.assert_array_equal(out.asnumpy(), values[-2:])


def test_equal_eigenvalues_have_a_gradient():
    np.testing.assert_allclose(gradient(lambda x: nd.linalg.syevd(x)[1], np.eye(3)), np.eye(3), atol=1e-12)


def test_determinant_gradient_in_a_partly_singular_batch():
    found = gradient(nd.linalg.det, [[[1, 2], [3, 4]], [[1, 2], [2, 4]]])
    np.testing.assert_allclose(found, [[[4, -3], [-2, 1]], [[4, -2], [-2, 1]]])


def test_symmetric_factorizations_read_one_triangle():
    lower = nd.array([[4, 99], [2, 10]])
    np.testing.assert_allclose(nd.linalg.potrf(lower).asnumpy(), [[2, 0], [1, 3]], rtol=1e-6)
    np.testing.assert_allclose(nd.linalg.syevd(lower)[1].asnumpy(), 7 + np.sqrt(13) * np.array([-1, 1]), 1e-6)


def test_allclose_is_always_0d():
    result = nd.contrib.allclose(nd.ones(2), nd.ones(2)).asnumpy()
    assert result.shape == () and result == 1


def test_a_histogram_edge_at_zero_is_exact():
    _, edges = nd._internal._histogram(nd.zeros(1, dtype="float64"), bin_cnt=6, range=(-2.5, 2.5))
    assert edges.asnumpy()[[0, 3, 6]].tolist() == [-2.5, 0, 2.5]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("count", "ends"), [(10, (0, 1)), (7, (-0.3, 0.1)), (700, (0.7, 1)), (9, (-6e4, 6e4))]
)
@pytest.mark.parametrize("copies", [1, 2000])
def test_a_histogram_counts_by_the_edges_that_it_returns(dtype, count, ends, copies):
    edges = nd.histogram(nd.zeros(1, dtype=dtype), count, ends)[1].asnumpy()
    near = np.concatenate([edges, np.nextafter(edges, edges + 999), np.nextafter(edges, edges - 999)])
    values = np.resize(near, max(len(near), 20 * copies))
    counts, _ = nd.histogram(nd.array(values, dtype=dtype), count, ends)
    # Widened, which is exact: with AVX-512, NumPy 2.4 missorts a long float16 array with many repeats.
    wanted, _ = np.histogram(values.astype("float64"), edges.astype("float64"))
    np.testing.assert_array_equal(counts.asnumpy(), wanted)


@pytest.mark.parametrize(
    "key",
    [
        lambda i: (i,),
        lambda i: (slice(None, None, -1), i % 3 - 3, slice(1), i % 2),
        lambda i: (1, None, i.reshape(-1, 2) % 3),
        lambda i: (i, ..., np.array([False, True])),
    ],
)
def test_the_last_of_many_assignments_to_a_place_counts(key):
    rising = np.arange(20_000)
    key = key(np.concatenate([rising[::2] // 2, rising[::-2] // 2]))
    expected = np.zeros((1 if isinstance(key[0], slice) else 10_000, 3, 2, 2), "float32")
    values = np.arange(expected[key].size, dtype="float32").reshape(expected[key].shape)
    expected[key] = values
    for _ in range(5):  # threads that race may happen to finish in order
        x = mx.np.zeros(expected.shape)
        x[key] = mx.np.array(values)
        np.testing.assert_array_equal(x.asnumpy(), expected)


@pytest.mark.parametrize(("name", "count", "attrs"), [("ftrl_update", 2, {}), ("ftml_update", 3, {"t": 1})])
def test_a_step_that_divides_by_its_rate_refuses_zero_and_keeps_its_states(name, count, attrs):
    states = [nd.ones(2) * 3 for _ in range(count)]
    with pytest.raises(mx.MXNetError, match="lr must not be 0"):
        getattr(nd, name)(nd.ones(2), nd.ones(2), *states, lr=0, **attrs)
    assert [state.asnumpy().tolist() for state in states] == [[3, 3]] * count
