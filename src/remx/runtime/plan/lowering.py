"""Chooses a step and a layout for each node of an optimized graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from remx.core.context import Context
from remx.core.errors import blame
from remx.core.memory import shares_memory
from remx.graph.operations import Assign, Conv, Linear, Map, MatMul, Record, View
from remx.graph.typed import Graph, Node, Value
from remx.kernels.pointwise import Pointwise
from remx.runtime.plan import integers  # noqa: F401  (its lowerings)
from remx.runtime.plan.contractions import Contractions
from remx.runtime.plan.layers import schedule_layer
from remx.runtime.plan.places import Buffer, Home, Place
from remx.runtime.plan.steps import LOWERINGS, Schedule, Step, lowers
from remx.scalar.expr import postorder

# One ATen call on fewer elements than this costs a few microseconds, which a kernel of its own cannot save.
_SMALL = 1 << 14


@dataclass(frozen=True)
class Lowered:
    inputs: Sequence[Buffer]
    steps: Sequence[Step]
    outputs: Sequence[Place]  # contiguous, and sharing memory with nothing
    saved: Sequence[Place]  # as they happen to lie
    flag: Buffer  # not zero after a run whose results cannot be trusted


def lower(graph: Graph, saved: int, winograd: bool, inherited: Sequence[Place] = ()) -> Lowered:
    """The last `saved` of the graph's outputs are for a backward plan, which inherits their places."""
    schedule = Schedule(graph, winograd, inherited)
    contractions = Contractions(schedule)
    assigned: list[Value] = []
    for node in graph.nodes:
        match node.operation:
            case Conv() as conv:
                contractions.conv(node, conv)
            case Linear() as layer:
                contractions.linear(node, layer)
            case MatMul() as product:
                contractions.matmul(node, product)
            case Assign():
                assigned += node.inputs
            case operation if type(operation) in LOWERINGS:
                LOWERINGS[type(operation)](schedule, node, operation)
            case _ if not schedule_layer(schedule, node):
                _aten(schedule, node)
    claimed: set[Buffer] = set()
    count = len(graph.outputs) - saved
    outputs = [_output(schedule, value, claimed) for value in graph.outputs[:count]]
    kept = list(map(schedule.place, graph.outputs[count:]))
    for place in kept:
        _move(place, Home.KEPT)
    if assigned:
        schedule.steps.append(
            Step("state", "assign", list(map(schedule.place, assigned)), [], function=_assign)
        )
    _spare_lone_kernels(schedule.steps)
    return Lowered(schedule.inputs, schedule.steps, outputs, kept, schedule.flag.buffer)


def _assign(pairs: Sequence[torch.Tensor], context: Context) -> Sequence[torch.Tensor]:
    torch._foreach_copy_(list(pairs[::2]), list(pairs[1::2]))
    return ()


@lowers(Map)
def _map(schedule: Schedule, node: Node, formulas: Map) -> None:
    reads = list(map(schedule.place, node.inputs))
    full = [place for place in reads if place.shape == formulas.shape and 0 not in place.strides]
    order = full[0].order if full else range(len(formulas.shape))
    for value in node.outputs:
        schedule.places[value] = schedule.destination(value, order)
    if math.prod(formulas.shape):
        schedule.map(node.name, formulas, reads, [schedule.places[value] for value in node.outputs])


@lowers(View)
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
    try:
        probe = torch.empty_strided(source.shape, source.strides, dtype=torch.uint8, device="cpu")
    except RuntimeError as error:
        raise blame(f"cannot allocate the input of {node.name!r}", error) from None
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
            _move(place, Home.HEAP)
    # A view's results may be strided, or be the input itself, so they are copied into place.
    home = Home.ARENA if isinstance(node.operation, View) else Home.RESULT
    writes = [Place.of(Buffer(value.shape, value.dtype, home)) for value in node.outputs]
    schedule.places.update(zip(node.outputs, writes))
    schedule.steps.append(Step(node.name, str(node.operation), reads, writes, function=node.operation.run))


def _output(schedule: Schedule, value: Value, claimed: set[Buffer]) -> Place:
    place = schedule.place(value)
    borrowed = place.buffer.home in (Home.INPUT, Home.CONSTANT, Home.KEPT)
    if borrowed or not place.fills_buffer or place.buffer in claimed:
        source, place = place, schedule.fresh(value, range(len(value.shape)))
        if value.size:
            schedule.copy("output", source, place)
    claimed.add(place.buffer)
    _move(place, Home.HEAP)
    return place


def _move(place: Place, home: Home) -> None:
    """Take `place` out of the arena, which the next call overwrites."""
    if place.buffer.home is Home.ARENA:
        place.buffer.home = home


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
