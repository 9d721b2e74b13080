"""Forms of operators for `torch.export`, which sees no values, and sizes perhaps only as symbols.

An operator's own code is exported where it can be. These stand in where that looks at values to go faster,
or would pin a size down. Each takes `(*inputs, attrs)` in prediction mode, and may return None to decline.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from remx.core.shapes import reduced_axes
from remx.interop.pytorch import detection, indexing
from remx.interop.sizes import reshaped, working_dtype
from remx.ops.index.positions import positions, whole
from remx.ops.index.take import select
from remx.ops.nn.window import from_layout, make_window, to_layout
from remx.ops.numpy.statistics import var
from remx.registry import Attrs, PointwiseOp
from remx.scalar import expr
from remx.scalar.evaluate import TORCH_FUNCTIONS, number

# These look at values in `remx.scalar`, to gain speed or the last bit of range.
_PRIMITIVES: dict[str, Any] = TORCH_FUNCTIONS | {"pow": torch.pow, "sinh": torch.sinh, "cosh": torch.cosh}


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
    operands += [
        number(x if dtype.is_floating_point or not math.isfinite(x) else int(x), dtype, device) for x in given
    ]
    values: dict[expr.Expr, Tensor] = {}
    for node in expr.postorder([root]):
        if node.args:
            values[node] = _PRIMITIVES[node.op](*(values[arg] for arg in node.args))
        else:
            values[node] = (
                operands[int(node.value)] if node.op == "input" else number(node.value, dtype, device)
            )
    if set(range(len(inputs))) <= set(expr.inputs_used([root])):
        return values[root]
    return torch.broadcast_tensors(values[root], *inputs)[0]


def _convolution(data: Tensor, weight: Tensor, bias: Tensor | None, attrs: Attrs) -> Tensor:
    window = make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    convolve = getattr(functional, f"conv{window.rank}d")
    data, weight = from_layout(data, attrs.layout), from_layout(weight, attrs.layout)
    return to_layout(
        convolve(data, weight, bias, window.stride, window.pad, window.dilate, attrs.num_group), attrs.layout
    )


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


def _grid(data: Tensor, lengths: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Time steps and lengths, which broadcast against `data`."""
    steps, rest = torch.arange(data.shape[axis], device=data.device), (..., *[None] * (data.ndim - 2))
    return steps.unsqueeze(1 - axis)[rest], whole(lengths).unsqueeze(axis)[rest]


def _sequence_mask(data: Tensor, lengths: Tensor | None, attrs: Attrs) -> Tensor | None:
    if lengths is None:
        return None
    steps, limits = _grid(data, lengths, attrs.axis)
    return data.masked_fill(steps >= limits, attrs.value)


def _sequence_reverse(data: Tensor, lengths: Tensor | None, attrs: Attrs) -> Tensor | None:
    if lengths is None:
        return None
    steps, limits = _grid(data, lengths, attrs.axis)
    return data.gather(attrs.axis, torch.where(steps < limits, limits - 1 - steps, steps).expand_as(data))


def _sequence_last(data: Tensor, lengths: Tensor | None, attrs: Attrs) -> Tensor | None:
    if lengths is None:
        return None
    limits = _grid(data, lengths, attrs.axis)[1]
    last = data.gather(attrs.axis, (limits - 1).clamp(min=0).expand_as(data.narrow(attrs.axis, 0, 1)))
    return last.masked_fill(limits == 0, 0).squeeze(attrs.axis)


def _slice(data: Tensor, attrs: Attrs) -> Tensor | None:
    spans = zip_longest(attrs.begin, attrs.end, attrs.step)
    return indexing.indexed(data, [slice(begin, end, step or None) for begin, end, step in spans])


def _take(a: Tensor, indices: Tensor, attrs: Attrs) -> Tensor | None:
    axis = attrs.axis % a.ndim
    if attrs.mode == "raise":  # in which `np.take` counts a negative index from the end
        return indexing.indexed(a, [*[slice(None)] * axis, whole(indices)])
    return select(a, positions(indices, a.shape[axis], attrs.mode), axis)


def _gather_nd(data: Tensor, indices: Tensor, attrs: Attrs) -> Tensor:
    return data[whole(indices).unbind()]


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


def _scattered(target: Tensor, items: Tensor, indices: Tensor) -> Tensor:
    return target.index_put(whole(indices).unbind(), items)


FORMS: dict[str, Callable[..., Any]] = {
    "Convolution": _convolution,
    "Convolution_v1": _convolution,
    "FullyConnected": _fully_connected,
    "UpSampling": _upsampling,
    "SequenceMask": _sequence_mask,
    "SequenceReverse": _sequence_reverse,
    "SequenceLast": _sequence_last,
    "slice": _slice,
    "take": _take,
    "_npi_take": _take,
    "_npi_index": indexing.by_key,
    "_npi_masked_index": indexing.by_key,
    "_npi_advanced_indexing": lambda data, indices, attrs: indexing.indexed(data, [indices]),
    "_npi_advanced_indexing_multiple": _gather_nd,
    "_npx_index_add": lambda a, ind, val, attrs: indexing.written_at(a, ind, val, accumulate=True),
    "_npx_index_update": lambda a, ind, val, attrs: indexing.written_at(a, ind, val, accumulate=False),
    "_unravel_index": indexing.unravel_index,
    "_npi_unravel_index": indexing.unravel_index,
    "_npi_std": lambda a, attrs: var(a, **vars(attrs)).sqrt(),
    "gather_nd": _gather_nd,
    "norm": _norm,
    "LRN": lambda data, attrs: functional.local_response_norm(
        data, attrs.nsize, attrs.alpha, attrs.beta, attrs.knorm
    ),
    "topk": _topk,
    "scatter_nd": lambda data, indices, attrs: _scattered(data.new_zeros(attrs.shape), data, indices),
    "_scatter_set_nd": lambda lhs, rhs, indices, attrs: _scattered(lhs, rhs, indices),
    "_contrib_index_copy": lambda old, index, new, attrs: _scattered(old, new, index[None]),
    "_contrib_box_nms": detection.box_nms,
    "_contrib_MultiBoxDetection": detection.multibox_detection,
    **dict.fromkeys(
        ("Reshape", "_np_reshape", "_npx_reshape"),
        lambda data, attrs: data.reshape(reshaped(data.shape, attrs)),
    ),
}
