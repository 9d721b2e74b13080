import gzip
import pickle
import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import mxnet as mx
from mxnet.contrib.io import DataLoaderIter


def passes(iterator, count):
    found = []
    for _ in range(count):
        found.append([(batch.data[0].asnumpy().ravel().tolist(), batch.pad) for batch in iterator])
        iterator.reset()
    return found


FIRST = ([0, 1, 2], 0)


@pytest.mark.parametrize(
    ("handle", "expected"),
    [
        ("pad", [[FIRST, ([3, 4, 0], 1)]] * 2),
        ("discard", [[FIRST]] * 2),
        ("roll_over", [[FIRST], [([3, 4, 0], 2), ([1, 2, 3], 0)], [([4, 0, 1], 1), ([2, 3, 4], 0)], [FIRST]]),
    ],
)
def test_the_last_batch(handle, expected):
    iterator = mx.io.NDArrayIter(np.arange(5), np.arange(5), 3, last_batch_handle=handle)
    assert passes(iterator, len(expected)) == expected


def test_a_batch_larger_than_the_data():
    assert passes(mx.io.NDArrayIter(np.arange(2), batch_size=5), 1) == [[([0, 1, 0, 1, 0], 3)]]


@pytest.mark.parametrize("stype", ["default", "csr"])
def test_shuffling_keeps_labels_with_their_rows(stype):
    np.random.seed(0)
    rows = np.diag(np.arange(1, 9))
    iterator = mx.io.NDArrayIter(mx.nd.array(rows).tostype(stype), np.arange(8), 4, True, "discard")
    order = []
    for batch in iterator:
        labels = batch.label[0].asnumpy().astype(int)
        assert batch.data[0].stype == stype
        np.testing.assert_array_equal(batch.data[0].asnumpy(), rows[labels])
        order += labels.tolist()
    assert order != sorted(order) == list(range(8))


def test_rows_on_disk_stay_in_step_with_labels_in_memory(monkeypatch):
    class Dataset:  # as much of h5py's as the iterator uses
        shape, dtype = (8,), np.dtype("float32")

        def __getitem__(self, key):
            return np.arange(8, dtype=self.dtype)[key]

    monkeypatch.setitem(sys.modules, "h5py", SimpleNamespace(Dataset=Dataset))
    np.random.seed(0)
    iterator = mx.io.NDArrayIter(Dataset(), np.arange(8), 8, shuffle=True)
    for _ in range(3):
        (batch,) = iterator
        assert batch.data[0].asnumpy().tolist() == batch.label[0].asnumpy().tolist() != list(range(8))
        iterator.reset()


def test_too_few_labels():
    with pytest.raises(mx.MXNetError, match="softmax_label has shape"):
        mx.io.NDArrayIter(np.ones(4), np.ones(3))


def test_a_description_survives_pickling():
    copy = pickle.loads(pickle.dumps(mx.io.DataDesc("x", (2, 3), np.int32, "TN")))
    assert (*copy, copy.dtype, copy.layout) == ("x", (2, 3), np.int32, "TN")


def test_resizing_and_prefetching():
    resized = mx.io.ResizeIter(mx.io.NDArrayIter(np.arange(4), batch_size=2), 3)
    iterator = mx.io.PrefetchingIter(resized, rename_data=[{"data": "x"}])
    assert iterator.provide_data == [("x", (2,))]
    assert passes(iterator, 2) == [[([0, 1], 0), ([2, 3], 0), ([0, 1], 0)]] * 2


def test_prefetching_passes_errors_on():
    class Broken(mx.io.NDArrayIter):
        def next(self):
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        mx.io.PrefetchingIter(Broken(np.ones(2))).next()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_rounds_batches_into_the_next_pass(tmp_path, encoding):
    path = tmp_path / "a.csv"
    path.write_bytes('0\r\n\r\n1,\r\n"2"\r\n 3\r\n4'.encode(encoding))
    iterator = mx.io.CSVIter(data_csv=path, data_shape=(1,), batch_size=3)
    assert passes(iterator, 3) == [
        [FIRST, ([3, 4, 0], 1)],
        [([1, 2, 3], 0), ([4, 0, 1], 2)],
        [([2, 3, 4], 0)],
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("1,x", "'x' in column 2"), ("1;2", "'1;2'"), (",2", "column 1 is empty"), ("1", "1 values")],
)
def test_a_bad_csv_line_is_named(tmp_path, line, cause):
    path = tmp_path / "a.csv"
    path.write_text(f"1,2\n\n{line}\n")
    with pytest.raises(mx.MXNetError, match=f"a.csv, line 3: .*{cause}"):
        mx.io.CSVIter(data_csv=path, data_shape=(2,), batch_size=1)


def test_libsvm(tmp_path):
    path = tmp_path / "a.svm"
    path.write_bytes(b"\xef\xbb\xbf1 2:0.5 0:2 # note\r\n\r\n-1\r\n+3 qid:7 1:4\r\n")
    batch = mx.io.LibSVMIter(data_libsvm=path, data_shape=(3,), batch_size=3).next()
    assert batch.data[0].stype == "csr"
    assert batch.data[0].asnumpy().tolist() == [[2, 0, 0.5], [0, 0, 0], [0, 4, 0]]
    assert batch.label[0].asnumpy().tolist() == [1, -1, 3]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("yes 0:1", "label"), ("1 0:x", "'0:x'"), ("1 3:1", "index 3"), ("1 0:1 0:2", "twice")],
)
def test_a_bad_libsvm_line_is_named(tmp_path, line, cause):
    path = tmp_path / "a.svm"
    path.write_text(f"1 0:1\n{line}\n")
    with pytest.raises(mx.MXNetError, match=f"a.svm, line 2: .*{cause}"):
        mx.io.LibSVMIter(data_libsvm=path, data_shape=(3,), batch_size=1)


def test_mnist(tmp_path):
    image, label = tmp_path / "images", tmp_path / "labels"
    image.write_bytes(gzip.compress(struct.pack(">4I", 2051, 3, 1, 2) + bytes([0, 64, 128, 192, 1, 1])))
    label.write_bytes(struct.pack(">2I", 2049, 3) + bytes([7, 8, 9]))
    iterator = mx.io.MNISTIter(image=image, label=label, batch_size=2, shuffle=False)
    assert iterator.provide_data == [("data", (2, 1, 1, 2))]
    assert passes(iterator, 2) == [[([0, 0.25, 0.5, 0.75], 0)]] * 2
    label.write_bytes(label.read_bytes()[:-1])
    with pytest.raises(mx.MXNetError, match="labels: it is cut short"):
        mx.io.MNISTIter(image=image, label=label)


def test_a_loader_is_padded():
    loader = [(mx.nd.array([1, 2]),) * 2, (mx.nd.array([3]),) * 2]
    assert passes(DataLoaderIter(loader), 2) == [[([1, 2], 0), ([3, 0], 1)]] * 2
