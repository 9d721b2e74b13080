"""The eager dispatcher: run one operator on arrays, record it, and write to `out`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import MXNetError, blame
from remx.core.sparse import SparseTensor, dense
from remx.core.state import state, switched
from remx.registry import Attrs, Op, lookup
from remx.registry.pullback import Linear, record, trace
from remx.registry.signature import FAILURES, PointwiseSignature, Signature, signature_of
from remx.runtime import tape
from remx.runtime.array import A, Array, store, wrap
from remx.runtime.interception import INTERCEPTORS, Call
from remx.runtime.sparse import invoke_sparse

_MOST_REMEMBERED = 1024


def invoke(
    op: Op,
    inputs: Sequence[Array],
    attrs: Attrs,
    kind: type[A],
    alias: bool = False,
    in_place: bool = False,
    in_graph: bool = False,
    passed: int = 0,
) -> list[A]:
    """The outputs of `op`, as arrays of class `kind`. With `alias`, they may be views of an input.

    `in_place` says that the caller will write the one output into the first input. `in_graph` is for
    the interceptors, of which the call has `passed` so many.
    """
    if INTERCEPTORS and passed < len(INTERCEPTORS):
        return _intercepted(op, inputs, attrs, kind, alias, in_place, in_graph, passed)
    if state.trace is not None:
        run = partial(invoke, op, inputs, attrs, kind, alias, passed=passed)
        return state.trace.call(op, inputs, attrs, run)
    if op.on_arrays:
        with switched(np_shape=kind._numpy or state.np_shape):
            outputs = op.compute(*inputs, **vars(attrs))
        return [wrap(kind, array._tensor, array._context, array._source) for array in outputs]
    if inputs:
        context = inputs[0]._context
        if context.device_typeid > 2:
            context = contexts.for_results(context)
    else:
        context = getattr(attrs, "ctx", None) or contexts.current()
    tensors = [array._tensor for array in inputs]
    signature = signature_of(op, attrs, tensors, kind._numpy or state.np_shape)
    if SparseTensor in map(type, tensors) or (op.sparse_when is not None and op.sparse_when(attrs)):
        return invoke_sparse(signature, inputs, attrs, kind, context, in_place)
    if state.recording and any(sources := [tape.source_of(array) for array in inputs]):
        wanted = list(map(tape.wants_gradient, sources))
        results, pullback = record(signature, attrs, tensors, wanted, context, state.training, alias)
        outputs = [wrap(kind, tensor, context) for tensor in results]
        tape.attach(pullback, inputs, outputs, (op, attrs))
        return outputs
    results = (signature.evaluate if alias else signature.run)(attrs, tensors, context, state.training)
    if len(results) == 1:  # the usual case, in which a comprehension would cost a tenth of the call
        return [wrap(kind, results[0], context)]
    return [wrap(kind, tensor, context) for tensor in results]


def pairwise(op: Op) -> Callable[[Array, Array, type[A]], A]:
    """`invoke` for a pointwise operator of two arrays and no attributes, such as `a + b`.

    On small arrays the dispatcher costs more than the arithmetic, so a lone ATen call is remembered.
    """
    known: dict[tuple[Any, ...], Callable[..., Tensor]] = {}
    attrs = Attrs()

    def call(left: Array, right: Array, kind: type[A]) -> A:
        x, y, context = left._tensor, right._tensor, left._context
        plain = type(x) is type(y) is Tensor and context.device_typeid < 3
        if not plain or state.recording or INTERCEPTORS or state.trace is not None:
            return invoke(op, (left, right), attrs, kind)[0]
        if (direct := known.get(key := (x.shape, y.shape, x.dtype, y.dtype))) is not None:
            try:
                return wrap(kind, direct(x, y), context)
            except FAILURES:
                pass  # the dispatcher words the error
        (result,) = invoke(op, (left, right), attrs, kind)
        signature = signature_of(op, attrs, (x, y), kind._numpy or state.np_shape)
        if isinstance(signature, PointwiseSignature) and signature.is_one_call and x.ndim + y.ndim:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            known[key] = signature.direct  # type: ignore[assignment]
        return result

    return call


def _intercepted(
    op: Op,
    inputs: Sequence[Array],
    attrs: Attrs,
    kind: type[A],
    alias: bool,
    in_place: bool,
    in_graph: bool,
    passed: int,
) -> list[A]:
    # Apart from `invoke`, where a closure would make every use of its variables slower.
    def proceed(given: Sequence[Array]) -> list[A]:
        return invoke(op, given, attrs, kind, alias, in_place, in_graph, passed + 1)

    return INTERCEPTORS[passed](Call(op, inputs, attrs, alias, in_graph, proceed))


def invoke_into(op: Op, inputs: Sequence[Array], attrs: Attrs, targets: Sequence[Array]) -> None:
    """Run `op` and write its outputs into `targets`, which may also be among its inputs."""
    if state.recording:
        inputs = before_overwriting(targets, inputs)
    kind = Array if targets[0]._sparse else type(targets[0])
    alias = not state.recording and len(targets) == 1
    in_place = alias and len(inputs) > 0 and inputs[0]._tensor is targets[0]._tensor
    outputs = invoke(op, inputs, attrs, kind, alias, in_place)
    if len(outputs) != len(targets):
        raise MXNetError(f"{op.name}: there are {len(outputs)} outputs, but out holds {len(targets)} arrays")
    for target, output in zip(targets, outputs):
        ours, theirs = output._tensor, target._tensor
        if ours.dtype is not theirs.dtype or ours.shape != theirs.shape:
            raise MXNetError(
                f"{op.name}: the result is {dtypes.name(ours.dtype)} {tuple(ours.shape)}, "
                f"but out is {dtypes.name(theirs.dtype)} {tuple(theirs.shape)}"
            )
    for target, output in zip(targets, outputs):
        assign(target, output)


def before_overwriting(targets: Sequence[Array], inputs: Sequence[Array]) -> list[Array]:
    """Check that a recorded call may write to `targets`. Returns `inputs`, with copies of any targets."""
    for target in targets:
        tape.require_writable(target)
    return [
        wrap(Array, array._tensor.to(array._tensor.device, array._tensor.dtype, copy=True), array._context)
        if any(array is target for target in targets)
        else array
        for array in inputs
    ]


def assign(target: Array, value: Array) -> None:
    """Give `target` the contents of `value` and, while recording, its history."""
    if state.trace is not None:
        state.trace.assign(target, value)
    store(target, value._tensor)
    if state.recording:
        target._source = value._source


def apply(
    name: str,
    function: Callable[..., Tensor],
    inputs: Sequence[Array],
    kind: type[A],
    context: Context | None = None,
    alias: bool = False,
) -> A:
    """Run and record a function of tensors that is no operator, such as indexing."""
    tensors: list[Any] = [dense(array._tensor) for array in inputs]
    sources = [tape.source_of(array) for array in inputs] if state.recording else []
    try:
        if any(sources):
            results, pullback = trace(
                lambda *x: [function(*x)], tensors, list(map(tape.wants_gradient, sources))
            )
        else:
            results = [function(*tensors)]
    except FAILURES as error:
        raise blame(name, error) from error
    (result,) = Signature.own(results, () if alias else tensors)
    output = wrap(kind, result, context or inputs[0]._context)
    if any(sources):
        tape.attach(pullback, inputs, [output])
    return output


def copy_to(array: Array, context: Context, kind: type[A], dtype: dtypes.DType | None = None) -> A:
    """A copy of `array` on `context`. Gradients flow back through it."""
    device = contexts.torch_device(context)
    home = array._tensor
    try:
        moved = home.to(device, dtype or home.dtype, copy=True)
        copy = wrap(kind, moved if array._sparse else contexts.pinned_for(context, moved), context)
    except FAILURES as error:
        raise blame(f"copying to {context}", error) from error
    if state.recording and tape.source_of(array) is not None:
        origin = home.device, home.dtype
        tape.attach(Linear(lambda gradient: [gradient.to(*origin)]), [array], [copy])
    if state.trace is not None and state.trace.find(array) is not None:
        op, text = (lookup("_copy"), {}) if dtype is None else (lookup("Cast"), {"dtype": dtype})
        return state.trace.call(op, [array], op.parse(text), lambda: [copy])[0]
    return copy
