"""The operations that train convolutional networks, and the calls that they can stand for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.graph.operations import Contraction, Operation, Pair
from remx.graph.typed import Node
from remx.registry import Attrs
from remx.scalar.expr import Expr, to_text

BATCH_NORMS = ("BatchNorm", "_contrib_SyncBatchNorm")
# A kernel's code grows with the taps of its filter, and that of its gradient with the product of the strides.
_MOST_TAPS = 128
_MOST_PHASES = 16


def pair(given: Sequence[int], default: int) -> Pair:
    """An attribute's values for height and width. One value alone is the width's."""
    padded = (default, default, *given)
    return padded[-2], padded[-1]


@dataclass(frozen=True)
class ConvWindow:
    kernel: Pair
    stride: Pair
    pad: Pair
    dilation: Pair
    groups: int

    @classmethod
    def of(cls, node: Node, attrs: Attrs) -> Self | None:
        """That of a Convolution or Deconvolution call, if there are kernels for it and its gradients."""
        if attrs.layout not in (None, "NCW", "NCHW") or len(attrs.kernel) > 2:
            return None
        if math.prod(attrs.kernel) > _MOST_TAPS or math.prod(attrs.stride) > _MOST_PHASES:
            return None
        if attrs.num_group > 1 and not attrs.num_group == attrs.num_filter == node.inputs[0].shape[1]:
            return None
        kernel, stride, dilation = (pair(given, 1) for given in (attrs.kernel, attrs.stride, attrs.dilate))
        # Deconvolution must be the exact transpose of the convolution with this window.
        extra = zip(pair(getattr(attrs, "adj", ()), 0), stride)
        if any(getattr(attrs, "target_shape", ())) or any(not 0 <= adj < step for adj, step in extra):
            return None
        return cls(kernel, stride, pair(attrs.pad, 0), dilation, attrs.num_group)


@dataclass(frozen=True, eq=False)
class LiveConv(Contraction):
    """A convolution of NCHW data with a weight that is not constant."""

    window: ConvWindow
    operands = 2
    channel_axis = 1


@dataclass(frozen=True, eq=False)
class ConvDataGradient(Contraction):
    """From the gradient of a convolution's output, and its weight. It is also what Deconvolution computes."""

    window: ConvWindow
    operands = 2
    channel_axis = 1


@dataclass(frozen=True, eq=False)
class ConvWeightGradient(Operation):
    """From a convolution's data, and the gradient of its output."""

    window: ConvWindow
    key = None

    def __str__(self) -> str:
        return "convweightgradient"


@dataclass(frozen=True)
class PoolWindow:
    kind: str
    window: Pair
    stride: Pair
    pad: Pair
    count_include_pad: bool

    @classmethod
    def of(cls, node: Node, attrs: Attrs) -> Self | None:
        """That of a Pooling call, if it takes maxima, means or sums of NCHW data."""
        shape = node.inputs[0].shape
        if len(shape) != 4 or attrs.layout not in (None, "NCHW") or attrs.pool_type == "lp":
            return None
        if attrs.global_pool:
            return cls(attrs.pool_type, (shape[2], shape[3]), (1, 1), (0, 0), True)
        geometry = pair(attrs.kernel, 1), pair(attrs.stride[:2], 1), pair(attrs.pad[:2], 0)
        return cls(attrs.pool_type, *geometry, attrs.count_include_pad is not False)

    @property
    def mark_dtype(self) -> DType:
        """What numbers the elements of a window."""
        return dtypes.int8 if math.prod(self.window) <= 128 else dtypes.int32

    def always_picks(self, node: Node) -> bool:
        """Whether each output of `node` is one of its inputs: the maximum of a window that holds some."""
        axes = zip(node.inputs[0].shape[2:], node.outputs[0].shape[2:], self.window, self.stride, self.pad)
        filled = (
            pad < window and (count - 1) * stride - pad < size for size, count, window, stride, pad in axes
        )
        return self.kind == "max" and all(filled)


@dataclass(frozen=True, eq=False)
class MarkedMaxima(Operation):
    """Max pooling, whose second output marks where in its window each maximum was.

    It pools its input, or else the `prologue` of that and of further inputs with a value per channel.
    """

    window: PoolWindow
    prologue: Expr | None = None
    key = None

    def __str__(self) -> str:
        return "marked maxima" + ("" if self.prologue is None else f"{{{to_text([self.prologue])}}}")


@dataclass(frozen=True, eq=False)
class Unpool(Operation):
    """The gradient of pooling's input, from that of its output and, for maxima, their marks."""

    window: PoolWindow
    key = None

    def __str__(self) -> str:
        return f"unpool {self.window.kind}"


@dataclass(frozen=True, eq=False)
class Statistics(Operation):
    """Sums each of `terms` over all axes but `axis`, and gives `results`, with a value per channel.

    Inputs are as large as the first, or have a value per channel. Those at the positions `sampled` count
    with their first element in each channel alone. Terms read the inputs. Results read the per-channel ones,
    and then the sums. All is computed in float64.
    """

    axis: int
    terms: tuple[Expr, ...]
    results: tuple[Expr, ...]
    sampled: tuple[int, ...] = ()
    key = None

    def __str__(self) -> str:
        return f"statistics{{{to_text(self.terms)}}}"
