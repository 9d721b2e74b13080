"""Making, converting and combining `NDArray`s."""

import ctypes
import operator

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import nd

VALUES = np.arange(1, 7, dtype="float32").reshape(2, 3)


def same(array, want, dtype="float32"):
    assert_array_equal(array.asnumpy(), np.asarray(want, dtype), strict=True)


@pytest.mark.parametrize("source", [[1, 2], np.array([1, 2]), np.array([1.0, 2.0]), range(1, 3)])
def test_arrays_are_float32_whatever_they_are_made_from(source):
    same(nd.array(source), [1, 2])


def test_an_ndarray_keeps_its_dtype_and_a_number_has_no_axes():
    same(nd.array(nd.array([1, 2], dtype="int8")), [1, 2], "int8")
    assert nd.array(3).shape == ()
    assert nd.array([3]).dtype is np.float32


@pytest.mark.parametrize("source", ["12", None, [[1], [1, 2]], {"a": 1}, np.array([1j])])
@pytest.mark.parametrize("error", [TypeError, ValueError, mx.MXNetError])
def test_what_is_no_array_is_refused(source, error):
    with pytest.raises(error, match="cannot make a float32 array"):
        nd.array(source)


def test_constants():
    same(nd.zeros(2), [0, 0])
    same(nd.ones((1, np.int64(2)), dtype="int32"), [[1, 1]], "int32")
    same(nd.full(1, 2**53 + 1, dtype="int64"), [2**53 + 1], "int64")
    same(nd.arange(3, repeat=2), [0, 0, 1, 1, 2, 2])
    same(nd.linspace(0, 1, 4, endpoint=False), [0, 0.25, 0.5, 0.75])
    same(nd.eye(2, 3, 1), np.eye(2, 3, 1))
    out = nd.ones(2, dtype="int32")
    assert nd.zeros(2, out=out) is out
    same(out, [0, 0], "int32")


@pytest.mark.parametrize("shape", [-1, 2.5, (2, "a"), (2**40, 2**40)])
def test_an_impossible_shape_is_refused(shape):
    with pytest.raises(mx.MXNetError, match="shape"):
        nd.zeros(shape)


@pytest.mark.parametrize("shape", [(), (2, 0)])
@pytest.mark.parametrize("make", [nd.zeros, nd.ones])
def test_zeros_and_ones_need_a_known_shape(make, shape):
    with pytest.raises(mx.MXNetError, match="unknown"):
        make(shape)
    with mx.np_shape():
        assert make(shape).shape == shape


def test_creation_takes_a_name_and_warns_of_an_unknown_keyword():
    same(nd.eye(1, name="unused"), [[1]])
    same(nd.sparse.zeros("csr", (1, 1), name="unused"), [[0]])
    with pytest.warns(UserWarning, match="ignores dtpye"):
        same(nd.sparse.zeros("csr", (1, 1), dtpye="int32"), [[0]])


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_arithmetic_broadcasts_and_takes_numbers_on_either_side(name):
    function, row = getattr(operator, name), np.array([2, 2, 3], "float32")
    for left, right in ((VALUES, row), (VALUES, 2), (2, VALUES), (np.float64(2), VALUES)):
        got = function(*(nd.array(side) if np.ndim(side) else side for side in (left, right)))
        assert type(got) is nd.NDArray and got.dtype is np.float32
        assert_allclose(got.asnumpy(), function(left, right), rtol=1e-6)


def test_arithmetic_in_place_keeps_the_array_and_its_shape():
    x = before = nd.array(VALUES)
    x += nd.array([1, 1, 1])
    x *= 2
    assert x is before
    same(x, (VALUES + 1) * 2)
    row = nd.zeros(3)
    with pytest.raises(mx.MXNetError, match="out is"):
        row += x


@pytest.mark.parametrize("other", [None, [1], "1", np.ones(3)])
def test_arithmetic_with_anything_else_is_a_type_error(other):
    with pytest.raises(TypeError):
        nd.array(VALUES) + other


def test_truth_length_and_scalars():
    assert nd.array([2]) and not nd.array([0]) and not nd.array([])
    assert [row.shape for row in nd.array(VALUES)] == [(3,), (3,)]
    assert type(nd.array([2], dtype="int32").asscalar()) is np.int32
    for use in (bool, nd.NDArray.asscalar):
        with pytest.raises(ValueError, match="shape"):
            use(nd.array(VALUES))


def test_repr():
    assert repr(nd.ones((1, 2), mx.cpu(1))) == "\n[[1. 1.]]\n<NDArray 1x2 @cpu(1)>"


def test_methods_that_change_the_shape():
    x = nd.array(VALUES)
    same(x.reshape(-1, 2), VALUES.reshape(3, 2))
    same(x.reshape(shape=(0, 1, -1)), VALUES[:, None])
    same(x[0].broadcast_to((2, 1, 3)), np.broadcast_to(VALUES[0], (2, 1, 3)))
    same(x[0].broadcast_like(x), np.broadcast_to(VALUES[0], VALUES.shape))
    for change in (lambda: x.reshape(4), lambda: x.broadcast_to((3, 3)), lambda: x.broadcast_to((3,))):
        with pytest.raises(ValueError, match="shape"):
            change()


