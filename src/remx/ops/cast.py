"""Changes of dtype."""

from collections.abc import Sequence

from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import numbered_outputs
from remx.registry import ALL, Attrs, DType, Positive, ShapeSlot, TypeSlot, op, same, same_shape

_EVERY = (*ALL, *map(dtypes.parse, ("int16", "uint16", "uint32", "uint64")))


@op(
    "Cast", "cast", "_npi_cast", "_npx_cast", dtypes=same(_EVERY, out="dtype"), shapes=same_shape, widen=False
)
def cast(data: Tensor, *, dtype: DType) -> Tensor:
    """The values converted to `dtype`. Floats become integers by dropping the fraction."""
    return data.to(dtype)


@op("amp_cast", "_npi_amp_cast", dtypes=same(ALL, out="dtype"), shapes=same_shape, widen=False)
def amp_cast(data: Tensor, *, dtype: DType) -> Tensor:
    """A cast of floats, put in by automatic mixed precision. Exports leave it out by default."""
    return cast(data, dtype=dtype) if data.is_floating_point() else data


@amp_cast.dtypes
def _(data: TypeSlot, out: TypeSlot, attrs: Attrs) -> None:
    out.unify(attrs.dtype if data.dtype is None or data.dtype.is_floating_point else data.dtype)


@cast.gradient
@amp_cast.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return grad


@op(
    "amp_multicast",
    "_npi_amp_multicast",
    dtypes=same(ALL),
    count="num_outputs",
    inputs=lambda attrs: [f"data_{i}" for i in range(attrs.num_outputs)],
    outputs=lambda attrs: numbered_outputs(attrs.num_outputs),
    widen=False,
)
def amp_multicast(*data: Tensor, num_outputs: Positive, cast_narrow: bool = False) -> Sequence[Tensor]:
    """The inputs cast to the widest float type among them, or with `cast_narrow` to the narrowest."""
    return data


@amp_multicast.shapes
def _(data: Sequence[ShapeSlot], out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    for before, after in zip(data, out):
        after.unify(before)


@amp_multicast.dtypes
def _(data: Sequence[TypeSlot], out: Sequence[TypeSlot], attrs: Attrs) -> None:
    known = [slot.dtype for slot in data if slot.dtype is not None]
    floats = [dtype for dtype in known if dtype.is_floating_point]
    if len(known) == len(data):
        choose = min if attrs.cast_narrow else max
        for dtype, slot in zip(known, out):
            slot.unify(choose(floats, key=lambda item: item.itemsize) if dtype in floats else dtype)
