import os
import stat

import pytest

from remx.core.errors import MXNetError
from remx.formats import files


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(MXNetError, match=r"model: No space"), files.replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["model"]


def test_a_failed_extension_is_undone(tmp_path, full_disk):
    (path := tmp_path / "trace").write_bytes(b"[1]")
    files.replace_ending(str(path), b"]", b", 2]")
    with full_disk(), pytest.raises(MXNetError, match="trace: File too large"):
        files.replace_ending(str(path), b"]", b", 3" * 1000 + b"]")
    assert path.read_bytes() == b"[1, 2]"


def test_permissions_and_links_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    with files.replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as far_end:
        with files.replacing(pipe) as file:
            file.write(b"data")
        assert far_end.read() == b"data"
    assert pipe.is_fifo()


@pytest.mark.parametrize("opener", [files.reading, files.replacing])
def test_errors_name_the_file(tmp_path, opener):
    with pytest.raises(FileNotFoundError, match="absent") as caught, opener(tmp_path / "absent" / "x"):
        pass
    assert isinstance(caught.value, MXNetError)
    for path, cause in [(tmp_path, "directory"), ("s3://bucket/x", "local files"), (3, "file name")]:
        with pytest.raises(MXNetError, match=cause), opener(path):
            pass
