"""The int8 products of the intgemm library. A prepared weight is a plain int8 matrix, on any processor."""

from typing import Literal

from torch import Tensor

from remx.core import dtypes, quantized
from remx.ops.nn.dense import fully_connected
from remx.registry import Attrs, Positive, ShapeSlot, TypeSlot, op, same

_FLOAT = [dtypes.float32]


def _bytes(data: Tensor, extent: Tensor) -> Tensor:
    scaled = data * quantized.per_unit(127, extent).reshape(())
    return quantized.rounded(scaled, dtypes.int8).clamp(min=-127)


@op("_contrib_intgemm_maxabsolute", "_npx_intgemm_maxabsolute", dtypes=same(_FLOAT), differentiable=False)
def maxabsolute(data: Tensor) -> Tensor:
    """The largest magnitude in `data`, with shape (1,)."""
    return quantized.reach(*quantized.range_of(data))


@maxabsolute.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((1,))


@op(
    "_contrib_intgemm_prepare_data",
    "_npx_intgemm_prepare_data",
    dtypes=same(_FLOAT, out=dtypes.int8),
    differentiable=False,
)
def prepare_data(data: Tensor, maxabs: Tensor) -> Tensor:
    """data * 127 / maxabs as int8, from -127 to 127."""
    return _bytes(data, maxabs)


@op(
    "_contrib_intgemm_prepare_weight",
    "_npx_intgemm_prepare_weight",
    dtypes=same([dtypes.float32, dtypes.int8]),
    omit={"maxabs": "already_quantized"},
    differentiable=False,
)
def prepare_weight(weight: Tensor, maxabs: Tensor | None, *, already_quantized: bool = False) -> Tensor:
    """A weight for `intgemm_fully_connected`: as `intgemm_prepare_data`, or a copy of one that is int8."""
    return weight if maxabs is None else _bytes(weight, maxabs)


@prepare_data.shapes
@prepare_weight.shapes
def _(data: ShapeSlot, maxabs: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    _one_number(maxabs)


def _one_number(slot: ShapeSlot | None) -> None:
    if slot is not None and slot.dims != ():
        slot.unify((1,))


@prepare_weight.dtypes
def _(weight: TypeSlot, maxabs: TypeSlot | None, out: TypeSlot, attrs: Attrs) -> None:
    weight.unify(dtypes.int8 if maxabs is None else dtypes.float32)
    if maxabs is not None:
        maxabs.unify(dtypes.float32)
    out.unify(dtypes.int8)


@op(
    "_contrib_intgemm_take_weight",
    "_npx_intgemm_take_weight",
    dtypes=same([dtypes.int8], free=["indices"]),
    differentiable=False,
)
def take_weight(weight: Tensor, indices: Tensor) -> Tensor:
    """The rows `indices` of a prepared weight, which are a prepared weight too."""
    return weight.index_select(0, indices.long())


@take_weight.shapes
def _(weight: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    weight.require_rank(2)
    indices.require_rank(1)
    out.unify((indices[0], weight[1]))


@op(
    "_contrib_intgemm_fully_connected",
    "_npx_intgemm_fully_connected",
    dtypes=same([dtypes.float32, dtypes.int8]),
    omit={"scaling": lambda attrs: attrs.out_type == "int32", "bias": "no_bias"},
    differentiable=False,
)
def intgemm_fully_connected(
    data: Tensor,
    weight: Tensor,
    scaling: Tensor | None,
    bias: Tensor | None,
    *,
    num_hidden: Positive,
    no_bias: bool = False,
    flatten: bool = True,
    out_type: Literal["float32", "int32"] = "float32",
) -> Tensor:
    """scaling * (data @ weight.T) + bias, with exact sums of int8 products. int32 results take no scaling.

    Float32 data is first quantized by its largest magnitude, and the result is scaled back.
    """
    if scaling is not None and data.is_floating_point():
        extent = maxabsolute(data)
        data, scaling = _bytes(data, extent), scaling * extent / 127
    sums = fully_connected(*quantized.summable(data, weight), None, num_hidden=num_hidden, flatten=flatten)
    result = sums.int() if scaling is None else sums.float() * scaling
    return result if bias is None else result + bias.reshape(-1)


@intgemm_fully_connected.shapes
def _(
    data: ShapeSlot,
    weight: ShapeSlot,
    scaling: ShapeSlot | None,
    bias: ShapeSlot | None,
    out: ShapeSlot,
    attrs: Attrs,
) -> None:
    assert fully_connected.shape_rule is not None
    fully_connected.shape_rule([data, weight] if bias is None else [data, weight, bias], [out], attrs)
    _one_number(scaling)


@intgemm_fully_connected.dtypes
def _(
    data: TypeSlot,
    weight: TypeSlot,
    scaling: TypeSlot | None,
    bias: TypeSlot | None,
    out: TypeSlot,
    attrs: Attrs,
) -> None:
    data.require([dtypes.int8] if scaling is None else [dtypes.float32, dtypes.int8])
    weight.unify(dtypes.int8)
    for slot in filter(None, (scaling, bias, out)):
        slot.unify(dtypes.parse(attrs.out_type))
