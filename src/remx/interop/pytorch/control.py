"""Operators with subgraphs, as Python loops over tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from remx.core.errors import require
from remx.registry import Attrs
from remx.runtime.control.wiring import Wiring

if TYPE_CHECKING:
    from remx.interop.pytorch.walk import Walk

_MOST_UNROLLED_STEPS = 10_000


@dataclass(frozen=True)
class Body:
    """A subgraph, as a function of the node's inputs."""

    wiring: Wiring
    walk: Walk
    training: bool

    def __call__(self, data: Sequence[Tensor]) -> list[Tensor]:
        return self.walk([data[source] for source in self.wiring.sources], self.training)

    def step(self, data: list[Tensor]) -> list[Tensor]:
        """Put the new states into `data`, and return the other results."""
        results = self(data)
        for place, state in zip(self.wiring.carried, results[self.wiring.stacked :]):
            data[place] = state
        return results[: self.wiring.stacked]

    def states(self, data: Sequence[Tensor]) -> list[Tensor]:
        return [data[place] for place in self.wiring.carried]


def _foreach(inputs: Sequence[Tensor], attrs: Attrs, body: Body) -> list[Tensor]:
    data, rows = list(inputs), []
    sliced = [x[:, None] if x.ndim == 1 and not body.walk.np_shape else x for x in data[: body.wiring.sliced]]
    require(len({x.shape[0] for x in sliced}) == 1 and len(sliced[0]), "data must have one length, and not 0")
    for items in zip(*(x.unbind() for x in sliced)):
        data[: len(items)] = items
        rows.append(body.step(data))
    return [*map(torch.stack, zip(*rows)), *body.states(data)]


def _while_loop(inputs: Sequence[Tensor], attrs: Attrs, condition: Body, body: Body) -> list[Tensor]:
    data, rows = list(inputs), list[list[Tensor]]()
    exporting = torch.compiler.is_exporting()
    require(
        not exporting or attrs.max_iterations <= _MOST_UNROLLED_STEPS,
        f"a program would hold all {attrs.max_iterations} steps, and may hold {_MOST_UNROLLED_STEPS}",
    )
    running = torch.tensor(True, device=data[0].device)
    while len(rows) < attrs.max_iterations:
        running = running & condition(data)[0].reshape(()).bool()
        if exporting:  # a program takes every step, and discards those after the last
            before = list(data)
            rows.append([torch.where(running, y, 0) for y in body.step(data)])
            data = [new if new is old else torch.where(running, new, old) for new, old in zip(data, before)]
        elif running:
            rows.append(body.step(data))
        else:
            break
    if not body.wiring.stacked:
        return body.states(data)
    blank = list(map(torch.zeros_like, rows[0] if rows else body.step(list(data))))
    rows += [blank] * (attrs.max_iterations - len(rows))
    return [*map(torch.stack, zip(*rows)), *body.states(data)]


def _cond(
    inputs: Sequence[Tensor], attrs: Attrs, condition: Body, then: Body, otherwise: Body
) -> list[Tensor]:
    holds = condition(inputs)[0].reshape(()).bool()
    if torch.compiler.is_exporting():
        return [torch.where(holds, *pair) for pair in zip(then(inputs), otherwise(inputs))]
    return (then if holds else otherwise)(inputs)


CONTROL: dict[str, Callable[..., list[Tensor]]] = {
    "_foreach": _foreach,
    "_while_loop": _while_loop,
    "_cond": _cond,
    "_CachedOp": lambda inputs, attrs, body: body(inputs),
}
