import json

import numpy as np
import pytest
from PIL import Image

import mxnet as mx
from remx.cli import main

NAMES = ["cat/a.png", "cat/b.PNG", "dog/a.png", "dog/pup/c.png"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(NAMES):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 8), (number, 100, 200)).save(path, "PNG")
    (tmp_path / "photos" / "cat" / "notes.txt").write_text("not an image")
    (tmp_path / "photos" / "dog" / "up").symlink_to(tmp_path / "photos")


@pytest.fixture
def im2rec(capsys):
    def run(arguments):
        status = main(["im2rec", "--json", *arguments.split()])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_a_list_labels_folders_in_order(im2rec, tmp_path):
    status, outcome = im2rec("--list --recursive --no-shuffle pets photos")
    assert (status, outcome["labels"]) == (0, {"cat": 0, "dog": 1, "dog/pup": 2})
    assert (tmp_path / "pets.lst").read_text().splitlines() == [
        f"{index}\t{label}.000000\t{name}" for index, (label, name) in enumerate(zip((0, 0, 1, 2), NAMES))
    ]


@pytest.mark.parametrize(
    ("flags", "counts"),
    [
        ("--train-ratio 0.5 --test-ratio 0.25", {"p_test.lst": 1, "p_train.lst": 2, "p_val.lst": 1}),
        ("--train-ratio 0.7 --test-ratio 0.3", {"p_test.lst": 1, "p_train.lst": 3}),
        ("--chunks 2", {"p_0.lst": 2, "p_1.lst": 2}),
    ],
)
def test_splits_hold_every_image_once(im2rec, tmp_path, flags, counts):
    _, outcome = im2rec(f"--list --recursive {flags} p photos")
    assert {file["path"]: file["images"] for file in outcome["files"]} == counts
    lines = [line for name in counts for line in (tmp_path / name).read_text().splitlines()]
    assert sorted(line.split("\t")[2] for line in lines) == NAMES


@pytest.mark.parametrize(("flags", "shape"), [("--resize 4", (4, 6, 3)), ("--center-crop", (8, 8, 3))])
def test_packed_images_come_back(im2rec, flags, shape):
    im2rec("--list --recursive --no-shuffle pets photos")
    assert im2rec(f"{flags} --encoding .png pets photos")[0] == 0
    image, label = mx.gluon.data.vision.ImageRecordDataset("pets.rec")[3]
    assert label == 2
    np.testing.assert_array_equal(image.asnumpy(), np.broadcast_to([3, 100, 200], shape))


def test_pass_through_keeps_the_file_and_all_labels(im2rec, tmp_path):
    (tmp_path / "boxes.lst").write_text("7\t2\t5\t0.5\tdog/a.png\n")
    assert im2rec("--pass-through --pack-label boxes.lst photos")[0] == 0
    header, body = mx.recordio.unpack(
        mx.recordio.MXIndexedRecordIO("boxes.idx", "boxes.rec", "r").read_idx(7)
    )
    assert (header.label.tolist(), body) == ([2, 5, 0.5], (tmp_path / "photos/dog/a.png").read_bytes())


def test_failures_show_in_the_status_and_spare_the_old_file(im2rec, tmp_path):
    (tmp_path / "p.lst").write_text("0\t0\tcat/notes.txt\n1\t1\tdog/a.png\n2\t0\tgone.png\n")
    status, outcome = im2rec("p photos")
    assert (status, [item["path"] for item in outcome["skipped"]]) == (1, ["cat/notes.txt", "gone.png"])
    good = (tmp_path / "p.rec").read_bytes()
    for arguments, cause in [
        ("p photos/cat", "no image of p.lst"),
        ("q photos", "no list"),
        ("p nowhere", "not a folder"),
        ("--list p photos", "--recursive"),
    ]:
        status, outcome = im2rec(arguments)
        assert status == 2 and cause in outcome["error"]
    assert (tmp_path / "p.rec").read_bytes() == good
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.idx", "p.lst", "p.rec", "photos"]
