"""Which results share the memory of their source. Programs written for MXNet depend on both answers."""

import copy

import numpy as np
import pytest

import mxnet as mx
from mxnet import nd

VIEWS = {
    "row": lambda x: x[1],
    "rows": lambda x: x[1:3],
    "part of a row": lambda x: x[1, 1:],
    "element": lambda x: x[1, 2],
    "everything": lambda x: x[:],
    "new axis": lambda x: x[None],
    "reshape": lambda x: x.reshape(-1),
    "flatten in place": lambda x: x.flatten(inplace=True),
    "expand_dims in place": lambda x: x.expand_dims(0, inplace=True),
    "squeeze in place": lambda x: x.squeeze(inplace=True),
    "detach": lambda x: x.detach(),
    "astype without copy": lambda x: x.astype("float32", copy=False),
    "same context": lambda x: x.as_in_context(mx.cpu()),
    "as np": lambda x: x.as_np_ndarray(),
    "np row": lambda x: x.as_np_ndarray()[1],
    "np and back": lambda x: x.as_np_ndarray().as_nd_ndarray(),
}
COPIES = {
    "column": lambda x: x[:, 1],
    "every other row": lambda x: x[::2],
    "reversed": lambda x: x[::-1],
    "listed rows": lambda x: x[[0, 1]],
    "T": lambda x: x.T,
    "nd.reshape": lambda x: nd.reshape(x, shape=(-1,)),
    "flatten": lambda x: x.flatten(),
    "expand_dims": lambda x: x.expand_dims(0),
    "slice_axis": lambda x: x.slice_axis(0, 0, 2),
    "split": lambda x: x.split(4, axis=0)[0],
    "broadcast_to": lambda x: x.broadcast_to(x.shape),
    "astype": lambda x: x.astype("float32"),
    "identity": nd.identity,
    "nd.array": nd.array,
    "copy": lambda x: x.copy(),
    "copy.copy": copy.copy,
    "another context": lambda x: x.as_in_context(mx.cpu(1)),
    "asnumpy": lambda x: x.asnumpy(),
    "np.asarray": np.asarray,
    "np reshape": lambda x: x.as_np_ndarray().reshape(-1),
    "np T": lambda x: x.as_np_ndarray().T,
}


def writes_through(derive):
    x = nd.zeros((4, 3))
    derive(x)[...] = 1
    return x.asnumpy().any()


@pytest.mark.parametrize("name", VIEWS)
def test_views(name):
    assert writes_through(VIEWS[name])


@pytest.mark.parametrize("name", COPIES)
def test_copies(name):
    assert not writes_through(COPIES[name])


def test_an_array_does_not_follow_the_numpy_array_it_was_made_from():
    values = np.zeros(2, "float32")
    arrays = nd.array(values), mx.np.array(values), nd.from_numpy(values, zero_copy=False)
    values[:] = 1
    assert not any(array.asnumpy().any() for array in arrays)


def test_an_overlapping_source_is_read_before_it_is_written():
    x = nd.arange(5)
    x[1:] = x[:-1]
    assert x.asnumpy().tolist() == [0, 0, 1, 2, 3]
    x[1:] += x[:-1]
    assert x.asnumpy().tolist() == [0, 0, 1, 3, 5]
    x[:-1].copyto(x[1:])
    assert x.asnumpy().tolist() == [0, 0, 0, 1, 3]
