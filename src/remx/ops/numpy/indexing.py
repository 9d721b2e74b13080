"""NumPy's indexing as operators, which is how graphs hold it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from remx.core import dtypes
from remx.ops.creation import element
from remx.ops.index.positions import whole
from remx.ops.index.selection import Selection, select
from remx.registry import (
    ALL,
    NUMBERS,
    Attrs,
    NonNegative,
    Scalar,
    Shape,
    TypeRule,
    TypeSlot,
    op,
    require,
    same,
)

ARRAY = "*"  # in the text of a key, stands for the next index array
_WORDS = {"None": None, "...": Ellipsis}


def key_text(items: Iterable[Any]) -> str:
    """A key as an attribute, such as "[1, ::-1, *]". Its items are basic indices or `ARRAY`."""

    def word(item: Any) -> str:
        if isinstance(item, slice):
            return ":".join(
                "" if bound is None else str(bound) for bound in (item.start, item.stop, item.step)
            )
        return "..." if item is Ellipsis else str(item)

    return f"[{', '.join(map(word, items))}]"


def parse_key(key: str, arrays: Iterable[Any]) -> tuple[Any, ...]:
    """The items of a key that `key_text` wrote, with `arrays` in the places of `ARRAY`."""
    pending = iter(arrays)

    def item(word: str) -> Any:
        if ":" in word:
            return slice(*(int(bound) if bound else None for bound in word.split(":")))
        return next(pending) if word == ARRAY else _WORDS[word] if word in _WORDS else int(word)

    return tuple(item(word.strip()) for word in key.strip("[]").split(",") if word.strip())


def _index(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype is dtypes.boolean else whole(tensor)


def _selection(data: Sequence[Tensor], key: str) -> Selection:
    return select(data[0], parse_key(key, map(_index, data[1:])))


def _selected_shape(data: Shape, key: str, arrays: Sequence[Shape]) -> Shape:
    nothing = np.empty(data, np.dtype([]))  # its elements take no memory
    return nothing[parse_key(key, (np.broadcast_to(0, shape) for shape in arrays))].shape


def _by_key(name: str, doc: str, index_types: Sequence[dtypes.DType], dynamic: bool) -> None:
    def compute(*data: Tensor, key: str) -> Tensor:
        return _selection(data, key).read(data[0])

    def gradient(grad: Tensor, data: Sequence[Tensor], out: Tensor, attrs: Attrs) -> list[Tensor]:
        return [_selection(data, attrs.key).scattered(data[0].shape, grad)]

    def types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        inputs[0].require(ALL)
        outputs[0].unify(inputs[0])
        for slot in inputs[1:]:
            slot.require(index_types)

    def names(attrs: Attrs) -> list[str]:
        return ["data", *(f"index{number}" for number in range(attrs.key.count(ARRAY)))]

    compute.__doc__ = f"{doc} Each * in `key` is the next input. MXNet has no such operator."
    declared = op(name, dtypes=TypeRule(ALL, types), inputs=names, dynamic=dynamic, widen=False)(compute)
    declared.gradient(gradient)
    if not dynamic:
        declared.output_shape(lambda data, attrs: _selected_shape(data[0], attrs.key, data[1:]))


_by_key("_npi_index", "The first input indexed as in NumPy, without masks.", NUMBERS, dynamic=False)
_by_key("_npi_masked_index", "The first input indexed as in NumPy.", ALL, dynamic=True)


@op("_npi_advanced_indexing", dtypes=same(ALL, free=["indices"]), dynamic=True, widen=False)
def advanced_indexing(data: Tensor, indices: Tensor) -> Tensor:
    """data[indices], where `indices` holds positions or is a mask."""
    return _selection([data, indices], ARRAY).read(data)


@advanced_indexing.gradient
def _(grad: Tensor, data: Tensor, indices: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _selection([data, indices], ARRAY).scattered(data.shape, grad)


@op("_npi_advanced_indexing_multiple", dtypes=same(ALL, free=["indices"]), widen=False)
def advanced_indexing_multiple(data: Tensor, indices: Tensor) -> Tensor:
    """data[indices[0], indices[1], ...]."""
    return select(data, whole(indices).unbind()).read(data)


@advanced_indexing_multiple.output_shape
def _(data: Shape, indices: Shape, attrs: Attrs) -> Shape:
    require(
        indices and 0 < indices[0] <= len(data), f"indices of shape {indices} do not fit {len(data)} axes"
    )
    return (*indices[1:], *data[indices[0] :])


def _masked(data: Tensor, mask: Tensor, value: Tensor, start_axis: int) -> Tensor:
    return select(data, [*[slice(None)] * start_axis, mask != 0]).merged(data, value)


@op("_npi_boolean_mask_assign_scalar", dtypes=same(ALL, free=["mask"]))
def mask_assign_scalar(data: Tensor, mask: Tensor, *, value: Scalar, start_axis: NonNegative) -> Tensor:
    """`data` with `value` where `mask` holds, which lies along the axes from `start_axis` on."""
    return _masked(data, mask, element(value, data.dtype, data.device), start_axis)


@op("_npi_boolean_mask_assign_tensor", dtypes=same(ALL, free=["mask"]))
def mask_assign_tensor(data: Tensor, mask: Tensor, value: Tensor, *, start_axis: NonNegative) -> Tensor:
    """`data` with `value` broadcast to where `mask` holds, which lies along the axes from `start_axis` on."""
    return _masked(data, mask, value, start_axis)


@mask_assign_scalar.output_shape
@mask_assign_tensor.output_shape
def _(data: Shape, mask: Shape, *rest: Any) -> Shape:
    start = rest[-1].start_axis
    require(
        data[start : start + len(mask)] == mask, f"a mask of shape {mask} does not fit {data} at axis {start}"
    )
    return data
