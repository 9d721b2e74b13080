"""The queues that hand-written loaders take from MXNet. Arrays pickle as they are, so these add little."""

import multiprocessing
import multiprocessing.queues
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any


class ConnectionWrapper:
    """One end of a `multiprocessing.Pipe` that carries arrays."""

    def __init__(self, conn: Any) -> None:
        self._conn = conn

    def send(self, obj: Any) -> None:
        """Send a value."""
        self._conn.send_bytes(ForkingPickler.dumps(obj, pickle.HIGHEST_PROTOCOL))

    def recv(self) -> Any:
        """The next value."""
        return pickle.loads(self._conn.recv_bytes())

    def __getattr__(self, name: str) -> Any:
        # While it is being unpickled there is no connection yet.
        return getattr(vars(self).get("_conn"), name)


class Queue(multiprocessing.queues.Queue):
    """A `multiprocessing.Queue`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, ctx=multiprocessing.get_context(), **kwargs)


class SimpleQueue(multiprocessing.queues.SimpleQueue):
    """A `multiprocessing.SimpleQueue`."""

    def __init__(self) -> None:
        super().__init__(ctx=multiprocessing.get_context())
