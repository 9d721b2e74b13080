"""`Custom`: an operator whose forward and backward passes a user has written in Python."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from remx.core import context as contexts
from remx.core import dtypes, sparse
from remx.core.context import Context
from remx.core.errors import MXNetError, blame, require
from remx.core.shapes import Shape, ShapeSlot, TypeSlot, from_edge, to_edge
from remx.core.sparse import Storage
from remx.core.state import state, switched
from remx.registry import ALL, Attrs, Op, TypeRule, register
from remx.registry.attributes import to_text
from remx.registry.pullback import Gradients, Pullback
from remx.registry.storage import DENSE, SparseForm, attach, gradient_storage
from remx.runtime import conversion, tape
from remx.runtime.array import Array, store, wrap

# By `op_type`: what makes the `CustomOpProp` from the attributes, and the class of the arrays it works on.
REGISTERED: dict[str, tuple[Callable[..., Any], type[Array]]] = {}


class Site:
    """One use of a custom operator: an eager call, or a node of a graph."""

    def __init__(self, op_type: str, options: Mapping[str, str]) -> None:
        require(op_type in REGISTERED, f"Custom: no operator is registered as {op_type!r}")
        self.subject = f"Custom operator {op_type!r}"
        make, self.kind = REGISTERED[op_type]
        self.prop = self.call(make, **options)
        self.arguments = list(self.call(self.prop.list_arguments))
        self.outputs = list(self.call(self.prop.list_outputs))
        self.states = list(self.call(self.prop.list_auxiliary_states))
        self.idle: dict[Any, Any] = {}  # by kind of call, a `CustomOp` that no backward pass is waiting on

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            name = getattr(function, "__name__", "its code")
            raise MXNetError(f"{self.subject}: {name} raised {type(error).__name__}: {error}") from error

    def ask(self, method: str, given: list[Any]) -> list[Any]:
        """What one of the `infer_` methods says of the arguments, then the states, then the outputs."""
        answer = self.call(getattr(self.prop, method), given)
        try:
            arguments, outputs, states = (*answer, ()) if len(answer) == 2 else answer
            counts = len(arguments), len(outputs), len(states)
        except (TypeError, ValueError):
            raise MXNetError(f"{self.subject}: {method} must return three lists, not {answer!r}") from None
        wanted = len(self.arguments), len(self.outputs), len(self.states)
        require(
            counts == wanted,
            f"{self.subject}: {method} describes {counts} arguments, outputs and states, not {wanted}",
        )
        return [*arguments, *states, *outputs]

    def unify_shapes(self, inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot]) -> None:
        if self.arguments and inputs[0].known is None:
            return
        np_shape = not outputs[0].lifted
        given = [list(to_edge(slot.dims, np_shape) or ()) for slot in inputs[: len(self.arguments)]]
        for slot, shape in zip((*inputs, *outputs), self.ask("infer_shape", given)):
            if slot.dims is not None or len(shape) or slot in outputs:
                slot.unify(from_edge(shape, np_shape))

    def unify_dtypes(self, inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot]) -> None:
        first = inputs[0].dtype if self.arguments else None
        if self.arguments and first is None:
            return
        given = [slot.dtype and dtypes.scalar_type(slot.dtype) for slot in inputs[: len(self.arguments)]]
        for slot, dtype in zip((*inputs, *outputs), self.ask("infer_type", given)):
            slot.unify(slot.dtype or first if dtype is None else dtypes.parse(dtype))

    def stypes(self, inputs: Sequence[str]) -> list[str]:
        return self.ask("infer_storage_type", list(inputs[: len(self.arguments)]))

    def gradient_stypes(self, heads: Sequence[str], inputs: Sequence[str]) -> list[str]:
        count = len(self.arguments)
        outputs = self.stypes(inputs)[len(inputs) :]
        given = heads, inputs[:count], outputs, ["undefined"] * count, inputs[count:]
        answer = self.call(self.prop.infer_storage_type_backward, *map(list, given))
        require(
            len(answer) == 5 and len(answer[3]) == count,
            f"{self.subject}: infer_storage_type_backward must return five lists, like those it is given",
        )
        return [*(DENSE if stype == "undefined" else stype for stype in answer[3]), *inputs[count:]]


class _Run(Pullback):
    """One forward pass, and what the backward pass needs of it."""

    def __init__(self, site: Site, inputs: Sequence[Array]) -> None:
        self.site, self.originals = site, [array._tensor for array in inputs]
        self.context: Context = contexts.for_results(inputs[0]._context if inputs else contexts.current())
        self.kind = type(inputs[0]) if inputs and inputs[0]._numpy else site.kind
        self.wanted = [state.recording and tape.wants_gradient(tape.source_of(array)) for array in inputs]
        self.np_shape = state.np_shape
        shapes, types = self._infer()
        stypes = site.stypes(list(map(sparse.stype_of, self.originals)))
        arrays = [self._array(sparse.convert(x, stype)) for x, stype in zip(self.originals, stypes)]
        count = len(site.arguments)
        self.arguments, self.states = arrays[:count], arrays[count:]
        self.outputs = list(map(self._zeros, shapes, types, stypes[len(inputs) :]))
        # One object serves call after call, as it may keep count; but never two unfinished ones.
        key = (self.context, *((x.shape, x.dtype) for x in self.originals))
        self.operator = site.idle.pop(key, None) or site.call(
            site.prop.create_operator,
            self.context,
            [list(x.shape) for x in self.originals[:count]],
            [dtypes.scalar_type(x.dtype) for x in self.originals[:count]],
        )
        weakref.finalize(self, site.idle.__setitem__, key, self.operator).atexit = False

    def _infer(self) -> tuple[list[Any], list[dtypes.DType]]:
        site = self.site
        names = [*site.arguments, *site.states]
        require(
            len(names) == len(self.originals),
            f"{site.subject}: expected the inputs ({', '.join(names)}), but got {len(self.originals)}",
        )
        shapes = [ShapeSlot(name, None, not self.np_shape) for name in site.outputs]
        types = list(map(TypeSlot, site.outputs))
        try:
            site.unify_shapes(
                [ShapeSlot(name, tuple(x.shape)) for name, x in zip(names, self.originals)], shapes
            )
            site.unify_dtypes([TypeSlot(name, x.dtype) for name, x in zip(names, self.originals)], types)
            for slot in shapes:
                require(slot.known is not None, f"infer_shape leaves the shape of {slot.name} open")
        except (MXNetError, TypeError) as error:
            raise error if site.subject in str(error) else blame(site.subject, error) from error.__cause__
        return [slot.known for slot in shapes], [slot.dtype or dtypes.float32 for slot in types]

    def _array(self, value: Storage) -> Array:
        return wrap(self.kind, value, self.context)

    def _zeros(self, shape: Shape, dtype: dtypes.DType, stype: str) -> Array:
        return conversion.filled(self.kind, tuple(shape), 0, dtype, self.context, stype)

    def forward(self) -> None:
        requests = ["write"] * len(self.outputs)
        lists = {"in_data": self.arguments, "out_data": self.outputs, "aux": self.states}
        self._call(self.operator.forward, is_train=state.training, req=requests, **lists)

    def __call__(self, gradients: Gradients) -> Gradients:
        heads = [
            conversion.zeros_like(output)
            if head is None
            else self._array(sparse.private_copy(head, output._tensor))
            for head, output in zip(gradients, self.outputs)
        ]
        inputs = [sparse.stype_of(array._tensor) for array in (*self.arguments, *self.states)]
        stypes = self.site.gradient_stypes([sparse.stype_of(head._tensor) for head in heads], inputs)
        found = [self._zeros(x._tensor.shape, x._tensor.dtype, s) for x, s in zip(self.arguments, stypes)]
        requests = ["write" if wanted else "null" for wanted in self.wanted[: len(found)]]
        lists = {"in_data": self.arguments, "out_data": self.outputs, "in_grad": found, "aux": self.states}
        self._call(self.operator.backward, req=requests, out_grad=heads, **lists)
        return [*(array._tensor for array in found), *[None] * len(self.states)]

    def _call(self, method: Callable[..., Any], **arguments: Any) -> None:
        """By keyword, as MXNet does: users' methods name these in any order."""
        own = {name: list(item) if isinstance(item, list) else item for name, item in arguments.items()}
        with switched(recording=False, np_shape=self.np_shape):
            self.site.call(method, **own)


