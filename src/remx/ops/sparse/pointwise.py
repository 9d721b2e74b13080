"""Pointwise operators that keep an array sparse: they run on the stored values alone."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import sparse
from remx.core.sparse import SparseTensor, Storage, dense
from remx.ops.sparse.access import at, find
from remx.registry import NUMBERS, Attrs, Scalar, op, same, same_shape
from remx.registry.storage import (
    CSR,
    DENSE,
    ROW_SPARSE,
    Call,
    StorageRule,
    gradient_storage,
    sparse_form,
)

# Each maps 0 to 0. MXNet keeps the gradients of the first group sparse too.
_SIMPLE = (
    "BlockGrad", "_copy", "_div_scalar", "_mul_scalar", "abs", "ceil", "fix", "floor", "negative", "relu",
    "rint", "round", "sign", "square", "trunc", "_contrib_round_ste", "_contrib_sign_ste",
    "_scatter_minus_scalar", "_scatter_plus_scalar",
)  # fmt: skip
_SMOOTH = (
    "arcsin", "arcsinh", "arctan", "arctanh", "cbrt", "degrees", "expm1", "log1p", "make_loss", "radians",
    "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip
# A slope of these may not be finite, and then a head of zero gives NaN, as it does on dense arrays.
_STEEP = ("_hypot", "_scatter_elemwise_div", "broadcast_div", "cbrt", "sqrt")
_WITH_A_SCALAR: dict[str, Callable[[Any, Any], Any]] = {
    "_plus_scalar": operator.add,
    "_minus_scalar": operator.sub,
    "_equal_scalar": operator.eq,
    "_not_equal_scalar": operator.ne,
    "_greater_scalar": operator.gt,
    "_greater_equal_scalar": operator.ge,
    "_lesser_scalar": operator.lt,
    "_lesser_equal_scalar": operator.le,
}


@op(dtypes=same(NUMBERS), shapes=same_shape)
def _scatter_plus_scalar(data: Tensor, *, scalar: Scalar = 1, is_int: bool = True) -> Tensor:
    """data + scalar, on the stored values alone."""
    return data + (scalar if data.is_floating_point() else int(scalar))


@op(dtypes=same(NUMBERS), shapes=same_shape)
def _scatter_minus_scalar(data: Tensor, *, scalar: Scalar = 1, is_int: bool = True) -> Tensor:
    """data - scalar, on the stored values alone."""
    return _scatter_plus_scalar(data, scalar=-scalar)


@op(dtypes=same(NUMBERS), shapes=same_shape)
def _scatter_elemwise_div(lhs: Tensor, rhs: Tensor) -> Tensor:
    """lhs / rhs; for a row_sparse `lhs`, on its stored rows alone."""
    return lhs / rhs if lhs.is_floating_point() else torch.div(lhs, rhs, rounding_mode="trunc")


def _gradient(grad: Storage, *rest: Any) -> Sequence[Storage | None]:
    """Where the head is zero so are the gradients, so those of a sparse head have its places."""
    *inputs, out, call = rest
    if isinstance(grad, Tensor) or call.op.name in _STEEP or any(x.shape != out.shape for x in inputs):
        return call.pull(dense(grad), *map(dense, inputs))
    found = call.pull(grad.values, *(at(x, grad) for x in inputs))
    return [None if values is None else grad.holding(values) for values in found]


def _on_pattern(names: Sequence[str], storage: StorageRule, places: Callable[..., SparseTensor]) -> None:
    """Run operators in the places that `places(*inputs)` stores; elsewhere their result is zero."""

    @sparse_form(*names, storage=storage)
    def form(*arguments: Any) -> Storage:
        *inputs, call = arguments
        pattern = places(*inputs)
        if torch.broadcast_shapes(*(x.shape for x in inputs)) != pattern.shape:
            return call.run(*map(dense, inputs))
        return pattern.holding(*call.run(*(at(x, pattern) for x in inputs)))

    form.gradient(_gradient)


def _first_sparse(*inputs: Storage) -> SparseTensor:
    return next(x for x in inputs if isinstance(x, SparseTensor))


def _union(lhs: SparseTensor, rhs: SparseTensor) -> SparseTensor:
    keys = sparse.merged([lhs, rhs])[0]
    return sparse.from_keys(lhs.stype, lhs.shape, keys, keys)


def _intersection(lhs: Storage, rhs: Storage) -> SparseTensor:
    if isinstance(lhs, Tensor) or isinstance(rhs, Tensor):
        return _first_sparse(lhs, rhs)
    keys = lhs.keys()
    keys = keys[find(rhs.keys(), keys)[1]]
    return sparse.from_keys(lhs.stype, lhs.shape, keys, keys)


def _kept_if(holds: Callable[[Attrs], Any]) -> StorageRule:
    return lambda data, attrs: data if holds(attrs) else None


def _keeps_zero(function: Callable[[Any, Any], Any]) -> StorageRule:
    return _kept_if(lambda attrs: not function(0, attrs.scalar))


def _alike(lhs: str, rhs: str, attrs: Attrs) -> str | None:
    return lhs if lhs == rhs else None


def _product(lhs: str, rhs: str, attrs: Attrs) -> str | None:
    kinds = {lhs, rhs} - {DENSE}
    return kinds.pop() if len(kinds) == 1 else None


_on_pattern((*_SIMPLE, *_SMOOTH), lambda data, attrs: data, _first_sparse)
_on_pattern(["clip"], _kept_if(lambda attrs: attrs.a_min <= 0 <= attrs.a_max), _first_sparse)
_on_pattern(["_contrib_quadratic"], lambda x, attrs: x if x == CSR and not attrs.c else None, _first_sparse)
for _name, _function in _WITH_A_SCALAR.items():
    _on_pattern([_name], _keeps_zero(_function), _first_sparse)
_on_pattern(["_maximum", "_minimum", "_hypot"], _alike, _union)
_on_pattern(["elemwise_mul"], _product, _intersection)
_on_pattern(
    ["broadcast_mul", "broadcast_div"],
    lambda lhs, rhs, attrs: CSR if (lhs, rhs) == (CSR, DENSE) else None,
    _first_sparse,
)
_on_pattern(["_scatter_elemwise_div"], lambda x, y, attrs: x if x == ROW_SPARSE else None, _first_sparse)


@sparse_form("elemwise_add", "elemwise_sub", "_grad_add", storage=_alike)
def _sum_of_two(lhs: SparseTensor, rhs: SparseTensor, call: Call) -> Storage:
    return sparse.add(lhs, rhs.holding(-rhs.values) if call.op.name == "elemwise_sub" else rhs)


@_sum_of_two.gradient
def _(grad: Storage, lhs: SparseTensor, rhs: SparseTensor, out: SparseTensor, call: Call) -> Any:
    if call.op.name != "elemwise_sub":
        return grad, grad
    return grad, lambda: grad.holding(-grad.values) if isinstance(grad, SparseTensor) else -grad


@sparse_form(
    "elemwise_add",
    "elemwise_sub",
    "broadcast_add",
    "broadcast_sub",
    storage=lambda lhs, rhs, attrs: DENSE if (lhs, rhs) == (DENSE, ROW_SPARSE) else None,
)
def _onto_dense(lhs: Tensor, rhs: SparseTensor, call: Call) -> Any:
    """`weight -= gradient` touches the stored rows alone."""
    if lhs.shape != rhs.shape:
        return call.run(lhs, rhs.to_dense())
    (rows,) = call.run(lhs.index_select(0, rhs.indices), rhs.values)
    return (lhs if call.in_place else lhs.clone()).index_copy_(0, rhs.indices, rows)


@sparse_form("zeros_like", storage=lambda data, attrs: data)
def _nothing_stored(data: SparseTensor, call: Call) -> SparseTensor:
    return sparse.zeros(data.stype, data.shape, data.dtype, data.device)


@sparse_form("add_n", storage=lambda terms, attrs: ROW_SPARSE if set(terms) == {ROW_SPARSE} else None)
def _sum_of_rows(terms: Sequence[SparseTensor], call: Call) -> Storage:
    return sparse.add(*terms)


_sum_of_rows.gradient(lambda grad, terms, out, call: [grad] * len(terms))
gradient_storage(*_SIMPLE, *_WITH_A_SCALAR)(lambda head, data, attrs: head if head == data else None)
gradient_storage("_copy", "_mul_scalar", "_div_scalar", "negative")(lambda head, data, attrs: head)
gradient_storage("BlockGrad", "zeros_like")(lambda head, data, attrs: data)
gradient_storage("elemwise_add", "elemwise_sub", "add_n")(lambda head, *rest: head)
gradient_storage("where")(lambda head, condition, x, y, attrs: [condition, DENSE, DENSE])
