"""NumPy's keys, of every kind and in every order, in ONNX and in the forms for `torch.export`."""

import numpy as np
import pytest
import torch

import mxnet as mx
from remx.interop.pytorch.indexing import indexed
from remx.ops.numpy.indexing import ARRAY, key_text

DATA = np.arange(3 * 4 * 3 * 4, dtype="float32").reshape(3, 4, 3, 4)
BOUNDS = [None, -9, -2, 0, 1, 9]
ITEMS = [None, ..., 1, -1, np.array(2), np.array([-1, 0]), np.array([[2], [0], [1]])]


def keys(seed, masks):
    """Random keys that NumPy accepts, each with what it selects."""
    random = np.random.default_rng(seed)
    items = ITEMS + [np.array([True, False, True]), np.eye(3, 4, dtype=bool), np.array(True)] * masks

    def item():
        if random.random() < 0.3:
            return slice(*random.choice(BOUNDS, 2), int(random.choice([1, 2, -1, -2])))
        return items[random.integers(len(items))]

    found = []
    while len(found) < 150:
        key = tuple(item() for _ in range(random.integers(1, 6)))
        try:
            found.append((key, DATA[key]))
        except IndexError:
            continue
    return found


@pytest.mark.parametrize("dynamic", [False, True])
def test_onnx_selects_what_numpy_does(dynamic, path, run_onnx):
    for key, want in keys(dynamic, masks=True):
        arrays = [item for item in key if isinstance(item, np.ndarray)]
        feed = {f"x{number}": x for number, x in enumerate([DATA, *arrays])}
        text = key_text(ARRAY if isinstance(item, np.ndarray) else item for item in key)
        with mx.util.np_shape():
            inputs = [mx.sym.var(name).as_np_ndarray() for name in feed]
            symbol = mx.sym.np._internal.masked_index(*inputs, key=text)
            shapes, types = zip(*((x.shape, x.dtype) for x in feed.values()))
            mx.onnx.export_model(symbol, {}, shapes, types, path, dynamic=dynamic)
        assert np.array_equal(run_onnx(path, **feed)[0], want), key


def test_the_form_for_pytorch_selects_what_numpy_does():
    for key, want in keys(2, masks=False):
        items = [torch.from_numpy(item) if isinstance(item, np.ndarray) else item for item in key]
        assert np.array_equal(indexed(torch.from_numpy(DATA), items), want), key


def test_arrays_of_different_dtypes_are_joined_in_their_common_one(path, run_onnx):
    with mx.util.np_shape():
        parts = [mx.sym.var(name).as_np_ndarray() for name in "ab"]
        symbol = mx.sym.np.stack([mx.sym.np.concatenate(parts), mx.sym.np.tile(parts[0], 2)])
        mx.onnx.export_model(symbol, {}, [(1,), (1,)], ["int32", "float32"], path)
    (got,) = run_onnx(path, a=np.int32([1]), b=np.float32([0.5]))
    assert got.dtype == "float32" and got.tolist() == [[1, 0.5], [1, 1]]
