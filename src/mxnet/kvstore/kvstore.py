"""The store for the devices of one process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.context import cpu
from mxnet.kvstore.base import KVStoreBase, SingleWorker, as_list, is_optimizer_capability
from mxnet.ndarray import NDArray
from mxnet.optimizer import Optimizer, Updater
from remx.core.errors import InvalidValueError, MXNetError, require
from remx.core.state import switched

__all__ = ["KVStore"]

Key = int | str
# A forward pass pulls rows while it is being recorded, and the store is no part of that graph.
_unrecorded = switched(recording=False)


def _pairs(key: Any, value: Any) -> list[tuple[Key, NDArray]]:
    """Each array with its key. A list of keys goes with a list whose items are arrays or lists of them."""
    if isinstance(key, list | tuple):
        expect(
            isinstance(value, list | tuple) and len(key) == len(value),
            f"KVStore: {len(key)} keys need a list of {len(key)} values",
        )
        return [pair for each, item in zip(key, value) for pair in _pairs(each, item)]
    expect(isinstance(key, int | str | np.integer), f"KVStore: a key is an int or a str, not {key!r}")
    arrays = value if isinstance(value, list | tuple) else [value]
    expect(all(isinstance(array, NDArray) for array in arrays), f"KVStore: key {key!r} needs NDArrays")
    return [(key, array.as_nd_ndarray()) for array in arrays]


@KVStoreBase.register
class KVStore(SingleWorker):
    """Arrays by key. `push` sums the arrays given for a key, and `pull` copies the stored array out.

    The sum replaces the stored array, or after `set_optimizer` serves as its gradient. Keys are all ints or
    all strings. Methods take one key or a list of keys. Calls run in order, so `priority` has no effect.
    """

    def __init__(self, handle: str = "local") -> None:
        kind = handle.lower()
        if not kind.startswith(("local", "device", "nccl")):
            raise InvalidValueError(
                f"there is no store named {handle!r}; expected 'local', 'device' or 'dist_sync'"
            )
        self._type, self._on_device = kind, "device" in kind or "nccl" in kind
        self._compresses = self._on_device
        self._arrays: dict[Key, NDArray] = {}
        self._updater: Any = None
        self._threshold: float | None = None
        self._residuals: dict[tuple[Key, int], NDArray] = {}

    @property
    def type(self) -> str:
        return self._type

    def is_capable(self, capability: str) -> bool:
        return is_optimizer_capability(capability)

    def _stored(self, key: Key, partner: NDArray) -> NDArray:
        stored = self._arrays.get(key)
        if stored is None:
            raise MXNetError(f"KVStore: key {key!r} has not been initialized")
        if stored.shape != partner.shape:
            raise MXNetError(f"KVStore: key {key!r} has shape {stored.shape}, not {partner.shape}")
        return stored

    def _keep(self, key: Key, array: NDArray) -> None:
        other = next(iter(self._arrays), key)
        require(
            isinstance(other, str) == isinstance(key, str),
            f"KVStore: keys {other!r} and {key!r} differ in type",
        )
        self._arrays[key] = array.copyto(array.context if self._on_device else cpu())

    @_unrecorded
    def init(self, key: Any, value: Any) -> None:
        """Store a copy of `value` under a new key."""
        for each, array in _pairs(key, value):
            require(each not in self._arrays, f"KVStore: key {each!r} is already initialized")
            self._keep(each, array)

    @_unrecorded
    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        for each, array in _pairs(key, value):
            self._keep(each, array)
        self.pull(key, out)

    @_unrecorded
    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum the arrays of each key; store the sum or, if there is an optimizer, step along it."""
        grouped: dict[Key, list[NDArray]] = {}
        for each, array in _pairs(key, value):
            self._stored(each, array)
            grouped.setdefault(each, []).append(array)
        totals = self._totals(grouped)
        if type(self._updater) is Updater:
            self._updater(list(grouped), totals, [self._arrays[each] for each in grouped])
            return
        for (each, parts), total in zip(grouped.items(), totals):
            if self._updater is None:
                self._arrays[each] = total.copy() if total is parts[0] else total
            else:
                self._updater(each, total, self._arrays[each])

    def _totals(self, parts: dict[Key, list[NDArray]]) -> list[NDArray]:
        return [
            self._summed(key, [self._compressed((key, place), x) for place, x in enumerate(arrays)])
            for key, arrays in parts.items()
        ]

    def _summed(self, key: Key, arrays: list[NDArray]) -> NDArray:
        moved = [array.as_in_context(self._arrays[key].context) for array in arrays]
        return nd.add_n(*moved) if len(moved) > 1 else moved[0]

    @_unrecorded
    def pull(self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copy each key's array to its `out` arrays. With `ignore_sparse`, sparse ones are skipped."""
        for each, target in _pairs(key, out):
            stored = self._stored(each, target)
            if target.stype == "default" or not ignore_sparse:
                stored.copyto(target)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        self.push(key, value)
        self.pull(key, value if out is None else out)

    @_unrecorded
    def row_sparse_pull(self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None) -> None:
        """Make each row_sparse `out` hold just the stored rows `row_ids`: one array for all, or one each."""
        targets = _pairs(key, out)
        expect(row_ids is not None, "KVStore.row_sparse_pull needs row_ids")
        wanted = [rows for item in as_list(row_ids) for rows in as_list(item)]
        wanted *= len(targets) if len(wanted) == 1 else 1
        expect(len(wanted) == len(targets), f"KVStore: {len(wanted)} row_ids for {len(targets)} arrays")
        for (each, target), rows in zip(targets, wanted):
            stored = self._stored(each, target)
            require(
                stored.stype == target.stype == "row_sparse",
                f"KVStore.row_sparse_pull: key {each!r} is {stored.stype} and out is {target.stype}; "
                "both must be row_sparse",
            )
            indices = nd.array(rows.asnumpy().ravel(), stored.context, dtype=np.int64)
            stored.retain(indices).copyto(target)

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        """With `{"type": "2bit", "threshold": t}`, round pushed elements to -t, 0 or t (0.5 by default).

        What rounding leaves over is added to the next push. A "local" store does not compress.
        """
        require(
            self._compresses, f"gradient compression needs a 'dist_*' or 'device' store, not {self._type!r}"
        )
        kind, threshold = compression_params.get("type"), float(compression_params.get("threshold", 0.5))
        require(kind == "2bit", f"unknown type of gradient compression {kind!r}; the only one is '2bit'")
        require(threshold > 0, f"the threshold of gradient compression must be positive, got {threshold}")
        self._threshold = threshold

    def _compressed(self, source: tuple[Key, int], array: NDArray) -> NDArray:
        if self._threshold is None:
            return array
        require(
            array.stype == "default", f"KVStore: the {array.stype} key {source[0]!r} cannot be compressed"
        )
        owed = array + self._residuals.get(source, 0)
        sent = ((owed >= self._threshold) - (owed <= -self._threshold)) * self._threshold
        self._residuals[source] = owed - sent
        return sent

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Callable[[Key, NDArray, NDArray], None]) -> None:
        """Call `updater(key, pushed sum, stored array)` on every push."""
        self._updater = updater

    def _states(self) -> Updater:
        expect(
            isinstance(self._updater, Updater), "KVStore: there are no optimizer states before set_optimizer"
        )
        return self._updater

    def save_optimizer_states(self, fname: Any, dump_optimizer: bool = False) -> None:
        self._states()._save(fname, dump_optimizer)

    def load_optimizer_states(self, fname: Any) -> None:
        self._states()._load(fname)

    def _barrier(self) -> None:
        """Wait for all workers, of which this process is the only one."""
        nd.waitall()


def pushpull_all(store: Any, rows: Sequence[tuple[Key, Any, Any]]) -> None:
    """`pushpull` for each (key, value, out). Given at once, small arrays share a message and an update."""
    if isinstance(store, KVStore):
        if rows:
            keys, values, outs = map(list, zip(*rows))
            store.pushpull(keys, values, out=outs)
        return
    for position, (key, value, out) in enumerate(rows):
        store.pushpull(key, value, out=out, priority=-position)
