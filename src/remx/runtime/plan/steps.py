"""A plan's steps, and the layouts chosen while they are laid down."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar

from remx.core import dtypes
from remx.core.context import Context
from remx.graph.constants import Constant
from remx.graph.operations import Call, Map, Operation
from remx.graph.typed import Graph, Node, Value
from remx.kernels.kernel import Kernel
from remx.kernels.pointwise import Pointwise
from remx.kernels.transpose import Transpose
from remx.runtime.plan.places import Buffer, Home, Place, dense_strides, with_last
from remx.scalar import expr

F = TypeVar("F", bound=Callable[..., None])
Function = Callable[[Sequence[Any], Context], Sequence[Any]]


@dataclass(eq=False)
class Step:
    """A generated `kernel` on `arguments`, or else `function` from `reads` to `writes`."""

    name: str
    label: str
    reads: Sequence[Place]
    writes: Sequence[Place]
    kernel: Kernel | None = None
    arguments: Sequence[Place] = ()
    function: Function | None = None
    overwritable: Sequence[Place] = ()  # reads that the first write may replace, element by element


def handed_on(saved: Sequence[Place]) -> list[Buffer]:
    """The buffers of `saved` that pass from a forward to a backward plan as tensors of their own."""
    buffers = dict.fromkeys(place.buffer for place in saved)
    return [buffer for buffer in buffers if buffer.home not in (Home.KEPT, Home.CONSTANT)]


@dataclass
class Schedule:
    """The steps so far, and where each value is."""

    graph: Graph
    winograd: bool = False
    inherited: Sequence[Place] = ()  # of the first inputs, where the forward plan left them
    steps: list[Step] = field(default_factory=list)
    places: dict[Value, Place] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.uses = self.graph.uses()
        # Winograd kernels raise this when they meet NaN or inf, which they would spread over a tile.
        self.flag = Place.of(Buffer((), dtypes.int32, Home.HEAP))
        handed = {buffer: replace(buffer, home=Home.INPUT) for buffer in handed_on(self.inherited)}
        places = [replace(place, buffer=handed.get(place.buffer, place.buffer)) for place in self.inherited]
        others = [Buffer(x.shape, x.dtype, Home.INPUT) for x in self.graph.inputs[len(places) :]]
        self.inputs = [*handed.values(), *others]
        places += map(Place.of, others)
        self.places = {x: place for x, place in zip(self.graph.inputs, places) if not x.constant}
        self._copies: dict[tuple[Value, tuple[int, ...]], Place] = {}
        self._wholes: dict[Value, Place] = {}
        # A part of a concatenation is computed straight into the whole: part -> (whole, axis, start).
        self._parts: dict[Value, tuple[Value, int, int]] = {}
        for node in self.graph.nodes:
            if isinstance(node.operation, Call) and node.operation.signature.name == "Concat":
                axis, start = node.operation.attrs.dim % len(node.outputs[0].shape), 0
                for part in node.inputs:
                    self._parts.setdefault(part, (node.outputs[0], axis, start))
                    start += part.shape[axis]

    def place(self, value: Value) -> Place:
        if value not in self.places:
            assert value.constant is not None
            self.places[value] = Place.of(Buffer(value.shape, value.dtype, Home.CONSTANT, value.constant))
        return self.places[value]

    @staticmethod
    def packed(constant: Constant) -> Place:
        """A float32 constant that only a kernel reads, so that its shape does not matter."""
        return Place.of(Buffer((), dtypes.float32, Home.CONSTANT, constant))

    @staticmethod
    def fresh(like: Value, order: Sequence[int], row: int | None = None) -> Place:
        """New memory for a value of this type."""
        sizes = [like.shape[axis] for axis in order]
        buffer = Buffer((*sizes[:-1], row) if row else tuple(sizes), like.dtype, Home.ARENA)
        return Place(buffer, like.shape, dense_strides(like.shape, order, row))

    def destination(self, value: Value, order: Sequence[int], row: int | None = None) -> Place:
        """Where to compute `value`: its part of a concatenation, or else new memory laid out as asked."""
        nested = []
        while value not in self._wholes and value in self._parts:
            nested.append(value)
            value = self._parts[value][0]
        if value not in self._wholes:
            self._wholes[value] = self.fresh(value, order, None if nested else row)
        place = self._wholes[value]
        for part in reversed(nested):
            _, axis, start = self._parts[part]
            place = self._wholes[part] = place.narrow(axis, start, part.shape[axis])
        return place

    def rows_for(self, value: Value, axis: int, row: int | None = None) -> tuple[Place, int]:
        """Settle the place of a value that a kernel writes as rows along `axis`; and the rows' distance."""
        order = with_last(axis, len(value.shape))
        place = self.destination(value, order, row)
        if place.row_stride(axis) is None:
            place = self.fresh(value, order, row)
        self.places[value] = place
        return place, place.row_stride(axis) or 0

    def rows_of(self, value: Value, axis: int) -> tuple[Place, int]:
        """A value as rows along `axis`, copied if it must be; and the rows' distance."""
        place = self.place(value)
        if place.row_stride(axis) is None:
            place = self.copy_of(value, with_last(axis, len(value.shape)))
        return place, place.row_stride(axis) or 0

    def contiguous(self, value: Value) -> Place:
        place = self.place(value)
        return place if place.is_contiguous else self.copy_of(value, range(len(value.shape)))

    def copy_of(self, value: Value, order: Sequence[int]) -> Place:
        """A dense copy in the given order of axes, shared by all who ask."""
        if (key := (value, tuple(order))) not in self._copies:
            self._copies[key] = self.fresh(value, order)
            self.copy("layout", self.place(value), self._copies[key])
        return self._copies[key]

    def copy(self, name: str, source: Place, target: Place) -> None:
        kernel: Kernel | None = None
        if source.buffer.dtype in dtypes.FLOATS:
            kernel = _transposition(source, target) or _pointwise((expr.variable(0),), [source], [target])
        self.steps.append(Step(name, "copy", [source], [target], kernel, [source, target], lambda x, _: x))

    def map(self, name: str, operation: Map, reads: Sequence[Place], writes: Sequence[Place]) -> None:
        kernel = _pointwise(operation.exprs, [x.broadcast_to(operation.shape) for x in reads], writes)
        arguments = [*reads, *writes]
        self.steps.append(Step(name, str(operation), reads, writes, kernel, arguments, operation.run, reads))

    def native(
        self, name: str, kernel: Kernel, arguments: Sequence[Place], *writes: Place, **fields: Any
    ) -> None:
        reads = [place for place in arguments if not any(place is out for out in writes)]
        self.steps.append(Step(name, kernel.name, reads, writes, kernel, arguments, **fields))


