"""`Emitter`: how passes and gradient rules write new nodes."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, cast

import torch

from remx.core import dtypes, shapes
from remx.core.dtypes import DType
from remx.core.shapes import Shape
from remx.graph.constants import derived
from remx.graph.operations import Call, Map, Operation, SumTo, View, reshape
from remx.graph.typed import Builder, Node, Value
from remx.registry import lookup
from remx.registry.signature import signature_of
from remx.scalar import expr


class Emitter:
    """Adds nodes in the name of the one that they replace or differentiate.

    What `call`, `calls`, `reshape`, `concat` and `split` add can itself be differentiated.
    """

    def __init__(self, builder: Builder, name: str) -> None:
        self.builder, self.name = builder, name

    def __call__(
        self, operation: Operation, inputs: Sequence[Value], shape: Shape, dtype: DType = dtypes.float32
    ) -> Value:
        return self.builder.emit(self.name, operation, inputs, shape, dtype)

    def several(
        self, operation: Operation, inputs: Sequence[Value], shapes: Sequence[Shape]
    ) -> tuple[Value, ...]:
        """A node with one float32 output of each of `shapes`."""
        outputs = tuple(Value(tuple(shape), dtypes.float32) for shape in shapes)
        return self.builder.add(Node(self.name, operation, tuple(inputs), outputs))

    def calls(self, name: str, /, *inputs: Value, **given: Any) -> tuple[Value, ...]:
        """The outputs of an operator of the registry."""
        op = lookup(name)
        attrs = op.parse(given)
        signature = signature_of(op, attrs, inputs, np_shape=True)
        outputs = tuple(Value(shape or (), dtype) for shape, dtype in zip(signature.shapes, signature.dtypes))
        return self.builder.add(Node(self.name, Call(signature, attrs, training=True), inputs, outputs))

    def call(self, name: str, /, *inputs: Value, **given: Any) -> Value:
        return self.calls(name, *inputs, **given)[0]

    def map(self, formula: Callable[..., expr.Operand], *inputs: Value, shape: Shape | None = None) -> Value:
        """`formula` of the float32 `inputs`, broadcast to `shape`, or else against each other."""
        shape = cast(Shape, shapes.broadcast(*(x.shape for x in inputs))) if shape is None else shape
        root = expr.as_number(formula(*map(expr.variable, range(len(inputs)))))
        return self(Map((root,), shape, (dtypes.float32,)), inputs, shape)

    def reshape(self, x: Value, shape: Shape) -> Value:
        return x if x.shape == shape else self(reshape(shape), [x], shape, x.dtype)

    def permute(self, x: Value, *axes: int) -> Value:
        view = View(f"permute{list(axes)}", lambda tensor: [tensor.permute(axes)])
        return self(view, [x], tuple(x.shape[axis] for axis in axes), x.dtype)

    def sum_to(self, x: Value, shape: Shape) -> Value:
        """`x` summed over the axes along which `shape` would be broadcast to it."""
        return x if x.shape == shape else self(SumTo(shape, x.dtype), [x], shape, x.dtype)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.call("Concat", *parts, num_args=len(parts), dim=axis)

    def split(self, x: Value, sizes: Sequence[int], axis: int) -> tuple[Value, ...]:
        starts = list(accumulate(sizes[:-1], initial=0))
        return (x,) if len(sizes) == 1 else self.calls("_split_v2", x, indices=starts, axis=axis)

    def zeros(self, shape: Shape) -> Value:
        return self.map(lambda: 0, shape=shape)

    @staticmethod
    def positions(shape: Shape) -> Value:
        """A float32 constant that counts from 0."""

        def count() -> torch.Tensor:
            return torch.arange(value.size, dtype=dtypes.float32, device="cpu").reshape(shape)

        value = Value(shape, dtypes.float32, derived(("positions", shape), count))
        return value
