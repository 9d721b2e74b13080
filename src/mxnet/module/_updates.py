"""Turning the gradients of several devices into one step, in a store or on each device."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mxnet import kvstore as kv
from mxnet.kvstore.base import spans_processes
from mxnet.kvstore.kvstore import pushpull_all
from remx.core.errors import InvalidTypeError

# A "local" store leaves the step to the devices once a parameter has more elements than this.
_LARGEST_LOCAL = 1 << 24


def _create_kvstore(kvstore: Any, num_device: int, arg_params: Mapping[str, Any]) -> tuple[Any, bool]:
    """The store to use, if one is needed, and whether it applies the optimizer."""
    in_store = os.environ.get("MXNET_UPDATE_ON_KVSTORE", "1") != "0"
    if kvstore is None or (isinstance(kvstore, str) and num_device == 1 and not spans_processes(kvstore)):
        return None, False
    if isinstance(kvstore, str):
        in_store &= kvstore != "local" or all(x.size <= _LARGEST_LOCAL for x in arg_params.values())
        kvstore = kv.create(kvstore)
    elif not isinstance(kvstore, kv.KVStoreBase):
        raise InvalidTypeError(f"kvstore must be a store, its name or None, not {kvstore!r}")
    return kvstore, in_store and kvstore.is_capable(kv.KVStoreBase.OPTIMIZER)


def _initialize_kvstore(
    kvstore: Any,
    param_arrays: Sequence[Any],
    arg_params: Mapping[str, Any],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    """Give the store, and through it every device, the values in `arg_params`."""
    for name, copies in zip(param_names, param_arrays):
        kvstore.broadcast(name, arg_params[name], out=copies)


def _update_params_on_kvstore(
    param_arrays: Sequence[Any], grad_arrays: Sequence[Any], kvstore: Any, param_names: Sequence[str]
) -> None:
    dense = []
    for name, copies, gradients in zip(param_names, param_arrays, grad_arrays):
        if gradients[0] is None:
            continue
        if copies[0].stype == "default":
            dense.append((name, gradients, copies))
        else:  # `Module.prepare` fetches just the rows that a batch needs
            kvstore.push(name, gradients)
    pushpull_all(kvstore, dense)


def _update_params(
    param_arrays: Sequence[Any],
    grad_arrays: Sequence[Any],
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Any = None,
) -> None:
    """Step each device's copy. Its state has the index `parameter * num_device + device`."""
    trained = [i for i, gradients in enumerate(grad_arrays) if gradients[0] is not None]
    dense = []
    for i in trained if kvstore is not None else ():
        if grad_arrays[i][0].stype == "default":
            dense.append((param_names[i], grad_arrays[i], grad_arrays[i]))
        else:
            kvstore.push(param_names[i], grad_arrays[i])
            kvstore.pull(param_names[i], grad_arrays[i], ignore_sparse=False)
    pushpull_all(kvstore, dense)
    for device in range(num_device):
        updater(
            [i * num_device + device for i in trained],
            [grad_arrays[i][device] for i in trained],
            [param_arrays[i][device] for i in trained],
        )
