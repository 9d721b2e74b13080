"""Making, reading and writing sparse arrays."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import mxnet as mx
from mxnet import nd

VALUES = np.array([[0, 1, 0], [0, 0, 0], [2, 0, 3]], "float32")
STYPES = ["csr", "row_sparse"]


def test_components():
    matrix, rows = nd.array(VALUES).tostype("csr"), nd.array(VALUES).tostype("row_sparse")
    assert [x.asnumpy().tolist() for x in (matrix.data, matrix.indices, matrix.indptr)] == [
        [1, 2, 3],
        [1, 0, 2],
        [0, 1, 1, 3],
    ]
    assert rows.indices.asnumpy().tolist() == [0, 2] and rows.indices.dtype is np.int64
    assert_array_equal(rows.data.asnumpy(), VALUES[[0, 2]])
    rows.data[:] = 9
    assert_array_equal(rows.asnumpy(), VALUES)
    assert_array_equal(matrix.asscipy().toarray(), VALUES)
    assert repr(matrix) == "\n<CSRNDArray 3x3 @cpu(0)>"


@pytest.mark.parametrize(
    "source",
    [
        VALUES,
        VALUES.tolist(),
        scipy.sparse.csr_matrix(VALUES),
        scipy.sparse.coo_array(VALUES),
        ([1, 2, 3], [1, 0, 2], [0, 1, 1, 3]),
        ([1, 1, 2, 2], [1, 2, 0, 2], [0, 1, 1, 4]),
        (np.float32([3, 1, 2]), ([2, 0, 2], [2, 1, 0])),
    ],
)
def test_csr_matrix(source):
    made = nd.sparse.csr_matrix(source)
    assert (made.stype, made.dtype) == ("csr", np.float32)
    assert made.indices.asnumpy().tolist() == [1, 0, 2]
    assert_array_equal(made.asnumpy(), VALUES)


def test_rows_out_of_order_are_sorted_and_reported():
    made = nd.sparse.row_sparse_array(([[2, 0, 1], [0, 1, 0], [0, 0, 2]], [2, 0, 2]))
    assert_array_equal(made.asnumpy(), VALUES)
    made.check_format(full_check=False)
    with pytest.raises(mx.MXNetError, match="do not rise"):
        made.check_format()


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (([1, 2], [0, 3], [0, 1, 2]), "indices must be from 0 to 2"),
        (([1, 2], [-1, 0], [0, 1, 2]), "indices must be from 0 to 2"),
        (([1, 2], [0, 1], [0, 5, 2]), "indptr must rise"),
        (([1, 2], [0, 1], [0, 2]), "indptr has 2 items"),
        (([1], [0, 1], [0, 1, 2]), "data has shape"),
    ],
)
def test_a_malformed_array_cannot_be_used(parts, cause):
    made = nd.sparse.csr_matrix(parts, shape=(2, 3))
    for use in (made.check_format, made.asnumpy, lambda: nd.dot(made, nd.ones((3, 1)))):
        with pytest.raises(mx.MXNetError, match=cause):
            use()


@pytest.mark.parametrize("stype", STYPES)
def test_copies_keep_the_storage_type_and_share_nothing(stype, tmp_path):
    original = nd.array(VALUES).tostype(stype)
    nd.save(str(tmp_path / "x"), [original])
    copies = [
        original.copy(),
        original.astype("int32"),
        original.as_in_context(mx.cpu(1)),
        original.tostype(stype),
        nd.array(original),
        pickle.loads(pickle.dumps(original)),
        copy.deepcopy(original),
        *nd.load(str(tmp_path / "x")),
    ]
    original *= 2
    assert_array_equal(original.asnumpy(), 2 * VALUES)
    for made in copies:
        assert type(made) is type(original)
        assert_array_equal(made.asnumpy(), VALUES)
    assert b"mxnet.ndarray.sparse" in pickle.dumps(original)


@pytest.mark.parametrize("stype", STYPES)
def test_assignment(stype):
    target = nd.zeros((3, 3), stype=stype)
    for source in (VALUES, nd.array(VALUES), *(nd.array(VALUES).tostype(other) for other in STYPES)):
        target[:] = 0
        assert target.indices.size == 0
        target[:] = source
        assert target.stype == stype
        assert_array_equal(target.asnumpy(), VALUES)
    with pytest.raises(ValueError, match="whole"):
        target[0] = 1
    with pytest.raises(mx.MXNetError, match="shape"):
        target[:] = nd.ones((2, 2))


@pytest.mark.parametrize("stype", STYPES)
def test_methods_without_a_sparse_form_give_dense_arrays(stype):
    x = nd.array(VALUES).tostype(stype)
    for found, wanted in [
        (x.T, VALUES.T),
        (x + 1, VALUES + 1),
        (x.expand_dims(0), VALUES[None]),
        (x.broadcast_to((2, 3, 3)), [VALUES, VALUES]),
    ]:
        assert type(found) is nd.NDArray
        assert_array_equal(found.asnumpy(), wanted)
    with pytest.raises(mx.base.NotSupportedForSparseNDArray):
        x.reshape(9)


def test_rows_of_a_csr_matrix():
    matrix = nd.sparse.csr_matrix(VALUES)
    assert [row.asnumpy().tolist() for row in matrix] == VALUES[:, None].tolist()
    assert_array_equal(matrix[-2:].asnumpy(), VALUES[-2:])
    with pytest.raises(IndexError):
        matrix[3]
    with pytest.raises(ValueError, match="step"):
        matrix[::2]


def test_a_sparse_state_is_updated_by_the_dense_operator():
    weight, momentum = nd.ones((3, 3)), nd.zeros((3, 3), stype="row_sparse")
    nd.sgd_mom_update(weight, nd.array(VALUES), momentum, lr=0.5, momentum=0.9, out=weight)
    assert momentum.indices.asnumpy().tolist() == [0, 2]
    assert_array_equal(momentum.asnumpy(), -VALUES / 2)
    assert_array_equal(weight.asnumpy(), 1 - VALUES / 2)


@pytest.mark.parametrize("shares", [[0, 0.02, 0, 1, 0.5, 0.1, 0], [0, 0], [1]])
def test_edge_id_of_every_pair(shares):
    present = np.random.default_rng(0).random((len(shares), 37)) < np.c_[shares]
    ids = np.where(present, np.arange(present.size).reshape(present.shape) + 1, 0)
    found = nd.contrib.edge_id(
        nd.array(ids).tostype("csr"), *map(nd.array, np.indices(ids.shape).reshape(2, -1))
    )
    assert_array_equal(found.asnumpy(), np.where(present, ids, -1).ravel())


@pytest.mark.parametrize("spacing", [1, 1000])
def test_a_subgraph_is_the_same_among_many_lone_vertices(spacing):
    rows, columns = VALUES.nonzero()
    parts = VALUES[rows, columns], (rows * spacing, columns * spacing)
    graph = nd.sparse.csr_matrix(parts, shape=(3 * spacing,) * 2, dtype="int64")
    _, old_ids = nd.contrib.dgl_subgraph(
        graph, nd.array([0, 2 * spacing], dtype="int64"), return_mapping=True
    )
    assert_array_equal(old_ids.asnumpy(), VALUES[::2, ::2])
