"""Sampling classes whose frequencies follow Zipf's law, for arrays and symbols alike."""

import math
from typing import Any


def sample(F: Any, true_classes: Any, num_sampled: int, range_max: int, **where: Any) -> tuple[Any, Any, Any]:
    """See `contrib.rand_zipfian`. `F` is the module of operators."""
    if range_max < 1:
        raise ValueError(f"rand_zipfian: range_max must be at least 1, but is {range_max}")
    span = math.log1p(range_max)

    def expected_count(classes: Any) -> Any:
        return F.log1p(1 / (F.cast(classes, dtype="float64") + 1)) * (num_sampled / span)

    draws = F.random_uniform(low=0, high=span, shape=(num_sampled,), dtype="float64", **where)
    classes = F.cast(F.clip(F.expm1(draws), a_min=0, a_max=range_max - 1), dtype="int64")
    return classes, expected_count(true_classes), expected_count(classes)
