"""The image, box and sampling operators at sizes where they take quicker paths than their cases reach."""

import colorsys

import numpy as np
import pytest
from scipy import stats

import mxnet as mx
from mxnet import nd


def boxes(random, *shape):
    corner, size = random.uniform(0, 0.6, (*shape, 2)), random.uniform(0.05, 0.4, (*shape, 2))
    return np.concatenate([corner, corner + size], -1).astype("float32")


def centres_and_sizes(corners):
    corners = corners.astype("float64")
    return (corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]


@pytest.fixture
def random():
    mx.random.seed(0)
    return np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("uint8", 0.501), ("float32", 1e-3), ("float64", 1e-4)])
def test_hue_and_saturation(random, dtype, tolerance):
    image = random.integers(0, 256, (131, 137, 3)).astype(dtype)
    data, exact = nd.array(image, dtype=dtype), image.astype("float64")
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in exact.reshape(-1, 3).tolist()]
    turned = np.reshape([colorsys.hsv_to_rgb((h + 0.375) % 1, s, v) for h, s, v in hsv], image.shape)
    np.testing.assert_allclose(nd.image.random_hue(data, 0.375, 0.375).asnumpy(), turned, atol=tolerance)
    paler = exact / 4 + 0.75 * (exact @ [0.299, 0.587, 0.114])[..., None]
    np.testing.assert_allclose(nd.image.random_saturation(data, 0.25, 0.25).asnumpy(), paler, atol=tolerance)


def test_saturation_keeps_nan_to_its_pixel_and_has_a_gradient():
    data = nd.ones((131, 137, 3))
    data[5, 7, 1] = np.nan
    assert np.isnan(nd.image.random_saturation(data, 0.5, 0.5).asnumpy()).sum() == 3
    data.attach_grad()
    with mx.autograd.record():
        result = nd.image.random_saturation(data, 0.5, 0.5)
    result.backward()
    np.testing.assert_allclose(data.grad[-1, -1].asnumpy(), 0.5 + 1.5 * np.array([0.299, 0.587, 0.114]), 1e-5)


def test_box_decode(random):
    offsets, anchors = random.uniform(-1, 1, (3, 6001, 4)), boxes(random, 1, 6001)
    centres, sizes = centres_and_sizes(anchors)
    scaled = offsets * [0.1, 0.2, 0.3, 0.4]
    middle, half = centres + scaled[..., :2] * sizes, np.exp(scaled[..., 2:].clip(max=0.25)) * sizes / 2
    result = nd.contrib.box_decode(
        nd.array(offsets),
        nd.array(anchors),
        std0=0.1,
        std1=0.2,
        std2=0.3,
        std3=0.4,
        clip=0.25,
        format="corner",
    )
    np.testing.assert_allclose(
        result.asnumpy(), np.concatenate([middle - half, middle + half], -1), atol=1e-6
    )


def test_box_encode(random):
    samples, matches = random.integers(-1, 2, (3, 6001)), random.integers(0, 5, (3, 6001))
    anchors, refs = boxes(random, 3, 6001), boxes(random, 3, 5)
    means, stds = [0.1, 0.2, 0.3, 0.4], [1, 2, 3, 4]
    centres, sizes = centres_and_sizes(anchors)
    goals, extents = centres_and_sizes(np.take_along_axis(refs, matches[..., None], 1))
    expected = (np.concatenate([(goals - centres) / sizes, np.log(extents / sizes)], -1) - means) / stds
    targets, mask = nd.contrib.box_encode(*map(nd.array, (samples, matches, anchors, refs, means, stds)))
    positive = np.repeat(samples[..., None] > 0, 4, -1)
    np.testing.assert_array_equal(mask.asnumpy(), positive)
    np.testing.assert_allclose(targets.asnumpy(), expected * positive, atol=2e-5)


