"""Dealing a batch out to devices, and joining their results."""

from collections.abc import Sequence
from typing import Any

from mxnet import ndarray as nd
from mxnet.io.utils import _slice_along_batch_axis
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Each device's examples, in proportion to its work load. The last takes what rounding leaves."""
    total, slices, start = sum(work_load_list), [], 0
    for number, load in enumerate(work_load_list, 1):
        last = number == len(work_load_list)
        stop = batch_size if last else min(start + round(load * batch_size / total), batch_size)
        if stop <= start:
            raise InvalidValueError(f"a batch of {batch_size} is too small for {len(work_load_list)} devices")
        slices.append(slice(start, stop))
        start = stop
    return slices


def share(array: Any, rows: slice, axis: int, devices: int) -> Any:
    """One device's part of `array`: all of it, if it has no batch axis or there is no other device."""
    return array if axis < 0 or devices == 1 else _slice_along_batch_axis(array, rows, axis)


def _load_general(data: Sequence[Any], targets: Sequence[Any], major_axis: Sequence[int]) -> None:
    """Copy each input, an array or a list of one per device, to its `(rows, array)` on every device."""
    for source, places, axis in zip(data, targets, major_axis):
        for device, (rows, target) in enumerate(places):
            part = (
                source[device] if isinstance(source, list | tuple) else share(source, rows, axis, len(places))
            )
            (part if isinstance(part, NDArray) else nd.array(part, dtype=target.dtype)).copyto(target)


def _merge_multi_context(outputs: Sequence[Sequence[Any]], major_axis: Sequence[int]) -> list[Any]:
    """Each result's parts joined along its batch axis, on the first device."""
    return [
        parts[0]
        if axis < 0 or len(parts) == 1
        else nd.concat(*(part.as_in_context(parts[0].context) for part in parts), dim=axis)
        for parts, axis in zip(outputs, major_axis)
    ]


def joined_shape(parts: Sequence[Any], axis: int) -> tuple[int, ...]:
    """The shape of the devices' `parts` together. A negative `axis` means that there is no batch axis."""
    return tuple(sum(x.shape[i] for x in parts) if i == axis else n for i, n in enumerate(parts[0].shape))


def field(data_batch: Any, role: str) -> Any:
    """The "data" or "label" of a batch. From a list of batches, one per device, a list for each input."""
    if not isinstance(data_batch, list):
        return getattr(data_batch, role, None)
    return [list(parts) for parts in zip(*(getattr(batch, role, None) or () for batch in data_batch))]
