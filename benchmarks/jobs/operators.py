"""The operator sweep's jobs, on remx or on real MXNet."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import mxnet as mx
from benchmarks import operators
from benchmarks.harness.job import Job
from benchmarks.jobs import control_flow
from benchmarks.jobs.gluon import versions
from benchmarks.operators.draw import Sparse
from benchmarks.operators.workload import Workload

__all__ = ["operator", "versions"]


def _function(name: str) -> Callable[..., Any]:
    """The operator itself, without the Python wrapper that some have in `mx.nd`."""
    for namespace in ("contrib", "linalg", "image", "sparse", *["random"] * name.endswith("_like")):
        if name.startswith(prefix := f"_{namespace}_"):
            return getattr(getattr(mx.nd, namespace), name.removeprefix(prefix))
    return getattr(mx.nd._internal if name.startswith("_") else mx.nd.op, name)


def _array(values: np.ndarray | Sparse) -> Any:
    if not isinstance(values, Sparse):
        return mx.nd.array(values, dtype=values.dtype)
    make = mx.nd.sparse.csr_matrix if values.stype == "csr" else mx.nd.sparse.row_sparse_array
    return make(values.parts, shape=values.shape, dtype=values.parts[0].dtype)


def _to_numpy(array: Any, *, with_values: bool) -> list[np.ndarray]:
    """A sparse array gives its shape and its parts, since it may be far too large to make dense."""
    if array.stype == "default":
        return [np.atleast_1d(array.asnumpy())]  # MXNet's `allclose` gives () where all else gives (1,)
    parts = [array.data, array.indices, *([array.indptr] if array.stype == "csr" else [])]
    return [np.array(array.shape), *(part.asnumpy() for part in parts if with_values)]


def _bind(workload: Workload, arrays: list[Any]) -> Callable[[], Any]:
    attributes = dict(workload.attributes)
    if workload.operator in control_flow.FUNCTIONS:
        return partial(control_flow.hybridized(workload.operator, attributes), *arrays)
    if workload.operator == "Custom":
        control_flow.register_square(attributes["op_type"])
    if workload.writes:
        targets = [arrays[place] for place in workload.writes]
        attributes["out"] = targets if len(targets) > 1 else targets[0]
    elif workload.into:
        *arrays, attributes["out"] = arrays
    return partial(_function(workload.operator), *arrays, **attributes)


def operator(name: str, n: int, compared: bool) -> Job:
    """The workload `name` at `n` times its size. Its outputs are fetched only if they will be `compared`."""
    workload = operators.table(n)[name]
    arrays = [_array(draw(np.random.RandomState(seed))) for seed, draw in enumerate(workload.inputs)]

    def outputs(returned: Any) -> list[np.ndarray]:
        results = list(returned) if isinstance(returned, list | tuple) else [returned]
        if workload.writes or not results or returned is None:
            results = arrays  # what it did is in its inputs
        return [part for x in results if compared for part in _to_numpy(x, with_values=not workload.random)]

    return Job(_bind(workload, arrays), outputs, mx.nd.waitall)
