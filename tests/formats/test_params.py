import io
import struct
from pathlib import Path

import numpy as np
import pytest
import torch

import mxnet as mx
from remx.core import api
from remx.core.errors import MXNetError
from remx.core.sparse import SparseTensor, dense
from remx.formats import params
from remx.formats.params import Stored

DATA = Path(__file__).parent / "data"  # written by the MXNet release in each name
FILES = [
    "v0.9.5_dict_dtypes.params",
    "v0.11.0_dict_dtypes.params",
    "v1.9.1_dict_dtypes.params",
    "v1.9.1_sparse.params",
    "v1.9.1_np_shape_list.params",
    "v2.0.0b1_savez_csr.npz",
    "v2.0.0b1_savez_edge.npz",
]


def contents(arrays):
    return sorted((array.dtype.name, array.shape, array.tobytes()) for array in arrays)


def reloaded(tensor, np_shape=False):
    return params.parse_array(params.dump_array(Stored(tensor), np_shape)).tensor


@pytest.mark.parametrize("name", FILES)
def test_files_of_every_release_load(name):
    entries, _ = params.load(DATA / name)
    with np.load((DATA / name).with_suffix(".expected.npz")) as expected:
        assert contents(dense(entry.tensor).numpy() for entry in entries) == contents(expected.values())


@pytest.mark.parametrize("name", [name for name in FILES if name.startswith("v1.9.1")])
def test_saving_gives_the_bytes_that_mxnet_wrote(name, tmp_path):
    params.save(tmp_path / name, *params.load(DATA / name), np_shape="np_shape" in name)
    assert (tmp_path / name).read_bytes() == (DATA / name).read_bytes()


def test_names_and_contexts_are_kept(tmp_path):
    entries = [Stored(torch.ones(1), (2, 3)), Stored(torch.ones(2, dtype=torch.bfloat16))]
    params.save(tmp_path / "x", entries, ["权重", "arg:a b"], False)
    loaded, names = params.load(tmp_path / "x")
    assert names == ["权重", "arg:a b"]
    assert [(e.context, e.tensor.dtype) for e in loaded] == [
        ((2, 3), torch.float32),
        ((1, 0), torch.bfloat16),
    ]


@pytest.mark.parametrize("np_shape", [False, True])
def test_scalars_strided_tensors_and_placeholders_survive(np_shape):
    for tensor in (
        torch.tensor(2.5),
        torch.arange(6).reshape(2, 3).T,
        torch.zeros(2, 0),
        torch.arange(4)[1::4],
    ):
        assert torch.equal(reloaded(tensor, np_shape), tensor)
    assert reloaded(None, np_shape) is None


def test_npy_in_any_order_and_byte_order():
    values = np.arange(24).reshape(2, 3, 4)
    for array in (np.asfortranarray(values), values.astype(">f4"), np.array(3, "int8")):
        np.save(buffer := io.BytesIO(), array)
        (entry,), names = params.loads(buffer.getvalue())
        assert (entry.tensor.tolist(), entry.tensor.is_contiguous(), names) == (array.tolist(), True, None)


@pytest.mark.parametrize(
    "name", ["v1.9.1_sparse.params", "v0.9.5_dict_dtypes.params", "v2.0.0b1_savez_edge.npz"]
)
def test_damage_never_gives_another_exception(name):
    whole = (DATA / name).read_bytes()
    for position in range(len(whole)):
        with pytest.raises(MXNetError, match="cannot load the buffer"):
            params.loads(whole[:position])
        try:
            params.loads(whole[:position] + b"\xf7" + whole[position + 1 :])
        except MXNetError as error:
            assert "cannot load the buffer" in str(error)


