"""What a node of the typed graph can do. A graph starts as `Call`s alone, and passes bring in the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from remx.core import dtypes, shapes
from remx.core.context import Context, torch_device
from remx.core.dtypes import DType
from remx.core.shapes import Shape
from remx.core.sparse import dense
from remx.graph.constants import Constant
from remx.registry import Attrs, lookup
from remx.registry.pullback import record
from remx.registry.signature import Signature, signature_of
from remx.scalar.evaluate import Evaluator
from remx.scalar.expr import Expr, inputs_used, substitute, to_text, variable

Pair = tuple[int, int]


class Operation:
    @property
    def key(self) -> str | None:
        """Text that is equal only where one node can stand for another of equal inputs; None if never."""
        return str(self)

    @property
    def has_effects(self) -> bool:
        """Whether it updates state or draws random numbers."""
        return False

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        """The outputs, computed on ATen."""
        raise NotImplementedError(f"{self} exists only as a generated kernel")


@dataclass(frozen=True, eq=False)
class Call(Operation):
    """An operator of the registry."""

    signature: Signature
    attrs: Attrs
    training: bool
    holds_bfloat16: bool = False  # its inputs are float32, but bfloat16 would hold their values

    def __str__(self) -> str:
        return self.signature.name

    @property
    def uses_stored_statistics(self) -> bool:
        """Whether it is a batch normalization that only reads its state."""
        frozen = getattr(self.attrs, "use_global_stats", None)
        return frozen is not None and (frozen or not self.training)

    @property
    def updated(self) -> Sequence[int]:
        """The inputs that it writes to."""
        only_reads = self.uses_stored_statistics or not self.signature.op.updates_state
        return () if only_reads else self.signature.state

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        """The axes that it removes, if it is `sum` or one of its kin."""
        return shapes.reduced_axes(len(self.signature.input_shapes[0]), self.attrs.axis, self.attrs.exclude)

    @cached_property
    def has_effects(self) -> bool:
        op = self.signature.op
        return op.random or bool(self.updated) or not op.pure

    @cached_property
    def key(self) -> str | None:
        if self.has_effects or self.signature.op.is_loss:
            return None
        return f"{self} {self.attrs} {self.training} {self.signature.shapes}"

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        return self.signature.run(self.attrs, inputs, context, self.training)


@dataclass(frozen=True, eq=False)
class Record(Operation):
    """A call whose last output is its pullback to the `wanted` inputs."""

    call: Call
    wanted: tuple[bool, ...]
    key = None

    def __str__(self) -> str:
        return f"record {self.call}"

    @property
    def has_effects(self) -> bool:
        return self.call.has_effects

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        call = self.call
        outputs, pullback = record(call.signature, call.attrs, inputs, self.wanted, context, call.training)
        return [*outputs, pullback]


@dataclass(frozen=True, eq=False)
class Pull(Operation):
    """From a `Record`'s pullback and the gradients of its `given` outputs, those of its wanted inputs."""

    record: Record
    given: tuple[bool, ...]
    key = None

    def __str__(self) -> str:
        return f"gradient of {self.record.call}"

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        pullback, *gradients = inputs
        rest, signature = iter(gradients), self.record.call.signature
        found = pullback([next(rest) if given else None for given in self.given])
        types = zip(found, self.record.wanted, signature.input_shapes, signature.input_dtypes)
        results = [
            torch.zeros(shape, dtype=dtype, device=torch_device(context))
            if gradient is None
            else dense(gradient)
            for gradient, wanted, shape, dtype in types
            if wanted
        ]
        return signature.own(results, gradients)


