"""Operators with subgraphs: `Scan`, `Loop` and `If`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts, translate
from remx.interop.onnx.value import Value
from remx.registry import Attrs
from remx.runtime.control.subgraphs import WIRINGS
from remx.runtime.control.wiring import Wiring


def _run(g: Builder, wiring: Wiring, data: Sequence[Value]) -> list[Value]:
    return translate(g, wiring.graph, [data[source] for source in wiring.sources])


def _holds(g: Builder, wiring: Wiring, data: Sequence[Value]) -> Value:
    return _run(g, wiring, data)[0].cast(dtypes.boolean).reshape([])


def _with(data: Sequence[Value], places: Sequence[int], values: Sequence[Value]) -> list[Value]:
    new = dict(zip(places, values))
    return [new.get(place, value) for place, value in enumerate(data)]


def _stacked(kinds: Sequence[Any], length: int | None) -> list[Any]:
    return [(dtype, None if dims is None else (length, *dims)) for dtype, dims in kinds]


@converts("_foreach", keeps_half=True)
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> list[Value]:
    (body,) = WIRINGS["_foreach"](attrs)
    scanned = [x.unsqueeze(1) if x.ndim == 1 and not g.np_shape else x for x in data[: body.sliced]]
    states = [data[place] for place in body.carried]
    inner = [g.placeholder(x.dtype, x.dims) for x in states]
    inner += [g.placeholder(x.dtype, x.known_dims[1:]) for x in scanned]

    def step() -> list[Value]:
        results = _run(g, body, _with(data, [*body.carried, *range(body.sliced)], inner))
        return [*results[body.stacked :], *results[: body.stacked]]

    graph, kinds = g.subgraph(inner, step)
    count = len(states)
    kinds = [*kinds[:count], *_stacked(kinds[count:], scanned[0].known_dims[0])]
    results = g.several("Scan", kinds, *states, *scanned, body=graph, num_scan_inputs=len(scanned))
    return [*results[count:], *results[:count]]


@converts("_while_loop", keeps_half=True)
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> list[Value]:
    condition, body = WIRINGS["_while_loop"](attrs)
    states = [data[place] for place in body.carried]
    inner = [g.placeholder(x.dtype, x.dims) for x in states]

    def step() -> list[Value]:
        results = _run(g, body, _with(data, body.carried, inner))
        new = results[body.stacked :]
        return [_holds(g, condition, _with(data, body.carried, new)), *new, *results[: body.stacked]]

    counters = [g.placeholder(dtypes.int64, ()), g.placeholder(dtypes.boolean, ())]
    graph, (_, *kinds) = g.subgraph([*counters, *inner], step)
    count, limit = len(states), attrs.max_iterations
    kinds = [*kinds[:count], *_stacked(kinds[count:], None)]
    results = g.several("Loop", kinds, g.scalar(limit), _holds(g, condition, data), *states, body=graph)
    histories = [
        g.concat([x, g.full([limit - x.size(0), *x.shape[1:]], 0, x.dtype)], 0) for x in results[count:]
    ]
    return [*histories, *results[:count]]


@converts("_cond", keeps_half=True)
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> list[Value]:
    condition, then, otherwise = WIRINGS["_cond"](attrs)
    first, kinds = g.subgraph([], lambda: _run(g, then, data))
    second, _ = g.subgraph([], lambda: _run(g, otherwise, data))
    return g.several("If", kinds, _holds(g, condition, data), then_branch=first, else_branch=second)


@converts("_CachedOp", keeps_half=True)
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> list[Value]:
    return _run(g, WIRINGS["_CachedOp"](attrs)[0], data)
