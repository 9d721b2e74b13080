import multiprocessing
import random

import numpy as np
import pytest

import mxnet as mx

pytest.importorskip("PIL")

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 6, 8, 3), "uint8")


def packed(folder, labels=range(5)):
    writer = mx.recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w")
    for key, (image, label) in enumerate(zip(IMAGES, labels)):
        writer.write_idx(key, mx.recordio.pack_img((0, label, key, 0), image[..., ::-1], 1, ".png"))
    writer.close()
    return {"path_imgrec": str(folder / "a.rec"), "data_shape": (3, 4, 4), "batch_size": 3}


def one_pass(iterator):
    batches = [(batch.label[0].asnumpy().tolist(), batch.pad) for batch in iterator]
    iterator.reset()
    return batches


@pytest.mark.parametrize(
    ("last", "second"),
    [
        ("pad", [([0, 1, 2], 0), ([3, 4, 0], 1)]),
        ("discard", [([0, 1, 2], 0)]),
        ("roll_over", [([3, 4, 0], 1), ([1, 2, 3], 0)]),
    ],
)
def test_the_last_batch_of_image_iter(tmp_path, last, second):
    iterator = mx.image.ImageIter(**packed(tmp_path), last_batch_handle=last)
    one_pass(iterator)
    assert one_pass(iterator) == second


def test_record_iter_goes_on_after_the_padding(tmp_path):
    iterator = mx.io.ImageRecordIter(**packed(tmp_path))
    assert one_pass(iterator) == [([0, 1, 2], 0), ([3, 4, 0], 1)]
    assert one_pass(iterator) == [([1, 2, 3], 0), ([4, 0, 1], 2)]


def test_the_last_part_is_the_shorter(tmp_path):
    options = {**packed(tmp_path), "path_imgidx": tmp_path / "a.idx", "batch_size": 2}
    assert one_pass(mx.io.ImageRecordIter(**options, num_parts=2, part_index=1)) == [([3, 4], 0)]


def test_both_iterators_crop_and_normalise(tmp_path):
    source = packed(tmp_path)
    wanted = ((IMAGES[:3, 1:5, 2:6] - np.array([1, 2, 3])) / [2, 1, 1]).transpose(0, 3, 1, 2)
    for iterator in (
        mx.image.ImageIter(**source, mean=np.array([1, 2, 3]), std=np.array([2, 1, 1])),
        mx.io.ImageRecordIter(**source, mean_r=1, mean_g=2, mean_b=3, std_r=2),
    ):
        np.testing.assert_array_equal(next(iterator).data[0].asnumpy(), wanted)


def test_random_batches_depend_on_the_seed_and_not_on_the_threads(tmp_path):
    options = {**packed(tmp_path), "batch_size": 20, "shuffle": True, "rand_mirror": True, "pad": 1}
    options |= {"random_resized_crop": True, "min_random_area": 0.3, "max_aspect_ratio": 0.2}
    options |= dict.fromkeys(["brightness", "contrast", "saturation", "pca_noise"], 0.2)
    first, same, other = (
        next(mx.io.ImageRecordIter(**options, preprocess_threads=threads, seed=seed)).data[0].asnumpy()
        for threads, seed in [(1, 0), (3, 0), (1, 1)]
    )
    np.testing.assert_array_equal(first, same)
    assert (first != other).any()


def test_options_may_be_text(tmp_path):
    source = packed(tmp_path) | {"data_shape": "(3, 4, 4)", "batch_size": "3"}
    batch = next(mx.io.ImageRecordIter(**source, shuffle="False", mirror="false", mean_r="1.5"))
    wanted = IMAGES[:3, 1:5, 2:6] - np.array([1.5, 0, 0])
    np.testing.assert_array_equal(batch.data[0].asnumpy(), wanted.transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("option", "cause"),
    [({"rotate_list": "left"}, "rotate_list 'left' must hold numbers"), ({"rand_crop": "maybe"}, "'maybe'")],
)
def test_a_bad_option_is_named(tmp_path, option, cause):
    with pytest.raises(mx.MXNetError, match=f"ImageRecordIter: .*{cause}"):
        mx.io.ImageRecordIter(**packed(tmp_path), **option)


def test_an_option_without_effect_gives_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="no option mean"):
        next(mx.io.ImageRecordIter(**packed(tmp_path), mean=True))
    with pytest.warns(UserWarning, match="no effect: rand_mirror"):
        mx.image.ImageIter(**packed(tmp_path), aug_list=[], rand_mirror=True)


def test_detection_labels_are_padded_and_drawn(tmp_path):
    box = [1, 0.25, 0.25, 0.75, 0.75]
    source = packed(tmp_path, [[2, 5, *box * count] for count in (1, 2, 0)])
    labels = next(mx.image.ImageDetIter(**source)).label[0].asnumpy().tolist()
    assert labels == [[box, [-1] * 5], [box, box], [[-1] * 5] * 2]
    assert next(mx.image.ImageDetIter(**source).draw_next(color=(1, 2, 3)))[1, 1].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "augmenter",
    [mx.image.DetRandomCropAug(), mx.image.DetRandomPadAug(pad_val=0), mx.image.DetHorizontalFlipAug(1)],
)
def test_boxes_follow_their_pixels(augmenter):
    random.seed(0)
    image = mx.nd.zeros((20, 30, 3))
    image[5:15, 3:12] = 1
    for _ in range(10):
        moved, label = augmenter(image, np.array([[0, 0.1, 0.25, 0.4, 0.75]]))
        rows, columns = np.nonzero(moved.asnumpy()[..., 0])
        corners = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(label[0, 1:] * np.tile(moved.shape[1::-1], 2), corners, atol=1e-9)
        assert (label[0, 1:] != [0.1, 0.25, 0.4, 0.75]).any()


def test_colour_jitter_follows_its_formula(monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda low, high: high)
    image = IMAGES[0].astype("float32")
    grey = (image @ [0.299, 0.587, 0.114])[..., None]
    for augmenter, centre in [
        (mx.image.BrightnessJitterAug(0.5), 0),
        (mx.image.ContrastJitterAug(0.5), grey.mean()),
        (mx.image.SaturationJitterAug(0.5), grey),
    ]:
        np.testing.assert_allclose(
            augmenter(mx.nd.array(image)).asnumpy(), 1.5 * image - 0.5 * centre, atol=1e-3
        )


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_and_its_parent_both_go_on_reading(tmp_path):
    source = packed(tmp_path)
    iterators = [mx.io.ImageRecordIter(**source), mx.image.ImageIter(**source)]
    for iterator in iterators:
        next(iterator)

    def read_on():
        assert [one_pass(iterator) for iterator in iterators] == [[([3, 4, 0], 1)]] * 2

    child = multiprocessing.get_context("fork").Process(target=read_on, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    read_on()
