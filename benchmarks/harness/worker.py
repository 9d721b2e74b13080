"""The outside of a worker: a process that holds one library and answers one request at a time."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from multiprocessing import Pipe
from typing import Any, Self

from benchmarks.harness import wire
from benchmarks.harness.options import MXNET, ROOT, Options

# Without the first, MXNet takes only half the cores.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class BenchmarkError(Exception):
    """A workload has no trustworthy time."""


def environment(threads: int) -> dict[str, str]:
    """Equal threads for every library."""
    return {**os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}


def _brief(text: str) -> str:
    """One line, without the middle of a long message."""
    line = " ".join(text.split())
    return line if len(line) <= 600 else f"{line[:250]} ... {line[-350:]}"


class Worker:
    """Runs `module`, one of `benchmarks.jobs`, for `library`. Requests are methods of `serve.Server`."""

    def __init__(
        self, library: str, module: str, options: Options, variables: Mapping[str, str] | None = None
    ) -> None:
        self.library = library
        python = options.mxnet_python if library == MXNET else sys.executable
        if not os.path.exists(python):
            raise BenchmarkError(
                f"{python} does not exist: install benchmarks/requirements-mxnet.txt in a venv of its own "
                "and give its interpreter as --mxnet-python"
            )
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-m", "benchmarks.harness.serve", module, str(theirs.fileno())],
                cwd=ROOT,
                env={**environment(options.threads), **(variables or {})},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._log.close()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, method: str, *arguments: Any) -> None:
        try:
            self._connection.send_bytes(wire.encode((method, arguments)))
        except OSError:
            raise self._ended() from None

    def receive(self, timeout: float = 600) -> Any:
        try:
            if not self._connection.poll(timeout):
                self._process.kill()
                self._process.wait()
                raise BenchmarkError(f"{self.library} gave no answer in {timeout} s")
            succeeded, reply = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._ended() from None
        if not succeeded:
            raise BenchmarkError(f"{self.library} raised {_brief(reply)}")
        return reply

    def ask(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def versions(self) -> dict[str, str]:
        """The versions that are loaded. This waits for the import to finish."""
        versions: dict[str, str] = self.ask("evaluate", "versions", {})
        if self.library not in versions:
            raise BenchmarkError(f"the interpreter for {self.library} has {', '.join(versions)} instead")
        return versions

    def _ended(self) -> BenchmarkError:
        status = self._process.wait()
        self._log.seek(0)
        last_words = _brief(self._log.read().decode(errors="replace"))
        return BenchmarkError(f"{self.library} ended with status {status}: {last_words}")
