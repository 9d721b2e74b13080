"""The inside of a worker: `python -m benchmarks.harness.serve JOB_MODULE DESCRIPTOR`."""

import importlib
import pickle
import sys
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.harness import usage, wire
from benchmarks.harness.job import Job


class Server:
    """Its public methods are the requests that a worker answers."""

    def __init__(self, module: str) -> None:
        self._module = importlib.import_module(module)
        self._bare_import = usage.peak_bytes()
        self._job: Job

    def evaluate(self, function: str, arguments: dict[str, Any]) -> Any:
        """Call a function of the job module."""
        return getattr(self._module, function)(**arguments)

    def prepare(self, function: str, arguments: dict[str, Any], calls: int) -> dict[str, Any]:
        """Make the job, in place of any earlier one, and call it `calls` times."""
        job = self._job = self.evaluate(function, arguments)
        job.wait()
        start = time.perf_counter()
        for _ in range(calls):
            returned = None  # so that two results are never held at once
            returned = job.call()
            job.wait()
        seconds = (time.perf_counter() - start) / calls
        peak = usage.peak_bytes() - self._bare_import
        return {"seconds": seconds, "peak_bytes": peak, "outputs": job.outputs(returned)}

    def time(self, calls: int, warm_up: int) -> float:
        """Seconds for each of `calls` calls. Untimed ones go first, to wake threads and fill caches."""
        call, wait = self._job.call, self._job.wait
        for _ in range(warm_up):
            call()
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls


def serve(module: str, connection: Connection) -> None:
    server = Server(module)
    while True:
        try:
            method, arguments = pickle.loads(connection.recv_bytes())
        except EOFError:
            return
        try:
            reply = True, getattr(server, method)(*arguments)
            usage.settle()
        except Exception as error:
            reply = False, "".join(traceback.format_exception_only(error)).strip()
        connection.send_bytes(wire.encode(reply))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
