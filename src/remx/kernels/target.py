"""What a kernel needs to know about the processor that it is generated for."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import functools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from llvmlite import binding as llvm


@dataclass(frozen=True)
class Target:
    """A processor. `triple`, `cpu` and `features` go to LLVM; the rest guides blocking."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int
    has_fma: bool = True
    has_f16c: bool = True
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10

    @property
    def lanes(self) -> int:
        """How many float32 values one vector holds."""
        return self.vector_bytes // 4

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @functools.cached_property
    def enabled(self) -> frozenset[str]:
        """The names of the features that are switched on."""
        return frozenset(name[1:] for name in self.features.split(",") if name.startswith("+"))

    def runs_here(self) -> bool:
        """Whether this process can execute code compiled for the target."""
        return self.triple == host().triple and self.enabled <= host().enabled


def _triple(architecture: str) -> str:
    own = llvm.get_process_triple()
    return own if own.startswith(architecture) else f"{architecture}-unknown-linux-gnu"


_AVX2 = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
_AVX512 = f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"

AVX2 = Target(_triple("x86_64"), "x86-64-v3", _AVX2, 32, 16)
AVX512 = Target(_triple("x86_64"), "x86-64-v4", _AVX512, 64, 32, l2_bytes=1 << 20)
NEON = Target(_triple("aarch64"), "generic", "+neon", 16, 32, l1_bytes=64 << 10, l2_bytes=1 << 20)


@functools.cache
def host() -> Target:
    """The processor that this process runs on."""
    triple = llvm.get_process_triple()
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:
        features = llvm.FeatureMap()
    if features.get("amx-tile") and not _is_granted_tiles():
        features.update({name: False for name in features if name.startswith("amx")})
    if triple.startswith(("aarch64", "arm64")):
        width, registers, fma, f16c = 16, 32, True, True
    else:
        wide = all(features.get(name) for name in AVX512.enabled)
        width, registers = (64, 32) if wide else (32 if features.get("avx") else 16, 16)
        fma, f16c = bool(features.get("fma")), bool(features.get("f16c"))
    target = Target(triple, llvm.get_host_cpu_name(), features.flatten(), width, registers, fma, f16c)
    sizes = _cache_sizes()
    return replace(target, l1_bytes=sizes.get(1, target.l1_bytes), l2_bytes=sizes.get(2, target.l2_bytes))


_chosen: contextvars.ContextVar[Target | None] = contextvars.ContextVar("target", default=None)


def current() -> Target:
    """What a kernel is for unless it says otherwise: the host, outside `compiling_for`."""
    return _chosen.get() or host()


@contextlib.contextmanager
def compiling_for(target: Target) -> Iterator[None]:
    """Build whole graphs for another processor, whose code this one can run."""
    token = _chosen.set(target)
    try:
        yield
    finally:
        _chosen.reset(token)


def emulated(other: Target) -> Target:
    """The host's instructions with the vector width, register count and caches of `other`.

    LLVM splits vectors that are too wide, so the blocking for any processor can be checked here.
    """
    own = host()
    return replace(other, triple=own.triple, cpu=own.cpu, features=own.features)


def _is_granted_tiles() -> bool:
    """Ask Linux for AMX's registers. It grants them to all threads, and to forked children."""
    arch_prctl, request, tile_data = map(ctypes.c_long, (158, 0x1023, 18))
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(arch_prctl, request, tile_data) == 0


def _cache_sizes() -> dict[int, int]:
    """Bytes of data cache by level, where the system tells."""
    sizes = {}
    for entry in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            kind, level, size = ((entry / name).read_text().strip() for name in ("type", "level", "size"))
            count = int(size[:-1]) << {"K": 10, "M": 20}[size[-1]]
            if kind != "Instruction" and count > 0:
                sizes[int(level)] = count
        except (OSError, ValueError, LookupError):
            continue
    return sizes
