"""Kernels for quantized layers."""

from dataclasses import fields

from remx.core import dtypes
from remx.graph.constants import derived
from remx.graph.integers import Conversion, IntegerPooling, IntegerProduct
from remx.graph.typed import Node, Value
from remx.kernels import target
from remx.kernels.conv import ConvSpec, multipliers
from remx.kernels.integer.conv import IntegerConv
from remx.kernels.integer.depthwise import MOST_TAPS, IntegerDepthwise
from remx.kernels.integer.layer import IntegerLayer, Rows
from remx.kernels.integer.rows import Convert, IntegerPool
from remx.kernels.integer.winograd import IntegerWinograd, suits_winograd
from remx.runtime.plan.images import pool_kernel
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Schedule, lowers


def _read(schedule: Schedule, value: Value, axis: int = 1) -> tuple[Place, Rows]:
    place, stride = schedule.rows_of(value, axis)
    return place, Rows(dtypes.name(value.dtype), stride)


def _written(schedule: Schedule, value: Value, axis: int = 1) -> tuple[Place, Rows]:
    place, stride = schedule.rows_for(value, axis)
    return place, Rows(dtypes.name(value.dtype), stride)


@lowers(IntegerProduct)
def _product(schedule: Schedule, node: Node, layer: IntegerProduct) -> None:
    x, (y,) = node.inputs[0], node.outputs
    batch, channels, height, width = x.shape
    places = list(map(schedule.place, node.inputs))
    places[0], x_rows = _read(schedule, x)
    residual = None
    if layer.has_residual:
        places[3], residual = _read(schedule, node.inputs[3])
    out, out_rows = _written(schedule, y)
    places.insert(6 if layer.has_residual else 3, out)
    spec = ConvSpec(
        batch, height, width, channels, y.shape[1], layer.kernel, layer.stride, layer.pad, layer.dilation,
        layer.groups, x_rows.stride, out_rows.stride,
    )  # fmt: skip
    shared = spec, x_rows.dtype, residual, out_rows.dtype, layer.before, layer.after
    multiplier = multipliers.for_bytes(target.current())
    kernel: IntegerLayer
    if spec.is_depthwise and channels > 1 and spec.taps <= MOST_TAPS:
        kernel = IntegerDepthwise(*shared)
    else:
        kernel = (IntegerWinograd if suits_winograd(spec, multiplier) else IntegerConv)(*shared, multiplier)
    weight = Buffer((), dtypes.int8, Home.CONSTANT, derived(kernel.weight_layout, kernel.pack, layer.weight))
    vectors = map(schedule.packed, (layer.steps, layer.bias))
    schedule.native(node.name, kernel, [Place.of(weight), *vectors, *places], out)


@lowers(Conversion)
def _conversion(schedule: Schedule, node: Node, conversion: Conversion) -> None:
    (x, *ends), (y,) = node.inputs, node.outputs
    axis = 1 if len(x.shape) == 4 else -1
    (source, x_rows), (out, out_rows) = _read(schedule, x, axis), _written(schedule, y, axis)
    width = x.shape[axis]
    if axis == 1 and x_rows.stride == out_rows.stride == width:  # an image's few channels fill no vector
        width *= x.shape[-1]
        x_rows, out_rows = Rows(x_rows.dtype, width), Rows(out_rows.dtype, width)
    kernel = Convert(x.size // width, width, x_rows, out_rows)
    schedule.native(node.name, kernel, [source, *map(schedule.place, ends), out], out)


@lowers(IntegerPooling)
def _pooling(schedule: Schedule, node: Node, pooling: IntegerPooling) -> None:
    (x,), (y,) = node.inputs, node.outputs
    (source, x_rows), (out, out_rows) = _read(schedule, x), _written(schedule, y)
    plain = pool_kernel(pooling.window, x, y, x_rows.stride, out_rows.stride)
    kernel = IntegerPool(
        **{item.name: getattr(plain, item.name) for item in fields(plain)}, dtype=x_rows.dtype
    )
    schedule.native(node.name, kernel, [source, out], out)
