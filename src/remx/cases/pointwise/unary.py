"""Functions of one array. The family adds 0-d, empty and extreme samples to each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from remx.cases.model import ALL, FLOATS, INTEGERS, NUMBERS, Sample, case, fixed, sample, values
from remx.cases.notes import NEWER

EXTREMES = [
    0.0, -0.0, 1e-30, -1e-30, 1e-6, -1e-6, 1, -1, 20.5, -20.5, 80, -80, 89, -104, 720, -720, 60000, -60000,
    1e20, -1e20, 3e38, -3e38, np.inf, -np.inf, np.nan,
]  # fmt: skip
BIG_INTEGERS = [2**24 + 1, -(2**24) - 1, 2**53 + 1, -(2**53) - 1]


def unary(
    name: str,
    reference: Callable[..., Any],
    low: float = -3,
    high: float = 3,
    *,
    attrs: Sequence[Mapping[str, Any]] = ({},),
    points: Sequence[float] = (),
    exact: bool = False,
    integers: Sequence[int] = (),
    extremes_differ: Mapping[str | None, str] = {},
    extra: Sequence[Sample] = (),
    refused: Sequence[Sample] = (),
    **fields: Any,
) -> None:
    """A case for each set of `attrs` over [low, high]. Gradients are also checked at `points`.

    An `exact` operator is right for any integer. Another is checked at `integers`, dropping the fraction.
    """
    samples = list(extra)
    for given in attrs:
        drawn = [sample(values(*shape, low=low, high=high), **given) for shape in ((5, 7), (), (2, 0))]
        samples += [item.but(dtypes=None if exact else FLOATS) for item in drawn]
        if integers:
            samples.append(sample(fixed(integers), **given).but(dtypes=INTEGERS))
        differs = extremes_differ.get(given.get("act_type"))
        samples.append(sample(fixed(EXTREMES), **given).but(gradient=False, dtypes=FLOATS, differs=differs))
        if points:
            samples.append(sample(fixed(points), **given).but(dtypes=FLOATS))
        if exact:
            samples.append(sample(fixed(BIG_INTEGERS), **given).but(dtypes=["int64"]))
    fields = {"dtypes": NUMBERS if exact or integers else FLOATS, "pointwise": True} | fields
    case(
        name,
        reference,
        samples=samples,
        refused=[sample(values(2, dtype="int16"), **attrs[0]), *refused],
        **fields,
    )


THROUGH_FLOATS = {"int64": "MXNet computes a large integer through a float, and loses its last digits."}


def step(name: str, reference: Callable[..., Any], **fields: Any) -> None:
    halves = [-2.5, -1.5, -0.5, -0.49999997, 0.49999997, 0.5, 1.5, 2.5, 8388609]
    whole = lambda x: reference(x) if x.dtype.kind == "f" else x  # noqa: E731
    ties = sample(fixed(halves)).but(dtypes=FLOATS)
    fields.setdefault("differentiable", False)
    unary(name, whole, exact=True, extra=[ties], differs=THROUGH_FLOATS, **fields)


def _away_from_zero(x: Any) -> Any:
    return np.where(np.abs(x) % 1 == 0.5, x + np.copysign(0.5, x), np.round(x))


def _sign(x: Any) -> Any:
    return (x > 0).astype(int) - (x < 0)


def _straight_through(head: Any, x: Any) -> Any:
    return head


unary("_copy", lambda x: x, exact=True, dtypes=ALL)
unary("BlockGrad", lambda x: x, exact=True, dtypes=ALL, differentiable=False)
unary("zeros_like", np.zeros_like, exact=True, dtypes=ALL, differentiable=False)
unary("ones_like", np.ones_like, exact=True, dtypes=ALL, differentiable=False)

unary("negative", np.negative, exact=True)
unary("abs", np.abs, exact=True, points=[0], differs=THROUGH_FLOATS)
unary("sign", _sign, exact=True, differentiable=False)
unary("square", np.square, exact=True, differs=THROUGH_FLOATS)
unary("reciprocal", lambda x: 1 / x, 0.2, points=[-0.5, 100], integers=[1, 2])
unary("logical_not", lambda x: x == 0, exact=True, differentiable=False)
unary("degrees", np.degrees, integers=[0, 2])
unary("radians", np.radians, integers=[0, 120])

unary("sqrt", np.sqrt, 0.1, integers=[0, 8, 9, 121])
unary("cbrt", np.cbrt, 0.1, integers=[0, 26, 27, 64, 125])
unary(
    "rsqrt",
    lambda x: x**-0.5 * np.where(x == 0, np.copysign(1, x), np.where(x < 0, np.nan, 1)),
    0.2,
    integers=[1, 4],
)
unary("rcbrt", lambda x: 1 / np.cbrt(x), 0.2, points=[-8], integers=[1, 8])

unary("exp", np.exp, -3, integers=[0, 1, 4])
unary("log", np.log, 0.2, integers=[1, 3, 100])
unary("expm1", np.expm1, integers=[0, 3])
unary("log2", np.log2, 0.1, integers=[1, 8, 9])
unary("log10", np.log10, 0.1, integers=[1, 99, 100])
unary("log1p", np.log1p, -0.9, integers=[0, 9])

unary("sin", np.sin, integers=[0, 2])
unary("cos", np.cos, integers=[0, 2])
unary("tan", np.tan, -1.3, 1.3, integers=[0, 1])
unary("arcsin", np.arcsin, -0.95, 0.95, integers=[0, 1])
unary("arccos", np.arccos, -0.95, 0.95, integers=[0, 1])
unary("arctan", np.arctan, integers=[0, 9])
unary("sinh", np.sinh, integers=[0, 3])
unary("cosh", np.cosh, integers=[0, 3])
unary("tanh", np.tanh, points=[0, 20, -100], integers=[0, 3])
unary("arcsinh", np.arcsinh, points=[1e4], integers=[0, 9])
unary("arccosh", np.arccosh, 1.1, integers=[1, 9])
unary("arctanh", np.arctanh, -0.95, 0.95, integers=[0])

unary("erf", special.erf, integers=[0, 1])
unary("erfinv", special.erfinv, -0.9, 0.9, integers=[0])
unary(
    "gammaln",
    lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)),
    2.2,
    9,
    points=[-0.5, 0.1],
    integers=[1, 9],
)
unary("gamma", lambda x: np.where(x == -np.inf, np.nan, special.gamma(x)), 0.2, 6, points=[-0.5, -1.5])

step("floor", np.floor)
step("ceil", np.ceil)
step("trunc", np.trunc)
step("fix", np.trunc)
step("round", _away_from_zero)
step("rint", lambda x: np.where(np.abs(x) % 1 == 0.5, x - 0.5, np.round(x)))
step("_contrib_round_ste", _away_from_zero, differentiable=True, gradient=_straight_through)
unary("_contrib_sign_ste", _sign, exact=True, gradient=_straight_through)

unary(
    "clip",
    lambda x, a_min, a_max: np.select([x > a_max, x < a_min], [a_max, a_min], x),
    attrs=[{"a_min": -1, "a_max": 2}, {"a_min": 2, "a_max": 1}],
    points=[-1, 2],
    exact=True,
    gradient=lambda head, x, a_min, a_max: head * ((a_min <= x) & (x <= a_max)),
    refused=[sample((2,), a_min=0)],
)
unary(
    "_contrib_quadratic",
    lambda x, a=0, b=0, c=0: np.polyval([a, b, c], np.where(np.isinf(x), np.sign(x) * 1e200, x)),
    attrs=[{"a": 0.5, "b": -1, "c": 3}],
)
unary(
    "_contrib_gradientmultiplier",
    lambda x, scalar: x,
    attrs=[{"scalar": -0.5}],
    gradient=lambda head, x, scalar: head * scalar,
)
case(
    "digamma",
    special.digamma,
    samples=[
        *(sample(values(*shape, low=0.2, high=9)) for shape in ((5, 7), (), (2, 0))),
        sample(fixed([-2.25, -0.75, 0.25, 300])),
    ],
    refused=[sample(values(2, dtype="int32"))],
    differs={"all": NEWER},
)
