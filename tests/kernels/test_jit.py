"""Compiling, and the caches in memory and on disk."""

import gc
import os
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest
import torch

from remx.kernels import cache, jit, threads
from remx.kernels.kernel import Kernel, KernelError
from remx.kernels.launch import Bound
from remx.kernels.target import AVX2, NEON, host

emitted = []


@dataclass(frozen=True, eq=False)
class Write(Kernel):
    number: int
    extra: str = ""
    arguments = ("int64",)
    work = 1

    def emit(self, b, out):
        emitted.append(self.number)
        b.store(out, b.value(self.number))
        b.statement(self.extra)


@pytest.fixture(autouse=True)
def fresh_caches(tmp_path, monkeypatch):
    threads.runtime()
    monkeypatch.setenv("REMX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_loaded", OrderedDict())
    monkeypatch.setattr(jit, "_source_digest", lambda: jit._SOURCE_AT_IMPORT)
    emitted.clear()


def written_by(kernel):
    out = torch.zeros(1, dtype=torch.int64)
    Bound(kernel, out)()
    return out.item()


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_equal_kernels_compile_once_whichever_thread_asks():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(written_by, [Write(i % 3) for i in range(12)])) == [0, 1, 2] * 4
    assert sorted(emitted) == [0, 1, 2]


def test_many_kernels_compile_together():
    kernels = [Write(i % 20) for i in range(30)]
    assert len({code.address for code in jit.compile_all(kernels)}) == 20
    assert [written_by(kernel) for kernel in kernels] == [kernel.number for kernel in kernels]
    assert sorted(emitted) == list(range(20))


def test_a_warm_start_emits_nothing():
    written_by(Write(5))
    jit._loaded.clear()
    assert (written_by(Write(5)), emitted) == (5, [5])


def test_another_target_source_or_llvmlite_misses(monkeypatch):
    written_by(Write(5))
    written_by(Write(5, target=replace(host(), l1_bytes=1)))
    for owner, name, value in [(jit.llvmlite, "__version__", "0"), (jit, "_SOURCE_AT_IMPORT", "edited")]:
        jit._loaded.clear()
        monkeypatch.setattr(owner, name, value)
        written_by(Write(5))
    assert emitted == [5] * 4


def test_nothing_is_stored_once_the_source_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_source_digest", lambda: "upgraded")
    assert (written_by(Write(5)), entries(tmp_path)) == (5, [])


@pytest.mark.parametrize("damage", ["empty", "truncated", "one bit", "another kernel's"])
def test_a_damaged_entry_is_replaced(tmp_path, damage):
    written_by(Write(5))
    (path,) = entries(tmp_path)
    good = path.read_bytes()
    written_by(Write(6))
    (other,) = set(entries(tmp_path)) - {path}
    bad = {"empty": b"", "truncated": good[:-9], "one bit": good[:99] + bytes([good[99] ^ 1]) + good[100:]}
    path.write_bytes(bad.get(damage, other.read_bytes()))
    jit._loaded.clear()
    assert (written_by(Write(5)), emitted, path.read_bytes()) == (5, [5, 6, 5], good)


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("REMX_CACHE_DIR", str(tmp_path / "file" / "below"))
    assert written_by(Write(5)) == 5


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert (written_by(Write(5)), entries(tmp_path)) == (5, [])


def test_where_the_cache_lives(tmp_path, monkeypatch):
    assert cache.directory() == tmp_path / "kernels"
    monkeypatch.delenv("REMX_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.directory() == tmp_path / "remx" / "kernels"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache.directory() == tmp_path / ".cache" / "remx" / "kernels"
    monkeypatch.setattr(os.path, "expanduser", str)
    assert (cache.directory(), written_by(Write(5))) == (None, 5)


def test_readers_never_see_half_an_entry():
    versions = [bytes([i]) * 200_000 for i in range(4)]
    cache.write("key", versions[0])

    def write_and_read(code):
        cache.write("key", code)
        return cache.read("key")

    with ThreadPoolExecutor(4) as pool:
        assert all(code in versions for code in pool.map(write_and_read, versions * 20))


def test_the_disk_cache_is_bounded_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 500_000)
    cache.write("favourite", b"code")
    for i in range(300):
        cache.write(str(i), bytes(5000))
        os.utime(cache._path(str(i)), (i, i))
        if i == 0:
            os.utime(cache._path("favourite"), (0, 0))
            assert cache.read("favourite") == b"code"
    assert 300_000 < sum(path.stat().st_size for path in entries(tmp_path)) <= 500_000
    assert cache.read("favourite") == b"code"


def test_code_outlives_its_place_in_memory_while_a_launch_needs_it(monkeypatch):
    monkeypatch.setattr(jit, "MAX_LOADED", 2)
    out = torch.zeros(1, dtype=torch.int64)
    bound = Bound(Write(99), out)
    assert [written_by(Write(i)) for i in range(5)] == list(range(5))
    gc.collect()
    bound()
    assert (len(jit._loaded), out.item()) == (2, 99)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (Write(1, "nonsense"), "parsing error"),
        (
            Write(1, "ret void\n}\ndeclare void @absent()\ndefine void @f() {\ncall void @absent()"),
            "absent|material",
        ),
        (Write(1, target=NEON if host().is_x86 else AVX2), "cannot run code"),
        (Write(1, target=replace(host(), has_fma=False)), "lacks FMA"),
    ],
)
def test_a_failure_names_the_kernel_and_spares_the_others(kernel, cause):
    with pytest.raises(KernelError, match=f"(?s)kernel write: .*({cause})"):
        jit.compile_all([kernel, Write(2)])
    assert (written_by(Write(2)), emitted.count(2)) == (2, 1)
