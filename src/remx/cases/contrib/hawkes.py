"""The likelihood of self-exciting point processes."""

from typing import Any

import numpy as np

from remx.cases.model import Input, Sample, case, constant, indices, positive, sample, values


def _likelihood(
    lda: Any, alpha: Any, beta: Any, state: Any, lags: Any, marks: Any, valid_length: Any, max_time: Any
) -> Any:
    """From the definition: the log intensities at the events, less the integral of the intensity."""
    total, final = np.zeros(len(lda)), np.zeros(lda.shape)
    for n, k in np.ndindex(lda.shape):
        count = int(valid_length[n])
        times = np.cumsum(lags[n, :count])[marks[n, :count] == k]
        for j, time in enumerate(times):
            memory = state[n, k] * np.exp(-beta[k] * time) + np.exp(-beta[k] * (time - times[:j])).sum()
            total[n] += np.log(lda[n, k] + alpha[k] * beta[k] * memory)
        weights, left = (
            np.array([state[n, k], *np.ones(len(times))]),
            np.exp(-beta[k] * (max_time[n] - np.r_[0, times])),
        )
        total[n] -= lda[n, k] * max_time[n] + alpha[k] * weights @ (1 - left)
        final[n, k] = weights @ left
    return total, final


def _call(marks: Input, lengths: Any) -> Sample:
    rates = positive(3, 2), values(2, low=0.1, high=0.9), positive(2)
    lags = values(3, 7, low=0.1, high=0.6)
    return sample(*rates, positive(3, 2), lags, marks, constant(lengths), values(3, low=5, high=6))


_MARKS = indices(3, 7, below=2, dtype="int32")
case(
    "_contrib_hawkesll",
    _likelihood,
    samples=[
        _call(_MARKS, [7, 3, 0]).but(gradient=False),
        _call(_MARKS, [6, 7, 1]).but(
            differs="MXNet differentiates only the likelihood, and only by lda, alpha and beta; remx "
            "differentiates both outputs, by state, lags and max_time too."
        ),
    ],
    refused=[
        _call(_MARKS, [8, 3, 0]),
        _call(indices(3, 7, low=2, below=3, dtype="int32"), [1, 1, 1]),
        _call(_MARKS, [1, 1]),
    ],
)
