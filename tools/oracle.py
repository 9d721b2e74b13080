"""Run the operators' cases on real MXNet 1.9.1 too, and compare outputs, state, gradients, shapes and dtypes.

    python -m tools.oracle [--python PATH] [OP...]

A reference by an operator's author repeats that author's misreading; this is the second opinion. A difference
fails unless the sample or case explains it in `differs`, and so does an explanation that nothing needs.
"""

import argparse
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from remx import cases
from remx.cases.model import Case
from remx.cases.notes import SATURATES
from remx.check import expected
from remx.check.compare import mismatch
from remx.registry import lookup
from tools.oracle_worker import observe

ROOT = Path(__file__).resolve().parent.parent
# Wider than the checker's: MXNet keeps float attributes in float32, and rounds float16 after every step.
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-6}


class RealMXNet:
    """A worker process on real MXNet, started again whenever a sample brings it down."""

    def __init__(self, python: str) -> None:
        self.python = python
        self.process: subprocess.Popen[bytes] | None = None

    def observe(self, op: str, number: int, dtype: str) -> dict[str, Any] | str:
        if self.process is None:
            env = os.environ | {"MXNET_SUBGRAPH_BACKEND": "NONE", "MXNET_ENGINE_TYPE": "NaiveEngine"}
            command = [self.python, str(ROOT / "tools/oracle_worker.py")]
            self.process = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL, env=env)
            assert self.process.stdout is not None
            if not self.process.stdout.read(1):
                sys.exit(f"cannot start real MXNet with: {' '.join(command)}")
        assert self.process.stdin is not None and self.process.stdout is not None
        try:
            pickle.dump((op, number, dtype), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            return "crashed"
        if isinstance(answer, str):
            return answer
        return {key: np.frombuffer(data, kind).reshape(shape) for key, (data, kind, shape) in answer.items()}

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None


def difference(trial: expected.Trial, ours: dict[str, Any], theirs: dict[str, Any]) -> str | None:
    if ours.keys() != theirs.keys():
        return f"remx gives {sorted(ours)}, MXNet {sorted(theirs)}"
    random = trial.reference() is None
    for key, want in theirs.items():
        got = ours[key]
        tolerance = max(
            TOLERANCES.get(name, 0) for name in (want.dtype.name, *(x.dtype.name for x in trial.inputs))
        )
        scale = 1e-2 if trial.case.pointwise and key.startswith("output") else None
        scale = (
            max(1.0, np.abs(want[np.isfinite(want)]).max(initial=0)) if key.startswith("gradient") else scale
        )
        problem = mismatch(got, np.ma.masked_array(want, mask=random), want.dtype.name, tolerance, scale)
        if problem is not None:
            return f"{key}: {problem}"
    return None


def compare(case: Case, real: RealMXNet, tally: dict[str, int]) -> Iterator[str]:
    """The unexplained differences of one case."""
    needed = {SATURATES}  # on some processors, if not on this one
    for dtype in case.dtypes:
        for number, sample in enumerate(case.samples):
            if sample.dtypes is not None and dtype not in sample.dtypes:
                continue
            trial = expected.draw(case, number, dtype, 0)
            theirs = real.observe(case.op, number, dtype)
            # What MXNet cannot run at all, no program relies on. An ordinary float32 call is the exception.
            if isinstance(theirs, str) and (dtype != case.dtypes[0] or sample.np_shape):
                tally["beyond MXNet"] += 1
                continue
            problem = (
                f"MXNet {theirs}" if isinstance(theirs, str) else difference(trial, observe(trial), theirs)
            )
            reason = sample.differs or case.differs.get(dtype) or case.differs.get("all")
            tally["agree" if problem is None else "explained" if reason else "unexplained"] += 1
            if problem is not None and reason:
                needed.add(reason)
            elif problem is not None:
                shapes = [x.shape for x in trial.inputs]
                yield f"{case.op} [{dtype}] sample {number} {shapes} {trial.attrs}: {problem}"
    for reason in {*case.differs.values(), *(sample.differs for sample in case.samples)} - needed - {None}:
        tally["unexplained"] += 1
        yield f"{case.op}: MXNet agrees, so drop the explanation {reason!r}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("operators", nargs="*", metavar="OP")
    default = os.environ.get("REMX_MXNET_PYTHON", str(ROOT / ".venv-mxnet/bin/python"))
    parser.add_argument("--python", default=default, help="an interpreter with mxnet==1.9.1")
    options = parser.parse_args()
    chosen = [cases.load()[lookup(name).name] for name in options.operators] or list(cases.load().values())
    real = RealMXNet(options.python)
    tally = dict.fromkeys(("agree", "explained", "beyond MXNet", "unexplained"), 0)
    try:
        for case in tqdm(chosen, unit="op", leave=False, disable=None):
            for line in compare(case, real, tally):
                tqdm.write(line)
    finally:
        real.close()
    print(
        f"{len(chosen)} operators; samples: " + ", ".join(f"{count} {kind}" for kind, count in tally.items())
    )
    return int(tally["unexplained"] > 0)


if __name__ == "__main__":
    sys.exit(main())
