"""What this process is using: its peak memory, and whether its other threads are running."""

import contextlib
import resource
import threading
import time
from pathlib import Path

_THREADS = Path("/proc/self/task")
_STATUS = Path("/proc/self/status")
_PATIENCE_SECONDS = 10
_LONGEST_SPIN_SECONDS = 0.25  # LLVM's and Intel's OpenMP spin for 0.2


def peak_bytes() -> int:
    """The most resident memory so far."""
    if not _STATUS.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS
    # On Linux, ru_maxrss starts from the parent's size.
    return int(_STATUS.read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _others_are_running() -> bool:
    for thread in _THREADS.iterdir():
        if int(thread.name) != threading.get_native_id():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
                if (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R":
                    return True
    return False


def settle() -> None:
    """Return once the other threads sleep. Pools spin after their work, on cores the next worker needs."""
    if not _THREADS.exists():
        time.sleep(_LONGEST_SPIN_SECONDS)
        return
    deadline = time.monotonic() + _PATIENCE_SECONDS
    quiet_looks = 0
    while quiet_looks < 2:
        if time.monotonic() > deadline:
            raise TimeoutError("idle threads keep spinning; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")
        time.sleep(0.001)
        quiet_looks = 0 if _others_are_running() else quiet_looks + 1
