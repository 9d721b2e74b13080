"""Sparse operators on arrays that no machine could hold dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import autograd, nd

HUGE = 10**15
LAST = HUGE - 1


def features(dtype="float32"):
    return nd.sparse.csr_matrix(([1, 2, 3], [5, LAST, 5], [0, 2, 2, 3]), shape=(3, HUGE), dtype=dtype)


def table(dtype="float32"):
    return nd.sparse.row_sparse_array(([[1, 2], [3, 4], [5, 6]], [5, 7, LAST]), shape=(HUGE, 2), dtype=dtype)


def stored(array):
    assert array.stype == "row_sparse"
    return dict(zip(array.indices.asnumpy().tolist(), array.data.asnumpy().tolist()))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_dot_and_its_gradient(dtype):
    weight = table(dtype)
    weight.attach_grad("add")
    for _ in range(2):
        with autograd.record():
            scores = nd.sparse.dot(features(dtype), weight)
        scores.backward()
    assert_array_equal(scores.asnumpy(), [[11, 14], [0, 0], [3, 6]])
    assert stored(weight.grad) == {5: [8, 8], LAST: [4, 4]}


def test_transposed_products():
    assert stored(nd.dot(features(), nd.array([[1], [10], [100]]), transpose_a=True)) == {5: [301], LAST: [2]}
    product = nd.dot(nd.array([[1, 10, 100]]), features())
    assert (product.indices.asnumpy().tolist(), product.data.asnumpy().tolist()) == ([5, LAST], [301, 2])


@pytest.mark.parametrize("hybrid", [False, True])
def test_embedding_gradient(hybrid):
    def lookup(F, index, weight):
        return F.Embedding(index, weight, input_dim=HUGE, output_dim=2, sparse_grad=True) * 2

    graph = nd.CachedOp(lookup(mx.sym, mx.sym.var("index"), mx.sym.var("weight")))
    index, weight = nd.array([LAST, 6, LAST], dtype="int64"), table()
    weight.attach_grad()
    with autograd.record():
        found = graph(index, weight) if hybrid else lookup(nd, index, weight)
    found.backward()
    assert_array_equal(found.asnumpy(), [[10, 12], [0, 0], [10, 12]])
    assert stored(weight.grad) == {6: [2, 2], LAST: [4, 4]}


def test_retain_arithmetic_and_reductions():
    kept = table().retain(nd.array([LAST, 5], dtype="int64"))
    assert stored(table() - kept * 2) == {5: [-1, -2], 7: [3, 4], LAST: [-5, -6]}
    assert stored(nd.add_n(kept, kept, nd.square(kept))) == {5: [3, 8], LAST: [35, 48]}
    assert stored(kept * table()) == {5: [1, 4], LAST: [25, 36]}
    assert_allclose(table().norm().asscalar(), np.sqrt(91), rtol=1e-6)
    assert_array_equal(nd.sum(table(), axis=0).asnumpy(), [9, 12])
    assert_array_equal(nd.sum(nd.concat(features(), features()[2], dim=0), axis=1).asnumpy(), [3, 0, 3, 3])


def test_simple_bind_keeps_sparse_what_it_can():
    scores = mx.sym.dot(mx.sym.var("x", stype="csr"), mx.sym.var("w"))
    bound = scores.simple_bind(
        mx.cpu(), {"w": "write"}, stype_dict={"w": "row_sparse"}, x=(3, HUGE), w=(HUGE, 2)
    )
    bound.forward(True, x=features(), w=table())
    bound.backward(nd.ones((3, 2)))
    assert stored(bound.grad_dict["w"]) == {5: [4, 4], LAST: [2, 2]}


def test_going_dense_is_an_error_that_names_the_operator():
    with pytest.raises(mx.MXNetError, match=r"cos: cannot make a row_sparse array of shape .* dense"):
        nd.cos(table())


@pytest.mark.parametrize(
    ("build", "stypes", "output", "gradients"),
    [
        (lambda a, b: a + b, ["row_sparse", "row_sparse"], "row_sparse", ["row_sparse", "row_sparse"]),
        (lambda a, b: a + b, ["row_sparse", "default"], "default", ["default", "default"]),
        (lambda a, b: a * b, ["csr", "default"], "csr", ["default", "default"]),
        (lambda a, b: mx.sym.dot(a, b), ["csr", "default"], "default", ["default", "row_sparse"]),
        (lambda a, b: mx.sym.dot(a, b) + b, ["csr", "default"], "default", ["default", "default"]),
        (lambda a, b: mx.sym.dot(a, b, True), ["csr", "default"], "row_sparse", ["default", "default"]),
        (
            lambda a, b: mx.sym.Embedding(a, b, 3, 3, sparse_grad=True),
            ["default", "default"],
            "default",
            ["default", "row_sparse"],
        ),
    ],
)
def test_storage_inference(build, stypes, output, gradients):
    symbol = build(mx.sym.var("a"), mx.sym.var("b"))
    bound = symbol.simple_bind(mx.cpu(), stype_dict=dict(zip("ab", stypes)), a=(3, 3), b=(3, 3))
    assert bound.outputs[0].stype == bound.forward()[0].stype == output
    assert [gradient.stype for gradient in bound.grad_arrays] == gradients
