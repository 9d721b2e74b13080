"""Pullbacks: what a recorded call keeps, to turn its outputs' gradients into its inputs' gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import GPU, Context
from remx.core.cuda import library_choices
from remx.core.errors import MXNetError, blame
from remx.core.sparse import Storage, dense
from remx.registry.attributes import Attrs
from remx.registry.declaration import Op
from remx.registry.signature import FAILURES, PointwiseSignature, Signature, signature_of

# None stands for zero. There is one gradient per output going in, and one per input coming out.
Gradients = Sequence[Storage | None]


class Pullback(ABC):
    @abstractmethod
    def __call__(self, gradients: Gradients) -> Gradients:
        """The inputs' gradients. They may be strided or share memory, so the caller copies what it keeps."""

    def into(self, gradients: Gradients, buffers: Iterable[Tensor | None]) -> Gradients:
        """The same, but each input's gradient may be computed into its buffer, if it has one."""
        return self(gradients)

    def reaches(self, outputs: Sequence[bool]) -> Container[int] | None:
        """The inputs that the flagged outputs were computed from; None for all."""
        return None

    def recorded(self, gradients: Gradients) -> "tuple[Gradients, Pullback]":
        """The inputs' gradients, and their own pullback to the inputs, the outputs and `gradients`."""
        raise MXNetError(
            "this operation has no second derivative, so create_graph=True cannot pass through it"
        )


class Around(Pullback):
    """A base for those that add something to the call of an `inner` pullback."""

    inner: Pullback

    def reaches(self, outputs: Sequence[bool]) -> Container[int] | None:
        return self.inner.reaches(outputs)

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        return self.inner.recorded(gradients)


class Zero(Pullback):
    """For a call that has no gradient."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs

    def __call__(self, gradients: Gradients) -> Gradients:
        return [None] * self.inputs

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        return self(gradients), Zero(self.inputs + 2 * len(gradients))


class Refused(Pullback):
    """For a call whose gradient is an error to ask for."""

    def __init__(self, op: Op) -> None:
        self.op = op

    def __call__(self, gradients: Gradients) -> Gradients:
        raise MXNetError(f"{self.op.name} has no gradient, {self.op.no_gradient}")


def _leaf(value: Storage | None) -> Any:
    """`value` as the start of a torch graph. Unlike `detach`, `.data` lets it be written to afterwards."""
    if value is None:
        return None
    tensor = dense(value)
    return tensor.data.requires_grad_(tensor.is_floating_point())


def _plain(tensors: Gradients) -> list[Any]:
    return [tensor.data if isinstance(tensor, Tensor) else tensor for tensor in tensors]


class Traced(Pullback):
    """Asks torch's autograd about the small graph between `leaves` and `results`."""

    def __init__(self, leaves: Sequence[Tensor | None], results: Gradients) -> None:
        self.leaves = leaves
        self.results = results

    def __call__(self, gradients: Gradients) -> Gradients:
        return self._run(gradients, create_graph=False)

    def _run(self, gradients: Gradients, create_graph: bool) -> Gradients:
        live = [
            (result, dense(gradient).to(result.dtype))
            for result, gradient in zip(self.results, gradients)
            if gradient is not None and isinstance(result, Tensor) and result.requires_grad
        ]
        wanted = [leaf for leaf in self.leaves if leaf is not None and leaf.requires_grad]
        if not live or not wanted:
            return [None] * len(self.leaves)
        results, heads = zip(*live)
        # `torch.autograd.grad` ends in this call, but first imports SymPy to compare shapes: half a second.
        found = iter(
            torch.autograd.Variable._execution_engine.run_backward(
                results,
                heads,
                True,
                create_graph,
                tuple(wanted),
                allow_unreachable=True,
                accumulate_grad=False,
            )
        )
        return [next(found) if leaf is not None and leaf.requires_grad else None for leaf in self.leaves]

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        heads = [_leaf(gradient) for gradient in gradients]
        with torch.enable_grad():
            found = self._run(heads, create_graph=True)
        return _plain(found), Traced([*self.leaves, *[None] * len(heads), *heads], found)


