"""The connectionist temporal classification loss."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from remx.ops.nn.lengths import checked_lengths
from remx.registry import FLOATS, Attrs, ShapeSlot, op, require, same


@op(
    "CTCLoss",
    "ctc_loss",
    "_contrib_CTCLoss",
    "_contrib_ctc_loss",
    "_npx_ctc_loss",
    dtypes=same(FLOATS, free=("label", "data_lengths", "label_lengths")),
    omit={
        "data_lengths": lambda attrs: not attrs.use_data_lengths,
        "label_lengths": lambda attrs: not attrs.use_label_lengths,
    },
    outputs=("output0",),
)
def ctc_loss(
    data: Tensor,
    label: Tensor,
    data_lengths: Tensor | None,
    label_lengths: Tensor | None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> tuple[Tensor]:
    """For each sample, -log of the probability of all alignments that spell its label.

    `data` is (time, batch, alphabet) and holds scores, to which softmax is applied. `label` is (batch,
    length). The blank is the `first` or the `last` class. Without `label_lengths`, a label ends at its
    first padding value: 0 if the blank is first, and -1 if it is last. A label too long for its data gives
    0.
    """
    steps, batch, alphabet = data.shape
    if not batch:
        return (data.sum((0, 2)),)
    first = blank_label == "first"
    label = label.long()
    if label_lengths is None:
        label_lengths = (label >= int(first)).cumprod(1).sum(1)
    spelled = checked_lengths("label_lengths", label_lengths, label.shape[1])
    seen = (
        torch.full((batch,), steps)
        if data_lengths is None
        else checked_lengths("data_lengths", data_lengths, steps)
    )
    letters = label[torch.arange(label.shape[1], device=label.device) < label_lengths.long()[:, None]]
    require(
        ((letters >= 0) & (letters < alphabet)).all(),
        f"every label must be a class, from 0 to {alphabet - 1}",
    )
    if data_lengths is not None:  # padding may be NaN, which softmax would pass on to the gradient
        beyond = torch.arange(steps, device=data.device)[:, None] >= data_lengths.long()
        data = data.masked_fill(beyond[:, :, None], 0)
    # A score of -inf would make the gradient NaN.
    scores = data.log_softmax(2).clamp(min=torch.finfo(data.dtype).min)
    blank = 0 if first else alphabet - 1
    return (functional.ctc_loss(scores, letters, seen, spelled, blank, reduction="none", zero_infinity=True),)


@ctc_loss.shapes
def _(
    data: ShapeSlot,
    label: ShapeSlot,
    data_lengths: ShapeSlot | None,
    label_lengths: ShapeSlot | None,
    out: Sequence[ShapeSlot],
    attrs: Attrs,
) -> None:
    data.require_rank(3)
    require(0 not in (data[0], data[2]), f"data has shape {data.dims}; only its batch may be empty")
    label.unify((data[1], None))
    for slot in (data_lengths, label_lengths, out[0]):
        if slot is not None:
            slot.unify((label[0],))
