"""Whatever reads images says which file, and which record in it, is at fault."""

import numpy as np
import pytest

import mxnet as mx
from mxnet import recordio
from mxnet.gluon.contrib.data import vision as loaders
from mxnet.gluon.data import DataLoader, vision

BOX = [2, 5, 1, 0.25, 0.25, 0.75, 0.75]
GOOD = recordio.pack_img((0, BOX, 0, 0), np.zeros((4, 4, 3), "uint8"), img_fmt=".png")
_, PNG = recordio.unpack(GOOD)
SHAPES = {"batch_size": 2, "data_shape": (3, 4, 4)}
INDEXED = {"path_imgrec": "a.rec", "path_imgidx": "a.idx", **SHAPES}

# The second record is at fault. Those that go by the index name its key, and the others its offset.
BY_KEY, BY_OFFSET = "record 7", f"record at byte {8 + len(GOOD) + -len(GOOD) % 4}"
DETECTION_READERS = {
    "ImageDetRecordIter": (lambda: mx.io.ImageDetRecordIter(**INDEXED), BY_OFFSET),
    "ImageDetIter": (lambda: mx.image.ImageDetIter(**INDEXED), BY_KEY),
    "ImageBboxDataLoader": (lambda: loaders.ImageBboxDataLoader(path_imgrec="a.rec", **SHAPES), BY_KEY),
}
RECORD_READERS = DETECTION_READERS | {
    "ImageRecordIter": (lambda: mx.io.ImageRecordIter(**INDEXED, label_width=len(BOX)), BY_OFFSET),
    "ImageIter": (lambda: mx.image.ImageIter(**INDEXED, label_width=len(BOX)), BY_KEY),
    "ImageRecordDataset": (lambda: DataLoader(vision.ImageRecordDataset("a.rec"), 2, num_workers=1), BY_KEY),
}
LISTED = {"imglist": [[BOX, "cat/a.png"], [BOX, "cat/b.png"]], "path_root": "photos", **SHAPES}
FILE_READERS = {
    "ImageIter": lambda: mx.image.ImageIter(**LISTED, label_width=len(BOX)),
    "ImageDetIter": lambda: mx.image.ImageDetIter(**LISTED),
    "ImageFolderDataset": lambda: vision.ImageFolderDataset("photos"),
    "ImageListDataset": lambda: vision.ImageListDataset("photos", LISTED["imglist"]),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_records(second):
    writer = recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
    writer.write_idx(3, GOOD)
    writer.write_idx(7, second)
    writer.close()


@pytest.mark.parametrize("name", RECORD_READERS)
@pytest.mark.parametrize(
    ("record", "cause"),
    [(recordio.pack((0, BOX, 0, 0), b"text"), "not an image"), (b"short", "has 5 bytes")],
    ids=["image", "header"],
)
def test_a_damaged_record(name, record, cause):
    write_records(record)
    make, place = RECORD_READERS[name]
    with pytest.raises(mx.MXNetError, match=rf"^a\.rec, {place}: .*{cause}"):
        list(make())


@pytest.mark.parametrize("name", DETECTION_READERS)
@pytest.mark.parametrize("label", [BOX[:-1], [np.nan, *BOX[1:]], [2, np.inf]], ids=["cut", "nan", "inf"])
def test_labels_that_are_no_objects(name, label):
    write_records(recordio.pack((0, label, 0, 0), PNG))
    make, place = DETECTION_READERS[name]
    with pytest.raises(mx.MXNetError, match=rf"^a\.rec, {place}: its {len(label)} labels"):
        list(make())


def test_objects_of_another_width():
    write_records(recordio.pack((0, [2, 6, *BOX[2:], 0], 0, 0), PNG))
    with pytest.raises(mx.MXNetError, match=rf"^a\.rec, {BY_KEY}: its objects have 6 numbers"):
        mx.image.ImageDetIter(**INDEXED)


@pytest.mark.parametrize("name", FILE_READERS)
def test_a_damaged_file(name, tmp_path):
    folder = tmp_path / "photos" / "cat"
    folder.mkdir(parents=True)
    (folder / "a.png").write_bytes(PNG)
    (folder / "b.png").write_text("text")
    with pytest.raises(mx.MXNetError, match=r"photos.cat.b\.png.*not an image"):
        list(FILE_READERS[name]())
