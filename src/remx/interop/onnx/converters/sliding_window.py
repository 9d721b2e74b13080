"""Attention within a sliding window. Each step gathers its window, so memory grows with its width."""

from __future__ import annotations

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.converters.index import positions
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, product
from remx.registry import Attrs


def _seen(g: Builder, time: Size, dilation: Value, attrs: Attrs) -> Value:
    """The step that each slot looks at: (time, heads, slots)."""
    offsets = g.constant(range(-attrs.w, attrs.w * attrs.symmetric + 1))
    return g.arange(time).unsqueeze(1, 2) + dilation.cast(dtypes.int64).unsqueeze(1) * offsets


def _windows(g: Builder, steps: Value, dilation: Value, attrs: Attrs) -> tuple[Value, Value]:
    """What each slot sees, (batch, time, heads, slots, width), and whether that lies within the sequence."""
    batch, time, heads, width = steps.shape
    seen = _seen(g, time, dilation, attrs)
    nearest = positions(seen, time)
    rows = nearest * g.scalar(heads) + g.arange(heads).unsqueeze(1)
    return steps.reshape([batch, product([time, heads]), width]).take(1, rows), nearest.equals(seen)


@converts("_contrib_sldwin_atten_score")
def _(g: Builder, query: Value, key: Value, dilation: Value, attrs: Attrs) -> Value:
    keys, inside = _windows(g, key, dilation, attrs)
    return g.where(inside, (keys @ query.unsqueeze(4)).squeeze(4), 0)


@converts("_contrib_sldwin_atten_context")
def _(g: Builder, score: Value, value: Value, dilation: Value, attrs: Attrs) -> Value:
    values, inside = _windows(g, value, dilation, attrs)
    return (g.where(inside, score, 0).unsqueeze(3) @ g.where(inside.unsqueeze(3), values, 0)).squeeze(3)


@converts("_contrib_sldwin_atten_mask_like")
def _(g: Builder, score: Value, dilation: Value, valid_length: Value, attrs: Attrs) -> Value:
    time = score.size(1)
    seen, ends = _seen(g, time, dilation, attrs), positions(valid_length, time + 1).unsqueeze(1, 2, 3)
    return (seen >= 0) & (seen < ends) & (g.arange(time).unsqueeze(1, 2) < ends)
