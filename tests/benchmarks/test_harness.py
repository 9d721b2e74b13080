import pickle
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness import rounds, wire
from benchmarks.harness.agreement import disagreement
from benchmarks.harness.options import MXNET, PYTORCH, REMX, Options
from benchmarks.harness.rounds import Entry, Pace
from benchmarks.harness.worker import BenchmarkError, Worker

TOY_JOBS = """
import os, time
import numpy as np
from benchmarks.harness.job import Job

def versions():
    return {"remx": "0"}

def fill(value, count=3):
    return Job(lambda: np.full(count, value, np.float32), lambda x: [x[:3]])

def variable(name):
    return os.environ[name]

def refuse():
    raise ValueError("no such layer")

def crash():
    print("last words", flush=True)
    os._exit(3)

def hang():
    time.sleep(600)
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy_jobs.py").write_text(TOY_JOBS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda library, function, **arguments: Entry(library, "toy_jobs", function, arguments)


def floats(*values, dtype=np.float32):
    return [np.array(values, dtype)]


@pytest.mark.parametrize(
    ("ours", "theirs", "problem"),
    [
        (floats(100, 0.005), floats(100, 0), None),
        (floats(100, 0.02), floats(100, 0), "differs by 0.02"),
        (floats(1e-6), floats(2e-6), "differs by 1e-06"),
        (floats(np.nan, np.inf, 1), floats(np.nan, np.inf, 1), None),
        (floats(np.nan, 1), floats(0, 1), "NaN or inf"),
        (floats(0, 1), floats(np.nan, 1), "NaN or inf"),
        (floats(-np.inf, 1), floats(np.inf, 1), "NaN or inf"),
        (floats(np.inf, 2), floats(np.inf, 1), "differs by 1"),
        (floats(1025, dtype=np.float16), floats(1024, dtype=np.float16), None),
        (floats(1026, dtype=np.float16), floats(1024, dtype=np.float16), "differs by 2"),
        (floats(10**6, dtype=int), floats(10**6 + 1, dtype=int), "differs by 1"),
        (floats(1, 1), floats(1), "float32[2] against float32[1]"),
        (floats(1), floats(1, dtype=np.float64), "against float64"),
        (floats(1) * 2, floats(1), "2 outputs against 1"),
        ([], [], "0 outputs"),
    ],
)
def test_disagreement(ours, theirs, problem):
    found = disagreement(ours, theirs, 1e-4)
    assert found is None if problem is None else problem in found


def test_random_outputs_need_only_the_same_shape():
    assert disagreement(floats(1, 2), floats(3, 4), None) is None
    assert disagreement(floats(1, 2), floats(3), None)


def test_arrays_cross_the_wire_without_numpy_pickles():
    array = np.arange(6, dtype=np.float16).reshape(2, 3).T
    data = wire.encode({"outputs": [array]})
    assert b"numpy" not in data
    (received,) = pickle.loads(data)["outputs"]
    np.testing.assert_array_equal(received, array, strict=True)


class Scripted:
    """Stands in for a worker whose calls each take `seconds`."""

    def __init__(self, seconds, log):
        self.seconds, self.log = seconds, log

    def ask(self, method, calls, warm_up):
        self.log.append((self.seconds, calls))
        return self.seconds


def interleave(contenders, pace):
    log = []
    entries = [Entry(library, "", "") for library, _ in contenders]
    return rounds.interleave(entries, [Scripted(seconds, log) for _, seconds in contenders], pace), log


def test_rounds_rotate():
    times, log = interleave([(REMX, 1), (MXNET, 2), (PYTORCH, 3)], Pace(3, 0))
    assert [seconds for seconds, _ in log] == [1, 2, 3, 2, 3, 1, 3, 1, 2]
    assert times == [(1, 1, 1), (2, 2, 2), (3, 3, 3)]


def test_turns_are_equally_long():
    _, log = interleave([(REMX, 1e-6), (MXNET, 1e-2), (PYTORCH, 5)], Pace(1, 0.1))
    assert log[-3:] == [(1e-6, 100_000), (1e-2, 10), (5, 1)]


def test_only_a_clearly_slower_variant_of_the_same_library_is_dropped():
    _, log = interleave([(REMX, 1), (MXNET, 10), (MXNET, 11), (MXNET, 20)], Pace(5, 0))
    assert Counter(seconds for seconds, _ in log) == {1: 5, 10: 5, 11: 5, 20: 2}


def test_a_workload_has_rounds_and_each_workers_own_memory(toy):
    entries = [toy(REMX, "fill", value=1), toy(PYTORCH, "fill", value=1, count=25_000_000)]
    result = rounds.measure("fill", entries, Options(threads=1), Pace(2, 0), 1e-5)
    small, large = result.timings
    assert (small.library, len(small.rounds), large.library, len(large.rounds)) == (REMX, 2, PYTORCH, 2)
    assert small.peak_bytes < 20e6
    assert 90e6 < large.peak_bytes < 120e6


def test_libraries_that_disagree_get_no_time(toy):
    entries = [toy(REMX, "fill", value=1), toy(PYTORCH, "fill", value=2)]
    result = rounds.measure("fill", entries, Options(threads=1), Pace(1, 0), 1e-5)
    assert result.timings == ()
    assert "remx and PyTorch disagree: output 0 differs by 1" in result.failure


def test_workers_stay_in_step_after_one_raises(toy):
    entries = [toy(REMX, "refuse"), toy(PYTORCH, "fill", value=1)]
    with ExitStack() as stack:
        workers = rounds.start(entries, Options(threads=3), stack)
        with pytest.raises(BenchmarkError, match="remx raised ValueError: no such layer"):
            rounds.prepare(entries, workers, 1)
        assert [w.ask("evaluate", "variable", {"name": "OMP_NUM_THREADS"}) for w in workers] == ["3", "3"]
    assert not any(worker.is_alive for worker in workers)


def test_a_crash_is_reported(toy):
    result = rounds.measure("crash", [toy(REMX, "crash")], Options(threads=1), Pace(1, 0), 0)
    assert result.failure == "remx ended with status 3: last words"


def test_a_silent_worker_is_ended(toy):
    with Worker(REMX, "toy_jobs", Options(threads=1)) as worker:
        worker.send("evaluate", "hang", {})
        with pytest.raises(BenchmarkError, match="no answer"):
            worker.receive(timeout=0.01)
        assert not worker.is_alive


def test_remx_cannot_pass_for_real_mxnet(toy):
    options = Options(threads=1, mxnet_python=Path(sys.executable))
    result = rounds.measure("fill", [toy(MXNET, "fill", value=1)], options, Pace(1, 0), 0)
    assert result.failure == "the interpreter for MXNet has remx instead"


def test_a_missing_interpreter_is_explained(tmp_path):
    with pytest.raises(BenchmarkError, match=r"requirements-mxnet\.txt"):
        Worker(MXNET, "toy_jobs", Options(mxnet_python=tmp_path / "python"))
