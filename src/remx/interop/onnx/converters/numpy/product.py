"""Tensor, Kronecker and cross products, and Einstein's notation."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_letters

from remx.core.shapes import distinct_axes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.converters.product import contracted
from remx.interop.onnx.converters.reduce import wide
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, alike, product
from remx.interop.sizes import result_shapes
from remx.ops.numpy.einsum import einsum
from remx.registry import Attrs


def _factors(*inputs: Value) -> list[Value]:
    return list(map(wide, alike(inputs)))


def _merged(data: Value, axes: Sequence[int]) -> Value:
    """`data` with `axes` as one last axis."""
    axes = distinct_axes(axes, data.ndim)
    others = [axis for axis in range(data.ndim) if axis not in axes]
    moved = data.transpose([*others, *axes])
    sizes = moved.shape
    return moved if len(axes) == 1 else moved.reshape([*sizes[: len(others)], product(sizes[len(others) :])])


def _tensordot(a: Value, b: Value, left: Sequence[int], right: Sequence[int]) -> Value:
    a, b = _factors(a, b)
    if not left:
        return a.unsqueeze(*range(a.ndim, a.ndim + b.ndim)) * b
    return contracted(_merged(a, left), _merged(b, right).move(-1, 0))


converts("_npi_tensordot")(lambda g, a, b, attrs: _tensordot(a, b, attrs.a_axes_summed, attrs.b_axes_summed))


@converts("_npi_tensordot_int_axes")
def _(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    count = attrs.axes if a.ndim and b.ndim else 0
    return _tensordot(a, b, range(-count, 0), range(count))


@converts("_npi_kron")
def _(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    ndim = max(a.ndim, b.ndim)
    a, b = (x.unsqueeze(*range(ndim - x.ndim)) for x in _factors(a, b))
    blocks = a.unsqueeze(*range(1, 2 * ndim, 2)) * b.unsqueeze(*range(0, 2 * ndim, 2))
    return blocks.reshape(list(map(product, zip(a.shape, b.shape))))


def _components(vectors: Value, axis: int) -> list[Value]:
    if (count := vectors.known_dims[axis]) is None:
        raise Unsupported("dynamic sizes that decide how many components a vector has")
    return [vectors.take(axis, place) for place in range(count)]


@converts("_npi_cross")
def _(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    p, q = map(_components, _factors(a, b), (attrs.axisa, attrs.axisb))
    third = p[0] * q[1] - p[1] * q[0]
    if len(p) == len(q) == 2:
        return third
    p, q = ([*x, g.constant(0, third.dtype)] for x in (p, q))
    return g.stack([p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], third], attrs.axisc)


def _spelled_out(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """One letter for each axis of the inputs and of the result. Runtimes differ on what else they accept."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(x for x in given if x.isalpha() and given.count(x) == 1))
    terms = given.split(",")
    further = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    unused = "".join(letter for letter in ascii_letters if letter not in subscripts)[: max(further)]
    terms = [term.replace("...", unused[len(unused) - count :]) for term, count in zip(terms, further)]
    return terms, wanted.replace("...", unused)


@converts("_npi_einsum")
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    # The shape rule checks the subscripts, but only if it is told every size.
    result_shapes(einsum, attrs, [tuple(1 if n is None else n for n in x.known_dims) for x in data], True)
    terms, wanted = _spelled_out(attrs.subscripts, [x.ndim for x in data])
    result = g("Einsum", *_factors(*data), equation=f"{','.join(terms)}->{wanted}")
    axes = [pair for term, x in zip(terms, data) for pair in zip(term, x.known_dims)]
    sizes: list[Size | None] = []
    for letter in wanted:  # a size of 1 broadcasts, so it says nothing beside a dynamic one
        found = {size for name, size in axes if name == letter}
        sizes.append(next(iter(found - {1, None}), None if None in found else 1))
    return result.sized(sizes)
