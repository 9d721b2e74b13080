"""An operator specialized to its input shapes and dtypes: the one way that any path runs it on ATen."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import GPU, Context, torch_device
from remx.core.cuda import library_choices
from remx.core.dtypes import DType
from remx.core.errors import MXNetError, blame
from remx.core.generators import generator
from remx.core.memory import shares_memory
from remx.core.shapes import Shape, ShapeSlot, TypeSlot
from remx.registry.attributes import Attrs
from remx.registry.declaration import Op
from remx.registry.formula import PointwiseOp
from remx.scalar.evaluate import BULK, constant, repays_a_kernel, signed, single_call
from remx.scalar.expr import postorder

# What an operator's own code raises for bad input, ATen's checks included.
FAILURES = (RuntimeError, ValueError, IndexError, TypeError, ArithmeticError, MemoryError)
_SIGNATURES_PER_OPERATOR = 2048
# On integers, these give the same bits whether the type is signed or not.
_WRAPPING = frozenset({"input", "const", "add", "sub", "mul", "neg", "floor", "ceil", "trunc"})


def lifts(op: Op, np_shape: bool) -> bool:
    """Whether a 0-d result of `op` gets the shape (1,)."""
    return op.always_lifts or (not np_shape and not op.name.startswith("_np"))


def _suits_bfloat16_kernels(tensors: Sequence[Tensor]) -> bool:
    return all(x.dtype is dtypes.bfloat16 and x.is_cpu for x in tensors) and dtypes.has_native_bfloat16()


class Signature:
    """The checked types of one call. Making it runs the operator's rules, so bad input stops here."""

    # The runtime's quicker way to make a large view contiguous, giving None where it does not apply.
    copy_in_bulk: ClassVar[Any] = None

    def __init__(
        self, op: Op, attrs: Attrs, shapes: Sequence[Shape], types: Sequence[DType], np_shape: bool
    ) -> None:
        names = op.input_names(attrs)
        if len(names) != len(shapes):
            raise MXNetError(f"{op.name}: expected the inputs ({', '.join(names)}), but got {len(shapes)}")
        self.name = op.name
        self.declared = op
        self.op = op.resolve(attrs)
        self.input_shapes = [tuple(shape) for shape in shapes]
        self.input_dtypes = list(types)
        self.lifted = lifts(op, np_shape)
        self.state = op.state_positions(attrs)
        # For each declared input, its position among those of the call, or None if it is left out.
        self.places: Sequence[int | None] = self.op.spread(range(len(names)), attrs)
        shape_slots = [ShapeSlot(name, None, self.lifted) for name in op.output_names(attrs)]
        type_slots = [TypeSlot(name) for name in op.output_names(attrs)]
        try:
            op.type_rule.infer(list(map(TypeSlot, names, types)), type_slots, attrs)
            if op.shape_rule is not None:
                op.shape_rule(list(map(ShapeSlot, names, self.input_shapes)), shape_slots, attrs)
        except FAILURES as error:
            raise blame(op.name, error) from error
        self.shapes = [slot.known for slot in shape_slots]
        if None in self.shapes and not op.dynamic:
            raise MXNetError(
                f"{op.name}: the attributes and input shapes {self.input_shapes} leave the shape open"
            )
        self.dtypes: list[DType] = [slot.dtype or dtypes.float32 for slot in type_slots]
        self.widens = self.op.widen and any(dtypes.widened(dtype) is not dtype for dtype in types)

    def run(self, attrs: Attrs, inputs: Sequence[Tensor], context: Context, training: bool) -> list[Tensor]:
        """Compute the outputs, each contiguous and in memory of its own, and update the state."""
        try:
            return self.own(self.evaluate(attrs, inputs, context, training), inputs)
        except torch.OutOfMemoryError as error:  # while converting or copying the results
            raise blame(self.name, error) from error

    def evaluate(
        self, attrs: Attrs, inputs: Sequence[Tensor], context: Context, training: bool
    ) -> list[Tensor]:
        """As `run`, but an output may be strided, or share an input's memory."""
        try:
            results = self._compute(attrs, inputs, context, training)
        except FAILURES as error:
            raise blame(self.name, error) from error
        outputs = []
        for result, shape, dtype in zip(results, self.shapes, self.dtypes):
            if result.dtype is not dtype:
                result = result.to(dtype)
            if result.shape != shape:
                result = self._conform(result, shape)
            outputs.append(result)
        if self.state:
            for position, new in zip(self.state, results[len(outputs) :]):
                if new is not None and new is not inputs[position]:
                    inputs[position].copy_(new.detach())
        return outputs

    @staticmethod
    def own(outputs: list[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
        for position, output in enumerate(outputs):
            if not output.is_contiguous():
                large = Signature.copy_in_bulk is not None and output.is_cpu and output.numel() >= BULK
                copy = Signature.copy_in_bulk(output) if large else None
                outputs[position] = output.contiguous() if copy is None else copy
                continue
            for other in (*inputs, *outputs[:position]):
                if shares_memory(output, other):
                    outputs[position] = output.clone()
                    break
        return outputs

    def widen(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        if not self.widens or (self.op.native_bfloat16 and _suits_bfloat16_kernels(tensors)):
            return tensors
        return [tensor.to(dtypes.widened(tensor.dtype)) for tensor in tensors]

    def _compute(
        self, attrs: Attrs, inputs: Sequence[Tensor], context: Context, training: bool
    ) -> Sequence[Tensor]:
        op = self.op
        keywords = vars(attrs)
        for name in op.schema.supplied:
            supply = generator if name == "generator" else torch_device
            keywords = {**keywords, name: training if name == "training" else supply(context)}
        arguments = op.spread(self.widen(inputs) if self.widens else inputs, attrs)
        if context.device_typeid == GPU:
            with library_choices(attrs):
                result = op.compute(*arguments, **keywords)
        else:
            result = op.compute(*arguments, **keywords)
        return result if isinstance(result, (tuple, list)) else (result,)

    def _conform(self, result: Tensor, shape: Shape | None) -> Tensor:
        if self.lifted and result.ndim == 0:
            result = result.reshape(1)
        if shape is not None and result.shape != shape:
            raise MXNetError(f"{self.name}: computed the shape {tuple(result.shape)}, but inferred {shape}")
        return result


class PointwiseSignature(Signature):
    op: PointwiseOp

    def __init__(
        self, op: Op, attrs: Attrs, shapes: Sequence[Shape], types: Sequence[DType], np_shape: bool
    ) -> None:
        super().__init__(op, attrs, shapes, types, np_shape)
        self.formula = self.op.formula(attrs)
        self.aligned = self.op.align(self.input_shapes, attrs) if self.op.align else self.input_shapes
        self.working = self._working_dtype(attrs)
        self.converts = self.aligned != self.input_shapes or any(item is not self.working for item in types)
        self.wraps = all(node.op in _WRAPPING for node in postorder([self.formula.value]))
        self.aten = self.op.aten if self.working.is_floating_point else None
        bulky = math.prod(self.shapes[0] or ()) >= BULK and repays_a_kernel(self.formula.value)
        indirect = self.converts or self.formula.parameters or bulky
        self.direct = None if indirect else single_call(self.formula.value, len(types))
        # Nothing is converted on the way in or out, and a primitive makes the result, so it is new.
        root = self.formula.value
        self._plain = bool(root.args) and not self.converts and self.dtypes[0] is self.working
        self._shape = torch.Size(self.shapes[0] or ())
        # `direct` of contiguous inputs is the finished result.
        self.is_one_call = self._plain and self.direct is not None and self.working.is_floating_point

    def run(self, attrs: Attrs, inputs: Sequence[Tensor], context: Context, training: bool) -> list[Tensor]:
        if not self._plain:
            return super().run(attrs, inputs, context, training)
        try:
            result = (
                self.direct(*inputs) if self.direct else self._compute(attrs, inputs, context, training)[0]
            )
            if result.dtype is not self.working or result.shape != self._shape:
                result = result.to(self.working).expand(self._shape)
            return [result.contiguous()]
        except FAILURES as error:
            raise blame(self.name, error) from error

    def _working_dtype(self, attrs: Attrs) -> DType:
        involved = [dtype for i, dtype in enumerate(self.input_dtypes) if i not in self.op.conditions]
        involved += self.dtypes
        if any(dtype.is_floating_point for dtype in involved):
            # A wide integer beside a float must not be rounded before the two meet.
            wide = any(dtype in (dtypes.float64, dtypes.int64) for dtype in involved)
            exact = self.dtypes[0].is_floating_point or dtypes.int32 not in involved
            return dtypes.float32 if exact and not wide else dtypes.float64
        if not self.op.exact or (self.dtypes[0] is dtypes.boolean and not getattr(attrs, "is_int", True)):
            return dtypes.float64
        # A scalar may lie outside a narrow type, and torch has little arithmetic for the others.
        plain = len(set(involved)) == 1 and involved[0] in dtypes.INTEGERS and not self.formula.parameters
        return involved[0] if plain else dtypes.int64

    def operands(self, attrs: Attrs, inputs: Sequence[Any], dtype: DType, device: torch.device) -> list[Any]:
        """The formula's operands and parameters, as tensors of `dtype`. An input of None stays None."""
        values = list(inputs)
        if self.converts or dtype is not self.working:
            for position, tensor in enumerate(values):
                if tensor is not None:
                    tensor = tensor != 0 if position in self.op.conditions else tensor
                    tensor = tensor if dtype.is_floating_point or self.wraps else signed(tensor)
                    values[position] = tensor.to(dtype).reshape(self.aligned[position])
        for name in self.formula.parameters:
            value = getattr(attrs, name)
            if not self.working.is_floating_point and math.isfinite(value):
                value = int(value)  # MXNet converts the scalar to the array's type first
            values.append(constant(value, dtype, device))
        return values

    def _compute(
        self, attrs: Attrs, inputs: Sequence[Tensor], context: Context, training: bool
    ) -> Sequence[Tensor]:
        if self.direct is not None:
            return (self.direct(*inputs),)
        device = inputs[0].device
        operands = self.operands(attrs, inputs, self.working, device)
        # On a large CPU tensor the formula becomes one generated kernel, which beats the shortcut.
        aten = None if inputs[0].is_cpu and inputs[0].numel() >= BULK else self.aten
        if aten is not None and (result := aten(*operands[: len(inputs)], **vars(attrs))) is not None:
            return (result,)
        (result,) = self.formula.evaluate(operands, self.working, device)
        # A bare constant or parameter is shared between calls.
        return (result if self.formula.value.args or result.ndim else result.clone(),)

    def _conform(self, result: Tensor, shape: Shape | None) -> Tensor:
        return result.expand(shape or ())


def specialize(
    op: Op, attrs: Attrs, shapes: Sequence[Shape], types: Sequence[DType], np_shape: bool
) -> Signature:
    kind = PointwiseSignature if isinstance(op.resolve(attrs), PointwiseOp) else Signature
    return kind(op, attrs, shapes, types, np_shape)


def signature_of(op: Op, attrs: Attrs, inputs: Sequence[Any], np_shape: bool) -> Signature:
    """`specialize` for the given tensors, remembered so that the rules run once per kind of call."""
    key = [np_shape, *vars(attrs).values()]
    for tensor in inputs:
        key += tensor.shape, tensor.dtype
    found = op.signatures.get(hashable := tuple(key))
    if found is None:
        found = specialize(op, attrs, [x.shape for x in inputs], [x.dtype for x in inputs], np_shape)
        if len(op.signatures) >= _SIGNATURES_PER_OPERATOR:
            op.signatures.clear()
        op.signatures[hashable] = found
    return found
