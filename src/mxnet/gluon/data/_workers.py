"""A pool of worker processes. Unlike `multiprocessing.Pool`, it notices when one of them dies."""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from remx.runtime import workers

from ...base import MXNetError
from ._transport import Parcel, receive

_POLL_SECONDS = 0.1
_pool_numbers = itertools.count()
_parent_ends: weakref.WeakSet[Any] = weakref.WeakSet()


def _close_parent_ends() -> None:
    # A worker learns of its parent's death when the pipe closes, which a copy of that end would prevent.
    for connection in list(_parent_ends):
        connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_parent_ends)


class Result:
    """The outcome of one task."""

    def __init__(self, pool: "ProcessPool") -> None:
        self._pool = pool
        self.outcome: tuple[str | None, bytes, list[Any]] | None = None

    def get(self, timeout: float | None = None) -> Any:
        """Wait for the task's value, or raise its exception."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        while self.outcome is None:
            self._pool.collect(self)
            if self.outcome is None and time.monotonic() > deadline:
                raise multiprocessing.TimeoutError
        trace, pickled, buffers = self.outcome
        value = pickle.loads(pickled, buffers=buffers)
        if trace is not None:
            raise value from MXNetError(f"in a DataLoader worker:\n{trace}")
        return value


class ProcessPool:
    """Runs tasks on `count` processes in turn. Each first calls `initializer(*arguments)`."""

    def __init__(self, count: int, initializer: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        self._workers: list[tuple[Any, Any]] = []  # process and connection
        self._results: weakref.WeakValueDictionary[int, Result] = weakref.WeakValueDictionary()
        self._tickets = itertools.count()
        self._lock = threading.RLock()
        self._owner = os.getpid()
        self._failure = "the DataLoader's workers have been stopped"
        self._stop = weakref.finalize(self, _stop, self._workers, self._owner)
        for seed in _seeds(count):
            ours, theirs = multiprocessing.Pipe()
            _parent_ends.add(ours)
            with theirs:
                process = multiprocessing.Process(
                    target=_serve, args=(theirs, seed, initializer, arguments), daemon=True
                )
                process.start()
            self._workers.append((process, ours))

    @property
    def usable(self) -> bool:
        return self._stop.alive and self._owner == os.getpid()

    def terminate(self) -> None:
        self._stop()

    def apply_async(self, function: Callable[..., Any], args: tuple[Any, ...] = ()) -> Result:
        task = bytes(ForkingPickler.dumps((function, args)))
        with self._lock:
            self._require_usable()
            ticket = next(self._tickets)
            result = self._results[ticket] = Result(self)
            process, connection = self._workers[ticket % len(self._workers)]
            self._exchange(process, connection.send, (ticket, task))
        return result

    def collect(self, wanted: Result) -> None:
        """Wait briefly for finished tasks, and store their outcomes."""
        with self._lock:
            if wanted.outcome is not None:
                return
            self._require_usable()
            ready = wait([connection for _, connection in self._workers], _POLL_SECONDS)
            for process, connection in self._workers:
                if connection in ready:
                    (ticket, trace), pickled, buffers = self._exchange(process, receive, connection)
                    if (result := self._results.pop(ticket, None)) is not None:
                        result.outcome = trace, pickled, buffers
                elif not process.is_alive():  # a process that it started may keep the pipe open
                    raise self._lost(process)

    def _require_usable(self) -> None:
        if not self.usable:
            raise MXNetError(self._failure)

    def _exchange(self, process: Any, action: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return action(argument)
        except (EOFError, OSError) as error:
            raise self._lost(process) from error
        except BaseException:  # half a message would garble all that follow
            self.terminate()
            raise

    def _lost(self, process: Any) -> MXNetError:
        process.join(1)
        code = process.exitcode
        if code is None:
            fate = "cannot be reached"
        elif code < 0:
            fate = f"was killed by signal {-code} ({signal.strsignal(-code)}), perhaps for lack of memory"
        else:
            fate = f"exited with status {code}"
        self._failure = f"DataLoader worker {process.pid} {fate}. num_workers=0 loads in this process."
        self.terminate()
        return MXNetError(self._failure)


def _seeds(count: int) -> list[int]:
    """A seed for each worker. They follow from NumPy's global generator, but leave it as it is."""
    state: Any = np.random.get_state()
    entropy = [*state[1].tolist(), state[2], next(_pool_numbers)]
    return np.random.SeedSequence(entropy).generate_state(count).tolist()


def _stop(members: list[tuple[Any, Any]], owner: int) -> None:
    if os.getpid() == owner:
        for process, _ in members:
            process.kill()
        for process, connection in members:
            process.join()
            connection.close()


def _serve(connection: Any, seed: int, initializer: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent decides
    workers.prepare(seed)
    random.seed(seed)
    np.random.seed(seed)
    initializer(*arguments)
    tasks: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, tasks), daemon=True).start()
    with contextlib.suppress(ConnectionError):
        while True:
            ticket, task = tasks.get()
            parcel, trace = _run(task)
            if sys.stdout is not None:
                sys.stdout.flush()  # workers end by being killed
            parcel.send(connection, (ticket, trace))


def _listen(connection: Any, tasks: queue.SimpleQueue[tuple[int, bytes]]) -> None:
    """Take tasks as they come, so that the parent never blocks on sending, and exit when it is gone."""
    try:
        while True:
            tasks.put(connection.recv())
    finally:
        os._exit(0)


def _run(task: bytes) -> tuple[Parcel, str | None]:
    try:
        function, args = pickle.loads(task)
        return Parcel(function(*args)), None
    except Exception as error:
        trace = traceback.format_exc()
        try:
            return Parcel(pickle.loads(pickle.dumps(error))), trace
        except Exception:  # not every exception survives pickling
            return Parcel(MXNetError(f"{type(error).__name__}: {error}")), trace
