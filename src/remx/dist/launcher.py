"""Starting the workers of a job on this machine, and seeing that none outlives the rest."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

# Names the file in which the workers leave their addresses. No port is open but theirs, on loopback.
MEETING_FILE = "REMX_MEETING_FILE"
# After one worker fails, the others have this long to say why they stop, and then as long again to do so.
GRACE_SECONDS = 10


def is_launched() -> bool:
    return "DMLC_ROLE" in os.environ or {"RANK", "WORLD_SIZE"} <= os.environ.keys()


def launch(command: Sequence[str], workers: int, threads: int) -> list[int]:
    """Run `command` in so many processes. Returns their exit statuses; a negative one is a signal."""
    processes: list[subprocess.Popen[bytes]] = []
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="remx-launch-") as folder:
        shared = {name: value for name, value in os.environ.items() if not name.startswith("DMLC_")}
        shared |= {MEETING_FILE: os.path.join(folder, "meeting"), "OMP_NUM_THREADS": str(threads)}
        shared |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(workers))
        shared |= {"NCCL_SOCKET_IFNAME": "lo"}
        try:
            for rank in map(str, range(workers)):
                processes.append(subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}))
            while None in (statuses := [process.poll() for process in processes]) and not any(statuses):
                time.sleep(0.05)
            _wait(processes)
        finally:
            for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
                for process in processes:
                    stop(process)
                _wait(processes)
            signal.signal(signal.SIGTERM, before)
    return [process.wait() for process in processes]


def _wait(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(process.poll() is None for process in processes) and time.monotonic() < deadline:
        time.sleep(0.05)
