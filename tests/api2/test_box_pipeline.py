"""`gluon.contrib.data.vision`."""

import numpy as np
import pytest
from PIL import Image

import mxnet as mx
from mxnet.gluon._tensors import in_current_mode
from mxnet.gluon.contrib.data import vision
from mxnet.gluon.contrib.data.vision.transforms.bbox import utils

BOXES = np.array([[10, 20, 30, 50, 1], [0, 0, 8, 8, 2], [35, 5, 60, 30, 3.0]])


def test_geometry():  # as MXNet 2.0.0b1 gives it
    assert utils.bbox_crop(BOXES, (5, 5, 35, 40), False).tolist() == [[5, 15, 25, 40, 1]]
    assert utils.bbox_crop(BOXES, (None, 5, None, 40))[1].tolist() == [0, 0, 8, 3, 2]
    assert utils.bbox_flip(BOXES, (80, 60), True, True)[0].tolist() == [50, 10, 70, 40, 1]
    assert utils.bbox_resize(BOXES, (80, 60), (40, 120))[2].tolist() == [17.5, 10, 30, 60, 3]
    assert utils.bbox_iou(BOXES, BOXES[:2] + 2, 1)[0] == pytest.approx([0.73368842, 0])
    assert utils.bbox_xyxy_to_xywh(utils.bbox_xywh_to_xyxy((1, 2, 3, 4))) == (1, 2, 3, 4)
    assert utils.bbox_clip_xyxy((-1, 2, 30, 40), 20, 30) == (0, 2, 19, 29)


@pytest.fixture
def folder(tmp_path):
    pixels = np.zeros((60, 80, 3), np.uint8)
    pixels[15:45, 8:40] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    return tmp_path


def test_the_box_stays_on_its_object(folder):
    listed = [[[2, 5, 7, 0.1, 0.25, 0.5, 0.75], "a.png"]] * 19 + [[[2, 5], "a.png"]]
    changes = {"rand_crop": 0.7, "rand_pad": 0.5, "rand_mirror": True, "pad_val": 0, "inter_method": 1}
    ((images, labels),) = vision.ImageBboxDataLoader(
        20, (3, 48, 64), path_root=folder, imglist=listed, **changes
    )
    assert images.shape == (20, 3, 48, 64) and (labels.asnumpy()[-1] == -1).all()
    for picture, (row,) in zip(images.asnumpy()[:-1], labels.asnumpy()):
        down, across = np.nonzero(picture[0] > 0.5)
        assert row == pytest.approx([across.min(), down.min(), across.max() + 1, down.max() + 1, 7], abs=1.01)


def test_images_are_cropped_and_normalized(folder):
    listed = [[number, "a.png"] for number in range(4)]
    options = {"path_root": folder, "imglist": listed, "num_parts": 2, "part_index": 1}
    ((images, labels),) = vision.ImageDataLoader(2, (3, 60, 70), mean=True, std=True, **options)
    assert images.shape == (2, 3, 60, 70) and labels.asnumpy().ravel().tolist() == [2, 3]
    assert images.asnumpy()[0, 0, 0, 0] == pytest.approx(-123.68 / 58.395, rel=1e-5)
    with pytest.raises(mx.MXNetError, match="no header"):
        next(iter(vision.ImageBboxDataLoader(1, (3, 4, 4), **options)))


def test_false_means_no_normalization():
    augment = vision.create_image_augment((3, 1, 1), mean=False, std=False)
    white = in_current_mode(mx.nd.full((1, 1, 3), 255, dtype="uint8"))
    assert augment(white).asnumpy().ravel().tolist() == [1] * 3


def test_a_part_that_does_not_exist(folder):
    with pytest.raises(mx.MXNetError, match="no shard 1 among 1"):
        vision.ImageDataLoader(1, (3, 4, 4), path_root=folder, imglist=[[0, "a.png"]], part_index=1)
