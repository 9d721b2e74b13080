import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import torch

from mxnet import MXNetError, recordio

MAGIC = struct.pack("<I", 0xCED7230A)
PAYLOADS = [b"", b"abcde", MAGIC, b"head" + MAGIC + MAGIC + b"x", b"a" + MAGIC]


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    writer = recordio.MXIndexedRecordIO(*paths, "w")
    for key, payload in enumerate(PAYLOADS):
        writer.write_idx(key, payload)
    writer.close()
    return paths


def test_a_record_is_cut_at_an_aligned_marker(tmp_path):
    writer = recordio.MXRecordIO(tmp_path / "a.rec", "w")
    writer.write(b"head" + MAGIC + b"x")
    first, last = struct.pack("<I", 1 << 29 | 4), struct.pack("<I", 3 << 29 | 1)
    assert (tmp_path / "a.rec").read_bytes() == MAGIC + first + b"head" + MAGIC + last + b"x\0\0\0"
    with pytest.raises(MXNetError, match="open for writing"):
        pickle.dumps(writer)


def test_a_pickled_reader_goes_on_and_leaves_the_original_open(files):
    reader = recordio.MXIndexedRecordIO(*files, "r")
    assert reader.read_idx(1) == b"abcde"
    copy = pickle.loads(pickle.dumps(reader))
    assert list(iter(copy.read, None)) == list(iter(reader.read, None)) == PAYLOADS[2:]
    with pytest.raises(KeyError, match=r"a\.idx has no key 9"):
        reader.read_idx(9)


def test_an_index_edited_on_windows(files):
    files[0].write_bytes(b"\xef\xbb\xbf" + files[0].read_bytes().replace(b"\n", b"\r\n\r\n"))
    reader = recordio.MXIndexedRecordIO(*files, "r")
    assert [reader.read_idx(key) for key in reader.keys] == PAYLOADS
    files[0].write_text("0\t0\n1\tx\n")
    with pytest.raises(MXNetError, match=r"a\.idx, line 2"):
        reader.reset()


def test_every_truncation_is_an_error_naming_the_place(files):
    whole = files[1].read_bytes()
    for length in range(len(whole)):
        files[1].write_bytes(whole[:length])
        reader = recordio.MXIndexedRecordIO(*files, "r")
        with pytest.raises(MXNetError, match=r"a\.rec: cannot read a record at byte \d+"):
            [reader.read_idx(key) for key in reader.keys]


def test_an_error_about_a_record_names_the_file_that_it_was_read_from(files):
    reader = recordio.MXIndexedRecordIO(*files, "r")
    with pytest.raises(MXNetError, match=r"a\.rec, record at byte 8: recordio.unpack: the record has 5"):
        recordio.unpack(reader.read_idx(1))
    with pytest.raises(MXNetError, match=r"^recordio\.unpack: the record has 5"):
        recordio.unpack(b"abcde")
    writer = recordio.MXRecordIO(files[1], "w")
    writer.write(recordio.pack((0, 1, 7, 0), b"not an image"))
    reader = recordio.MXRecordIO(files[1], "r")
    with pytest.raises(
        MXNetError, match=r"a\.rec, record at byte 0: recordio.unpack_img, id 7: .* JPEG, PNG"
    ):
        recordio.unpack_img(reader.read())


def test_headers():
    assert recordio.pack((7, 2.5, 3, 4), b"x") == struct.pack("<IfQQ", 0, 2.5, 3, 4) + b"x"
    header, body = recordio.unpack(recordio.pack((0, [1, 2], 3, 4), b"x"))
    assert (header.flag, header.label.tolist(), body) == (2, [1, 2], b"x")
    with pytest.raises(MXNetError, match="need 424"):
        recordio.unpack(struct.pack("<IfQQ", 100, 0, 0, 0))


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3), (4, 5, 4)])
def test_png_keeps_every_channel(shape):
    pytest.importorskip("PIL")
    image = np.random.default_rng(0).integers(0, 256, shape, "uint8")
    record = recordio.pack_img((0, 1, 0, 0), image, img_fmt=".png")
    np.testing.assert_array_equal(recordio.unpack_img(record)[1], image)
    assert recordio.unpack_img(record, 1)[1].shape == (4, 5, 3)


def test_records_that_mxnet_wrote():
    data = Path(__file__).parents[1] / "formats" / "data"
    reader = recordio.MXIndexedRecordIO(data / "v1.9.1_raw_magic.idx", data / "v1.9.1_raw_magic.rec", "r")
    with np.load(data / "v1.9.1_raw_magic.expected.npz") as expected:
        payloads = [expected[f"a{number}"].tobytes() for number in range(len(expected))]
    assert [reader.read_idx(key) for key in reader.keys] == payloads


def test_a_file_that_is_cut_while_it_is_open(files):
    reader = recordio.MXIndexedRecordIO(*files, "r")
    assert reader.read_idx(1) == b"abcde"
    os.truncate(files[1], 18)
    with pytest.raises(MXNetError, match="cut short"):
        reader.read_idx(1)


def test_pytorch_workers_share_a_reader_that_was_opened_before_them(files):
    class Records(torch.utils.data.Dataset):
        reader = recordio.MXIndexedRecordIO(*files, "r")

        def __getitem__(self, key):
            return self.reader.read_idx(key)

    keys = np.random.randint(0, len(PAYLOADS), 200)
    loader = torch.utils.data.DataLoader(
        Records(), 20, sampler=keys, num_workers=2, collate_fn=list, multiprocessing_context="fork"
    )
    assert [record for batch in loader for record in batch] == [PAYLOADS[key] for key in keys]