class Linear(Pullback):
    """A function of the gradients alone, which torch can differentiate in turn."""

    def __init__(self, function: Callable[..., Gradients]) -> None:
        self.function = function

    def __call__(self, gradients: Gradients) -> Gradients:
        return self.function(*gradients)

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        heads = [_leaf(gradient) for gradient in gradients]
        with torch.enable_grad():
            found = self.function(*heads)
        return _plain(found), Traced([*[None] * (len(found) + len(heads)), *heads], found)


def trace(
    function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor], wanted: Sequence[bool]
) -> tuple[list[Tensor], Traced]:
    """Call a function of tensors, keeping torch's graph for the `wanted` inputs."""
    leaves = [_leaf(tensor) if want else None for tensor, want in zip(inputs, wanted)]
    with torch.enable_grad():
        results = function(*[tensor.data if leaf is None else leaf for tensor, leaf in zip(inputs, leaves)])
    return _plain(results), Traced(leaves, results)


def wanted_gradients(signature: Signature, items: Any, wanted: Sequence[bool]) -> Gradients:
    """One gradient per input of the call, from the `items` that a rule returned; see `Op.gradient`."""
    found: list[Storage | None] = [None] * len(wanted)
    for item, position in zip(items if isinstance(items, (tuple, list)) else [items], signature.places):
        if position is not None and wanted[position]:
            found[position] = item() if callable(item) else item
    return found


class Written(Pullback):
    """Calls the gradient that the operator declares."""

    def __init__(
        self,
        signature: Signature,
        attrs: Attrs,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        wanted: Sequence[bool],
    ) -> None:
        self.signature, self.attrs, self.wanted = signature, attrs, wanted
        self.inputs, self.outputs = inputs, outputs

    def __call__(self, gradients: Gradients) -> Gradients:
        return self._checked(self.inputs, self.outputs, gradients)

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        inputs, outputs, heads = (list(map(_leaf, part)) for part in (self.inputs, self.outputs, gradients))
        with torch.enable_grad():
            found = self._checked(inputs, outputs, heads)
        return _plain(found), Traced([*inputs, *outputs, *heads], found)

    def _checked(self, inputs: Sequence[Any], outputs: Sequence[Any], gradients: Gradients) -> Gradients:
        try:
            found = self._gradients(inputs, outputs, gradients)
        except FAILURES as error:
            raise blame(f"gradient of {self.signature.name}", error) from error
        return [
            item.to(item.device, dtype) if item is not None and item.dtype is not dtype else item
            for item, dtype in zip(found, self.signature.input_dtypes)
        ]

    def _gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], gradients: Gradients) -> Gradients:
        signature = self.signature
        op, widen = signature.op, signature.widen
        assert op.gradient_rule is not None
        heads = widen([torch.zeros_like(y) if g is None else dense(g) for y, g in zip(outputs, gradients)])
        arguments = op.arguments(widen(inputs), widen(outputs), self.attrs)
        items = op.gradient_rule(heads[0] if op.outputs is None else heads, *arguments, self.attrs)
        return [
            item.reshape(shape) if isinstance(item, Tensor) and item.shape != shape else item
            for item, shape in zip(wanted_gradients(signature, items, self.wanted), signature.input_shapes)
        ]


class Derived(Written):
    """Evaluates a pointwise operator's derivatives, having kept only the values that they read."""

    signature: PointwiseSignature

    def _gradients(self, inputs: Sequence[Any], outputs: Sequence[Any], gradients: Gradients) -> Gradients:
        signature = self.signature
        assert gradients[0] is not None
        head = dense(gradients[0])
        dtype = signature.working if signature.working.is_floating_point else dtypes.float64
        operands = signature.operands(self.attrs, inputs, dtype, head.device)
        operands += [x if x is None or x.dtype is dtype else x.to(dtype) for x in (outputs[0], head)]
        found: list[Tensor | None] = [None] * len(inputs)
        for position, evaluate in enumerate(signature.formula.evaluate_gradients):
            if evaluate is not None and self.wanted[position]:
                (gradient,) = evaluate(operands, dtype, head.device)
                if gradient.shape != signature.input_shapes[position]:
                    summed = gradient.sum_to_size(signature.aligned[position])
                    gradient = summed.reshape(signature.input_shapes[position])
                found[position] = gradient
        return found