@dataclass(frozen=True, eq=False)
class Map(Operation):
    """Formulas over the broadcast inputs, one per output. All are computed in the widened dtype.

    Before fusion there is one, and `gradients` has its inputs' gradients, in terms of the inputs, then the
    output, then the output's gradient.
    """

    exprs: tuple[Expr, ...]
    shape: Shape
    dtypes: tuple[DType, ...]
    gradients: tuple[Expr | None, ...] = ()

    # An unrolled loop has hundreds of nodes that share one `Map`, so what follows from it is kept.
    _gradient_maps: dict[tuple[int, DType], tuple[Map, list[int]]] = field(default_factory=dict, init=False)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return f"map{{{to_text(self.exprs)}}}"

    @cached_property
    def used(self) -> list[int]:
        """The positions of the inputs that it reads."""
        return inputs_used(self.exprs)

    @cached_property
    def key(self) -> str:
        return f"{self} {self.shape} {self.dtypes} {to_text(g for g in self.gradients if g is not None)}"

    @property
    def working(self) -> DType:
        return dtypes.widened(self.dtypes[0])

    def gradient_map(self, position: int, dtype: DType) -> tuple[Map, list[int]]:
        """One of `gradients` as a `Map` of its own, and the positions that it reads."""
        if (position, dtype) not in self._gradient_maps:
            formula = self.gradients[position]
            assert formula is not None
            used = inputs_used([formula])
            exprs = substitute([formula], {old: variable(new) for new, old in enumerate(used)})
            self._gradient_maps[position, dtype] = Map(exprs, self.shape, (dtype,)), used
        return self._gradient_maps[position, dtype]

    @cached_property
    def _evaluate(self) -> Evaluator:
        return Evaluator(self.exprs)

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        results = self._evaluate([x.to(self.working) for x in inputs], self.working, torch_device(context))
        return [result.to(dtype).expand(self.shape) for result, dtype in zip(results, self.dtypes)]


@dataclass(frozen=True, eq=False)
class View(Operation):
    """A function that selects, repeats or rearranges its first input. It reads only the others' shapes."""

    label: str
    function: Callable[..., Sequence[Tensor]]
    keeps_order: bool = False  # it is a reshape

    def __str__(self) -> str:
        return self.label

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        return self.function(*inputs)


def reshape(shape: Shape) -> View:
    return View(f"reshape{list(shape)}", lambda x, *_: [x.reshape(shape)], keeps_order=True)


@dataclass(frozen=True, eq=False)
class SumTo(Operation):
    """Undoes broadcasting from `shape`, by summing."""

    shape: Shape
    dtype: DType

    def __str__(self) -> str:
        return f"sum_to{list(self.shape)}"

    @property
    def key(self) -> str:
        return f"{self} {self.dtype}"

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        return Signature.own([inputs[0].sum_to_size(self.shape).to(self.dtype)], inputs)


@dataclass(frozen=True, eq=False)
class DropoutMask(Operation):
    """What Dropout would multiply by. It has no inputs."""

    p: float
    shape: Shape
    key = None
    has_effects = True

    def __str__(self) -> str:
        return f"dropout mask {self.p}"

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        op, ones = lookup("Dropout"), [torch.ones((), dtype=dtypes.float32, device="cpu").expand(self.shape)]
        attrs = op.parse({"p": self.p})
        return signature_of(op, attrs, ones, np_shape=True).run(attrs, ones, context, training=True)


class Assign(Operation):
    """Writes its second input into its first, an input of the graph, once the whole call has succeeded."""

    key = None
    has_effects = True

    def __str__(self) -> str:
        return "assign"


@dataclass(frozen=True, eq=False)
class LayerNormGradient(Operation):
    """From the data, gamma and the result's gradient: the data's gradient, and the terms of gamma's."""

    eps: float
    key = None

    def __str__(self) -> str:
        return "gradient of LayerNorm"


class AddRows(Operation):
    """From indices and a matrix: a table of zeros with each row added at its index, which is clipped."""

    INDEX_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64)
    key = None

    def __str__(self) -> str:
        return "add rows"


@dataclass(frozen=True, eq=False, kw_only=True)
class Contraction(Operation):
    """A float32 sum of products, then `epilogue` of that sum and the inputs that follow the `operands`."""

    epilogue: Expr | None = None
    operands: ClassVar[int] = 1
    channel_axis: ClassVar[int] = -1
    key = None

    def __str__(self) -> str:
        return type(self).__name__.lower() + (
            f"{{{to_text([self.epilogue])}}}" if self.epilogue is not None else ""
        )


@dataclass(frozen=True, eq=False)
class Linear(Contraction):
    """`x @ weight.T + bias` over the last axis."""

    weight: Constant
    bias: Constant | None
    holds_bfloat16: bool = field(default=False, kw_only=True)  # as in `Call`


@dataclass(frozen=True, eq=False)
class Conv(Linear):
    """A convolution of NCHW data, or of the `prologue` of that data and the per-channel `vectors`."""

    kernel: Pair
    stride: Pair
    pad: Pair
    dilation: Pair
    groups: int
    prologue: Expr | None = None
    vectors: tuple[Constant, ...] = ()
    channel_axis = 1


@dataclass(frozen=True, eq=False)
class MatMul(Contraction):
    """The products of two stacks of matrices, each (batch, batch, rows, columns), or of rows and a matrix."""

    operands = 2
