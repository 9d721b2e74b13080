"""Functions of two operands, each in its elementwise, broadcasting and scalar forms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from remx.cases.model import (
    ALL,
    FLOATS,
    FURTHER_SAMPLES,
    NUMBERS,
    Input,
    Sample,
    case,
    constant,
    fixed,
    indices,
    sample,
    values,
)
from remx.cases.notes import NO_GRADIENT

_SPECIAL = np.array([0.0, 1, -1, 0.5, -3, 300, 1e30, np.inf, -np.inf, np.nan])
_BROADCASTS = [((2, 1, 3), (4, 1)), ((3, 17), (17,)), ((), (3,)), ((0, 1), (1, 3)), ((600, 2), (1, 2))]


def array_samples(left: dict[str, Any], right: dict[str, Any], broadcast: bool) -> list[Sample]:
    """Pairs of arrays drawn from the ranges `left` and `right`, and every pair of special values."""
    pairs = _BROADCASTS if broadcast else [((5, 7), (5, 7)), ((), ()), ((0, 3), (0, 3))]
    samples = [sample(values(*a, **left), values(*b, **right)) for a, b in pairs]
    grid = np.meshgrid(_SPECIAL, _SPECIAL)
    return [*samples, sample(*map(fixed, grid)).but(gradient=False, dtypes=FLOATS)]


def scalar_samples(span: dict[str, Any], scalars: tuple[float, ...]) -> list[Sample]:
    samples = [sample(values(5, 7, **span), scalar=scalar) for scalar in scalars]
    samples += [sample(values(*shape, **span), scalar=scalars[0]) for shape in ((), (0,))]
    return [*samples, sample(fixed(_SPECIAL), scalar=scalars[0]).but(gradient=False, dtypes=FLOATS)]


def _binary(
    names: str,
    reference: Callable[[Any, Any], Any],
    left: dict[str, Any] | None = None,
    right: dict[str, Any] | None = None,
    slopes: Callable[[Any, Any], Any] | None = None,
    extra: tuple[tuple[Input, Input], ...] = (),
    **fields: Any,
) -> None:
    """`names` are those of the elementwise, broadcasting, scalar and, if there is one, reflected form."""
    left, right = left or {}, right or {}
    fields = {"dtypes": NUMBERS, "pointwise": True} | fields
    elementwise, broadcast, *with_scalar = names.split()

    def gradient(head: Any, x: Any, y: Any) -> Any:
        assert slopes is not None
        return [summed_to(head * slope, side.shape) for slope, side in zip(slopes(x, y), (x, y))]

    for name in (elementwise, broadcast):
        samples = array_samples(left, right, name is broadcast) + [sample(*pair) for pair in extra]
        refused = [sample((2, 3), (2,) if name is broadcast else (1, 3))]
        refused.append(sample(values(2, dtype="float32"), values(2, dtype="float64")))
        case(name, reference, samples=samples, refused=refused, gradient=slopes and gradient, **fields)
    for name, order, span in zip(with_scalar, (1, -1), (left, right)):

        def of_scalar(x: Any, scalar: float, order: int = order) -> Any:
            return reference(*(x, np.asarray(scalar).astype(x.dtype))[::order])

        def scalar_gradient(head: Any, x: Any, scalar: float, order: int = order) -> Any:
            assert slopes is not None
            return head * slopes(*(x, np.asarray(scalar))[::order])[order < 0]

        case(
            name,
            of_scalar,
            samples=scalar_samples(span, (2.5, 2)),
            refused=[sample((2,), scalar="two")],
            gradient=slopes and scalar_gradient,
            result=lambda dtype, scalar: "int64" if dtype == "bool" else dtype,
            **fields,
        )


def summed_to(gradient: Any, shape: tuple[int, ...]) -> Any:
    """The gradient of an operand of `shape` that was broadcast."""
    gradient = gradient.sum(tuple(range(gradient.ndim - len(shape))))
    return gradient.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def _divide(x: Any, y: Any) -> Any:
    return x / y if x.dtype.kind == "f" else np.sign(x * y) * (np.abs(x) // np.abs(y))


_POSITIVE = {"low": 0.4, "high": 2}
_TIES = ((fixed([1, 2, 3]), fixed([1, 3, 2])),)

_binary("elemwise_add broadcast_add _plus_scalar", np.add)
_binary("elemwise_sub broadcast_sub _minus_scalar _rminus_scalar", np.subtract)
_binary("elemwise_mul broadcast_mul _mul_scalar", np.multiply)
_binary("elemwise_div broadcast_div _div_scalar _rdiv_scalar", _divide, right=_POSITIVE)
_binary(
    "_mod broadcast_mod _mod_scalar _rmod_scalar",
    lambda x, y: np.where(y == 0, 0, np.mod(x, y)),
    right=_POSITIVE,
    slopes=lambda x, y: (y != 0, np.where(y == 0, 0, -np.floor_divide(x, y))),
    extra=((constant([-7, 7, 7]), constant([3, -3, 0])),),
)
_binary("_power broadcast_power _power_scalar _rpower_scalar", np.power, _POSITIVE, {"low": 0, "high": 1.2})
_binary("_hypot broadcast_hypot _hypot_scalar", np.hypot, dtypes=FLOATS)
_binary(
    "_maximum broadcast_maximum _maximum_scalar", np.maximum, slopes=lambda x, y: (x >= y, x < y), extra=_TIES
)
_binary(
    "_minimum broadcast_minimum _minimum_scalar", np.minimum, slopes=lambda x, y: (x <= y, x > y), extra=_TIES
)

for _name, _test in {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "lesser": np.less,
    "lesser_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}.items():
    _binary(
        f"_{_name} broadcast_{_name} _{_name}_scalar", _test, extra=_TIES, differentiable=False, dtypes=ALL
    )

FURTHER_SAMPLES["_mod"] = [
    sample(fixed([7, 7]), fixed([0, 2])).but(
        differs="Where the divisor is 0, MXNet's gradients are 1 and -inf. The result is 0, so remx's are 0."
    )
]
case(
    "_grad_add",
    np.add,
    samples=array_samples({}, {}, False),
    refused=[sample((2,), (1,))],
    dtypes=NUMBERS,
    differs={"float32": NO_GRADIENT},
)
case(
    "add_n",
    lambda *arrays: np.sum(arrays, axis=0),
    samples=[sample((2, 3)), sample((2, 3), (2, 3), (2, 3)), sample((), ()), sample((0,), (0,))],
    refused=[sample((2, 3), (3,))],
    dtypes=NUMBERS,
)
case(
    "where",
    lambda condition, x, y: np.where(condition.T != 0, x.T, y.T).T,
    samples=[
        sample(indices(3, 4, below=2), (3, 4), (3, 4)),
        sample(indices(3, below=2, dtype="int32"), (3, 4, 2), (3, 4, 2)),
        sample(indices(below=2), (), ()),
        sample(indices(0, below=2), (0,), (0,)),
        sample(constant([1, 0]), fixed([1, np.nan]), fixed([np.inf, 2])).but(dtypes=FLOATS, gradient=False),
        sample(constant([0.5, 0], "float32"), fixed([2**53 + 1, 0]), fixed([0, 1])).but(dtypes=["int64"]),
    ],
    refused=[sample((4,), (3, 4), (3, 4)), sample((3, 4), (3, 4), (1, 4))],
    dtypes=NUMBERS,
    pointwise=True,
)
