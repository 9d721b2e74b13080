"""Fused formulas over strided, broadcast arrays."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from remx.kernels import formula
from remx.kernels.access import load_at, store_at, strided_offset
from remx.kernels.blocks import pieces
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, KernelError, require
from remx.kernels.values import Pointer, Type, Value, itemsize
from remx.scalar.expr import Expr, inputs_used, postorder

DTYPES = ("float16", "float32", "float64")

# A dtype, and the stride along each axis in elements.
Strided: TypeAlias = tuple[str, tuple[int, ...]]


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # One for each argument.


@dataclass(frozen=True, eq=False)
class Pointwise(Kernel):
    """`outputs[k][index] = exprs[k](inputs[0][index], ...)` for every index of `shape`.

    The arguments are the inputs, then the outputs, each pointing to its element at index zero. Strides may be
    negative, and an input's may be 0 to broadcast it. An output may be the memory of an input with the same
    dtype and strides. The arithmetic is in float64 if any argument is, and otherwise in float32.
    """

    exprs: tuple[Expr, ...]
    shape: tuple[int, ...]
    inputs: tuple[Strided, ...]
    outputs: tuple[Strided, ...]

    def __post_init__(self) -> None:
        require(self, 0 < len(self.exprs) == len(self.outputs), "needs one formula for each output")
        require(self, all(extent >= 0 for extent in self.shape), "has a negative extent")
        for dtype, strides in (*self.inputs, *self.outputs):
            require(self, dtype in DTYPES, f"does not support {dtype}")
            require(self, len(strides) == len(self.shape), f"got the strides {strides} for {self.shape}")
        for _, strides in self.outputs:
            is_distinct = all(stride or extent == 1 for extent, stride in zip(self.shape, strides))
            require(self, is_distinct or 0 in self.shape, "cannot broadcast an output")
        require(
            self, all(i < len(self.inputs) for i in inputs_used(self.exprs)), "lacks an input that it reads"
        )
        if missing := {node.op for node in postorder(self.exprs) if node.args} - formula.SUPPORTED:
            raise KernelError(f"there is no vector code for {', '.join(sorted(missing))}")

    @property
    def name(self) -> str:
        kind = "copy" if all(expr.op == "input" for expr in self.exprs) else "pointwise"
        return f"{kind} {'x'.join(map(str, self.shape)) or 'scalar'}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(dtype for dtype, _ in (*self.inputs, *self.outputs))

    @property
    def work(self) -> int:
        per_vector = formula.cost(self.exprs) // 2 + 2 * len(self.arguments)
        return math.prod(self.shape) * per_vector // self._vector.lanes

    @functools.cached_property
    def _vector(self) -> Type:
        dtype = "float64" if "float64" in self.arguments else "float32"
        return Type(dtype, self.target.vector_bytes // itemsize(dtype))

    def _axes(self) -> list[Axis]:
        """The fewest axes that cover the shape, in the order of the first output's memory."""
        columns = zip(*(strides for _, strides in (*self.inputs, *self.outputs)))
        axes = [Axis(extent, strides) for extent, strides in zip(self.shape, columns) if extent != 1]
        merged: list[Axis] = []
        for axis in sorted(axes, key=lambda axis: -abs(axis.strides[len(self.inputs)])):
            if merged and merged[-1].strides == tuple(stride * axis.extent for stride in axis.strides):
                axis = Axis(merged.pop().extent * axis.extent, axis.strides)
            merged.append(axis)
        return merged or [Axis(1, (0,) * len(self.arguments))]

    def _vectors_per_tile(self) -> int:
        """More vectors hide more latency, and take longer to compile."""
        cost = formula.cost(self.exprs)
        if cost >= 250:
            return 2
        # Four functions in a chain ran 15% faster with six vectors than with four; one function, no faster.
        return 6 if cost >= 75 and math.prod(self.shape) >= 1 << 16 else 4

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        if 0 in self.shape:
            return
        # A tile is a few vectors, computed side by side. It takes several steps along one axis, and all of
        # any short axes inside that one, so that an inner extent of 3 still fills the lanes.
        lanes = self._vector.lanes
        capacity = lanes * self._vectors_per_tile()
        *outer, stepped = self._axes()
        inner: list[Axis] = []
        block = 1
        while outer and block * stepped.extent <= capacity:
            block *= stepped.extent
            inner.insert(0, stepped)
            stepped = outer.pop()
        most = min(capacity // block, stepped.extent)
        steps = max(range(most, most // 2, -1), key=lambda n: n * block / math.ceil(n * block / lanes))
        if most == stepped.extent:
            steps = most
        whole, rest = divmod(stepped.extent, steps)
        tiles = whole + (rest > 0)

        first, last = b.share(math.prod(axis.extent for axis in outer) * tiles)
        with b.loop(first // tiles, (last + (tiles - 1)) // tiles) as row:
            extents = [axis.extent for axis in outer]
            bases = [
                pointer + strided_offset(row, extents, [axis.strides[k] for axis in outer])
                for k, pointer in enumerate(pointers)
            ]
            start, stop = b.maximum(first - row * tiles, 0), last - row * tiles
            tile = _Tile(self, b, [Axis(steps, stepped.strides), *inner])
            used = inputs_used(self.exprs)
            # Loading these before the loop lets LLVM hoist whatever is computed from them alone.
            steady = {k: tile.load(k, bases[k]) for k in used if stepped.strides[k] == 0}
            with b.loop(start, b.minimum(stop, whole)) as i:
                at = [base + i * (steps * stride) for base, stride in zip(bases, stepped.strides)]
                tile.finish(at, {k: steady[k] if k in steady else tile.load(k, at[k]) for k in used})
            if rest:
                with b.when(stop >= tiles):
                    tile = _Tile(self, b, [Axis(rest, stepped.strides), *inner])
                    at = [base + whole * steps * stride for base, stride in zip(bases, stepped.strides)]
                    tile.finish(at, {k: tile.load(k, at[k]) for k in used})


@dataclass(frozen=True)
class _Tile:
    """All the elements of `axes`, in row-major order, cut into vectors."""

    kernel: Pointwise
    b: Builder
    axes: Sequence[Axis]

    def _offsets(self, argument: int) -> list[list[int]]:
        along = ([i * axis.strides[argument] for i in range(axis.extent)] for axis in self.axes)
        flat = [sum(parts) for parts in itertools.product(*along)]
        return [flat[start : start + count] for start, count in pieces(len(flat), self.kernel._vector.lanes)]

    def load(self, argument: int, base: Pointer) -> list[Value]:
        type = self.kernel._vector
        return [
            load_at(self.b, base, offsets, type.lanes).to(type.dtype) for offsets in self._offsets(argument)
        ]

    def finish(self, bases: Sequence[Pointer], loaded: dict[int, list[Value]]) -> None:
        """Compute the outputs from the `loaded` inputs, and store them."""
        b, kernel = self.b, self.kernel

        def compute(vector: int) -> list[Value]:
            return formula.render(
                b, kernel.exprs, {k: row[vector] for k, row in loaded.items()}, kernel._vector
            )

        results = b.interleave(compute, range(len(self._offsets(0))))
        for argument, values in enumerate(zip(*results), len(kernel.inputs)):
            for offsets, value in zip(self._offsets(argument), values):
                store_at(b, bases[argument], offsets, value)
