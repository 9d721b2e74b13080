"""Sparse forms: what an operator does with, or to, "csr" and "row_sparse" arrays.

An operator with no form for a call's storage types falls back: its inputs are made dense, and so are its
outputs and gradients. A form is attached to an operator by name, from any module of `remx.ops`:

    @sparse_form("sgd_update", storage=lambda weight, grad, attrs: weight if grad == ROW_SPARSE else None)
    def _(weight: Storage, grad: SparseTensor, call: Call) -> Storage:
        full = dense(weight) if call.in_place else dense(weight).clone()
        (rows,) = call.run(full[grad.indices], grad.values)
        return full.index_copy_(0, grad.indices, rows)

`storage(*input stypes, attrs)` gives the outputs' storage type, one for all or a list, or None where the form
does not apply. The first form that applies is used. Calls whose inputs are all dense look for one only if the
operator's `sparse_when(attrs)` holds.

The function gets one `Tensor` or `SparseTensor` per declared input (None for one left out, a list for
variadic ones), and a `Call`. The operator's own shape and dtype rules have passed. Nothing is widened, since
that would cost the dense size. Like the dense function it returns the outputs, and after them the new value
of each state input. The dispatcher converts each to the storage type and dtype that it must have. A state
that was changed in place is returned as it came, or as None. `values` may be written in place; `indices` and
`indptr` never are, so arrays share them.

Without `@form.gradient`, the gradient is the dense operator's, at the dense cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from torch import Tensor

from remx.core.context import Context
from remx.registry.attributes import Attrs
from remx.registry.declaration import Op
from remx.registry.pullback import Gradients, record
from remx.registry.signature import signature_of

F = TypeVar("F", bound=Callable[..., Any])
StorageType: TypeAlias = Literal["csr", "default", "row_sparse"]
StorageRule: TypeAlias = Callable[..., str | Sequence[str] | None]

DENSE, CSR, ROW_SPARSE = "default", "csr", "row_sparse"


@dataclass(frozen=True)
class Call:
    """What a sparse form knows beside its inputs."""

    op: Op
    attrs: Attrs
    stypes: Sequence[str]  # of the outputs
    context: Context
    training: bool
    in_place: bool  # `out=` is the first input, so the form may write to that and return it

    def run(self, *tensors: Tensor) -> list[Tensor]:
        """The dense operator on `tensors`, such as stored values. It updates states in place."""
        signature = signature_of(self.op, self.attrs, tensors, True)
        return signature.evaluate(self.attrs, tensors, self.context, self.training)

    def pull(self, grad: Tensor, *tensors: Tensor) -> Gradients:
        """The gradients of `run(*tensors)`, for an operator with one output."""
        signature = signature_of(self.op, self.attrs, tensors, True)
        wanted = [True] * len(tensors)
        return record(signature, self.attrs, tensors, wanted, self.context, self.training)[1]([grad])


@dataclass(eq=False)
class SparseForm:
    """One way to run an operator on sparse storage."""

    storage: StorageRule
    compute: Callable[..., Any] | None = None  # None runs the dense operator and converts the result
    gradient_rule: Callable[..., Any] | None = None

    def gradient(self, rule: F) -> F:
        """Write the gradient: `(grad, *inputs, out, call)`, otherwise as for `Op.gradient`.

        `grad` may have any storage type, and so may the items returned.
        """
        self.gradient_rule = rule
        return rule


FORMS: dict[str, list[SparseForm]] = {}  # by the operator's own name, not an alias
GRADIENT_STORAGE: dict[str, StorageRule] = {}


def attach(form: SparseForm, *names: str) -> SparseForm:
    for name in names:
        FORMS.setdefault(name, []).append(form)
    return form


def sparse_form(*names: str, storage: StorageRule) -> Callable[[Callable[..., Any]], SparseForm]:
    """Attach a function, as a sparse form, to each of the named operators."""
    return lambda compute: attach(SparseForm(storage, compute), *names)


def gradient_storage(*names: str) -> Callable[[F], F]:
    """Say which gradients `simple_bind` keeps sparse: `(head stype, *input stypes, attrs)`.

    The rule gives one storage type for all inputs, or one per input, or None for dense.
    """

    def declare(rule: F) -> F:
        GRADIENT_STORAGE.update(dict.fromkeys(names, rule))
        return rule

    return declare


def declared(op: Op, inputs: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
    """A call's inputs as rules and forms take them."""
    return [list(inputs)] if op.schema.variadic else op.spread(inputs, attrs)


def choose(op: Op, stypes: Sequence[str], attrs: Attrs) -> tuple[SparseForm | None, Sequence[str]]:
    """The form that runs on inputs of these storage types, if any, and the outputs' storage types."""
    count = len(op.output_names(attrs))
    if set(stypes) - {DENSE} or (op.sparse_when is not None and op.sparse_when(attrs)):
        for form in FORMS.get(op.name, ()):
            if (found := form.storage(*declared(op, stypes, attrs), attrs)) is not None:
                return form, [found] * count if isinstance(found, str) else found
    return None, [DENSE] * count


def gradient_stypes(op: Op, head: str, stypes: Sequence[str], attrs: Attrs) -> Sequence[str]:
    """The storage types of the inputs' gradients, given that of the first output's."""
    rule = GRADIENT_STORAGE.get(op.name)
    if rule is None and not op.differentiable:
        return stypes
    found = (rule and rule(head, *declared(op, stypes, attrs), attrs)) or DENSE
    return [found] * len(stypes) if isinstance(found, str) else found[: len(stypes)]