@pytest.mark.parametrize(
    ("source", "destination"), [(0, -1), (-1, 1), ((0, 1), (3, 0)), ([2, 0, 1], [0, 1, 2])]
)
def test_moveaxis(source, destination):
    values = np.arange(120).reshape(2, 3, 4, 5)
    same(nd.moveaxis(nd.array(values), source, destination), np.moveaxis(values, source, destination))


@pytest.mark.parametrize(("source", "destination"), [(2, 0), (0, -3), ((0, 0), (0, 1)), ((0, 1), 0)])
def test_moveaxis_refuses_bad_axes(source, destination):
    with pytest.raises(ValueError, match="moveaxis"):
        nd.moveaxis(nd.array(VALUES), source, destination)


def test_concatenate_and_split():
    x = nd.array(VALUES)
    same(nd.concatenate([x, x]), np.concatenate([VALUES, VALUES]))
    assert nd.concatenate([x], always_copy=False) is x
    assert nd.concatenate([x]) is not x
    for cuts in (3, (1,), (1, 2)):
        for got, want in zip(x.split_v2(cuts, axis=1), np.split(VALUES, cuts, axis=1), strict=True):
            same(got, want)
    for cuts in (2, 0, 1.5):
        with pytest.raises(ValueError, match="split_v2"):
            nd.split_v2(x, cuts, axis=1)
    with pytest.raises(IndexError, match="split_v2: axis 2"):
        nd.split_v2(x, 2, axis=2)


def test_histogram():
    x = nd.array(VALUES)
    for (counts, edges), want in (
        (nd.histogram(x, 2), ([3, 3], [1, 3.5, 6])),
        (nd.histogram(x, 2, (0, 10)), ([4, 2], [0, 5, 10])),
        (nd.histogram(x, nd.array([0, 2, 9])), ([1, 5], [0, 2, 9])),
    ):
        assert (counts.asnumpy().tolist(), edges.asnumpy().tolist()) == want


def test_writing_through_operators():
    x = nd.array(VALUES)
    assert x.slice_assign(nd.zeros((1, 2)), (0, 0), (1, 3), (1, 2)) is x
    assert x.slice_assign_scalar(9, (1,), (2,), (1,)) is x
    same(x, [[0, 2, 0], [9, 9, 9]])
    assert nd.onehot_encode(nd.array([2, 0]), x) is x
    same(x, [[0, 0, 1], [1, 0, 0]])


def test_from_numpy_takes_over_the_memory():
    values = np.zeros(3, "int32")
    earlier_view = values[:]
    x = nd.from_numpy(values)
    x[1] = 5
    assert x.dtype is np.int32 and earlier_view.tolist() == [0, 5, 0]
    assert not values.flags.writeable
    with pytest.raises(ValueError, match="contiguous"):
        nd.from_numpy(VALUES.copy().T)
    same(nd.from_numpy(VALUES.T, zero_copy=False), VALUES.T)


def test_dlpack_shares_memory_in_both_directions():
    x = nd.zeros(3)
    torch.from_dlpack(nd.to_dlpack_for_write(x))[0] = 1
    torch.from_dlpack(x)[1] = 2
    nd.from_dlpack(x.to_dlpack_for_read())[2] = 3
    same(x, [1, 2, 3])
    theirs = torch.zeros(2, dtype=torch.int64)
    nd.from_dlpack(theirs)[:] = 7
    assert theirs.tolist() == [7, 7]


def test_the_makers_of_mxnet_2_give_arrays_of_the_class_asked_for():
    kind, dlpack = mx.np.ndarray, mx.dlpack
    x = dlpack.ndarray_from_numpy(kind, mx.np.array)(values := np.zeros(2, "int32"))
    copy = dlpack.ndarray_from_numpy(kind, mx.np.array)(values, zero_copy=False)
    for position, make in enumerate((dlpack.ndarray_to_dlpack_for_read, dlpack.ndarray_to_dlpack_for_write)):
        view = dlpack.ndarray_from_dlpack(kind)(make()(x))
        view[position] = 7
    assert type(x) is type(copy) is type(view) is kind
    assert values.tolist() == [7, 7]
    same(copy, [0, 0], "int32")
    assert x.__dlpack_device__() == (dlpack.DLDeviceType.DLCPU, 0)


def test_from_dlpack_refuses_what_it_cannot_share():
    capsule = nd.ones(2).to_dlpack_for_read()
    nd.from_dlpack(capsule)
    for source in (capsule, "text", torch.ones(2, 3).T):
        with pytest.raises(mx.MXNetError, match="from_dlpack"):
            nd.from_dlpack(source)


def test_a_handle_gives_a_view_while_its_array_lives():
    x = nd.zeros(2)
    nd.NDArray(ctypes.cast(x, mx.base.NDArrayHandle), writable=True)[0] = 4
    same(x, [4, 0])
    handle = x.handle
    del x
    with pytest.raises(mx.MXNetError, match="living"):
        nd.NDArray(handle)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_coordinates_take_values_of_16_bits(dtype):
    values = nd.array([1.5, 2], dtype=dtype)
    matrix = nd.sparse.csr_matrix((values, ([0, 0], [1, 1])), shape=(1, 2))
    assert matrix.dtype == values.dtype
    same(matrix.astype("float32"), [[0, 3.5]])
