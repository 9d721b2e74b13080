"""The likelihood of self-exciting point processes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from remx.registry import FLOATS, Attrs, ShapeSlot, equal, op, require, same


def _recurrence(factors: Tensor, terms: Tensor) -> Tensor:
    """x[j] = factors[j] * x[j - 1] + terms[j] along the last axis, by doubling the reach of each step."""
    reach = 1
    while reach < terms.shape[1]:
        terms = terms + factors * pad(terms[:, :-reach], (reach, 0))
        factors = factors * pad(factors[:, :-reach], (reach, 0))
        reach *= 2
    return terms


@op("_contrib_hawkesll", dtypes=same(FLOATS, free=["marks"]), outputs=["output", "out_state"])
def hawkes_log_likelihood(
    lda: Tensor,
    alpha: Tensor,
    beta: Tensor,
    state: Tensor,
    lags: Tensor,
    marks: Tensor,
    valid_length: Tensor,
    max_time: Tensor,
) -> Sequence[Tensor]:
    """The log-likelihood of each of n event sequences on (0, max_time], and the state at its end.

    There are k independent Hawkes processes, with intensity lda + alpha * beta * state. An event adds 1 to
    its process's state, which decays at the rate beta. `lda` and `state` are (n, k), `alpha` and `beta` (k,).
    `lags`, the times between events, and `marks`, their processes, are (n, t); `valid_length` of them count.
    """
    # Differences of late times lose too much in float32.
    lda, alpha, beta, state, lags, end = (
        x.double() for x in (lda, alpha, beta, state, lags, max_time[:, None])
    )
    steps = lags.shape[1]
    require((valid_length <= steps).all(), f"valid_length exceeds the {steps} events of a sequence")
    valid = torch.arange(steps, device=lags.device) < valid_length[:, None]
    marks = marks.long() * valid
    require(((marks >= 0) & (marks < len(alpha))).all(), f"marks must lie in [0, {len(alpha)})")

    marks, order = marks.sort(dim=1, stable=True)
    times, valid = torch.where(valid, lags, 0).cumsum(1).gather(1, order), valid.gather(1, order)
    rates = beta[marks]
    follows = marks == pad(marks, (1, 0), value=-1)[:, :-1]
    decay = (-rates * (times - pad(times, (1, 0))[:, :-1] * follows)).exp()
    before = _recurrence(decay * follows, decay * torch.where(follows, 1, state.gather(1, marks)))
    intensity = torch.where(valid, lda.gather(1, marks) + alpha[marks] * rates * before, 1)

    remains = (-rates * (end - times) * valid).exp() * valid
    final = (state * (-beta * end).exp()).scatter_add(1, marks, remains)
    spent = state.scatter_add(1, marks, valid.double()) - final
    return intensity.log().sum(1) - (lda * end + alpha * spent).sum(1), final


@hawkes_log_likelihood.shapes
def _(
    lda: ShapeSlot,
    alpha: ShapeSlot,
    beta: ShapeSlot,
    state: ShapeSlot,
    lags: ShapeSlot,
    marks: ShapeSlot,
    valid_length: ShapeSlot,
    max_time: ShapeSlot,
    out: Sequence[ShapeSlot],
    attrs: Attrs,
) -> None:
    equal([lda, state, out[1]])
    lda.require_rank(2)
    for slots, shape in (
        ([alpha, beta], (lda[1],)),
        ([lags, marks], (lda[0], None)),
        ([valid_length, max_time, out[0]], (lda[0],)),
    ):
        slots[0].unify(shape)
        equal(slots)
    out[1].unify(lda)