def suppressed(rows, threshold, topk):
    waiting, kept = rows[np.argsort(-rows[:, 1], kind="stable")][:topk], []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        sides = np.minimum(best[4:], waiting[:, 4:]) - np.maximum(best[2:4], waiting[:, 2:4])
        shared = sides.clip(min=0).prod(1)
        union = (best[4:] - best[2:4]).prod() + (waiting[:, 4:] - waiting[:, 2:4]).prod(1) - shared
        waiting = waiting[(shared / union <= threshold) | (waiting[:, 0] != best[0])]
    return np.concatenate([kept, np.full((len(rows) - len(kept), 6), -1)])


@pytest.mark.parametrize(
    ("threshold", "classes", "topk"), [(0.7, 1, 1500), (0.8, 2, 1500), (0.1, 1, 1500), (0.7, 1, 700)]
)
def test_box_nms_with_tied_scores(random, threshold, classes, topk):
    labels, scores = random.integers(0, classes, (1500, 1)), random.integers(1, 50, (1500, 1))
    rows = np.hstack([labels, scores, boxes(random, 1500)]).astype("float32")
    result = nd.contrib.box_nms(nd.array(rows), overlap_thresh=threshold, topk=topk, id_index=0)
    np.testing.assert_array_equal(result.asnumpy(), suppressed(rows, threshold, topk))


def test_box_nms_along_a_chain_keeps_every_other_box():
    rows = np.array([[0, 400 - i, i, 0, i + 4, 1] for i in range(400)], "float32")
    np.testing.assert_array_equal(nd.contrib.box_nms(nd.array(rows)).asnumpy()[:200], rows[::2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shapes", [[0.25, 0.875, 1, 2.5], [1, 40, 1e4, 1e8]])
def test_gamma(random, shapes, dtype):
    drawn = nd.random.gamma(nd.array(shapes), nd.ones(4) * 2, shape=100_000, dtype=dtype).asnumpy()
    for shape, row in zip(shapes, drawn):
        assert stats.kstest(row.astype("float64"), stats.gamma(shape, scale=2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_poisson_on_both_sides_of_a_rate_of_ten(random, dtype):
    rates = [0, 0.01, 1, 4.5, 10, 10.5, 900]
    drawn = nd.random.poisson(nd.array(rates), shape=100_000, dtype=dtype).asnumpy()
    for rate, row in zip(rates, drawn):
        found = np.bincount(row.astype(int), minlength=1100)
        least, most = stats.binom.interval(1 - 1e-7, len(row), stats.poisson(rate).pmf(np.arange(len(found))))
        assert (row % 1 == 0).all() and (least <= found).all() and (found <= most).all()


@pytest.mark.parametrize("weights", [[3], [0, 1], [0, 2, 0, 0, 1, 5, 0], list(range(33))])
@pytest.mark.parametrize(("rows", "draws"), [(2, 20_000), (40_000, 1)])
def test_multinomial(random, weights, rows, draws):
    drawn = nd.random.multinomial(nd.array([weights] * rows), shape=draws).asnumpy().ravel()
    expected = np.divide(weights, sum(weights)) * drawn.size
    assert (abs(np.bincount(drawn, minlength=len(weights)) - expected) <= 4.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("columns", "unit", "dtype"),
    [(128, 1, "float32"), (133, 1, "float32"), (133, 2e37, "float32"), (133, 5e-324, "float64")],
)
def test_one_draw_from_each_long_row(random, columns, unit, dtype):
    weights = np.zeros(columns)
    weights[[0, 3, 19, 35, 100, -1]] = 1, 9, 8, 3, 5, 2
    drawn = nd.random.multinomial(nd.array(np.tile(weights * unit, (10_000, 1)), dtype=dtype)).asnumpy()
    expected = weights / weights.sum() * drawn.size
    assert (abs(np.bincount(drawn, minlength=columns) - expected) <= 4.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize("bad", [-1, 0, np.nan, np.inf])
def test_a_bad_long_row_is_refused(bad):
    weights = nd.ones((200, 128))
    weights[77] = bad
    with pytest.raises(mx.MXNetError, match="data must be"):
        nd.random.multinomial(weights)
