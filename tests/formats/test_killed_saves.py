"""A process that is killed while it saves leaves a whole checkpoint."""

import os
import random
import signal
import time

import pytest

import mxnet as mx

KILLS = 40


def save_arrays(path, number):
    mx.nd.save(path, {f"w{i}": mx.nd.full((64, 256), number) for i in range(16)})


def load_arrays(path):
    arrays = mx.nd.load(path)
    assert len(arrays) == 16
    return {value for array in arrays.values() for value in (array.min().asscalar(), array.max().asscalar())}


def save_symbol(path, number):
    mx.sym.var("x", attr={"__note__": str(number) * 500_000}).save(path)


def load_symbol(path):
    return set(map(int, set(mx.sym.load(path).attr("__note__"))))


def save_states(path, number):
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    updater.states = {0: mx.nd.full((512, 512), number)}
    updater._save(path, dump_optimizer=True)


def load_states(path):
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    updater._load(path)
    return {updater.states[0].min().asscalar(), updater.states[0].max().asscalar()}


def save_records(path, number):
    writer = mx.recordio.MXIndexedRecordIO(f"{path}.idx", path, "w")
    for key in range(16):
        writer.write_idx(key, bytes([number]) * 50_000)
    writer.close()


def load_records(path):
    reader = mx.recordio.MXIndexedRecordIO(f"{path}.idx", path, "r")
    return {value for key in range(16) for value in set(reader.read_idx(key))}


def kill_while_saving(save, path):
    """Kill a child that saves again and again, soon after a save is seen to begin."""
    files, before = os.listdir(path.parent), path.stat().st_mtime_ns
    if (child := os.fork()) == 0:
        try:
            while True:
                save(path, random.randrange(10))
        finally:
            os._exit(1)
    deadline = time.monotonic() + 30
    while (
        os.listdir(path.parent) == files and path.stat().st_mtime_ns == before and time.monotonic() < deadline
    ):
        time.sleep(1e-4)
    time.sleep(random.choice([0, random.uniform(0, 3e-3)]))
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


@pytest.mark.parametrize(
    ("save", "load"),
    [
        (save_arrays, load_arrays),
        (save_symbol, load_symbol),
        (save_states, load_states),
        (save_records, load_records),
    ],
)
def test_the_file_is_always_one_whole_version(tmp_path, save, load):
    save(path := tmp_path / "checkpoint", 0)
    interrupted = 0
    # Only a kill between the start of a save and its rename counts, and it leaves the temporary file.
    for _ in range(20 * KILLS):
        kill_while_saving(save, path)
        assert len(load(path)) == 1
        leftovers = list(tmp_path.glob(".remx-*.tmp"))
        interrupted += bool(leftovers)
        for leftover in leftovers:
            leftover.unlink()
        if interrupted == KILLS:
            break
    assert interrupted == KILLS
