"""The expected pixels and labels are those that MXNet 1.9.1 gave."""

import colorsys
import io

import numpy as np
import pytest
from PIL import Image

import mxnet as mx
from mxnet.image._pixels import shifted_hls

ROWS, COLUMNS = np.mgrid[:40, :60]
RAMP = np.stack([4 * COLUMNS, 4 * ROWS, np.full_like(ROWS, 100)], 2).astype("uint8")
ONE_BOX = [2, 5, 1, 0.1, 0.2, 0.5, 0.6]
TWO_BOXES = [3, 6, 9, 1, 0.1, 0.2, 0.5, 0.6, 7, 0, 0.5, 0.5, 0.9, 0.9, 8]


@pytest.fixture
def load(tmp_path):
    def first_batch(kind, labels=(0,), image=RAMP, data_shape=(3, 20, 20), **options):
        writer = mx.recordio.MXRecordIO(tmp_path / "a.rec", "w")
        for label in labels:
            writer.write(mx.recordio.pack_img((0, label, 0, 0), image[..., ::-1], 1, ".png"))
        writer.close()
        options.setdefault("batch_size", len(labels))
        batch = next(kind(path_imgrec=tmp_path / "a.rec", data_shape=data_shape, **options))
        return batch.data[0].asnumpy(), batch.label[0].asnumpy()

    return first_batch


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rotate": 30}, [113, 44, 131, 109]),
        ({"rotate_list": "30"}, [113, 44, 131, 109]),
        ({"rotate": 30, "min_aspect_ratio": 1.5, "max_aspect_ratio": 1.5}, [106, 45, 138, 109]),
        ({"min_random_scale": 2, "max_random_scale": 2, "max_img_size": 50}, [108, 66, 132, 90]),
        ({"min_random_scale": 0.25, "max_random_scale": 0.25}, [68, 20, 164, 116]),
    ],
)
def test_warps(load, options, expected):
    data, _ = load(mx.io.ImageRecordIter, **options)
    np.testing.assert_allclose(data[0, :2, [3, 15], [4, 16]].ravel(), expected, atol=1)


def test_hls_shifts_agree_with_the_standard_library():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 200, 3), "uint8")
    pixels[0, :2] = [[0], [255]]
    hls = np.array([colorsys.rgb_to_hls(*pixel) for pixel in pixels[0] / 255])
    moved = (hls + np.array([10 / 180, -20 / 255, 30 / 255])).clip(0, 1)
    expected = [colorsys.hls_to_rgb(*pixel) for pixel in moved]
    np.testing.assert_allclose(shifted_hls(pixels, 10, -20, 30)[0], 255 * np.array(expected), atol=0.51)


def test_a_mean_image_is_made_once_and_mirrored_with_its_image(load, tmp_path):
    path = str(tmp_path / "mean.bin")
    assert not load(mx.io.ImageRecordIter, mean_img=path)[0].any()
    mx.nd.save(path, {"mean_img": mx.nd.load(path)["mean_img"] / 2})
    data, _ = load(mx.io.ImageRecordIter, mean_img=path, scale=2, std_r=4, mirror=True)
    assert data[0, :, 0, :2].tolist() == [[39, 38], [40, 40], [100, 100]]
    with pytest.raises(mx.MXNetError, match=r"mean\.bin: mean_img must hold"):
        load(mx.io.ImageRecordIter, mean_img=path, data_shape=(3, 8, 8))


def test_int8_is_centred_and_cut(load):
    data, _ = load(mx.io.ImageRecordInt8Iter, mean_r=100.6, std_r=2, mean_b=250)
    assert data.dtype == "int8" and data[0, :, 0, ::6].tolist() == [[-21, 3, 27, 51], [40] * 4, [-128] * 4]


def test_detection_rows(load):
    options = {"label_pad_width": 16, "label_pad_value": -2, "mean_r": 10, "std_r": 2, "scale": 3}
    data, label = load(
        mx.io.ImageDetRecordIter, [ONE_BOX, TWO_BOXES], data_shape=(3, 20, 24), rand_mirror_prob=1, **options
    )
    assert data[0, :, 0, 0].tolist() == [334.5, 6, 300]
    np.testing.assert_allclose(label[0], [3, 20, 24, 7, 2, 5, 1, 0.5, 0.2, 0.9, 0.6, *[-2] * 9], atol=1e-6)
    np.testing.assert_allclose(label[1, 13:], [0, 0.1, 0.5, 0.5, 0.9, 8, -2], atol=1e-6)


@pytest.mark.parametrize(("mode", "size"), [("fit", (50, 75)), ("shrink", (40, 60))])
def test_detection_images_that_keep_their_proportions(load, mode, size):
    data, label = load(mx.io.ImageDetRecordIter, [ONE_BOX], data_shape=(3, 50, 90), resize_mode=mode)
    assert tuple(label[0, 1:3]) == size
    assert (data[0, 2, : size[0], : size[1]] == 100).all() and data[0, 2].sum() == 100 * np.prod(size)


def test_detection_boxes_follow_their_pixels(load):
    image = np.zeros((40, 60, 3), "uint8")
    image[8:24, 6:30] = 255
    options = {"rand_mirror_prob": 0.5, "rand_pad_prob": 0.5, "max_pad_scale": 2, "rand_crop_prob": 1}
    data, label = load(
        mx.io.ImageDetRecordIter, [ONE_BOX], image, (3, 64, 64), batch_size=24, inter_method=0, fill_value=0,
        num_crop_sampler=2, min_crop_scales=(0.3, 0.6), min_crop_object_coverages=0.5, **options,
    )  # fmt: skip
    assert len(np.unique(label[:, 7:], axis=0)) > 12
    for plane, row in zip(data[:, 0], label):
        rows, columns = np.nonzero(plane)
        found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(row[7:] * 64, found, atol=1.01)


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ([TWO_BOXES], {"label_pad_width": 3}, "needs 15"),
        ([ONE_BOX[:-1]], {}, r"a\.rec, record at byte 0: its 6 labels"),
        ([ONE_BOX], {"min_crop_scales": (0.1, 0.2)}, "2 values for 1 crop samplers"),
    ],
)
def test_detection_errors(load, labels, options, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        load(mx.io.ImageDetRecordIter, labels, **options)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_both_jpeg_decoders_agree_and_refuse_a_cut_file(mode):
    file = io.BytesIO()
    Image.fromarray(RAMP).convert(mode).save(file, "JPEG")
    expected = np.array(Image.open(file).convert("RGB"))
    np.testing.assert_array_equal(mx.image.imdecode(file.getvalue()).asnumpy(), expected)
    np.testing.assert_array_equal(
        mx.image.imdecode(file.getvalue(), to_rgb=False).asnumpy(), expected[..., ::-1]
    )
    with pytest.raises(mx.MXNetError, match="cannot be decoded"):
        mx.image.imdecode(file.getvalue()[:-40])
