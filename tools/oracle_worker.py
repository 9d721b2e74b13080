"""The half of `tools.oracle` that also runs on real MXNet: it answers requests on its standard input."""

import os
import pickle
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

import mxnet as mx

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parent.parent / "src"))  # after real MXNet has been imported

from remx import cases
from remx.check import expected
from remx.check.paths import Eager

_SECONDS_PER_SAMPLE = 20


def observe(trial: expected.Trial) -> dict[str, Any]:
    """The outputs, the inputs afterwards, and the gradients of an eager call."""
    buffers = [np.zeros_like(x) if on else None for x, on in zip(trial.inputs, trial.differentiable)]
    backward = trial.case.differentiable and any(trial.differentiable) and trial.reference() is not None
    call = Eager(trial, mx.cpu(), {})
    call.forward("write" if backward else "null", buffers)
    seen = {f"output {i}, {y.stype}": y.asnumpy() for i, y in enumerate(call.outputs)}
    if backward:
        random = np.random.RandomState(0)
        call.backward([expected.rounded(random.uniform(-1, 1, y.shape), y.dtype) for y in seen.values()])
        seen |= {f"gradient {i}": g.asnumpy() for i, g in enumerate(call.gradients) if g is not None}
    return seen | {f"input {i} afterwards": x.asnumpy() for i, x in enumerate(call.inputs)}


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MXNet prints
    known = cases.load()
    answers.write(b"!")
    while True:
        answers.flush()
        signal.alarm(0)
        op, number, dtype = pickle.load(sys.stdin.buffer)
        signal.alarm(_SECONDS_PER_SAMPLE)
        try:
            seen = observe(expected.draw(known[op], number, dtype, 0))
            # Plain bytes, since NumPy 1 and 2 do not read each other's pickles.
            pickle.dump({key: (x.tobytes(), x.dtype.name, x.shape) for key, x in seen.items()}, answers)
        except Exception as error:
            pickle.dump(
                f"raised {type(error).__name__}: {str(error).strip().splitlines()[-1][:200]}", answers
            )


if __name__ == "__main__":
    serve()
