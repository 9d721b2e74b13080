"""Bounding boxes: overlap, suppression, matching, and offsets from anchors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.contrib.geometry import (
    Fields,
    Format,
    convert,
    greedy_match,
    moved_fields,
    offset_fields,
    overlaps,
)
from remx.ops.contrib.suppression import among_best, survivors
from remx.registry import (
    FLOATS,
    Attrs,
    NonNegative,
    Shape,
    ShapeSlot,
    equal,
    op,
    require,
    same,
)
from remx.registry.records import RecordFormula
from remx.scalar.evaluate import Evaluator
from remx.scalar.expr import Expr, as_number, variable
from remx.scalar.functions import minimum, where

_MATCH_IF_POSITIVE = Evaluator([where(variable(0) > 0.5, variable(1), 0)])


@op(
    "_contrib_box_nms",
    "_contrib_box_non_maximum_suppression",
    "_npx_box_nms",
    dtypes=same(FLOATS),
    outputs=["output0"],
)
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0,
    topk: int = -1,
    coord_start: NonNegative = 2,
    score_index: NonNegative = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Tensor:
    """Non-maximum suppression of (..., boxes, fields): the kept rows, best first, and then rows of -1.

    Candidates are the `topk` best rows that score above `valid_thresh` and are not of the background class.
    One is dropped if it overlaps a better, kept one by more than `overlap_thresh`, and is of the same class
    or `force_suppress` is set.
    """
    if topk == 0 or not data.numel():
        return data
    count, fields = data.shape[-2:]
    rows = data.reshape(-1, fields)
    scores = rows[:, score_index].detach()
    valid = scores > valid_thresh
    if id_index >= 0:
        valid &= rows[:, id_index].long() != background_id
    if 0 < topk < count:
        valid &= among_best(torch.where(valid, scores, -math.inf).view(-1, count), topk).view(-1)
    source = valid.nonzero()[:, 0]
    source = source[scores[source].argsort(descending=True, stable=True)]
    source = source[(source // count).argsort(stable=True)]
    if topk > 0:
        source = source[_places(source // count) < topk]

    groups = source // count
    if id_index >= 0 and not force_suppress:
        groups = groups * len(source) + rows[source, id_index].long().unique(return_inverse=True)[1]
    box = slice(coord_start, coord_start + 4)
    source = source[survivors(convert(rows[source, box], in_format, "corner"), groups, overlap_thresh)]

    kept, image = rows.index_select(0, source), source // count
    kept = torch.cat(
        [kept[:, : box.start], convert(kept[:, box], in_format, out_format), kept[:, box.stop :]], 1
    )
    return torch.full_like(rows, -1).index_copy_(0, image * count + _places(image), kept).view(data.shape)


def _places(ordered: Tensor) -> Tensor:
    """How many equal items come before each one."""
    return torch.arange(len(ordered), device=ordered.device) - torch.searchsorted(ordered, ordered)


@box_nms.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    out[0].unify(data)
    if data.dims is None:
        return
    require(len(data.dims) >= 2, f"data must be (..., boxes, fields), but has shape {data.dims}")
    box = range(attrs.coord_start, attrs.coord_start + 4)
    needed = max(box[-1], attrs.score_index, attrs.id_index) + 1
    require(data[-1] is None or needed <= (data[-1] or 0), f"rows have {data[-1]} fields, but need {needed}")
    require(
        attrs.score_index not in box and attrs.id_index not in (*box, attrs.score_index),
        f"the box at {box[0]}, the score at {attrs.score_index} and the class at {attrs.id_index} overlap",
    )


@op("_contrib_box_iou", "_npx_box_iou", dtypes=same(FLOATS), differentiable=False)
def box_iou(lhs: Tensor, rhs: Tensor, *, format: Format = "corner") -> Tensor:
    """Intersection over union of every box in `lhs` with every box in `rhs`, whose last axes have size 4."""
    pairs = overlaps(*(convert(boxes.reshape(-1, 4), format, "corner") for boxes in (lhs, rhs)))
    return pairs.reshape(lhs.shape[:-1] + rhs.shape[:-1])


@box_iou.output_shape
def _(lhs: Shape, rhs: Shape, attrs: Attrs) -> Shape:
    require(
        lhs[-1:] == rhs[-1:] == (4,), f"the last axes must have size 4, but the shapes are {lhs} and {rhs}"
    )
    return lhs[:-1] + rhs[:-1]


@op(
    "_contrib_bipartite_matching",
    "_npx_bipartite_matching",
    dtypes=same(FLOATS),
    outputs=["output0", "output1"],
    differentiable=False,
)
def bipartite_matching(
    data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1
) -> Sequence[Tensor]:
    """Greedy matching on (..., rows, columns) scores: each row's column and each column's row, or -1.

    Pairs that score above `threshold` are taken best first, at most `topk` of them. With `is_ascend`, lower
    is better and pairs must score below it.
    """
    *batch, rows, columns = data.shape
    scores = data.reshape(math.prod(batch), rows, columns)
    if is_ascend:
        scores, threshold = -scores, -threshold
    matches = greedy_match(scores, scores > threshold)
    if topk > 0 and columns:
        won = scores.gather(2, matches.clamp(min=0)[..., None])[..., 0].masked_fill(matches < 0, -math.inf)
        matches.scatter_(1, won.argsort(dim=1, descending=True, stable=True)[:, topk:], -1)
    item, row = (matches >= 0).nonzero(as_tuple=True)
    owners = matches.new_full((len(scores), columns), -1).index_put_((item, matches[item, row]), row)
    return matches.reshape(*batch, rows), owners.reshape(*batch, columns)


@bipartite_matching.output_shape
def _(data: Shape, attrs: Attrs) -> Sequence[Shape]:
    require(len(data) >= 2, f"data must be (..., rows, columns), but has shape {data}")
    return data[:-1], (*data[:-2], data[-1])


def _gathered(boxes: Tensor, index: Tensor) -> Tensor:
    """Of (batch, m, 4) boxes, those at a (batch, n) index. Wide elements make fewer moves."""
    wide = boxes.clone(memory_format=torch.contiguous_format).view(torch.complex128)
    chosen = wide.mT.gather(2, index[:, None].expand(-1, wide.shape[2], -1)).mT
    return chosen.flatten().view(boxes.dtype).view(*index.shape, 4)


@RecordFormula
def _targets(sample: Fields, box: Fields, anchor: Fields, means: Fields, stds: Fields) -> list[Expr]:
    offsets = zip(offset_fields(box, anchor), means, stds)
    return [where(sample[0] > 0.5, (offset - mean) / std, 0) for offset, mean, std in offsets]


@RecordFormula
def _masks(sample: Fields) -> list[Expr]:
    return [as_number(sample[0] > 0.5)] * 4


@op(
    "_contrib_box_encode",
    "_npx_box_encode",
    dtypes=same(FLOATS),
    outputs=["output0", "output1"],
    differentiable=False,
)
def box_encode(
    samples: Tensor, matches: Tensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> Sequence[Tensor]:
    """Regression targets for (batch, n, 4) anchors, and their masks. Boxes are corners.

    Where `samples` is above 0.5, the target is the offset to `refs[matches]`, less `means` and over `stds`.
    Elsewhere target and mask are 0.
    """
    if not samples.numel():
        return torch.empty_like(anchors), torch.empty_like(anchors)
    (index,) = _MATCH_IF_POSITIVE([samples, matches], samples.dtype, samples.device)
    least, most = map(float, index.aminmax())
    count = refs.shape[1]
    require(count and -1 < least <= most < count, f"a positive sample matches none of the {count} refs")
    boxes = _gathered(refs, index.long())
    return _targets(samples[..., None], boxes, anchors, means, stds), _masks(samples[..., None])


@box_encode.shapes
def _(
    samples: ShapeSlot,
    matches: ShapeSlot,
    anchors: ShapeSlot,
    refs: ShapeSlot,
    means: ShapeSlot,
    stds: ShapeSlot,
    out: Sequence[ShapeSlot],
    attrs: Attrs,
) -> None:
    samples.require_rank(2)
    equal([samples, matches])
    anchors.unify((samples[0], samples[1], 4))
    equal([anchors, *out])
    refs.unify((anchors[0], None, 4))
    for slot, shape in ((samples, (anchors[0], anchors[1])), (means, (4,)), (stds, (4,))):
        slot.unify(shape)


@RecordFormula
def _decoded(offset: Fields, anchor: Fields, stds: Fields, cap: Fields) -> list[Expr]:
    x, y, width, height = (field * std for field, std in zip(offset, stds))
    return moved_fields([x, y, minimum(width, cap[0]), minimum(height, cap[0])], anchor)


@op("_contrib_box_decode", "_npx_box_decode", dtypes=same(FLOATS), differentiable=False)
def box_decode(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1,
    std1: float = 1,
    std2: float = 1,
    std3: float = 1,
    clip: float = -1,
    format: Format = "center",
) -> Tensor:
    """Corner boxes from (batch, n, 4) offsets, scaled by `std0` to `std3`, and (1, n, 4) anchors in `format`.

    A positive `clip` caps the logarithm of the change in size.
    """
    stds, cap = data.new_tensor([std0, std1, std2, std3]), data.new_tensor([clip if clip > 0 else math.inf])
    return _decoded(data, convert(anchors, format, "center"), stds, cap)


@box_decode.shapes
def _(data: ShapeSlot, anchors: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify((None, None, 4))
    out.unify(data)
    anchors.unify((None, data[1], 4))
    require(
        None in (anchors[0], data[0]) or anchors[0] in (1, data[0]),
        f"anchors has shape {anchors.dims}, which does not fit data of shape {data.dims}",
    )
