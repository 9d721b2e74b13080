"""A record file that is written again stays whole until its successor is wanted."""

import gc
import os
import subprocess
import sys

import pytest

from mxnet import MXNetError, recordio


def opened(folder, flag):
    return recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", flag)


def records(folder):
    reader = opened(folder, "r")
    return {key: reader.read_idx(key) for key in reader.keys}


def on_disk(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def old(tmp_path):
    writer = opened(tmp_path, "w")
    writer.write_idx(0, b"old")
    writer.close()
    return on_disk(tmp_path)


@pytest.fixture
def rewrite(tmp_path, old):
    def begin():
        writer = opened(tmp_path, "w")
        writer.write_idx(1, b"new")
        return writer

    return begin


def test_new_files_are_written_in_place(tmp_path):
    writer = opened(tmp_path, "w")
    writer.write_idx(5, b"first")
    assert sorted(os.listdir(tmp_path)) == ["a.idx", "a.rec"]
    assert on_disk(tmp_path)["a.idx"] == b"5\t0\n"


def test_old_files_stay_until_the_writer_is_closed(tmp_path, old, rewrite):
    (tmp_path / "a.rec").chmod(0o640)
    writer = rewrite()
    assert on_disk(tmp_path) == old
    writer.close()
    assert sorted(os.listdir(tmp_path)) == ["a.idx", "a.rec"]
    assert (tmp_path / "a.rec").stat().st_mode & 0o777 == 0o640
    assert records(tmp_path) == {1: b"new"}


@pytest.mark.parametrize("in_a_cycle", [False, True])
def test_a_dropped_writer_is_closed(tmp_path, rewrite, in_a_cycle):
    holder = [rewrite()]
    holder.append(holder if in_a_cycle else None)
    del holder
    gc.collect()
    assert on_disk(tmp_path)["a.idx"] == b"1\t0\n"


def test_reading_before_closing_gives_the_new_records(tmp_path, rewrite):
    writer = rewrite()
    assert records(tmp_path) == {1: b"new"}
    writer.write_idx(2, b"more")
    assert records(tmp_path) == {1: b"new", 2: b"more"}


def test_a_file_can_be_rewritten_from_itself(tmp_path, old):
    reader, writer = opened(tmp_path, "r"), opened(tmp_path, "w")
    writer.write_idx(0, reader.read_idx(0) + b"er")
    writer.close()
    assert records(tmp_path) == {0: b"older"}


def test_reset_drops_only_the_new_records(tmp_path, old, rewrite):
    writer = rewrite()
    writer.reset()
    assert on_disk(tmp_path) == old
    writer.write_idx(2, b"again")
    writer.close()
    assert (records(tmp_path), len(os.listdir(tmp_path))) == ({2: b"again"}, 2)


def test_the_later_of_two_writers_wins(tmp_path, rewrite):
    first, second = rewrite(), opened(tmp_path, "w")
    second.write_idx(2, b"second")
    second.close()
    first.close()
    assert records(tmp_path) == {2: b"second"}


def test_an_index_that_cannot_be_made_costs_no_records(tmp_path, old):
    with pytest.raises(MXNetError, match="absent"):
        recordio.MXIndexedRecordIO(tmp_path / "absent" / "a.idx", tmp_path / "a.rec", "w")
    assert (on_disk(tmp_path), len(os.listdir(tmp_path))) == (old, 2)


def test_a_failed_write_keeps_the_old_files_though_the_writer_is_closed(tmp_path, old, rewrite, full_disk):
    writer = rewrite()
    with full_disk(), pytest.raises(MXNetError, match=r"cannot write .*a\.rec: File too large"):
        writer.write_idx(2, bytes(2000))
    with pytest.raises(MXNetError, match="an earlier write failed"):
        writer.write_idx(3, b"x")
    writer.close()
    assert (on_disk(tmp_path), len(os.listdir(tmp_path))) == (old, 2)


def test_a_forked_child_leaves_the_files_to_its_parent(tmp_path, old, rewrite):
    writer = rewrite()
    if (child := os.fork()) == 0:
        try:
            writer.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert on_disk(tmp_path) == old
    writer.close()
    assert records(tmp_path) == {1: b"new"}


@pytest.mark.parametrize(("ending", "expected"), [("pass", {1: b"new"}), ("1 / 0", {0: b"old"})])
def test_a_program_that_never_closes_its_writer(tmp_path, old, ending, expected):
    program = (
        "import mxnet; writer = mxnet.recordio.MXIndexedRecordIO('a.idx', 'a.rec', 'w'); "
        f"writer.write_idx(1, b'new'); {ending}"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert records(tmp_path) == expected
    kept = list(tmp_path.glob(".remx-*.tmp"))
    assert len(kept) == 2 * done.returncode
    assert bool(done.stderr) == bool(done.returncode)
    assert all(path.name in done.stderr for path in kept)
