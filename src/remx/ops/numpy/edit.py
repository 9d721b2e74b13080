"""Inserting and deleting items along an axis, or in the flattened array if there is no `axis`.

The places are one integer (`int_ind`), a slice (`start`, `stop`, `step`) or the array `obj`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import replaced, stand_in
from remx.ops.creation import element
from remx.ops.index.positions import whole
from remx.registry import ALL, Attrs, Scalar, Shape, ShapeSlot, normalize_axis, op, require, same


def _lines(shape: Shape, axis: int | None) -> tuple[Shape, int]:
    return ((math.prod(shape),), 0) if axis is None else (tuple(shape), normalize_axis(axis, len(shape)))


def _places(obj: Tensor | None, size: int, attrs: Attrs) -> np.ndarray:
    if obj is not None:
        return (obj if obj.dtype is dtypes.boolean else whole(obj)).cpu().numpy()
    if attrs.int_ind is None:
        return np.arange(size)[attrs.start : attrs.stop : attrs.step]
    return np.array(attrs.int_ind)


def _ordered(items: Tensor, axis: int, order: np.ndarray) -> Tensor:
    return items.index_select(axis, torch.from_numpy(order).to(items.device))


@op(
    "_npi_delete",
    dtypes=same(ALL, free=["obj"]),
    omit={"obj": lambda attrs: attrs.step is not None or attrs.int_ind is not None},
    dynamic=True,
    widen=False,
)
def delete(
    arr: Tensor,
    obj: Tensor | None,
    *,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Tensor:
    """`arr` without the items at the given places. `obj` may be a mask.

    As in MXNet and in the NumPy of its time, positions in `obj` that lie beyond the axis are passed over.
    """
    shape, axis = _lines(arr.shape, axis)
    places = _places(obj, shape[axis], Attrs(start=start, stop=stop, step=step, int_ind=int_ind))
    if places.dtype != bool:
        places = places[(-shape[axis] <= places) & (places < shape[axis])]
    return _ordered(arr.reshape(shape), axis, np.delete(np.arange(shape[axis]), places))


@delete.shapes
def _(arr: ShapeSlot, obj: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    if arr.known is not None:
        shape, axis = _lines(arr.known, attrs.axis)
        left = None if obj else np.delete(stand_in((shape[axis],)), _places(None, shape[axis], attrs)).size
        out.unify(replaced(shape, {axis: left}))


def _inserted(shape: Shape, axis: int, places: Shape, values: Shape) -> tuple[Shape, Shape]:
    """The shape that `values` are read in, and that of the block which they fill, as NumPy has them."""
    require(len(places) < 2, f"obj must be a number or a vector, but has shape {places}")
    given = (1,) * (len(shape) - len(values)) + tuple(values)
    # Beside one integer, the first axis of the values counts the new items. One place takes any number.
    read = given if places else np.moveaxis(stand_in(given), 0, axis).shape
    block = replaced(shape, {axis: read[axis] if math.prod(places) == 1 else places[0]})
    spare = len(read) - len(block)
    require(
        all(size in (1, wanted) for size, wanted in zip(read, (1,) * spare + block)),
        f"values of shape {tuple(values)} cannot fill the shape {block}",
    )
    return given, block


def _insertion(kind: str, words: str) -> None:
    def names(attrs: Attrs) -> list[str]:
        return ["arr", *["values"] * (attrs.val is None), *["obj"] * (kind == "tensor")]

    def apart(inputs: Sequence[Any], attrs: Attrs) -> tuple[Any, Any, Any]:
        named = dict(zip(names(attrs), inputs))
        return named["arr"], named.get("values"), named.get("obj")

    def compute(
        *data: Tensor,
        val: Scalar | None = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        int_ind: int | None = None,
        axis: int | None = None,
    ) -> Tensor:
        attrs = Attrs(val=val, start=start, stop=stop, step=step, int_ind=int_ind)
        arr, values, obj = apart(data, attrs)
        values = values.to(arr.dtype) if val is None else element(val, arr.dtype, arr.device)
        shape, axis = _lines(arr.shape, axis)
        size = shape[axis]
        places = _places(obj, size, attrs)
        require(places.dtype != bool, "obj must hold positions, not booleans")
        require(((-size <= places) & (places <= size)).all(), f"a place lies outside the {size} items")
        given, block = _inserted(shape, axis, places.shape, values.shape)
        values = values.reshape(given) if places.ndim else values.reshape(given).movedim(0, axis)
        values = values.reshape(values.shape[-len(block) :]).expand(block)
        order = np.insert(np.arange(size), places, size + np.arange(block[axis]))
        return _ordered(torch.cat([arr.reshape(shape), values], axis), axis, order)

    def output_shape(data: Sequence[Shape], attrs: Attrs) -> Shape:
        require(kind != "scalar" or attrs.int_ind is not None, "the attribute int_ind is required")
        arr, values, obj = apart(data, attrs)
        shape, axis = _lines(arr, attrs.axis)
        places = _places(None, shape[axis], attrs).shape if obj is None else obj
        return replaced(shape, {axis: shape[axis] + _inserted(shape, axis, places, values or ())[1][axis]})

    compute.__doc__ = f"`arr` with `values`, or the number `val`, put in before {words}."
    declare = op(f"_npi_insert_{kind}", dtypes=same(ALL, free=["values", "obj"]), inputs=names)
    declare(compute).output_shape(output_shape)


_insertion("scalar", "the item `int_ind`")
_insertion("slice", "each item of a slice")
_insertion("tensor", "each item that `obj` names")
