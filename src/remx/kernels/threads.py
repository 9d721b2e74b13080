"""The native driver that runs a table of kernel calls on torch's own OpenMP threads.

A second pool would fight torch's for the cores, so the driver enters the OpenMP runtime that torch loaded.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from remx.kernels import jit
from remx.kernels.builder import ENTRY_POINT
from remx.kernels.target import host

# A few microseconds. After that the thread we wait for has probably lost its core, and ours may be the one.
_SPINS = 200

# All words have 64 bits.
#   request: table, scratch, threads, then the base address of each slot
#   table:   the six addresses of `Runtime.functions`, then the calls, then 0
#   call:    function, flags, length in words, then a slot and a byte offset for each argument
#   team:    barrier function, request; at byte 64 the arrivals, at byte 128 the round
SHARED, WAIT = 1, 2  # Flags: every thread takes part in the call; a barrier comes before it.

_DRIVER = """
define private ptr @word(ptr %base, i64 %index) {
  %at = getelementptr i64, ptr %base, i64 %index
  %word = load ptr, ptr %at
  ret ptr %word
}

define private ptr @runtime(ptr %team, i64 %index) {
  %request = call ptr @word(ptr %team, i64 1)
  %table = load ptr, ptr %request
  %function = call ptr @word(ptr %table, i64 %index)
  ret ptr %function
}

define private void @barrier(ptr %team, i64 %threads) nounwind {
entry:
  %arrivals = getelementptr i8, ptr %team, i64 64
  %rounds = getelementptr i8, ptr %team, i64 128
  %round = load atomic i64, ptr %rounds acquire, align 8
  %before = atomicrmw add ptr %arrivals, i64 1 acq_rel
  %arrived = add i64 %before, 1
  %last = icmp eq i64 %arrived, %threads
  br i1 %last, label %release, label %wait
release:
  store atomic i64 0, ptr %arrivals monotonic, align 8
  %following = add i64 %round, 1
  store atomic i64 %following, ptr %rounds release, align 8
  ret void
wait:
  %spins = phi i64 [0, %entry], [%more, %spin], [%spins, %yield]
  %now = load atomic i64, ptr %rounds acquire, align 8
  %same = icmp eq i64 %now, %round
  br i1 %same, label %idle, label %done
idle:
  %patient = icmp ult i64 %spins, SPINS
  br i1 %patient, label %spin, label %yield
spin:
  %more = add i64 %spins, 1
  call void PAUSE
  br label %wait
yield:
  %give_way = call ptr @runtime(ptr %team, i64 4)
  call i32 %give_way()
  br label %wait
done:
  ret void
}

define private void @walk(ptr %team, i64 %thread, i64 %threads) nounwind {
entry:
  %request = call ptr @word(ptr %team, i64 1)
  %table = load ptr, ptr %request
  %scratch = call ptr @word(ptr %request, i64 1)
  %addresses = getelementptr i64, ptr %request, i64 3
  %first = getelementptr i64, ptr %table, i64 6
  %several = icmp ugt i64 %threads, 1
  %leader = icmp eq i64 %thread, 0
  br label %next
next:
  %call = phi ptr [%first, %entry], [%following, %advance]
  %function = load ptr, ptr %call
  %end = icmp eq ptr %function, null
  br i1 %end, label %done, label %decode
decode:
  %flags.at = getelementptr i64, ptr %call, i64 1
  %flags = load i64, ptr %flags.at
  %shared = trunc i64 %flags to i1
  %waits = icmp uge i64 %flags, 2
  %meet = and i1 %waits, %several
  br i1 %meet, label %wait, label %choose
wait:
  call void @barrier(ptr %team, i64 %threads)
  br label %choose
choose:
  %mine = or i1 %shared, %leader
  br i1 %mine, label %run, label %advance
run:
  %operands = getelementptr i64, ptr %call, i64 3
  %count = select i1 %shared, i64 %threads, i64 1
  call void %function(ptr %addresses, ptr %operands, i64 %thread, i64 %count, ptr %scratch, ptr %team)
  br label %advance
advance:
  %length.at = getelementptr i64, ptr %call, i64 2
  %length = load i64, ptr %length.at
  %following = getelementptr i64, ptr %call, i64 %length
  br label %next
done:
  ret void
}

define private void @member(ptr %team) nounwind {
  %which = call ptr @runtime(ptr %team, i64 2)
  %how_many = call ptr @runtime(ptr %team, i64 3)
  %thread.32 = call i32 %which()
  %threads.32 = call i32 %how_many()
  %thread = zext i32 %thread.32 to i64
  %threads = zext i32 %threads.32 to i64
  call void @walk(ptr %team, i64 %thread, i64 %threads)
  ret void
}

