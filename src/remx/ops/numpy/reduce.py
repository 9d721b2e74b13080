"""The reductions of `mx.np`, in which `axis=None` means every axis and `axis=()` none."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import distinct_axes, product
from remx.ops import reduce as classic
from remx.ops.axes import collapsed
from remx.ops.numpy.promotion import floating
from remx.registry import ALL, Attrs, DType, Ints, ShapeSlot, TypeRule, TypeSlot, op, require, same

_SCALAR_AXES = ((0,), (-1,))  # which NumPy accepts for a 0-d array


def reduced_axes(ndim: int, axis: Ints | int | None) -> Ints:
    named = (axis,) if isinstance(axis, int) else axis
    if named is None or (ndim == 0 and named in _SCALAR_AXES):
        return tuple(range(ndim))
    return distinct_axes(named, ndim)


def over(reduce: Callable[..., Tensor], a: Tensor, axis: Ints | None, keepdims: bool) -> Tensor:
    """`reduce(a, axes, keepdims)`, to which no axes would mean all of them."""
    axes = reduced_axes(a.ndim, axis)
    return reduce(a, axes, keepdims) if axes else reduce(a.unsqueeze(0), (0,), False)


def reduced_shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if (ndim := inputs[0].ndim) is not None:
        classic.reduced_shape(inputs[0], outputs[0], reduced_axes(ndim, attrs.axis), attrs.keepdims)


def _shapes_of_extreme(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if (ndim := inputs[0].ndim) is not None:
        classic.require_elements(inputs[0], reduced_axes(ndim, attrs.axis))
    reduced_shapes(inputs, outputs, attrs)


def accumulating(default: Callable[[DType], DType]) -> TypeRule:
    def infer(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        inputs[0].require(ALL)
        outputs[0].unify(attrs.dtype or (inputs[0].dtype and default(inputs[0].dtype)))

    return TypeRule(ALL, infer)


def counted(dtype: DType) -> DType:
    """The type of a sum: booleans are counted."""
    return dtypes.int64 if dtype is dtypes.boolean else dtype


_COUNTING = accumulating(counted)


def addends(a: Tensor, dtype: DType | None) -> Tensor:
    """`a` in a type that loses nothing of itself, or of the result's `dtype`."""
    if dtype is dtypes.float64 or (
        dtype is not None and dtype.is_floating_point and not a.is_floating_point()
    ):
        return a.double()
    return a


@op("_np_sum", "_npi_sum", dtypes=_COUNTING, shapes=reduced_shapes)
def sum_(
    a: Tensor,
    *,
    axis: Ints | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Tensor:
    """The sum, starting from `initial`."""
    total = over(torch.sum, addends(a, dtype), axis, keepdims)
    return total if initial is None else total + total.new_tensor(initial)


@sum_.gradient
def _(grad: Tensor, a: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    # Written out, since integers and booleans carry gradients too, whatever the dtype of their sum.
    return grad.reshape(collapsed(a.shape, reduced_axes(a.ndim, attrs.axis))).expand(a.shape)


@op("_np_prod", "_np_product", "_npi_prod", dtypes=_COUNTING, shapes=reduced_shapes)
def prod(
    a: Tensor,
    *,
    axis: Ints | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Tensor:
    """The product, starting from `initial`."""
    total = addends(a, dtype)
    for position in sorted(reduced_axes(a.ndim, axis), reverse=True):
        total = total.prod(position, keepdims)
    return total if initial is None else total * total.new_tensor(initial)


@op("_npi_mean", dtypes=accumulating(floating), shapes=reduced_shapes)
def mean(
    a: Tensor,
    *,
    axis: Ints | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Tensor:
    """The mean. That of integers and booleans is float32, unless `dtype` is given."""
    require(initial is None, "a mean has no initial value")
    values = addends(a, dtype or floating(a.dtype))
    return over(lambda x, axes, keep: classic.mean(x, axis=axes, keepdims=keep), values, axis, keepdims)


@op("_np_cumsum", "_npi_cumsum", "cumsum", dtypes=_COUNTING)
def cumsum(a: Tensor, *, axis: int | None = None, dtype: DType | None = None) -> Tensor:
    """The running sum along `axis`, by default of the flattened values. They are cast to `dtype` first."""
    values = a if dtype is None or dtype.is_floating_point else a.to(dtype)
    values = addends(values, dtype)
    return values.reshape(-1).cumsum(0) if axis is None or not a.ndim else values.cumsum(axis)


@cumsum.shapes
def _(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if a.ndim is not None:
        reduced_axes(a.ndim, attrs.axis)
    out.unify((product(a.dims),) if attrs.axis is None or a.ndim == 0 else a)


def _extreme(name: str, words: str, reduce: Callable[..., Tensor]) -> None:
    def compute(
        a: Tensor, *, axis: Ints | None = None, keepdims: bool = False, initial: float | None = None
    ) -> Tensor:
        require(initial is None, "initial is not supported")
        return over(reduce, a, axis, keepdims)

    def gradient(grad: Tensor, a: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
        shape = collapsed(a.shape, reduced_axes(a.ndim, attrs.axis))
        return grad.reshape(shape) * (a == out.reshape(shape))

    compute.__doc__ = f"The {words} element, or NaN if there is one. Every tie gets the whole gradient."
    names = f"_np_{name}", f"_np_a{name}", f"_npi_{name}", f"_npi_a{name}"
    declare = op(*names, dtypes=same(ALL), shapes=_shapes_of_extreme, widen=False)
    declare(compute).gradient(gradient)


def _position(name: str, words: str, find: Callable[..., Tensor]) -> None:
    def compute(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return find(data.byte() if data.dtype is dtypes.boolean else data, axis, keepdims)

    compute.__doc__ = f"The first position of NaN, or else of the {words} element, along `axis` or in all."
    op(name, dtypes=same(ALL, out=dtypes.int64), shapes=_shapes_of_extreme, differentiable=False)(compute)


def _truth(names: str, doc: str, reduce: Callable[..., Tensor]) -> None:
    def compute(data: Tensor, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        return over(reduce, data, axis, keepdims)

    compute.__doc__ = doc
    op(*names.split(), dtypes=same(ALL, out=dtypes.boolean), shapes=reduced_shapes, differentiable=False)(
        compute
    )


_extreme("max", "largest", torch.amax)
_extreme("min", "smallest", torch.amin)
_position("_npi_argmax", "largest", torch.argmax)
_position("_npi_argmin", "smallest", torch.argmin)
_truth("_np_all _npi_all", "Whether no element is zero.", torch.all)
_truth("_np_any _np_sometrue _npi_any", "Whether some element is not zero.", torch.any)
