"""Arrays made from attributes or from the shape of another, casts and copies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from remx.core import dtypes
from remx.core.context import CPU, torch_device
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value, product
from remx.interop.sizes import result_dtypes
from remx.registry import Attrs, lookup


def _filled(number: Callable[[Attrs], float]) -> Callable[[Builder, Attrs], Value]:
    return lambda g, attrs: g.full(attrs.shape or (), number(attrs), attrs.dtype or dtypes.float32)


converts("_zeros", "_npi_zeros", "_zeros_without_dtype")(_filled(lambda attrs: 0))
converts("_ones", "_npi_ones")(_filled(lambda attrs: 1))
converts("_full")(_filled(lambda attrs: attrs.value))


def _computed(name: str) -> None:
    """An operator without inputs is run now, and becomes a constant."""

    @converts(name)
    def _(g: Builder, attrs: Attrs) -> list[Value]:
        if any(isinstance(item, Value) for item in vars(attrs).values()):
            raise Unsupported("a dynamic size")
        op = lookup(name)
        results = op(**vars(attrs), device=torch_device(CPU))
        tensors = results if op.outputs else [results]
        return [g.constant(x.numpy(), dtype) for x, dtype in zip(tensors, result_dtypes(op, attrs, []))]


for _name in (
    "_arange", "_linspace", "_eye", "_npi_arange", "_npi_logspace", "_npi_constant", "_npi_eye",
    "_npi_identity", "_npi_tri", "_npi_tril_indices", "_npi_indices", "_npi_hanning", "_npi_hamming",
    "_npi_blackman",
):  # fmt: skip
    _computed(_name)


@converts("_npi_full_like")
def _(g: Builder, a: Value, attrs: Attrs) -> Value:
    return g.full(a.shape, attrs.fill_value, attrs.dtype or a.dtype)


@converts("_contrib_arange_like")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    sizes = data.shape if attrs.axis is None else [data.size(attrs.axis)]
    terms = g.arange(product(sizes))
    terms = terms // attrs.repeat if attrs.repeat > 1 else terms
    terms = terms.cast(dtypes.widened(data.dtype)) if data.dtype.is_floating_point else terms
    return (terms * attrs.step + attrs.start).reshape(sizes)


@converts("_contrib_index_array")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    axes = range(data.ndim) if attrs.axes is None else [axis % data.ndim for axis in attrs.axes]
    if not axes:
        return g.full([*data.shape, 0], 0, dtypes.int64)
    steps = [g.arange(data.size(axis)).unsqueeze(*range(1, data.ndim - axis)) for axis in axes]
    return g.stack([step.expand(data.shape) for step in steps], -1)


converts("shape_array")(lambda g, data, attrs: g.sizes(data.shape))
converts("size_array")(lambda g, data, attrs: g.sizes([product(data.shape)]))


@converts(
    "Cast", "amp_cast", "amp_multicast", "_copyto", "_np_copy", "_CrossDeviceCopy",
    "_identity_with_attr_like_rhs",
)  # fmt: skip
def _(g: Builder, data: Value | list[Value], *rest: Any) -> Value | list[Value]:
    return data  # the walk casts every result to its dtype
