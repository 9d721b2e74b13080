"""Running tables of kernels on torch's threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import torch

from remx.kernels import launch as launching
from remx.kernels import threads
from remx.kernels.kernel import Kernel
from remx.kernels.launch import Bound, Launch

SIZE = 1000


@dataclass(frozen=True, eq=False)
class ReverseAndAddOne(Kernel):
    """Each thread reads what another wrote in the call before."""

    cycles: int
    arguments = ("int64", "int64")

    @property
    def work(self):
        return self.cycles

    def emit(self, b, x, out):
        with b.loop(*b.share(SIZE)) as i:
            b.store(out + i, b.load(x + (SIZE - 1) - i, lanes=1) + 1)


@dataclass(frozen=True, eq=False)
class Census(ReverseAndAddOne):
    arguments = ("int64",)

    def scratch_bytes(self, threads):
        return 64 * threads

    def emit(self, b, out):
        b.store(out + b.thread, b.threads)


def census(cycles, **options):
    out = torch.zeros(16, dtype=torch.int64)
    Bound(Census(cycles), out, **options)()
    return out[out > 0].tolist()


def chain(**options):
    """Sixty calls, large and small, back and forth between the halves of slot 1."""
    halves = [(1, 0), (1, 8 * SIZE)]
    calls = [(ReverseAndAddOne(10**6 if i % 5 < 3 else 1), halves[:: (-1) ** i]) for i in range(60)]
    return Launch(calls, **options)


def chain_is_right(launch, start=0):
    data = torch.arange(start, start + 2 * SIZE)
    launch.run([0, data.data_ptr()])
    return data[:SIZE].tolist() == list(range(start + 60, start + 60 + SIZE))


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def in_new_process(code, **environment):
    setup = f"import runpy; globals().update(runpy.run_path({__file__!r}))\n"
    command = [sys.executable, "-c", setup + code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_large_work_uses_as_many_threads_as_torch(three_threads):
    assert census(10**6) == [3, 3, 3]
    assert census(100) == [1]
    torch.set_num_threads(1)
    assert census(10**6) == [1]


def test_a_run_never_outgrows_its_scratch(three_threads, monkeypatch):
    monkeypatch.setattr(launching, "usable_cores", lambda: 2)
    out = torch.zeros(16, dtype=torch.int64)
    bound = Bound(Census(10**6), out)
    torch.set_num_threads(5)
    bound()
    assert (bound.launch.scratch_bytes, out.max()) == (3 * 64, 3)


@pytest.mark.parametrize("count", [None, 1, 2, 7])
def test_each_call_sees_the_one_before(three_threads, count):
    launch = chain(threads=count)
    assert all(chain_is_right(launch) for _ in range(10))


def test_python_threads_share_a_launch():
    launch = chain(threads=2)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda start: chain_is_right(launch, start), range(40)))


def test_one_thread_does_everything_without_openmp(monkeypatch):
    monkeypatch.setattr(launching, "runtime", lambda: threads.runtime_for(None, ""))
    assert census(10**6, threads=4) == [1]
    assert chain_is_right(chain())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_smaller_team_than_asked_for_and_a_forked_child():
    code = """
print(census(1, threads=5), chain_is_right(chain(threads=5)), flush=True)
torch.set_num_threads(2)
launch = chain()
assert chain_is_right(launch)
if os.fork() == 0:
    torch.set_num_threads(1)
    print(chain_is_right(launch), census(10**7), flush=True)
    os._exit(0)
assert os.wait()[1] == 0 and chain_is_right(launch)
"""
    assert in_new_process(code, OMP_THREAD_LIMIT="2") == ["[2, 2] True", "True [1]"]


def test_mistakes_are_caught_before_native_code_runs():
    with pytest.raises(ValueError, match="takes 2 pointers, not 1"):
        Launch([(ReverseAndAddOne(1), [(0, 0)])])
    with pytest.raises(ValueError, match="needs 2 addresses, not 1"):
        chain().run([0])
    with pytest.raises(ValueError, match="needs 64 bytes of scratch"):
        Launch([(Census(1), [(0, 0)])]).run([0])
    with pytest.raises(ValueError, match="takes int64 on cpu"):
        Bound(Census(1), torch.zeros(1))
