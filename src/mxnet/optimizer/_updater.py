"""An optimizer together with the states of its weights, and the `.states` format."""

import pickle
from collections import defaultdict
from typing import Any

from mxnet.context import Context
from mxnet.lr_scheduler import LRScheduler
from mxnet.ndarray import NDArray
from mxnet.optimizer._base import Optimizer
from remx.core import api
from remx.core.errors import MXNetError
from remx.formats import files, safe_pickle


def _parse_states(data: bytes, source: str) -> tuple[dict[Any, Any], Optimizer | None]:
    bases = (NDArray, Context, Optimizer, LRScheduler, *Optimizer.opt_registry.values())
    contents = safe_pickle.loads(data, bases, source)
    states, optimizer = contents if isinstance(contents, tuple) and len(contents) == 2 else (contents, None)
    if not isinstance(states, dict) or not (
        optimizer is None or hasattr(optimizer, "update_multi_precision")
    ):
        raise MXNetError(f"cannot load {source}: it holds a {type(contents).__name__}, not optimizer states")
    return states, optimizer


class Updater:
    """Applies `optimizer` when called with `(index, grad, weight)`, or with three lists of them.

    It creates each weight's state on first use and keeps it in `states`.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}
        self.states_synced: dict[Any, bool] = {}
        self.aggregate_updates = optimizer.aggregate_num > 0

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        if not isinstance(index, list | tuple):
            index, grad, weight = [index], [grad], [weight]
        if not index:
            return
        optimizer, synced = self.optimizer, self.states_synced
        optimizer._set_current_context(weight[0].context.device_id)
        limit = optimizer.aggregate_num if self.aggregate_updates else int(api.UPDATES_LISTS)
        if isinstance(optimizer, Optimizer) and optimizer._takes_all_at_once():
            limit = len(index)
        by_dtype = defaultdict(list)
        for key, array, gradient in zip(index, weight, grad, strict=True):
            key = key.decode() if isinstance(key, bytes) else key
            array, gradient = array.as_nd_ndarray(), gradient.as_nd_ndarray()
            if not synced.get(key) or key not in self.states:
                self._prepare_state(key, array)
            if limit:
                by_dtype[array._tensor.dtype].append((key, array, gradient, self.states[key]))
            else:
                optimizer.update_multi_precision(key, array, gradient, self.states[key])
        for rows in by_dtype.values():
            size = min(limit, len(rows))  # the limit may be infinite
            for start in range(0, len(rows), size):
                optimizer.update_multi_precision(*map(list, zip(*rows[start : start + size])))

    def _prepare_state(self, key: Any, weight: NDArray) -> None:
        if key in self.states:
            self.states[key] = self.sync_state_context(self.states[key], weight.context)
        else:
            self.states[key] = self.optimizer.create_state_multi_precision(key, weight)
        self.states_synced[key] = True

    def sync_state_context(self, state: Any, context: Context) -> Any:
        """`state` with each of its arrays on `context`."""
        if isinstance(state, tuple | list):
            parts = [self.sync_state_context(part, context) for part in state]
            return parts if isinstance(state, list) else tuple(parts)
        return state.as_in_context(context) if isinstance(state, NDArray) else state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """A pickle of the states and, with `dump_optimizer`, of the optimizer's settings and step counts."""
        return pickle.dumps((self.states, self.optimizer) if dump_optimizer else self.states, protocol=4)

    def set_states(self, states: bytes) -> None:
        """Restore what `get_states` returned.

        The pickle may name arrays, NumPy values, and optimizers and schedulers that are already imported.
        Anything else could run code, and is refused unless `REMX_TRUST_PICKLES=1` is set.
        """
        self._adopt(*_parse_states(states, "the optimizer states"))

    def _adopt(self, states: dict[Any, Any], optimizer: Optimizer | None) -> None:
        self.states, self.states_synced = states, dict.fromkeys(states, False)
        if optimizer is not None:
            self.optimizer, self.aggregate_updates = optimizer, optimizer.aggregate_num > 0

    def _save(self, path: files.Path, dump_optimizer: bool) -> None:
        with files.replacing(path) as file:
            file.write(self.get_states(dump_optimizer))

    def _load(self, path: files.Path) -> None:
        with files.reading(path) as file:
            self._adopt(*_parse_states(file.read(), files.file_name(path)))


def get_updater(optimizer: Optimizer) -> Updater:
    """An `Updater` for `optimizer`."""
    return Updater(optimizer)
