"""Dispatch for calls that involve sparse arrays: through a sparse form, or on dense copies."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch

from remx.core import sparse
from remx.core.context import Context
from remx.core.errors import blame
from remx.core.sparse import SparseTensor, Storage, dense
from remx.core.state import state
from remx.registry import Attrs
from remx.registry.pullback import Gradients, Pullback, Zero, record, wanted_gradients
from remx.registry.signature import FAILURES, Signature
from remx.registry.storage import DENSE, Call, choose, declared
from remx.runtime import tape
from remx.runtime.array import A, Array, dense_class, store, wrap


def invoke_sparse(
    signature: Signature,
    inputs: Sequence[Array],
    attrs: Attrs,
    kind: type[A],
    context: Context,
    in_place: bool = False,
) -> list[A]:
    """The outputs of a call. With `in_place`, the first may be the first input, where it is bound."""
    op = signature.declared
    if kind._sparse:  # a method of a sparse array asks for its own class
        kind = cast(type[A], dense_class(inputs[0]))
    tensors = [array._tensor for array in inputs]
    sources = [tape.source_of(array) for array in inputs] if state.recording else []
    wanted = list(map(tape.wants_gradient, sources))
    try:
        form, stypes = choose(op, list(map(sparse.stype_of, tensors)), attrs)
    except FAILURES as error:
        raise blame(op.name, error) from error
    pullback: Pullback
    results: Sequence[Storage]
    if form is None or form.compute is None:
        full = _stored_as([DENSE] * len(tensors), tensors, op.name)
        if any(sources):
            results, pullback = record(signature, attrs, full, wanted, context, state.training)
        else:
            results = signature.run(attrs, full, context, state.training)
        results = _stored_as(stypes, results, op.name)
        states: Sequence[Storage | None] = [full[position] for position in signature.state]
    else:
        call = Call(op, attrs, stypes, context, state.training, in_place)
        results, states = _run_form(form.compute, call, signature, tensors)
        if any(sources):
            pullback = (
                _FormPullback(form.gradient_rule, call, signature, tensors, results, wanted)
                if op.differentiable
                else Zero(len(inputs))
            )
    for position, new in zip(signature.state, states):
        if new is not None:
            store(inputs[position], new)
    outputs = [wrap(kind, result, context) for result in results]
    if any(sources):
        tape.attach(pullback, inputs, outputs, (op, attrs))
    return outputs


def _stored_as(stypes: Sequence[str], results: Sequence[Storage], name: str) -> list[Any]:
    try:
        return list(map(sparse.convert, results, stypes))
    except FAILURES as error:
        raise blame(name, error) from error


def _run_form(
    compute: Callable[..., Any], call: Call, signature: Signature, inputs: Sequence[Storage]
) -> tuple[list[Storage], Sequence[Storage | None]]:
    """The outputs, as the rules say they are and in memory of their own, and the new states."""
    try:
        results = compute(*declared(call.op, inputs, call.attrs), call)
        results = results if isinstance(results, tuple | list) else [results]
        outputs: list[Storage] = []
        for result, stype, dtype in zip(results, call.stypes, signature.dtypes):
            if not isinstance(result, SparseTensor) and signature.lifted and result.ndim == 0:
                result = result.reshape(1)
            result = sparse.convert(result, stype)
            if result.dtype is not dtype:
                result = result.to(result.device, dtype)
            kept = call.in_place and result is inputs[0]
            outputs.append(result if kept else _owned(result, [*inputs, *outputs]))
    except FAILURES as error:
        raise blame(call.op.name, error) from error
    return outputs, results[len(outputs) :]


def _owned(result: Storage, others: Sequence[Storage]) -> Storage:
    (values,) = Signature.own([sparse.values_of(result)], list(map(sparse.values_of, others)))
    return result.holding(values) if isinstance(result, SparseTensor) else values


class _FormPullback(Pullback):
    """Calls a sparse form's gradient. Without one, and for higher orders, it asks the dense operator."""

    def __init__(
        self,
        rule: Callable[..., Any] | None,
        call: Call,
        signature: Signature,
        inputs: Sequence[Storage],
        outputs: Sequence[Storage],
        wanted: Sequence[bool],
    ) -> None:
        self.rule, self.call, self.signature = rule, call, signature
        self.inputs, self.outputs, self.wanted = inputs, outputs, wanted

    def __call__(self, gradients: Gradients) -> Gradients:
        if self.rule is None:
            return self._dense()(gradients)
        op, attrs = self.call.op, self.call.attrs
        heads = [tape.zeros_like(y) if g is None else g for y, g in zip(self.outputs, gradients)]
        try:
            arguments = op.arguments(self.inputs, self.outputs, attrs)
            items = self.rule(heads[0] if op.outputs is None else heads, *arguments, self.call)
            found = wanted_gradients(self.signature, items, self.wanted)
            return [None if g is None else g.to(g.device, x.dtype) for g, x in zip(found, self.inputs)]
        except FAILURES as error:
            raise blame(f"gradient of {op.name}", error) from error

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        return self._dense().recorded(gradients)

    def _dense(self) -> Pullback:
        call = self.call
        full: list[torch.Tensor] = list(map(dense, self.inputs))
        return record(self.signature, call.attrs, full, self.wanted, call.context, call.training)[1]