# How each kind of operation becomes steps: `(schedule, node, operation)`. It settles its outputs' places.
LOWERINGS: dict[type[Operation], Callable[[Schedule, Node, Any], None]] = {}


def lowers(kind: type[Operation]) -> Callable[[F], F]:
    def declare(lowering: F) -> F:
        LOWERINGS[kind] = lowering
        return lowering

    return declare


def _merged_axes(places: Sequence[Place]) -> list[tuple[int, tuple[int, ...]]]:
    """The fewest axes that cover places of one shape, in the last one's order: (size, each one's stride)."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for axis in places[-1].order:
        size, strides = places[-1].shape[axis], tuple(place.strides[axis] for place in places)
        if size == 1:
            continue
        if axes and axes[-1][1] == tuple(stride * size for stride in strides):
            size *= axes.pop()[0]
        axes.append((size, strides))
    return axes


def _pointwise(exprs: tuple[expr.Expr, ...], reads: Sequence[Place], writes: Sequence[Place]) -> Pointwise:
    # Merging axes here lets layers that differ only in shape share one compiled kernel.
    axes = _merged_axes([*reads, *writes])
    typed = tuple(
        (dtypes.name(place.buffer.dtype), tuple(strides[position] for _, strides in axes))
        for position, place in enumerate([*reads, *writes])
    )
    return _shared_pointwise(exprs, tuple(size for size, _ in axes), typed[: len(reads)], typed[len(reads) :])


# Describing a kernel takes longer than scheduling it, and an unrolled loop uses one many times.
_shared_pointwise = lru_cache(maxsize=256)(Pointwise)


def _transposition(source: Place, target: Place) -> Transpose | None:
    """The kernel for a copy that swaps the two innermost axes, as between NCHW and NHWC."""
    axes = _merged_axes([source, target])
    if source.buffer.dtype is not dtypes.float32 or len(axes) not in (2, 3) or not source.size:
        return None
    *batch, (columns, (unit_in, out_stride)), (rows, (x_stride, unit_out)) = axes
    if (unit_in, unit_out) != (1, 1) or x_stride < columns or out_stride < rows:
        return None
    if batch and batch[0][1] != (rows * x_stride, columns * out_stride):
        return None
    return Transpose(math.prod(size for size, _ in batch), rows, columns, x_stride, out_stride)
