"""Forms of operators for `torch.export`, which sees no values, and sizes perhaps only as symbols.

An operator's own code is exported where it can be. These stand in where that looks at values to go faster,
or would pin a size down. Each takes `(*inputs, attrs)` in prediction mode, and may return None to decline.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from remx.interop.sizes import reshaped, working_dtype
from remx.ops.contrib.geometry import convert, overlaps
from remx.ops.index.positions import positions, whole
from remx.ops.nn.window import from_layout, make_window, to_layout
from remx.ops.reduce import reduced_axes
from remx.ops.sequence import _grid
from remx.registry import Attrs, PointwiseOp
from remx.scalar import expr
from remx.scalar.evaluate import _FUNCTIONS, number

# These look at values in `remx.scalar`, to gain speed or the last bit of range.
_PRIMITIVES = _FUNCTIONS | {"pow": torch.pow, "sinh": torch.sinh, "cosh": torch.cosh}


def formula(op: PointwiseOp, attrs: Attrs, inputs: Sequence[Tensor]) -> Tensor:
    dtype, device = working_dtype(op, attrs, [x.dtype for x in inputs]), inputs[0].device
    if op.align is not None:
        shapes = op.align([tuple(x.shape) for x in inputs], attrs)
        inputs = [x if x.ndim == len(shape) else x.reshape(shape) for x, shape in zip(inputs, shapes)]
    operands = [x != 0 if position in op.conditions else x for position, x in enumerate(inputs)]
    operands = [x if x.dtype is dtype else x.to(dtype) for x in operands]
    if dtype.is_floating_point:
        if getattr(attrs, "act_type", op.name) == "relu":
            return operands[0].relu()
        if op.aten is not None and (result := op.aten(*operands, **vars(attrs))) is not None:
            return result
    root, names = op.formula(attrs).value, op.formula(attrs).parameters
    given = [getattr(attrs, name) for name in names]
    operands += [number(x if dtype.is_floating_point or not math.isfinite(x) else int(x), dtype, device) for x in given]
    values: dict[expr.Expr, Tensor] = {}
    for node in expr.postorder([root]):
        if node.args:
            values[node] = _PRIMITIVES[node.op](*(values[arg] for arg in node.args))
        else:
            values[node] = operands[int(node.value)] if node.op == "input" else number(node.value, dtype, device)
    if set(range(len(inputs))) <= set(expr.inputs_used([root])):
        return values[root]
    return torch.broadcast_tensors(values[root], *inputs)[0]


def _convolution(data: Tensor, weight: Tensor, bias: Tensor | None, attrs: Attrs) -> Tensor:
    window = make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    convolve = getattr(functional, f"conv{window.rank}d")
    data, weight = from_layout(data, attrs.layout), from_layout(weight, attrs.layout)
    return to_layout(convolve(data, weight, bias, window.stride, window.pad, window.dilate, attrs.num_group), attrs.layout)


def _fully_connected(data: Tensor, weight: Tensor, bias: Tensor | None, attrs: Attrs) -> Tensor:
    rows = data.reshape(-1, weight.shape[1]) if attrs.flatten and data.ndim != 2 else data
    return functional.linear(rows, weight, bias if bias is None or bias.ndim == 1 else bias.flatten())


def _upsampling(*arguments: Any) -> Tensor | None:
    *data, attrs = arguments
    if attrs.sample_type == "bilinear":
        return None
    size = [attrs.scale * size for size in data[0].shape[2:]]
    parts = [functional.interpolate(part, size, mode="nearest-exact") for part in data]
    return sum(parts[1:], parts[0]) if attrs.multi_input_mode == "sum" else torch.cat(parts, 1)


def _sequence_mask(data: Tensor, lengths: Tensor | None, attrs: Attrs) -> Tensor:
    if lengths is None:
        return data
    steps, limits = _grid(data, lengths, attrs.axis)
    return data.masked_fill((steps >= limits)[(..., *[None] * (data.ndim - 2))], attrs.value)


def _sequence_last(data: Tensor, lengths: Tensor | None, attrs: Attrs) -> Tensor | None:
    if lengths is None:
        return None
    limits = _grid(data, lengths, attrs.axis)[1][(..., *[None] * (data.ndim - 2))]
    last = data.take_along_dim((limits - 1).clamp(min=0), attrs.axis)
    return last.masked_fill(limits == 0, 0).squeeze(attrs.axis)


def _take(a: Tensor, indices: Tensor, attrs: Attrs) -> Tensor:
    places = whole(indices) if attrs.mode == "raise" else positions(indices, a.shape[attrs.axis], attrs.mode)
    return a[(*[slice(None)] * (attrs.axis % a.ndim), places)]


def _norm(data: Tensor, attrs: Attrs) -> Tensor:
    axes = reduced_axes(data.ndim, attrs.axis)
    return torch.linalg.vector_norm(data.double(), attrs.ord, axes, attrs.keepdims)


def _topk(data: Tensor, attrs: Attrs) -> list[Tensor]:
    lines, axis = (data.flatten(), 0) if attrs.axis is None else (data, attrs.axis)
    ordered = lines.sort(stable=True, dim=axis, descending=not attrs.is_ascend)
    values, places = (x.narrow(axis, 0, attrs.k) if attrs.k > 0 else x for x in ordered)
    if attrs.ret_typ == "mask":
        return [torch.zeros_like(lines).scatter(axis, places, 1).reshape(data.shape)]
    return {"value": [values], "indices": [places], "both": [values, places]}[attrs.ret_typ]


def _box_nms(data: Tensor, attrs: Attrs) -> Tensor:
    """Compares all pairs of candidates, so that every shape is fixed."""
    if attrs.topk == 0:
        return data
    count, fields = data.shape[-2:]
    rows = data.reshape(-1, count, fields)
    scores = rows[..., attrs.score_index]
    valid = scores > attrs.valid_thresh
    if attrs.id_index >= 0:
        valid = valid & (rows[..., attrs.id_index].long() != attrs.background_id)
    order = scores.masked_fill(~valid, -math.inf).argsort(dim=1, descending=True, stable=True)
    order = order[:, : attrs.topk] if attrs.topk > 0 else order
    rows, valid = rows.gather(1, order[..., None].expand(-1, -1, fields)), valid.gather(1, order)

    before, boxes, after = rows.tensor_split([attrs.coord_start, attrs.coord_start + 4], 2)
    corners = convert(boxes, attrs.in_format, "corner")
    beats = (overlaps(corners, corners) > attrs.overlap_thresh).triu(1)
    if attrs.id_index >= 0 and not attrs.force_suppress:
        classes = rows[..., attrs.id_index].long()
        beats = beats & (classes[:, :, None] == classes[:, None])
    # Pass k makes the first k boxes right, and most settle at once.
    kept, _ = torch.ops.higher_order.while_loop(_changed, _suppress, (valid, ~valid), (valid.clone(), beats))

    rows = torch.cat([before, convert(boxes, attrs.in_format, attrs.out_format), after], 2)
    front = (~kept).byte().argsort(dim=1, stable=True)[..., None].expand(-1, -1, fields)
    rows = rows.masked_fill(~kept[..., None], -1).gather(1, front)
    return functional.pad(rows, (0, 0, 0, count - rows.shape[1]), value=-1).reshape(data.shape)


def _changed(kept: Tensor, earlier: Tensor, valid: Tensor, beats: Tensor) -> Tensor:
    return (kept != earlier).any()


def _suppress(kept: Tensor, earlier: Tensor, valid: Tensor, beats: Tensor) -> tuple[Tensor, Tensor]:
    return valid & ~(beats & kept[:, :, None]).any(1), kept.clone()


FORMS: dict[str, Callable[..., Any]] = {
    "Convolution": _convolution,
    "Convolution_v1": _convolution,
    "FullyConnected": _fully_connected,
    "UpSampling": _upsampling,
    "SequenceMask": _sequence_mask,
    "SequenceLast": _sequence_last,
    "take": _take,
    "gather_nd": lambda data, indices, attrs: data[whole(indices).unbind()],
    "norm": _norm,
    "LRN": lambda data, attrs: functional.local_response_norm(data, attrs.nsize, attrs.alpha, attrs.beta, attrs.knorm),
    "topk": _topk,
    "_contrib_box_nms": _box_nms,
    **dict.fromkeys(
        ("Reshape", "_np_reshape", "_npx_reshape"), lambda data, attrs: data.reshape(reshaped(data.shape, attrs))
    ),
}
