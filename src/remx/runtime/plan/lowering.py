"""Chooses a step and a layout for each node of an optimized graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from remx.core.memory import shares_memory
from remx.graph.operations import Call, Conv, Linear, Map, MatMul, Record, View
from remx.graph.typed import Graph, Node, Value
from remx.kernels.pointwise import Pointwise
from remx.runtime.plan.contractions import Contractions
from remx.runtime.plan.layers import schedule_layer
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import Schedule, Step
from remx.scalar.expr import postorder

# One ATen call on fewer elements than this costs a few microseconds, which a kernel of its own cannot save.
_SMALL = 1 << 14


@dataclass(frozen=True)
class Lowered:
    inputs: Sequence[Buffer]
    steps: Sequence[Step]
    outputs: Sequence[Place]
    flag: Buffer  # not zero after a run whose results cannot be trusted


def lower(graph: Graph, owned: int, winograd: bool) -> Lowered:
    """All outputs are contiguous and outlive the call. The first `owned` share no memory with anything."""
    schedule = Schedule(graph)
    contractions = Contractions(schedule, winograd)
    for node in graph.nodes:
        match node.operation:
            case Conv() as conv:
                contractions.conv(node, conv)
            case Linear() as layer:
                contractions.linear(node, layer)
            case MatMul() as product:
                contractions.matmul(node, product)
            case Map() as formulas:
                _map(schedule, node, formulas)
            case View() as view:
                _view(schedule, node, view)
            case Call() as call if schedule_layer(schedule, node, call):
                pass
            case _:
                _aten(schedule, node)
    claimed: set[Buffer] = set()
    outputs = [
        _output(schedule, value, claimed if i < owned else None) for i, value in enumerate(graph.outputs)
    ]
    _spare_lone_kernels(schedule.steps)
    return Lowered(schedule.inputs, schedule.steps, outputs, contractions.flag.buffer)


def _map(schedule: Schedule, node: Node, formulas: Map) -> None:
    reads = list(map(schedule.place, node.inputs))
    full = [place for place in reads if place.shape == formulas.shape and 0 not in place.strides]
    order = full[0].order if full else range(len(formulas.shape))
    for value in node.outputs:
        schedule.places[value] = schedule.destination(value, order)
    if math.prod(formulas.shape):
        schedule.map(node.name, formulas, reads, [schedule.places[value] for value in node.outputs])


def _view(schedule: Schedule, node: Node, view: View) -> None:
    x = node.inputs[0]
    places = _viewed(schedule.place(x), node, view)
    if places is None and not schedule.place(x).is_contiguous:
        places = _viewed(schedule.copy_of(x, range(len(x.shape))), node, view)
    if places is None:
        _aten(schedule, node)
    else:
        schedule.places.update(zip(node.outputs, places))


def _viewed(source: Place, node: Node, view: View) -> list[Place] | None:
    """The places of a view's outputs, found by applying it to a tensor with the strides of `source`."""
    probe = torch.empty_strided(source.shape, source.strides, dtype=torch.uint8, device="cpu")
    results = view.function(probe, *(probe.new_empty(()).expand(value.shape) for value in node.inputs[1:]))
    if not all(result.numel() and shares_memory(result, probe) for result in results):
        return None
    return [
        Place(source.buffer, tuple(y.shape), y.stride(), source.offset + int(y.storage_offset()))
        for y in results
    ]


def _aten(schedule: Schedule, node: Node) -> None:
    reads = list(map(schedule.place, node.inputs))
    if isinstance(node.operation, Record):  # its pullback may keep the inputs
        for place in reads:
            _outlive_call(place)
    # A view's results may be strided, or be the input itself, so they are copied into place.
    home = Home.ARENA if isinstance(node.operation, View) else Home.RESULT
    writes = [Place.of(Buffer(value.shape, value.dtype, home)) for value in node.outputs]
    schedule.places.update(zip(node.outputs, writes))
    schedule.steps.append(Step(node.name, str(node.operation), reads, writes, function=node.operation.run))


def _output(schedule: Schedule, value: Value, claimed: set[Buffer] | None) -> Place:
    place = schedule.place(value)
    ours = place.buffer.home not in (Home.INPUT, Home.CONSTANT)
    if not (
        place.is_contiguous
        if claimed is None
        else place.fills_buffer and ours and place.buffer not in claimed
    ):
        source, place = place, schedule.fresh(value, range(len(value.shape)))
        if value.size:
            schedule.copy("output", source, place)
    if claimed is not None:
        claimed.add(place.buffer)
    _outlive_call(place)
    return place


def _outlive_call(place: Place) -> None:
    if place.buffer.home is Home.ARENA:
        place.buffer.home = Home.HEAP


def _spare_lone_kernels(steps: Sequence[Step]) -> None:
    """Leave to ATen a small, single operation that has no neighbour to share a native call with."""

    def is_trivial(step: Step) -> bool:
        if not isinstance(step.kernel, Pointwise) or step.writes[0].size >= _SMALL:
            return False
        return sum(node.op != "round_half" for node in postorder(step.kernel.exprs) if node.args) <= 1

    native = [False, *(step.kernel is not None for step in steps), False]
    for before, step, after in zip(native, steps, native[2:]):
        if not before and not after and is_trivial(step):
            step.kernel = None
