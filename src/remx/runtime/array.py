"""`Array`: a tensor, its context, and its place on the tape. `NDArray` and `mx.np.ndarray` derive from it."""

from typing import Any, ClassVar, TypeVar

from torch import Tensor

from remx.core import sparse
from remx.core.context import Context
from remx.core.errors import MXNetError
from remx.core.memory import shares_memory
from remx.core.sparse import SparseTensor, Storage

A = TypeVar("A", bound="Array")


class Array:
    __slots__ = ("__weakref__", "_context", "_reader", "_source", "_tensor")

    _numpy: ClassVar[bool] = False  # follows NumPy's semantics whatever the thread's switches say
    _sparse: ClassVar[bool] = False  # set by each sparse class itself
    _sparse_classes: ClassVar[dict[str, type["Array"]]] = {}  # by storage type

    _tensor: Any  # a contiguous `Tensor` that never requires grad, or a `SparseTensor`
    _context: Context
    _source: Any  # a `tape.Source`, or None for a constant
    _reader: Any  # a weak reference to the last tape entry that read this constant, or None


def wrap(kind: type[A], tensor: Storage, context: Context, source: Any = None) -> A:
    """An array of class `kind`, or of a sparse class, on the memory of `tensor`."""
    array: Any = object.__new__(Array._sparse_classes[tensor.stype] if type(tensor) is SparseTensor else kind)
    array._tensor = tensor
    array._context = context
    array._source = source
    array._reader = None
    return array


def dense_class(array: Array) -> type[Array]:
    """The class that a dense result computed from `array` has."""
    return next(kind for kind in type(array).__mro__ if not vars(kind).get("_sparse", False))


def store(target: Array, value: Storage, add: bool = False) -> None:
    """Write or add `value` into `target`, which keeps its memory, dtype, device and storage type."""
    old = target._tensor
    if value is old and not add:
        return
    if old.shape != value.shape:
        raise MXNetError(f"cannot write shape {tuple(value.shape)} into an array of shape {tuple(old.shape)}")
    if type(old) is SparseTensor:
        value = value.to(old.device, old.dtype, copy=True)
        target._tensor = sparse.convert(sparse.add(old, value) if add else value, old.stype)
        return
    tensor = apart(sparse.dense(value), old)
    if add:
        old.add_(tensor.to(old.device, old.dtype))
    else:
        old.copy_(tensor)


def apart(value: Tensor, target: Tensor) -> Tensor:
    """`value`, copied if writing to `target` could change it: ATen would read what it has just written."""
    return value.clone() if shares_memory(value, target) else value
