"""Lazy steps: a row_sparse gradient changes only the rows that it stores, and only those cost time."""

from collections.abc import Sequence

import torch
from torch import Tensor

from remx.core import context
from remx.core.sparse import SparseTensor, Storage, stype_of
from remx.registry import Attrs, Op
from remx.registry.signature import signature_of

# The operators that step lazily, and the storage types of the weight with which they do.
_LAZY = {
    "sgd_update": ("default", "row_sparse"),
    "sgd_mom_update": ("default", "row_sparse"),
    "adam_update": ("default", "row_sparse"),
    "_sparse_adagrad_update": ("default", "row_sparse"),
    "_contrib_group_adagrad_update": ("default", "row_sparse"),
    "ftrl_update": ("row_sparse",),
}


def is_lazy(op: Op, attrs: Attrs, inputs: Sequence[Storage]) -> bool:
    """Whether a call steps lazily. Any other call with sparse inputs is a dense step on their values."""
    if op.name not in _LAZY or not getattr(attrs, "lazy_update", True):
        return False
    weight, grad, *states = map(stype_of, inputs)
    return grad == "row_sparse" and weight in _LAZY[op.name] and all(state == weight for state in states)


def _with_every_row(array: Storage) -> Storage:
    """Storing all rows once lets every later step find a row by its number, and never insert one."""
    if isinstance(array, Tensor) or len(array.indices) == array.shape[0]:
        return array
    return SparseTensor(
        array.stype, array.shape, array.to_dense(), torch.arange(array.shape[0], device=array.device)
    )


def step_rows(op: Op, attrs: Attrs, inputs: Sequence[Storage]) -> list[Storage]:
    """Take the step for which `is_lazy` holds, in place. Returns the storage that each input now has."""
    signature_of(op, attrs, inputs, True)  # checks the shapes and dtypes of the whole arrays
    weight, grad, *states = inputs
    assert isinstance(grad, SparseTensor)
    changed = [_with_every_row(array) for array in (weight, *states)]
    tables = [array if isinstance(array, Tensor) else array.values for array in changed]
    weight_rows, *state_rows = (table.index_select(0, grad.indices) for table in tables)
    rows = [weight_rows, grad.values, *state_rows]
    (new,) = signature_of(op, attrs, rows, True).evaluate(attrs, rows, context.of_tensor(weight_rows), False)
    for table, values in zip(tables, (new, *state_rows)):
        table.index_copy_(0, grad.indices, values)
    return [changed[0], grad, *changed[1:]]
