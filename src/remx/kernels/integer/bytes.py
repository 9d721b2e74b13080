"""Reading and writing bytes. Generated code has no unsigned type, so pointers are all int8."""

from __future__ import annotations

from remx.core import dtypes
from remx.core.quantized import STEPS
from remx.kernels.builder import Builder
from remx.kernels.values import Pointer, Value

_LIMITS = {"int8": (-128, 127), "uint8": (0, 255)}
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits


def pointee(dtype: str) -> str:
    return "int8" if dtype == "uint8" else dtype


def widened(values: Value, dtype: str, to: str) -> Value:
    """Bytes of `dtype` as the wider integers `to`."""
    return values.to(to) & 255 if dtype == "uint8" else values.to(to)


def load_floats(b: Builder, address: Pointer, dtype: str, count: int, lanes: int) -> Value:
    """`count` elements as float32, in a vector of `lanes`."""
    values = b.load(address, lanes=count)
    if count < lanes:
        values = b.shuffle(values, [min(lane, count - 1) for lane in range(lanes)])
    return values if dtype == "float32" else widened(values, dtype, "int32").to("float32")


def store_floats(b: Builder, address: Pointer, dtype: str, values: Value, count: int) -> None:
    """Write the first `count` of `values`; bytes as `quantized.rounded` makes them."""
    if dtype != "float32":
        low, high = _LIMITS[dtype]
        values = b.select(values > low, values, low)
        values = (b.select(values < high, values, high) + _ROUNDER).view("int32").to("int8")
    b.store(address, values if count == values.lanes else b.shuffle(values, range(count)))


def load_reach(b: Builder, low: Pointer, high: Pointer) -> Value:
    return b.maximum(abs(b.load(low, lanes=1)), abs(b.load(high, lanes=1)))


def load_step(b: Builder, dtype: str, low: Pointer, high: Pointer) -> Value:
    """The real value of the integer 1."""
    return load_reach(b, low, high) / STEPS[dtypes.parse(dtype)]


def load_factor(b: Builder, dtype: str, low: Pointer, high: Pointer) -> Value:
    """The integer for the real value 1."""
    reach = load_reach(b, low, high)
    return b.select(reach > 0, STEPS[dtypes.parse(dtype)] / reach, 0)
