"""Box, anchor and region operators, at the sizes of SSD and Faster R-CNN."""

from collections.abc import Iterator

from benchmarks.operators.draw import boxes, constant, distinct, floats, joined, shares, whole
from benchmarks.operators.workload import Growth, Workload, call

_ANCHORS, _CLASSES, _OBJECTS = 8732, 21, 20


def _boxes(n: int) -> Iterator[Workload]:
    count = _ANCHORS * n
    anchors, objects = boxes(1, count), joined(whole(4, _OBJECTS, 1, high=_CLASSES - 1), boxes(4, _OBJECTS))
    yield call("_contrib_box_iou", boxes(count), boxes(100))
    yield call("_contrib_box_decode", floats(8, count, 4), anchors)
    yield call(
        "_contrib_box_encode", whole(8, count, low=-1, high=2), whole(8, count, high=_OBJECTS),
        boxes(8, count), boxes(8, _OBJECTS), constant(4 * [0]), constant([0.1, 0.1, 0.2, 0.2]),
    )  # fmt: skip
    yield call(
        "_contrib_bipartite_matching", distinct(4, count, _OBJECTS), threshold=1e-12, growth=Growth.SORTING
    )

    found = joined(whole(4, count, 1, high=_CLASSES - 1), distinct(4, count, 1), boxes(4, count))
    yield call(
        "_contrib_box_nms", found, label="best 400, by class", growth=Growth.SORTING,
        overlap_thresh=0.45, valid_thresh=0.01, topk=400, id_index=0,
    )  # fmt: skip
    yield call(
        "_contrib_box_nms", joined(distinct(1, 2000 * n, 1), boxes(1, 2000 * n)), label="all pairs",
        growth=Growth.QUADRATIC, overlap_thresh=0.7, score_index=0, coord_start=1,
    )  # fmt: skip

    yield call("_contrib_MultiBoxPrior", floats(1, 8, 38 * n, 38), sizes=(0.1, 0.14), ratios=(1, 2, 0.5))
    yield call(
        "_contrib_MultiBoxTarget", anchors, objects, floats(4, _CLASSES, count, low=-4, high=4),
        negative_mining_ratio=3, growth=Growth.SORTING,
    )  # fmt: skip
    yield call(
        "_contrib_MultiBoxDetection", shares(1, _CLASSES, count, axis=1), floats(1, 4 * count), anchors,
        nms_topk=400, growth=Growth.SORTING,
    )  # fmt: skip
    for name, batch in (("_contrib_Proposal", 1), ("_contrib_MultiProposal", 2)):
        yield call(
            name, distinct(batch, 24, 38 * n, 50), floats(batch, 48, 38 * n, 50, low=-0.3, high=0.3),
            constant(batch * [[608 * n, 800, 1]]), growth=Growth.SORTING,
        )  # fmt: skip


def _regions(n: int) -> Iterator[Workload]:
    count = 128 * n
    image = whole(count, 1, high=1)
    maps, regions = floats(1, 256, 38, 50), joined(image, boxes(count, extent=600))
    pooled = {"pooled_size": (7, 7), "spatial_scale": 1 / 16}
    yield call("ROIPooling", maps, regions, **pooled)
    yield call("_contrib_ROIAlign", maps, regions, sample_ratio=2, **pooled)
    centres, sides = floats(count, 2, low=150, high=450), floats(count, 2, low=30, high=200)
    turned = joined(image, centres, sides, floats(count, 1, low=-90, high=90))
    yield call("_contrib_RROIAlign", maps, turned, sampling_ratio=2, **pooled)

    scores = floats(1, _CLASSES * 7 * 7, 38, 50)
    by_position = {"spatial_scale": 1 / 16, "output_dim": _CLASSES, "pooled_size": 7, "group_size": 7}
    yield call("_contrib_PSROIPooling", scores, regions, **by_position)
    yield call(
        "_contrib_DeformablePSROIPooling", scores, regions, floats(count, 2, 7, 7),
        sample_per_part=2, trans_std=0.1, **by_position,
    )  # fmt: skip


def workloads(n: int) -> Iterator[Workload]:
    yield from _boxes(n)
    yield from _regions(n)