class ThroughFloats(Pullback):
    """Integer arrays carry gradients in MXNet and not in torch: compute again in float64 and ask there."""

    def __init__(
        self,
        signature: Signature,
        attrs: Attrs,
        inputs: Sequence[Tensor],
        wanted: Sequence[bool],
        context: Context,
    ) -> None:
        self.signature, self.attrs, self.inputs, self.wanted = signature, attrs, inputs, wanted
        self.context = context

    def __call__(self, gradients: Gradients) -> Gradients:
        signature = self.signature
        floats = [x.double() if x.dtype is signature.dtypes[0] else x for x in self.inputs]
        wide = signature_of(signature.op, self.attrs, floats, not signature.lifted)
        found = _record_traced(wide, self.attrs, floats, self.wanted, self.context, False, True)[1](gradients)
        return [None if item is None else dense(item).to(x.dtype) for item, x in zip(found, self.inputs)]


class OnGpu(Around):
    """Gives cuBLAS and cuDNN the choices that they had in the forward pass."""

    def __init__(self, inner: Pullback, name: str, attrs: Attrs) -> None:
        self.inner, self.name, self.attrs = inner, name, attrs

    def __call__(self, gradients: Gradients) -> Gradients:
        try:
            with library_choices(self.attrs):
                return self.inner(gradients)
        except torch.OutOfMemoryError as error:
            raise blame(f"gradient of {self.name}", error) from error

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        with library_choices(self.attrs):
            found, pullback = self.inner.recorded(gradients)
        return found, OnGpu(pullback, self.name, self.attrs)


def record(
    signature: Signature,
    attrs: Attrs,
    inputs: Sequence[Tensor],
    wanted: Sequence[bool],
    context: Context,
    training: bool,
    alias: bool = False,
) -> tuple[list[Tensor], Pullback]:
    """`signature.run`, and the pullback to the `wanted` inputs. With `alias`, a view stays a view."""
    op = signature.op
    if op.no_gradient is not None:
        return signature.run(attrs, inputs, context, training), Refused(op)
    written = isinstance(signature, PointwiseSignature) or op.gradient_rule is not None
    if op.differentiable and not written and any(dtype.is_floating_point for dtype in signature.dtypes):
        return _record_traced(signature, attrs, inputs, wanted, context, training, alias)
    outputs = (signature.evaluate if alias else signature.run)(attrs, inputs, context, training)
    if not op.differentiable or (op.flat_on_integers and not signature.dtypes[0].is_floating_point):
        return outputs, Zero(len(inputs))
    if isinstance(signature, PointwiseSignature):
        kept = signature.formula.kept
        operands = [tensor if position in kept else None for position, tensor in enumerate(inputs)]
        result = outputs[0] if signature.formula.output in kept else None
        return outputs, Derived(signature, attrs, operands, [result], wanted)
    if written:
        pullback = Written(signature, attrs, inputs, outputs, wanted)
        return outputs, OnGpu(pullback, op.name, attrs) if context.device_typeid == GPU else pullback
    return outputs, ThroughFloats(signature, attrs, inputs, wanted, context)


def _record_traced(
    signature: Signature,
    attrs: Attrs,
    inputs: Sequence[Tensor],
    wanted: Sequence[bool],
    context: Context,
    training: bool,
    alias: bool,
) -> tuple[list[Tensor], Pullback]:
    def run(*tensors: Tensor) -> list[Tensor]:
        return signature.evaluate(attrs, tensors, context, training)

    if signature.state:
        wanted = [want and position not in signature.state for position, want in enumerate(wanted)]
    outputs, pullback = trace(run, inputs, wanted)
    for position in signature.state:  # written through an alias with a version counter of its own
        torch.autograd.graph.increment_version(inputs[position])
    outputs = outputs if alias else signature.own(outputs, inputs)
    return outputs, OnGpu(pullback, signature.name, attrs) if context.device_typeid == GPU else pullback
