"""The store that several processes share. There are no servers: each worker holds all of it."""

import warnings
from functools import cache

from mxnet.kvstore.kvstore import Key, KVStore
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError
from remx.core.sparse import Storage
from remx.dist.group import world
from remx.runtime.array import wrap

_KINDS = (
    "dist",
    "dist_sync",
    "dist_device_sync",
    "dist_sync_device",
    "dist_async",
    "dist_async_device",
    "nccl",
)


@cache
def _say_it_is_synchronous() -> None:
    warnings.warn("dist_async runs as dist_sync does: all workers must take each step together", stacklevel=4)


def _like(array: NDArray, value: Storage) -> NDArray:
    return wrap(NDArray, value, array.context)


def _described(key: Key, array: NDArray) -> str:
    return f"{key} {array.stype} {array.dtype.__name__}{list(array.shape)}"


class DistributedStore(KVStore):
    """`init` takes worker 0's value, and `push` sums over all workers, which must all make these calls.

    Every worker then applies the optimizer to its own copy, so `pull` sends nothing.
    """

    def __init__(self, handle: str = "dist_sync") -> None:
        if (kind := handle.lower()) not in _KINDS:
            raise InvalidValueError(
                f"there is no store named {handle!r}; the shared ones are {', '.join(_KINDS)}"
            )
        super().__init__("device" if "device" in kind or kind == "nccl" else "local")
        self._type, self._compresses = kind, True
        self._group = world()
        if "async" in kind:
            _say_it_is_synchronous()

    @property
    def rank(self) -> int:
        return self._group.rank

    @property
    def num_workers(self) -> int:
        return self._group.size

    def _keep(self, key: Key, array: NDArray) -> None:
        self._group.agree(f"init of {_described(key, array)}")
        super()._keep(key, _like(array, self._group.first(array._tensor)))

    def _totals(self, parts: dict[Key, list[NDArray]]) -> list[NDArray]:
        own = [self._summed(key, arrays) for key, arrays in parts.items()]
        self._group.agree(f"push of {', '.join(map(_described, parts, own))}, threshold {self._threshold}")
        if self._threshold is None or not own:
            return list(map(_like, own, self._group.sum([array._tensor for array in own])))
        rounded = [self._compressed((key, 0), array)._tensor for key, array in zip(parts, own)]
        return [_like(x, count) * self._threshold for x, count in zip(own, self._group.sum_of_signs(rounded))]

    def _barrier(self) -> None:
        self._group.agree("a barrier")
