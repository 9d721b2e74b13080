"""ResNet-18 on one and on two workers of one thread each: the time for each 16 images of the job."""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.harness import report
from benchmarks.harness.agreement import disagreement
from benchmarks.harness.options import MXNET, REMX, ROOT, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.harness.worker import BenchmarkError, environment

LIBRARIES = (REMX, MXNET)
_WORKERS = {"resnet18_v1, one worker": 1, "resnet18_v1, two workers, dist_sync": 2}
_STEPS = 3
_TOLERANCE = 1e-3


def names() -> list[str]:
    return list(_WORKERS)


def _roles(workers: int) -> list[dict[str, str]]:
    """The variables of each process, as MXNet's own launch scripts set them. A worker comes first."""
    if workers == 1:
        return [{}]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        shared = {"DMLC_PS_ROOT_PORT": str(probe.getsockname()[1])}
    shared |= dict.fromkeys(("DMLC_PS_ROOT_URI", "DMLC_NODE_HOST"), "127.0.0.1")
    shared |= {"DMLC_NUM_WORKER": str(workers), "DMLC_NUM_SERVER": "1"}
    return [{**shared, "DMLC_ROLE": role} for role in (*["worker"] * workers, "server", "scheduler")]


def _job(library: str, workers: int, options: Options) -> dict[str, Any]:
    python = options.mxnet_python if library == MXNET else sys.executable
    store = "local" if workers == 1 else "dist_sync"
    command = [python, "-m", "benchmarks.jobs.data_parallel", store, str(_STEPS)]
    processes = [
        subprocess.Popen(
            command,
            cwd=ROOT,
            env=environment(1) | role,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for role in _roles(workers)
    ]
    try:
        said = processes[0].communicate(timeout=600)[0]
    except subprocess.TimeoutExpired:
        raise BenchmarkError(f"{library} gave no answer in 600 s") from None
    finally:
        for process in processes:
            process.kill()
            process.wait()
    for line in said.splitlines():
        if line.startswith('{"seconds"'):
            return json.loads(line)
    raise BenchmarkError(f"{library} failed: {said[-400:]}")


def run(names: Sequence[str], options: Options) -> Iterator[Result]:
    libraries = [library for library in LIBRARIES if library in options.libraries]
    seconds: dict[tuple[str, str], list[float]] = {
        (name, library): [] for name in names for library in libraries
    }
    try:
        for name in [*names] * options.round_count(2):
            jobs = [_job(library, _WORKERS[name], options) for library in libraries]
            if problem := disagreement(*([np.array(job["loss"])] for job in (jobs[0], jobs[-1])), _TOLERANCE):
                raise BenchmarkError(f"the libraries disagree: {problem}")
            for library, job in zip(libraries, jobs):
                seconds[name, library] += [step / _WORKERS[name] for step in job["seconds"]]
    except (BenchmarkError, OSError) as error:
        yield Result(name, failure=str(error))
        return
    for name in names:
        yield Result(name, tuple(Timing(library, "", tuple(seconds[name, library])) for library in libraries))


def summarize(results: Sequence[Result], options: Options) -> list[str]:
    ours = [timing.median for result in results if (timing := result.best(REMX))]
    scaling = (
        [f"Two remx workers have {ours[0] / ours[1]:.2f}x the throughput of one."] if len(ours) == 2 else []
    )
    return [*report.tables(results), *scaling]
