"""Reductions, classic and of `mx.np`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from remx.core import dtypes
from remx.core.shapes import distinct_axes, reduced_axes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value, product
from remx.registry import Attrs


def _classic_axes(data: Value, attrs: Attrs) -> Sequence[int]:
    return reduced_axes(data.ndim, attrs.axis, getattr(attrs, "exclude", False))


def numpy_axes(data: Value, attrs: Attrs) -> Sequence[int]:
    return range(data.ndim) if attrs.axis is None or not data.ndim else distinct_axes(attrs.axis, data.ndim)


def wide(data: Value, dtype: dtypes.DType | None = None) -> Value:
    """In a dtype that runtimes reduce, and that loses nothing of the result's `dtype`."""
    if dtype is dtypes.float64 or (dtype and dtype.is_floating_point and not data.dtype.is_floating_point):
        return data.cast(dtypes.float64)
    return data.cast(dtypes.widened(data.dtype) if data.dtype.is_floating_point else dtypes.int64)


def _reduced(kind: str, data: Value, axes: Sequence[int], keepdims: bool) -> Value:
    if kind == "Mean" and not data.dtype.is_floating_point:
        count = product(data.size(axis) for axis in axes)
        return data.reduce("Sum", axes, keepdims) / data.builder.scalar(count)
    return data.reduce(kind, axes, keepdims)


def _classic(kind: str, for_nan: float | None = None) -> Callable[[Builder, Value, Attrs], Value]:
    def convert(g: Builder, data: Value, attrs: Attrs) -> Value:
        data = wide(data)
        if for_nan is not None and data.dtype.is_floating_point:
            data = g.where(g("IsNaN", data), for_nan, data)
        return _reduced(kind, data, _classic_axes(data, attrs), attrs.keepdims)

    return convert


def _numpy(kind: str) -> Callable[[Builder, Value, Attrs], Value]:
    def convert(g: Builder, data: Value, attrs: Attrs) -> Value:
        dtype = getattr(attrs, "dtype", None) or (dtypes.float32 if kind == "Mean" else None)
        result = _reduced(kind, wide(data, dtype), numpy_axes(data, attrs), attrs.keepdims)
        if attrs.initial is None:
            return result
        if kind not in ("Sum", "Prod"):
            raise Unsupported("an initial value")
        return result + attrs.initial if kind == "Sum" else result * attrs.initial

    return convert


for _kind in ("Sum", "Mean", "Prod", "Max", "Min"):
    converts(_kind.lower())(_classic(_kind))
    converts("_npi_mean" if _kind == "Mean" else f"_np_{_kind.lower()}")(_numpy(_kind))
converts("nansum")(_classic("Sum", for_nan=0))
converts("nanprod")(_classic("Prod", for_nan=1))


def _truth(kind: str) -> Callable[[Builder, Value, Attrs], Value]:
    def convert(g: Builder, data: Value, attrs: Attrs) -> Value:
        return (
            data.cast(dtypes.boolean).cast(dtypes.int32).reduce(kind, numpy_axes(data, attrs), attrs.keepdims)
            > 0
        )

    return convert


converts("_np_all")(_truth("Min"))
converts("_np_any")(_truth("Max"))


@converts("norm")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    data, axes = wide(data, attrs.out_dtype or dtypes.float32), _classic_axes(data, attrs)
    return data.reduce(f"L{attrs.ord}", axes, attrs.keepdims) if axes else g("Abs", data)


@converts("moments")
def _(g: Builder, data: Value, attrs: Attrs) -> list[Value]:
    data, axes = wide(data), reduced_axes(data.ndim, attrs.axes)
    centre = _reduced("Mean", data, axes, keepdims=True)
    deviation = data - centre
    variance = _reduced("Mean", deviation * deviation, axes, attrs.keepdims)
    return [centre if attrs.keepdims else centre.squeeze(*axes), variance]


@converts("_np_cumsum")
def _(g: Builder, a: Value, attrs: Attrs) -> Value:
    values = a if attrs.dtype is None or attrs.dtype.is_floating_point else a.cast(attrs.dtype)
    flat = attrs.axis is None or not a.ndim
    values = wide(values.reshape([-1]) if flat else values, attrs.dtype)
    return g("CumSum", values, g.scalar(0 if flat else attrs.axis))