define void @ENTRY_POINT(ptr %request) nounwind {
entry:
  %team = alloca [24 x i64], align 64
  store [24 x i64] zeroinitializer, ptr %team
  store ptr @barrier, ptr %team
  %request.at = getelementptr i64, ptr %team, i64 1
  store ptr %request, ptr %request.at
  %threads.at = getelementptr i64, ptr %request, i64 2
  %threads = load i64, ptr %threads.at
  %alone = icmp ule i64 %threads, 1
  br i1 %alone, label %serial, label %parallel
serial:
  call void @walk(ptr %team, i64 0, i64 1)
  ret void
parallel:
  %wanted = trunc i64 %threads to i32
  %fork = call ptr @runtime(ptr %team, i64 0)
  FORK
  ret void
}
"""

_GNU_FORK = "call void %fork(ptr @member, ptr %team, i32 %wanted, i32 0)"

_INTEL_FORK = """
  %limit = call ptr @runtime(ptr %team, i64 1)
  %most = call ptr @runtime(ptr %team, i64 5)
  %usual = call i32 %most()
  call void %limit(i32 %wanted)
  call void (ptr, i32, ptr, ...) %fork(ptr @location, i32 1, ptr @task, ptr %team)
  call void %limit(i32 %usual)
"""

_INTEL_TASK = r"""
@source = private constant [23 x i8] c";unknown;unknown;0;0;;\00"
@location = private global {i32, i32, i32, i32, ptr} {i32 0, i32 2, i32 0, i32 22, ptr @source}

define private void @task(ptr %global_id, ptr %bound_id, ptr %team) nounwind {
  call void @member(ptr %team)
  ret void
}
"""

_QUERIES = ("omp_set_num_threads", "omp_get_thread_num", "omp_get_num_threads")


@dataclass(frozen=True)
class Runtime:
    """The driver, and the functions that it calls."""

    drive: Callable[[bytes], None]
    # Fork, the three of `_QUERIES`, yield, and omp_get_max_threads. All are 0 without OpenMP.
    functions: tuple[int, ...]
    code: jit.Compiled

    @property
    def is_parallel(self) -> bool:
        return self.functions[0] != 0


@functools.cache
def runtime() -> Runtime:
    """The driver for the OpenMP runtime that torch uses, or for one thread if there is none."""
    for library in _torch_libraries():
        for fork in ("GOMP_parallel", "__kmpc_fork_call"):
            if hasattr(library, fork):
                return runtime_for(library, fork)
    return runtime_for(None, "")


def runtime_for(library: ctypes.CDLL | None, fork: str) -> Runtime:
    """The driver that starts threads through the function `fork` of `library`."""
    functions: tuple[int, ...] = (0,) * 6
    if library is not None:
        if sys.platform == "win32":
            give_way = ctypes.CDLL("kernel32").SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        found = [*(library[name] for name in (fork, *_QUERIES)), give_way, library["omp_get_max_threads"]]
        functions = tuple(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in found)
    intel = fork == "__kmpc_fork_call"
    if host().is_x86:
        pause, ir = "@llvm.x86.sse2.pause()", "declare void @llvm.x86.sse2.pause()"
    else:
        pause, ir = "@llvm.aarch64.isb(i32 15)", "declare void @llvm.aarch64.isb(i32)"
    ir += _DRIVER + (_INTEL_TASK if intel else "")
    blanks = {"ENTRY_POINT": ENTRY_POINT, "SPINS": _SPINS, "PAUSE": pause}
    for blank, text in {**blanks, "FORK": _INTEL_FORK if intel else _GNU_FORK}.items():
        ir = ir.replace(blank, str(text))
    code = jit.compile_module("driver", ir)
    return Runtime(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(code.address), functions, code)


def _torch_libraries() -> list[ctypes.CDLL]:
    """Handles that resolve symbols as torch does. Nothing is loaded that was not loaded already."""
    if not torch.backends.openmp.is_available():
        return []
    folder = Path(torch.__file__).parent / "lib"
    libraries = []
    # Windows does not search a library's dependencies, so there the runtime is named itself.
    for name in ("libtorch_cpu.so", "libtorch_cpu.dylib", "libiomp5md.dll"):
        try:
            libraries.append(ctypes.CDLL(str(folder / name), getattr(os, "RTLD_NOLOAD", 0)))
        except OSError:
            continue
    return libraries
