"""`bind` and `simple_bind`: finding or making the arrays of an executor, and the context of each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mxnet.base import MXNetError
from mxnet.executor import Executor, reused
from mxnet.ndarray.ndarray import _STORAGE_TYPE_STR_TO_ID, NDArray
from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import InvalidValueError
from remx.core.shapes import Shape, ShapeSlot, from_edge
from remx.graph.storage import infer_gradient_stypes
from remx.graph.symbolic import Node, Output, auxiliary_of, nodes_of, variables_of
from remx.runtime import conversion

_STYPES = {str(code): name for name, code in _STORAGE_TYPE_STR_TO_ID.items() if code >= 0}


def _in_order(what: str, given: Any, names: Sequence[str], optional: bool = False) -> list[Any]:
    if isinstance(given, Mapping):
        if not optional and (missing := [name for name in names if name not in given]):
            raise ValueError(f"bind: {what} lacks {missing[0]!r}")
        arrays = [given.get(name) for name in names]
    elif isinstance(given, list | tuple):
        if len(given) != len(names):
            raise ValueError(f"bind: {what} has {len(given)} arrays for {names}")
        arrays = list(given)
    else:
        raise TypeError(f"bind: {what} must be a list or a dict of NDArrays")
    if not all(isinstance(item, NDArray) or (optional and item is None) for item in arrays):
        raise TypeError(f"bind: {what} must hold NDArrays")
    return arrays


def _requests(grad_req: Any, names: Sequence[str]) -> list[str]:
    if isinstance(grad_req, str):
        requests = [grad_req] * len(names)
    elif isinstance(grad_req, Mapping):
        requests = [grad_req.get(name, "null") for name in names]
    else:
        requests = ["write"] * len(names) if grad_req is None else list(grad_req)
    if len(requests) != len(names) or set(requests) - {"write", "add", "null"}:
        raise InvalidValueError(
            f"grad_req must give 'write', 'add' or 'null' for {names}, but is {grad_req!r}"
        )
    return requests


def _require_one_device(places: Collection[Context]) -> None:
    if len({contexts.torch_device(context) for context in places}) > 1:
        raise MXNetError(
            f"bind: an executor cannot span the devices {sorted(map(str, set(places)))}; put all its "
            "arrays and groups on one GPU, or all on the CPU"
        )


def _placement(
    nodes: Sequence[Node], ctx: Context, group2ctx: Mapping[str, Context] | None
) -> dict[Node, Context]:
    """Each node's context: its group's, else an input's, else a reader's, else `ctx`."""
    if not isinstance(ctx, Context):
        raise TypeError(f"bind: expected a context, but got {ctx!r}")
    placed: dict[Node, Context] = {}
    for node in nodes if group2ctx else ():
        assert group2ctx is not None
        if (group := node.text.get("__ctx_group__")) is not None:
            if group not in group2ctx:
                raise MXNetError(f"bind: group2ctx has no context for the group {group!r} of {node!r}")
            placed[node] = contexts.parse(group2ctx[group])
        elif known := [placed[source.node] for source in node.inputs if source.node in placed]:
            placed[node] = known[0]
    for node in reversed(nodes):
        placed.setdefault(node, ctx)
        for source in node.inputs:
            placed.setdefault(source.node, placed[node])
    _require_one_device(set(placed.values()))
    return placed


def bind(
    symbol: Any, ctx: Context, args: Any, args_grad: Any, grad_req: Any, aux_states: Any, group2ctx: Any
) -> Executor:
    placed = _placement(nodes_of(symbol._heads), ctx, group2ctx)
    names = symbol.list_arguments()
    arguments = _in_order("args", args, names)
    gradients = _in_order("args_grad", {} if args_grad is None else args_grad, names, optional=True)
    states = _in_order("aux_states", aux_states or [], symbol.list_auxiliary_states())
    requests = _requests(grad_req, names)
    for position, (name, array, gradient) in enumerate(zip(names, arguments, gradients)):
        if gradient is None:
            requests[position] = "null"
        elif requests[position] != "null" and gradient.shape != array.shape:
            raise MXNetError(f"bind: {name} has shape {array.shape}, but its gradient {gradient.shape}")
    arrays = [array for array in (*arguments, *gradients, *states) if array is not None]
    _require_one_device({*placed.values(), *(array.context for array in arrays)})
    outputs = [placed[head.node] for head in symbol._heads]
    return Executor(symbol, outputs[0], arguments, gradients, requests, states, outputs)


@dataclass(frozen=True)
class _Wanted:
    """An array that `simple_bind` needs."""

    name: str
    shape: Shape
    dtype: dtypes.DType
    context: Context
    stype: str

    def zeros(self) -> NDArray:
        return conversion.filled(NDArray, self.shape, 0, self.dtype, self.context, self.stype)

    def is_like(self, array: NDArray) -> bool:
        return (array._tensor.dtype, array.stype) == (self.dtype, self.stype)


@dataclass(frozen=True)
class Sharing:
    """What a new executor may have in common with earlier ones."""

    names: Collection[str] | None
    executor: Executor | None
    buffer: dict[str, NDArray] | None

    def array(self, wanted: _Wanted, role: str) -> NDArray:
        """The array for the `role` "arg", "grad" or "aux"."""
        asked = self.names is not None or self.buffer is not None
        parameter = wanted.name in (self.names or ()) or (role == "aux" and asked)
        if not parameter:
            return self._from_buffer(wanted, f"grad of {wanted.name}" if role == "grad" else wanted.name)
        shared: Any = self.executor and getattr(self.executor, f"{role}_dict").get(wanted.name)
        if shared is None:
            if self.executor is not None and role != "grad":
                raise MXNetError(f"simple_bind: shared_exec has no {wanted.name!r}")
            return wanted.zeros()
        if shared.shape != wanted.shape or not wanted.is_like(shared):
            raise MXNetError(
                f"simple_bind: {wanted.name} must be {dtypes.name(wanted.dtype)} {wanted.shape}, but in "
                f"shared_exec is {dtypes.name(shared._tensor.dtype)} {shared.shape}"
            )
        return shared

    def _from_buffer(self, wanted: _Wanted, key: str) -> NDArray:
        if self.buffer is None:
            return wanted.zeros()
        old = self.buffer.get(key)
        if old is not None and wanted.is_like(old):
            if old.shape == wanted.shape:
                return old
            if not old._sparse and old.size >= np.prod(wanted.shape):
                return reused(old, wanted.shape)
        self.buffer[key] = wanted.zeros()
        return self.buffer[key]


def _complete_types(symbol: Any, given: dict[str, Any]) -> list[Any]:
    """The dtypes of the arguments and auxiliary states. What nothing decides is float32."""
    found = symbol.infer_type_partial(**given)
    for position, name in enumerate(symbol.list_arguments()):
        if found[0][position] is None:  # deciding one may decide others in turn
            given[name] = np.float32
            found = symbol.infer_type_partial(**given)
    return [dtypes.parse(dtype or np.float32) for dtype in (*found[0], *found[2])]


def simple_bind(
    symbol: Any,
    ctx: Context,
    grad_req: Any,
    shapes: Mapping[str, Any],
    type_dict: Mapping[str, Any],
    stype_dict: Mapping[str, str],
    group2ctx: Any,
    sharing: Sharing,
) -> Executor:
    nodes = nodes_of(symbol._heads)
    placed, updated = _placement(nodes, ctx, group2ctx), auxiliary_of(nodes)
    variables = sorted(variables_of(nodes), key=updated.__contains__)
    inputs = {node.name for node in variables}
    found = symbol.infer_shape_partial(**{key: tuple(shapes[key]) for key in inputs & shapes.keys()})
    types = _complete_types(symbol, {key: type_dict[key] for key in inputs & type_dict.keys()})
    wanted = []
    for node, shape, dtype in zip(variables, (*found[0], *found[2]), types):
        if (known := ShapeSlot(node.name, from_edge(shape, symbol._np_shape)).known) is None:
            raise MXNetError(f"simple_bind: the shape of {node.name!r} does not follow from {dict(shapes)}")
        stype = stype_dict.get(node.name) or _STYPES.get(node.text.get("__storage_type__", ""), "default")
        wanted.append(_Wanted(node.name, known, dtype, placed[node], stype))

    count = len(variables) - len(updated)
    requests = _requests(grad_req, [item.name for item in wanted[:count]])
    arguments = [sharing.array(item, "arg") for item in wanted[:count]]
    stored = {Output(node): item.stype for node, item in zip(variables, wanted)}
    stypes = infer_gradient_stypes(nodes, symbol._heads, stored)
    gradients = [
        None if request == "null" else sharing.array(replace(item, stype=stypes[edge]), "grad")
        for item, edge, request in zip(wanted, stored, requests)
    ]
    states = [sharing.array(item, "aux") for item in wanted[count:]]
    outputs = [placed[head.node] for head in symbol._heads]
    return Executor(symbol, outputs[0], arguments, gradients, requests, states, outputs)
