"""The methods that `mx.np` arrays and their symbols share."""

from collections.abc import Callable
from typing import Any

from mxnet._shared.methods import FLUENT
from mxnet.numpy import _diagonals as diagonals
from mxnet.numpy import _elementwise as elementwise
from mxnet.numpy import _manipulation as manipulation
from mxnet.numpy import _products as products
from mxnet.numpy import _reduction as reduction
from mxnet.numpy import _searching as searching
from mxnet.numpy import _statistics as statistics
from mxnet.numpy._dispatch import Operand, Tensor, call, default_float, require_c_order
from mxnet.numpy._reduction import Axes


def _both_ways(function: Callable[..., Tensor]) -> tuple[Any, Any]:
    return function, lambda self, other: function(other, self)


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    """`f((2, 3))` and `f(2, 3)` mean the same."""
    return arguments[0] if len(arguments) == 1 else arguments


class NumpyMethods(Operand):
    """NumPy's methods and arithmetic, which come before those of `NDArray` and `Symbol`."""

    __slots__ = ()

    __add__, __radd__ = _both_ways(elementwise.add)
    __sub__, __rsub__ = _both_ways(elementwise.subtract)
    __mul__, __rmul__ = _both_ways(elementwise.multiply)
    __truediv__, __rtruediv__ = _both_ways(elementwise.true_divide)
    __floordiv__, __rfloordiv__ = _both_ways(elementwise.floor_divide)
    __lshift__, __rlshift__ = _both_ways(elementwise.bitwise_left_shift)
    __rshift__, __rrshift__ = _both_ways(elementwise.bitwise_right_shift)
    __mod__, __rmod__ = _both_ways(elementwise.mod)
    __pow__, __rpow__ = _both_ways(elementwise.power)
    __and__, __rand__ = _both_ways(elementwise.bitwise_and)
    __or__, __ror__ = _both_ways(elementwise.bitwise_or)
    __xor__, __rxor__ = _both_ways(elementwise.bitwise_xor)
    __matmul__, __rmatmul__ = _both_ways(products.matmul)
    __lt__, __le__, __eq__ = elementwise.less, elementwise.less_equal, elementwise.equal
    __gt__, __ge__, __ne__ = elementwise.greater, elementwise.greater_equal, elementwise.not_equal
    __hash__: Any = None

    def __neg__(self) -> Tensor:
        return self * -1

    def __pos__(self) -> Tensor:
        return elementwise.positive(self)

    def __abs__(self) -> Tensor:
        return elementwise.absolute(self)

    def __invert__(self) -> Tensor:
        return elementwise.invert(self)

    def __round__(self, n: int = 0) -> Tensor:
        return elementwise.around(self, n)

    def __floor__(self) -> Tensor:
        return elementwise.floor(self)

    def __ceil__(self) -> Tensor:
        return elementwise.ceil(self)

    def __trunc__(self) -> Tensor:
        return elementwise.trunc(self)

    def as_np_ndarray(self) -> Tensor:
        """Itself."""
        return self

    @property
    def T(self) -> Tensor:
        """A copy with the axes reversed."""
        return manipulation.transpose(self)

    @property
    def mT(self) -> Tensor:
        """A copy with the last two axes exchanged."""
        return manipulation.swapaxes(self, -1, -2)

    def copy(self, order: str = "C") -> Tensor:
        """A copy on the same context."""
        require_c_order("copy", order)
        return manipulation.copy(self)

    def transpose(self, *axes: Any) -> Tensor:
        """A copy with the axes in the given order, by default reversed."""
        return manipulation.transpose(self, _one_or_many(axes) if axes else None)

    def reshape(self, *shape: Any, order: str = "C") -> Tensor:
        """A copy in another shape. One size may be -1."""
        if not shape:
            raise TypeError("reshape: a shape is required")
        return manipulation.reshape(self, _one_or_many(shape), order)

    def astype(
        self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Tensor:
        """The values in another dtype."""
        require_c_order("astype", order, also="K")
        if casting != "unsafe":
            raise NotImplementedError(f"astype: only casting='unsafe' is supported, but got {casting!r}")
        return call("_npi_cast", self, dtype=default_float() if dtype is None else dtype)

    def flatten(self, order: str = "C") -> Tensor:
        """A copy with one axis."""
        return manipulation.ravel(self, order)

    def squeeze(self, axis: Axes = None) -> Tensor:
        """A copy without axes of size 1."""
        return manipulation.squeeze(self, axis)

    def clip(self, min: float | None = None, max: float | None = None, out: Any = None) -> Tensor:
        """The values held between two numbers."""
        return elementwise.clip(self, min, max, out)

    sum, prod, max, min = reduction.sum, reduction.prod, reduction.max, reduction.min
    std, var, diagonal, trace = statistics.std, statistics.var, diagonals.diagonal, diagonals.trace
    sort, argsort, take, nonzero = searching.sort, searching.argsort, searching.take, searching.nonzero
    ravel, tile = manipulation.ravel, manipulation.tile
    all, any, mean, dot = reduction.all, reduction.any, reduction.mean, products.dot
    argmax, argmin, cumsum = reduction.argmax, reduction.argmin, reduction.cumsum
    broadcast_to, repeat, swapaxes = manipulation.broadcast_to, manipulation.repeat, manipulation.swapaxes
    round = elementwise.around


class _Absent:
    """Hides a method of `NDArray` or `Symbol`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        raise AttributeError(f"mxnet.numpy's {owner.__name__} has no attribute {self._name!r}")


for _name in (*FLUENT, "asscalar", "tostype"):
    if _name not in vars(NumpyMethods):
        setattr(NumpyMethods, _name, _Absent(_name))
