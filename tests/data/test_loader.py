import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import mxnet as mx
from mxnet.gluon import data
from mxnet.gluon.contrib.data import IntervalSampler

WIDE = np.arange(7 * 6000, dtype="float32").reshape(7, -1)  # a batch of these travels outside the pipe
NUMBERS = data.SimpleDataset(range(10))


def check_passes(**options):
    dataset = data.ArrayDataset(mx.nd.array(WIDE), np.arange(7))
    loader = data.DataLoader(dataset, 3, **options)
    next(iter(loader))  # an abandoned pass must not leak into the next
    for _ in range(2):
        rows, labels = zip(*loader)
        np.testing.assert_array_equal(mx.nd.concat(*rows, dim=0).asnumpy(), WIDE)
        assert [part.asnumpy().tolist() for part in labels] == [[0, 1, 2], [3, 4, 5], [6]]
        assert labels[0].dtype == np.int64


@pytest.mark.parametrize(
    "options", [{}, {"thread_pool": True}, {"prefetch": 0}, {"auto_reload": True}, {"num_workers": 0}]
)
def test_batches_arrive_in_order_and_workers_end_with_the_loader(options):
    before = set(multiprocessing.active_children())
    check_passes(**{"num_workers": 2, **options})
    assert set(multiprocessing.active_children()) <= before


def test_spawned_workers():
    method = multiprocessing.get_start_method()
    multiprocessing.set_start_method("spawn", force=True)
    try:
        check_passes(num_workers=1)
    finally:
        multiprocessing.set_start_method(method, force=True)


forked = pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="lambdas need fork")


@forked
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda _: os._exit(3), mx.MXNetError, "exited with status 3"),
        (lambda _: os.kill(os.getpid(), 9), mx.MXNetError, "signal 9"),
        (lambda _: {}["absent"], KeyError, "absent"),
        (lambda _: next(iter([])), mx.MXNetError, "StopIteration"),
    ],
)
def test_a_failing_worker_raises(fault, error, message):
    before = set(multiprocessing.active_children())
    with pytest.raises(error, match=message):
        list(data.DataLoader(NUMBERS.transform(fault), 2, num_workers=2))
    gc.collect()
    assert set(multiprocessing.active_children()) <= before


@forked
def test_a_stuck_worker_times_out():
    loader = data.DataLoader(
        NUMBERS.transform(lambda _: threading.Event().wait()), 2, num_workers=1, timeout=0.1
    )
    with pytest.raises(multiprocessing.TimeoutError, match="batch 0"):
        list(loader)


@forked
def test_workers_draw_different_numbers():
    noise = NUMBERS.take(2).transform(lambda _: (np.random.rand(), mx.nd.random.uniform()))
    for one, other in zip(*data.DataLoader(noise, 1, num_workers=2)):
        assert one.asscalar() != other.asscalar()


def test_the_iterator_takes_another_pool_and_pickled_batches():
    with multiprocessing.pool.ThreadPool(1) as pool:
        batches = data.dataloader._MultiWorkerIter(
            pool, sum, [[1, 2], [3, 4]], worker_fn=lambda samples, join, _: pickle.dumps(join(samples))
        )
        assert list(batches) == [3, 7]


@pytest.mark.parametrize(
    ("last", "second"), [("keep", [[0, 1], [2]]), ("discard", [[0, 1]]), ("rollover", [[2, 0], [1, 2]])]
)
def test_the_last_batch(last, second):
    sampler = data.BatchSampler(data.SequentialSampler(3), 2, last)
    list(sampler)
    assert len(sampler) == len(second)
    assert list(sampler) == second


def test_views_of_a_data_set():
    assert [list(NUMBERS.shard(3, part)) for part in range(3)] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert list(NUMBERS.filter(lambda n: n % 4 == 1).take(2)) == [1, 5]
    assert list(NUMBERS.sample(IntervalSampler(7, 3))) == [0, 3, 6, 1, 4, 2, 5]
    assert data.ArrayDataset([1, 2], [3, 4]).transform_first(str, lazy=False)[1] == ("2", 4)


def test_the_parts_of_the_first_loader():
    parts = mx.gluon.data.dataloader
    keys, answers, filed = parts.Queue(), parts.SimpleQueue(), {}
    for task in [(5, [2, 0]), (None, None)]:
        keys.put(task)
    parts.worker_loop_v1([10, 11, 12], keys, answers, parts.default_mp_batchify_fn)
    answers.put((None, None))
    parts.fetcher_loop_v1(answers, filed)
    assert {number: batch.asnumpy().tolist() for number, batch in filed.items()} == {5: [12, 10]}
    rebuild, arguments = parts.reduce_ndarray(filed[5])
    assert rebuild(*arguments).asnumpy().tolist() == [12, 10]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_nothing_outlasts_an_interrupted_program(ending):
    code = """if True:
        import multiprocessing, numpy, mxnet
        loader = mxnet.gluon.data.DataLoader(numpy.ones((64, 9000)), 4, num_workers=2)
        next(iter(loader))
        print(*(child.pid for child in multiprocessing.active_children()), flush=True)
        while True:
            list(loader)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A program started in the background would inherit an ignored SIGINT.
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{code}"
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **pipes) as program:
        workers = program.stdout.readline().split()
        assert len(workers) == 2
        assert not any("/dev/shm" in Path(f"/proc/{pid}/maps").read_text() for pid in [program.pid, *workers])
        (os.killpg if ending == "SIGINT" else os.kill)(program.pid, getattr(signal, ending))
        # The workers share these pipes, which therefore end only when all of them have.
        _, errors = program.communicate(timeout=20)
    assert errors.count("KeyboardInterrupt") == (ending == "SIGINT")
