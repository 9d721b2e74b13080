"""The elementwise operators of `mx.np`. Those of one array have the samples of their classic namesakes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from remx.cases.model import (
    ALL,
    CASES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Sample,
    case,
    constant,
    fixed,
    sample,
    values,
)
from remx.cases.notes import NEWER
from remx.cases.pointwise.binary import array_samples, scalar_samples, summed_to
from remx.cases.pointwise.unary import unary

_POSITIVE = {"low": 0.4, "high": 2}
_BIG = 2**53 + 1
_NO_NUMBER = sample((2,), scalar="two")
_FLOAT_RESULT = (
    "mx.np functions such as sqrt and exp give float32 for integers; MXNet 1.9.1 drops the fraction."
)
_MIXED = "mx.np comparisons, maximum, arctan2 and their kin take mixed dtypes, which MXNet refuses."
_WRONG_GRADIENT = (
    "MXNet's gradient of np.arctan2(number, x), and of np.where with one number, is wrong; remx's is right."
)
_NAN_SIGN = "np.copysign takes the sign bit of NaN; to MXNet every NaN is negative."


def floating(dtype: str, **attrs: Any) -> str:
    return dtype if dtype in FLOATS else "float32"


def _like(name: str, classic: str, **changes: Any) -> None:
    """The case of `classic`, whose refusal of int16 does not hold here."""
    fields = {key: value for key, value in vars(CASES[classic]).items() if key != "op"}
    fields["refused"] = []
    case(f"_npi_{name}", **fields | changes)


_NO_BOOLEANS = [sample(values(2, dtype="bool"))]
_ROUNDED = {"int64": "np.abs, square, floor and their kin are exact on large integers, which MXNet rounds."}
_like("absolute", "abs", differs=_ROUNDED)
_like("logical_not", "logical_not", result="bool", dtypes=ALL)
for _name in ("negative", "sign", "reciprocal"):
    _like(_name, _name, refused=_NO_BOOLEANS)
for _name in ("square", "floor", "ceil", "trunc", "fix", "rint"):
    _like(_name, _name, differs={**CASES[_name].differs, **_ROUNDED}, refused=_NO_BOOLEANS)
for _name in (
    "sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos",
    "arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "degrees", "radians",
):  # fmt: skip
    _floats = [item for item in CASES[_name].samples if set(item.dtypes or FLOATS) & set(FLOATS)]
    _integers = sample(fixed([0, 1, 2, 8])).but(dtypes=INTEGERS, differs=_FLOAT_RESULT)
    _differs = {key: words for key, words in CASES[_name].differs.items() if key not in INTEGERS}
    _like(_name, _name, samples=[*_floats, _integers], result=floating, dtypes=NUMBERS, differs=_differs)
for _name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite"):
    unary(f"_npi_{_name}", getattr(np, _name), exact=True, result="bool", dtypes=ALL, differentiable=False)
    CASES[f"_npi_{_name}"] = replace(CASES[f"_npi_{_name}"], refused=[])


def _beside_scalar(dtype: str, scalar: float, is_int: bool) -> str:
    return dtype if dtype in FLOATS else "float64" if not is_int else "int64" if dtype == "bool" else dtype


def _binary(
    names: str,
    reference: Callable[[Any, Any], Any],
    left: dict[str, Any] | None = None,
    right: dict[str, Any] | None = None,
    slopes: Callable[[Any, Any], Any] | None = None,
    extra: tuple[Sample, ...] = (),
    scalar_result: Any = _beside_scalar,
    mixing: str | None = None,
    extremes: str | None = None,
    scalar_differs: Sequence[Mapping[str, str]] = ({}, {}),
    **fields: Any,
) -> None:
    """`names` are those of the forms with two arrays, with a scalar on the right, and with one on the left.

    `mixing` and `extremes` say how MXNet differs for mixed dtypes and special values.
    """
    left, right = left or {}, right or {}
    fields = {"dtypes": NUMBERS, "pointwise": True} | fields
    of_arrays, *with_scalar = (f"_npi_{name}" for name in names.split())

    def gradient(head: Any, x: Any, y: Any) -> Any:
        assert slopes is not None
        return [summed_to(head * slope, side.shape) for slope, side in zip(slopes(x, y), (x, y))]

    mixed = [
        sample(values(4, **left, dtype="int32"), values(4, **right)).but(dtypes=FLOATS, differs=mixing),
        sample(values(4, **left, dtype="float16"), values(4, **right)).but(dtypes=["float64"]),
        sample(values(4, **left), values(4, **right, dtype="int8")).but(dtypes=["int64"]),
    ]
    *ordinary, special = array_samples(left, right, True)
    samples = [*ordinary, special.but(differs=extremes), *mixed, *extra]
    case(
        of_arrays,
        reference,
        samples=samples,
        refused=[sample((2, 3), (2,))],
        gradient=slopes and gradient,
        **fields,
    )
    for name, order, span, differs in zip(with_scalar, (1, -1), (left, right), scalar_differs):

        def of_scalar(x: Any, scalar: float, is_int: bool, order: int = order) -> Any:
            return reference(*(x, np.asarray(scalar))[::order])

        def scalar_gradient(head: Any, x: Any, scalar: float, is_int: bool, order: int = order) -> Any:
            assert slopes is not None
            return head * slopes(*(x, np.asarray(scalar))[::order])[order < 0]

        samples = [
            item.but(attrs={**item.attrs, "is_int": isinstance(item.attrs["scalar"], int)})
            for item in scalar_samples(span, (2.5, 2))
        ]
        options = fields | {
            "result": scalar_result,
            "gradient": slopes and scalar_gradient,
            "differs": differs,
        }
        case(name, of_scalar, samples=samples, refused=[_NO_NUMBER], **options)


_FLOATING: dict[str, Any] = {
    "result": floating,
    "scalar_result": lambda dtype, **attrs: floating(_beside_scalar(dtype, **attrs)),
    "mixing": _MIXED,
}
_INTEGERS_DIFFER = dict.fromkeys(INTEGERS, _FLOAT_RESULT)
_OVERFLOW = "np.ldexp is finite wherever its result is; MXNet overflows as soon as 2**y does."
_binary("add add_scalar", np.add, dtypes=ALL)
_binary("subtract subtract_scalar rsubtract_scalar", np.subtract)
_binary("multiply multiply_scalar", np.multiply, dtypes=ALL)
_binary(
    "true_divide true_divide_scalar rtrue_divide_scalar",
    np.true_divide,
    right=_POSITIVE,
    result=floating,
    scalar_result=floating,
)
_binary(
    "mod mod_scalar rmod_scalar",
    lambda x, y: np.where(y == 0, 0, np.mod(x, y)),
    right=_POSITIVE,
    slopes=lambda x, y: (1, -np.floor_divide(x, y)),
    extra=(sample(constant([-7, 7, 7]), constant([3, -3, 0])),),
)
_binary("power power_scalar rpower_scalar", np.power, _POSITIVE, {"low": 0, "high": 1.2})
_binary(
    "copysign copysign_scalar rcopysign_scalar",
    lambda x, y: np.where(np.signbit(y), -np.abs(x), np.abs(x)),
    slopes=lambda x, y: (np.copysign(1, x) * np.copysign(1, y), 0 * y),
    extra=(sample(fixed([_BIG]), fixed([-1])).but(dtypes=["int64"]),),
    mixing=_MIXED,
    extremes=_NAN_SIGN,
    scalar_differs=[{"all": "np.copysign with a number has a gradient; MXNet fails in backward."}] * 2,
)
_binary(
    "arctan2 arctan2_scalar rarctan2_scalar",
    np.arctan2,
    right=_POSITIVE,
    scalar_differs=[_INTEGERS_DIFFER, _INTEGERS_DIFFER | {"all": _WRONG_GRADIENT}],
    **_FLOATING,
)
_binary("hypot hypot_scalar", np.hypot, right=_POSITIVE, scalar_differs=[_INTEGERS_DIFFER], **_FLOATING)
_LATER: dict[str, Any] = {"differs": {"all": NEWER}, "scalar_differs": [{"all": NEWER}]}
_binary("logaddexp logaddexp_scalar", np.logaddexp, **_FLOATING | _LATER)
for _name in ("maximum", "minimum"):
    _binary(f"{_name} {_name}_scalar", getattr(np, _name), mixing=_MIXED)
for _name in ("fmax", "fmin"):
    _binary(f"{_name} {_name}_scalar", getattr(np, _name), **_LATER)
for _name in ("logical_and", "logical_or", "logical_xor"):
    _truth: dict[str, Any] = {
        "result": "bool",
        "scalar_result": "bool",
        "dtypes": ALL,
        "differentiable": False,
    }
    _binary(f"{_name} {_name}_scalar", getattr(np, _name), **_truth, **_LATER)
_LATER["scalar_differs"] *= 2
_SIGNED = sample(constant([-7, 7, 7, -128, 0]), constant([3, -3, 0, -1, 5]))
_binary(
    "fmod fmod_scalar rfmod_scalar",
    lambda x, y: np.where(y == 0, 0, np.fmod(x, y)),
    right=_POSITIVE,
    slopes=lambda x, y: (1, -np.trunc(x / y)),
    extra=(_SIGNED,),
    **_LATER,
)
_binary(
    "floor_divide floor_divide_scalar rfloor_divide_scalar",
    np.floor_divide,
    right=_POSITIVE,
    extra=(_SIGNED,),
    differentiable=False,
    **_LATER,
)
_binary(
    "ldexp ldexp_scalar rldexp_scalar",
    lambda x, y: x * np.exp2(y.astype("float64")),
    right={"low": -1, "high": 1},
    extra=(
        sample(constant([1e-30, 1e30]), constant([200, -200])).but(
            dtypes=["float32", "float64"], differs=_OVERFLOW
        ),
    ),
    extremes=_OVERFLOW,
    differs=_INTEGERS_DIFFER,
    scalar_differs=[_INTEGERS_DIFFER] * 2,
    **_FLOATING,
)

_BOOLEANS = "mx.np compares booleans with a number as 0 and 1; MXNet makes the number a boolean first."
_COMPARED = (
    sample(fixed([1, 2, 3]), fixed([1, 3, 2])),
    sample(fixed([2**24 + 1, 2**24], "int32"), constant([2**24, 2**24])).but(
        dtypes=["float32"], differs=_MIXED
    ),
    sample(fixed([_BIG, _BIG]), fixed([_BIG, _BIG - 1])).but(dtypes=["int64"]),
)
for _name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"):
    _binary(
        f"{_name} {_name}_scalar",
        getattr(np, _name),
        extra=_COMPARED,
        result="bool",
        scalar_result="bool",
        mixing=_MIXED,
        scalar_differs=[{} if _name in ("greater", "less_equal") else {"bool": _BOOLEANS}],
        dtypes=ALL,
        differentiable=False,
    )


def _mask(*shape: int) -> Any:
    return values(*shape, dtype="bool")


_CHOSEN = [
    sample(_mask(3, 1), (4,)),
    sample(_mask(), ()),
    sample(_mask(0), (1,)),
    sample(constant([0.5, 0]), (2,)),
]
_CHOSEN = [item.but(attrs={"scalar": 3}) for item in _CHOSEN]
case(
    "_npi_where",
    lambda condition, x, y: np.where(condition, x, y),
    samples=[
        sample(_mask(3, 1), (3, 4), (4,)),
        sample(_mask(), (), ()),
        sample(_mask(0), (1,), (0,)),
        sample(constant([0.5, 0], "float32"), fixed([_BIG, 0]), fixed([0, 1])).but(dtypes=["int64"]),
        sample(constant([1, 0]), fixed([1, np.nan]), fixed([np.inf, 2])).but(dtypes=FLOATS, gradient=False),
    ],
    refused=[sample(_mask(2), (3,), (3,))],
    dtypes=ALL,
    pointwise=True,
)
for _name, _order in (("lscalar", -1), ("rscalar", 1)):
    case(
        f"_npi_where_{_name}",
        lambda condition, x, scalar, order=_order: np.where(condition, *(x, scalar)[::order]),
        samples=_CHOSEN,
        differs=dict.fromkeys(FLOATS, _WRONG_GRADIENT),
        refused=[sample(_mask(2), (3,))],
        dtypes=NUMBERS,
        pointwise=True,
    )
case(
    "_npi_where_scalar2",
    lambda condition, x, y: np.where(condition, x, y),
    samples=[sample(item, x=1.5, y=-2) for item in (constant([[0, 1], [2, 0]]), values(), values(0))],
    refused=[sample((2,), x="one")],
    dtypes=ALL,
    result="float32",
    differentiable=False,
)
