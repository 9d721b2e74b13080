"""The interface of a store, for plugging in other ways to communicate."""

from typing import Any, NoReturn

from mxnet import registry
from mxnet._expect import expect
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidTypeError, InvalidValueError
from remx.dist.launcher import is_launched

__all__ = ["KVStoreBase", "create"]


def as_list(arrays: Any) -> list[Any]:
    return [arrays] if isinstance(arrays, NDArray) else list(arrays)


def is_optimizer_capability(capability: str) -> bool:
    """True, after checking that `capability` is the only one there is."""
    if capability.lower() != KVStoreBase.OPTIMIZER:
        raise InvalidValueError(
            f"unknown capability {capability!r}; the only one is {KVStoreBase.OPTIMIZER!r}"
        )
    return True


class KVStoreBase:
    """What `Trainer` needs of a store. Subclass it and decorate the class with `KVStoreBase.register`."""

    OPTIMIZER = "optimizer"
    kv_registry: dict[str, Any] = {}

    @staticmethod
    def register(klass: Any) -> Any:
        """A class decorator that lets `create` build a store by its class's name, in any case."""
        expect(isinstance(klass, type), f"only a class can be registered as a store, not {klass!r}")
        registry._enter(KVStoreBase.kv_registry, klass.__name__, klass, "store")
        return klass

    def _lacks(self, member: str) -> NoReturn:
        raise NotImplementedError(f"the store {self.__class__.__name__} does not define {member}")

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Copy the `value` of rank 0 to every array in `out`, on every worker."""
        self._lacks("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Sum the arrays in `value` over devices and workers into each of `out`, by default `value`."""
        self._lacks("pushpull")

    def is_capable(self, capability: str) -> bool:
        """With `KVStoreBase.OPTIMIZER`: whether the store can apply an optimizer itself."""
        self._lacks("is_capable")

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat pushed values as gradients from now on, and apply `optimizer` to the stored weights."""
        self._lacks("set_optimizer")

    def save_optimizer_states(self, fname: Any, dump_optimizer: bool = False) -> None:
        """Write the optimizer's states, and with `dump_optimizer` the optimizer too, to a file."""
        self._lacks("save_optimizer_states")

    def load_optimizer_states(self, fname: Any) -> None:
        """Restore what `save_optimizer_states` wrote."""
        self._lacks("load_optimizer_states")

    @property
    def type(self) -> str:
        """The name that the store was created by."""
        self._lacks("type")

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        self._lacks("rank")

    @property
    def num_workers(self) -> int:
        """How many workers share the store."""
        self._lacks("num_workers")


class SingleWorker(KVStoreBase):
    """A store within one process."""

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1


@KVStoreBase.register
class TestStore(SingleWorker):
    """The smallest working store: one key at a time, and no optimizer."""

    __test__ = False

    def broadcast(self, key: Any, value: NDArray, out: Any, priority: int = 0) -> None:
        for target in as_list(out):
            value.copyto(target)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        first, *others = as_list(value)
        total = sum((other.as_in_context(first.context) for other in others), first)
        self.broadcast(key, total, value if out is None else out)

    @staticmethod
    def is_capable(capability: str) -> bool:
        return not is_optimizer_capability(capability)

    @property
    def type(self) -> str:
        return "teststore"


def spans_processes(name: str) -> bool:
    return "dist" in name.lower() or (name.lower() == "nccl" and is_launched())


def create(name: str = "local") -> Any:
    """A new store: "local" sums on the CPU, "device" on the first array's device, or a registered class.

    "dist_sync" and "dist_device_sync" also sum over the processes of a job, and so does "nccl" in one.
    """
    if not isinstance(name, str):
        raise InvalidTypeError(f"a store is named by a string, not by {name!r}")
    registered = KVStoreBase.kv_registry
    if name.lower() in registered:
        return registered[name.lower()]()
    if spans_processes(name):
        from mxnet.kvstore._distributed import DistributedStore

        return DistributedStore(name)
    return registered["kvstore"](name)