def custom(*data: Array, op_type: str, **options: Any) -> list[Array]:
    """Runs the operator that `mx.operator.register(op_type)` has entered.

    All further attributes go to the constructor of its `CustomOpProp`, as text.
    """
    run = _Run(options["site"], data)
    run.forward()
    for array, used in zip(data[len(run.arguments) :], run.states):
        store(array, used._tensor)
    outputs = [wrap(Array, array._tensor, array._context) for array in run.outputs]
    if state.recording and any(map(tape.source_of, data)):
        tape.attach(run, data, outputs)
    return outputs


class _CustomOperator(Op):
    def parse(self, given: Mapping[str, Any]) -> Attrs:
        options = {name: to_text(value) for name, value in vars(super().parse(given)).items()}
        op_type = options.pop("op_type")
        return Attrs(op_type=op_type, site=Site(op_type, options))


register(
    _CustomOperator(
        "Custom",
        custom,
        TypeRule(ALL, lambda inputs, outputs, attrs: attrs.site.unify_dtypes(inputs, outputs)),
        lambda inputs, outputs, attrs: attrs.site.unify_shapes(inputs, outputs),
        aliases=("_npi_Custom",),
        inputs=lambda attrs: [*attrs.site.arguments, *attrs.site.states],
        outputs=lambda attrs: attrs.site.outputs,
        state=lambda attrs: attrs.site.states,
        pure=False,
        on_arrays=True,
        sparse_when=lambda attrs: True,
    )
)
attach(SparseForm(lambda inputs, attrs: attrs.site.stypes(inputs)[len(inputs) :]), "Custom")


@gradient_storage("Custom")
def _(head: str, inputs: Sequence[str], attrs: Attrs) -> list[str]:
    return attrs.site.gradient_stypes([head, *[DENSE] * (len(attrs.site.outputs) - 1)], inputs)
