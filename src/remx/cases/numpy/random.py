"""The distributions of `mx.np.random` and `npx.random`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from remx.cases.model import case, constant, sample
from remx.cases.notes import NEWER
from remx.cases.random.statistics import assert_follows, assert_share

_DRAWS = 2000
_COLUMN, _ROW = constant([[0.5], [0.75]]), constant([1, 2, 4])


def _sampler(name: str, keys: str, cdf: Callable[..., Any], batched: bool = False, **fields: Any) -> None:
    """`keys` name the parameters, the last of which must not be negative unless it is `high`."""
    *first, last = keys.split()

    def verify(outputs: Any, *arrays: Any, size: Any = None, dtype: Any = None, **numbers: Any) -> None:
        given = iter(arrays)
        values = [next(given) if numbers[key] is None else numbers[key] for key in keys.split()]
        together = np.broadcast(*values).shape
        shape = together if size is None else (*size, *together) if batched else size
        assert outputs[0].shape == shape, outputs[0].shape
        levels = cdf(outputs[0], *values).ravel()
        assert name != "uniform" or np.all((levels >= 0) & (levels < 1)), "a value lies outside [low, high)"
        if levels.size:
            assert_follows(levels, lambda level: level.clip(0, 1))

    number, array = dict.fromkeys(first, 0.5), dict.fromkeys(keys.split())
    samples = [
        *(sample(**number, **{last: 2}, size=size) for size in ((_DRAWS,), None, (2, 0))),
        sample(_ROW, **number, **{last: None}, size=(_DRAWS,) if batched else (_DRAWS, 3)),
        sample(*[_COLUMN] * len(first), _ROW, **array),
    ]
    if first:
        samples.append(sample(_COLUMN, **array | {last: 2}, size=(_DRAWS,) if batched else (2, _DRAWS)))
    refused = [sample(**number, **{last: np.inf})]
    (samples if last == "high" else refused).append(sample(**number, **{last: -1}, size=(_DRAWS,)))
    if not batched:
        refused.append(sample(_ROW, **number, **{last: None}, size=(3, 1)))
    case(f"_npi_{name}", None, samples=samples, refused=refused, verify=verify, **fields)


# MXNet 1.9.1 has a dtype attribute on these alone.
for _name, _keys, _cdf in (
    ("uniform", "low high", lambda x, low, high: (x - low) / (high - low)),
    ("normal", "loc scale", stats.norm.cdf),
):
    _sampler(_name, _keys, _cdf, dtype_attribute="dtype")
    _sampler(f"{_name}_n", _keys, _cdf, batched=True, dtype_attribute="dtype")
_sampler(
    "gamma", "shape scale", lambda x, shape, scale: stats.gamma.cdf(x / scale, shape), dtype_attribute="dtype"
)
_sampler("laplace", "loc scale", stats.laplace.cdf, dtype_attribute="dtype", differs={"all": NEWER})
for _name, _keys, _cdf in (
    ("logistic", "loc scale", stats.logistic.cdf),
    ("gumbel", "loc scale", stats.gumbel_r.cdf),
    ("exponential", "scale", lambda x, scale: stats.expon.cdf(x / scale)),
    ("rayleigh", "scale", lambda x, scale: stats.rayleigh.cdf(x / scale)),
    ("weibull", "a", stats.weibull_min.cdf),
    ("pareto", "a", stats.lomax.cdf),
    ("powerd", "a", stats.powerlaw.cdf),
):
    _sampler(_name, _keys, _cdf, result="float32")


def _verify_bernoulli(
    outputs: Any, *arrays: Any, prob: Any, logit: Any, is_logit: bool, size: Any, dtype: str
) -> None:
    odds = arrays[0] if arrays else logit if is_logit else prob
    assert outputs[0].shape == size and np.isin(outputs[0], (0, 1)).all(), "the shape or a value is wrong"
    for draws, share in zip(
        outputs[0].T, np.broadcast_to(special.expit(odds) if is_logit else odds, size[1:])
    ):
        assert_share(draws, share)


def _flips(*inputs: Any, **attrs: Any) -> Any:
    return sample(*inputs, **{"prob": None, "logit": None, "is_logit": False, "size": (_DRAWS, 3)} | attrs)


case(
    "_npi_bernoulli",
    None,
    samples=[
        _flips(prob=0.25),
        _flips(logit=1, is_logit=True),
        _flips(constant([0, 0.5, 1], "float32")),
        _flips(constant([-2, 0, 90], "float32"), is_logit=True),
    ],
    refused=[_flips(prob=1.5), _flips(constant([0, -1, 0], "float32")), _flips(constant([0, 1], "float32"))],
    verify=_verify_bernoulli,
    dtypes=("float32", "float16", "int32", "bool"),
    dtype_attribute="dtype",
)