def test_a_huge_size_is_refused_before_allocating(tmp_path):
    array = struct.pack("<Iiiqiii", 0xF993FAC9, 0, 1, 2**50, 1, 0, 0)
    (tmp_path / "big.params").write_bytes(struct.pack("<QQQ", 0x112, 0, 1) + array)
    with pytest.raises(MXNetError, match=rf"big.params: array 0 of 1, byte 56: .* {2**52} bytes"):
        params.load(tmp_path / "big.params")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'{"nodes": []}', "mx.sym.load"),
        (b"hello, world", "starts with b'hello"),
    ],
)
def test_other_kinds_of_file_are_recognized(data, cause):
    with pytest.raises(MXNetError, match=cause):
        params.loads(data)


def sparse(indices, indptr=None):
    values = torch.arange(1.0, len(indices) + 1)
    if indptr is None:
        return SparseTensor("row_sparse", (3, 1), values[:, None], torch.tensor(indices))
    return SparseTensor("csr", (2, 3), values, torch.tensor(indices), torch.tensor(indptr))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (sparse([0, 3]), "row index 3"),
        (sparse([1, 1]), "twice"),
        (sparse([0, -1], [0, 1, 2]), "column index -1"),
        (sparse([0, 1], [0, 3, 2]), "indptr must rise"),
        (sparse([0, 1], [0, 2]), "2 entries for 2 rows"),
        (sparse([1, 1], [0, 2, 2]), "twice"),
    ],
)
def test_bad_sparse_indices_are_refused(array, cause):
    with pytest.raises(MXNetError, match=cause):
        reloaded(array)


def test_unsorted_sparse_indices_are_sorted():
    rows, matrix = reloaded(sparse([2, 0])), reloaded(sparse([2, 0, 1, 0], [0, 2, 4]))
    assert (rows.indices.tolist(), rows.values.tolist()) == ([0, 2], [[2], [1]])
    assert (matrix.indices.tolist(), matrix.values.tolist()) == ([0, 2, 0, 1], [2, 1, 4, 3])


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_a_sparse_array_that_mxnet_was_still_computing_when_it_began_to_save(stype):
    array = mx.nd.load(DATA / f"v1.9.1_unfinished_{stype}.params")["x"]
    assert (array.stype, array.asnumpy().tolist()) == (stype, [[0, 1.5, 0], [0, 0, 0], [2, 0, 3]])


def test_any_byte_that_is_not_zero_becomes_exactly_true(tmp_path):
    pytest.importorskip("safetensors")
    flags = torch.tensor([0, 1, 7], dtype=torch.uint8).view(torch.bool)
    header = b'{"a":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]}}'
    (entry,), _ = params.loads(struct.pack("<Q", len(header)) + header + bytes([0, 1, 7]))
    for tensor in (entry.tensor, reloaded(flags)):
        assert tensor.view(torch.uint8).tolist() == [0, 1, 1]


def test_a_name_must_be_utf8(tmp_path):
    params.save(tmp_path / "x", [Stored(None)], ["ab"], False)
    with pytest.raises(MXNetError, match=r"name 0, byte 54: b'a\\xff' is not UTF-8"):
        params.loads((tmp_path / "x").read_bytes()[:-1] + b"\xff")
    with pytest.raises(MXNetError, match="is not text"):
        params.save(tmp_path / "x", [Stored(None)], ["\udcff"], False)


def test_the_rows_of_an_empty_csr_array_are_limited():
    nothing = torch.zeros(0, dtype=torch.int64)
    assert reloaded(SparseTensor("csr", (2, 3), torch.zeros(0), nothing, nothing)).indptr.tolist() == [
        0,
        0,
        0,
    ]
    with pytest.raises(MXNetError, match="the limit is"):
        reloaded(SparseTensor("csr", (2**40, 3), torch.zeros(0), nothing, nothing))


def test_a_npy_file_is_one_array(tmp_path, monkeypatch):
    single = mx.npx.load(DATA / "v2.0.0b1_single.npy")
    monkeypatch.setattr(api, "LEVEL", 2)
    mx.npx.save(tmp_path / "x", single)
    np.testing.assert_array_equal(np.load(tmp_path / "x"), np.load(DATA / "v2.0.0b1_single.npy"))
