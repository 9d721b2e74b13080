"""Lazy steps: a row_sparse gradient changes only the rows that it stores, and only those cost time.

Any other call with sparse inputs is a dense step on their values.
"""

from dataclasses import replace
from typing import Any

import torch

from remx.core.sparse import SparseTensor, Storage, values_of
from remx.registry.storage import CSR, ROW_SPARSE, Call, sparse_form


def _stored_like_weight(weight: str, grad: str, *rest: Any) -> str | None:
    *states, attrs = rest
    applies = grad == ROW_SPARSE and weight != CSR and all(state == weight for state in states)
    return weight if applies and getattr(attrs, "lazy_update", True) else None


def _all_row_sparse(weight: str, *rest: Any) -> str | None:
    return _stored_like_weight(weight, *rest) if weight == ROW_SPARSE else None


def _with_every_row(array: Storage) -> Storage:
    """Storing all rows once lets every later step find a row by its number, and never insert one."""
    if isinstance(array, SparseTensor) and len(array.indices) < array.shape[0]:
        return replace(
            array, values=array.to_dense(), indices=torch.arange(array.shape[0], device=array.device)
        )
    return array


def _step_rows(weight: Storage, grad: SparseTensor, *rest: Any) -> list[Storage]:
    *states, call = rest
    assert isinstance(call, Call)
    if not call.in_place:
        weight = weight.to(weight.device, weight.dtype, copy=True)
    arrays = [_with_every_row(array) for array in (weight, *states)]
    weight_rows, *state_rows = (values_of(array).index_select(0, grad.indices) for array in arrays)
    for array, rows in zip(arrays, (*call.run(weight_rows, grad.values, *state_rows), *state_rows)):
        values_of(array).index_copy_(0, grad.indices, rows)
    return arrays


sparse_form(
    "sgd_update",
    "sgd_mom_update",
    "adam_update",
    "_sparse_adagrad_update",
    "_contrib_group_adagrad_update",
    storage=_stored_like_weight,
)(_step_rows)
sparse_form("ftrl_update", storage=_all_row_sparse)(_step_rows)
