"""Kernels for convolutions and matrix products."""

from collections.abc import Sequence

import torch

from remx.core import dtypes
from remx.graph.constants import derived
from remx.graph.operations import Contraction, Conv, Linear, MatMul
from remx.graph.typed import Node, Value
from remx.kernels.conv import Convolution, ConvSpec, fuse_depthwise, multipliers, select_convolution
from remx.kernels.conv.bfloat16 import BfloatConv
from remx.kernels.conv.selection import select_for_bfloat16
from remx.kernels.epilogue import PER_CHANNEL, Epilogue, Extra
from remx.kernels.gemm import BatchedGemm, Gemm, PackPanels, Strides, preferred_stride
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Schedule

# With so few channels, reading NCHW as it is beats transposing it first.
_MOST_PLANAR_CHANNELS = 4


class Contractions:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._panels: dict[tuple[Value, int], Place] = {}
        self._last: tuple[Node, Conv] | None = None

    def conv(self, node: Node, conv: Conv) -> None:
        schedule, x, (y,) = self.schedule, node.inputs[0], node.outputs
        batch, channels, height, width = x.shape
        source, x_stride = image_of(schedule, x, conv.groups == 1 and conv.prologue is None)
        epilogue, operands, residuals = epilogue_of(schedule, node, conv)
        out, out_stride = schedule.rows_for(y, 1, preferred_stride(y.shape[1]))
        spec = ConvSpec(
            batch, height, width, channels, y.shape[1], conv.kernel, conv.stride, conv.pad, conv.dilation,
            conv.groups, x_stride, out_stride, not x_stride, schedule.winograd, conv.prologue,
        )  # fmt: skip
        kernel = (select_for_bfloat16 if conv.holds_bfloat16 else select_convolution)(spec, epilogue)
        if not self._joins_previous(node, conv, kernel, [out, *operands]):
            weight = schedule.packed(derived(kernel.weight_layout, kernel.pack, conv.weight))
            vectors = map(schedule.packed, conv.vectors)
            arguments = [source, weight, out, *operands, *vectors, *[schedule.flag] * kernel.has_flag]
            safe = [place for place in residuals if place.buffer is not source.buffer]
            schedule.native(node.name, kernel, arguments, out, overwritable=safe)
        self._last = node, conv

    def _joins_previous(self, node: Node, conv: Conv, kernel: Convolution, rest: Sequence[Place]) -> bool:
        """Merge a depthwise convolution into the 1x1 one just before it, to keep the data in cache."""
        schedule = self.schedule
        if (
            self._last is None
            or self._last[0].outputs != node.inputs[:1]
            or schedule.uses[node.inputs[0]] > 1
        ):
            return False
        before, first = schedule.steps[-1], self._last[1]
        if not isinstance(before.kernel, Convolution) or before.writes != [schedule.place(node.inputs[0])]:
            return False
        if (both := fuse_depthwise(before.kernel, kernel, torch.get_num_threads())) is None:
            return False
        weights = [
            derived((both.description, i), lambda *pair, i=i: both.pack(*pair)[i], first.weight, conv.weight)
            for i in range(2)
        ]
        arguments = [
            before.arguments[0],
            *map(schedule.packed, weights),
            rest[0],
            *before.arguments[3:],
            *rest[1:],
        ]
        schedule.steps.pop()
        schedule.native(f"{before.name}+{node.name}", both, arguments, rest[0])
        return True

    def linear(self, node: Node, layer: Linear) -> None:
        schedule, x, (y,) = self.schedule, node.inputs[0], node.outputs
        source, x_stride = schedule.rows_of(x, -1)
        epilogue, operands, residuals = epilogue_of(schedule, node, layer)
        out, out_stride = schedule.rows_for(y, -1)
        rows, depth, columns = y.size // y.shape[-1], x.shape[-1], y.shape[-1]
        kernel: Gemm | Convolution = Gemm(rows, columns, depth, epilogue, x_stride, out_stride)
        if layer.holds_bfloat16 and (multiplier := multipliers.for_bfloat16(kernel.target)):
            spec = ConvSpec(
                rows, 1, 1, depth, columns, (1, 1), input_stride=x_stride, output_stride=out_stride
            )
            kernel = BfloatConv(spec, epilogue, multiplier=multiplier)
        weight = schedule.packed(derived(kernel.weight_layout, kernel.pack, layer.weight))
        safe = [place for place in residuals if place.buffer is not source.buffer]
        schedule.native(node.name, kernel, [source, weight, out, *operands], out, overwritable=safe)

    def matmul(self, node: Node, product: MatMul) -> None:
        if len(node.inputs[1].shape) == 2:
            return self._times_matrix(node, product)
        left, right = map(self.schedule.place, node.inputs)
        out, _ = self.schedule.rows_for(node.outputs[0], -1)
        a, b, c = (
            Strides(x.strides[2], x.strides[3], (x.strides[0], x.strides[1])) for x in (left, right, out)
        )
        outer, inner, rows, columns = out.shape
        kernel = BatchedGemm(
            (outer, inner), rows, columns, left.shape[3], a, b, c, Epilogue(formula=product.epilogue)
        )
        self.schedule.native(node.name, kernel, [left, right, out], out)

    def _times_matrix(self, node: Node, product: MatMul) -> None:
        schedule, (x, matrix, *_), (y,) = self.schedule, node.inputs, node.outputs
        (depth, columns), rows = matrix.shape, y.size // y.shape[-1]
        left, right = schedule.place(x), schedule.place(matrix)
        if len(x.shape) == 2:
            strides = Strides(left.strides[0], left.strides[1] if depth > 1 else 1)
        else:
            left, stride = schedule.rows_of(x, -1)
            strides = Strides(stride)
        epilogue, operands, residuals = epilogue_of(schedule, node, product)
        out, out_stride = schedule.rows_for(y, -1)
        across = Strides(right.strides[0], right.strides[1] if columns > 1 else 1)
        safe = [place for place in residuals if place.buffer not in (left.buffer, right.buffer)]
        kernel: Gemm | BatchedGemm
        if schedule.uses[matrix] > 2 and strides.column == 1:
            # A recurrent weight is packed once for all time steps.
            kernel = Gemm(rows, columns, depth, epilogue, strides.row, out_stride)
            right = self._packed(node.name, matrix, PackPanels(depth, columns, across, kernel.panel_width))
        else:
            kernel = BatchedGemm((1, 1), rows, columns, depth, strides, across, Strides(out_stride), epilogue)
        schedule.native(node.name, kernel, [left, right, out, *operands], out, overwritable=safe)

    def _packed(self, name: str, matrix: Value, kernel: PackPanels) -> Place:
        if (key := (matrix, kernel.width)) not in self._panels:
            panels = self._panels[key] = Place.of(Buffer((kernel.floats,), dtypes.float32, Home.ARENA))
            self.schedule.native(name, kernel, [self.schedule.place(matrix), panels], panels)
        return self._panels[key]


def image_of(schedule: Schedule, x: Value, may_be_planar: bool) -> tuple[Place, int]:
    """A convolution's input, and the distance of its pixels; or 0 if it is read as dense NCHW."""
    if may_be_planar and x.shape[1] <= _MOST_PLANAR_CHANNELS and schedule.place(x).is_contiguous:
        return schedule.place(x), 0
    return schedule.rows_of(x, 1)


def epilogue_of(
    schedule: Schedule, node: Node, layer: Contraction
) -> tuple[Epilogue, list[Place], list[Place]]:
    """The epilogue, its pointer arguments, and those of them that are as large as the output."""
    bias = layer.bias if isinstance(layer, Linear) else None
    operands = [] if bias is None else [schedule.packed(bias)]
    extras, residuals = [], []
    for value in node.inputs[layer.operands :]:
        if value.shape == node.outputs[0].shape:
            place, stride = schedule.rows_of(value, layer.channel_axis)
            residuals.append(place)
            extras.append(Extra(stride))
        else:
            place = schedule.contiguous(value)
            extras.append(PER_CHANNEL)
        operands.append(place)
    return Epilogue(bias is not None, layer.epilogue, tuple(extras)), operands, residuals
