"""From a kernel's description to machine code in this process."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm
from llvmlite.binding import ffi

from remx.core.cores import usable_cores
from remx.kernels import cache
from remx.kernels.builder import ENTRY_POINT
from remx.kernels.kernel import Kernel, KernelError
from remx.kernels.target import Target, host

# Each loaded kernel takes a few memory mappings, and Linux allows a process 65,530.
MAX_LOADED = 2048


@dataclass(frozen=True)
class Compiled:
    """Machine code. `address` is valid for as long as this object lives."""

    address: int
    library: object


def _digest(paths: Iterable[Path]) -> str:
    try:
        return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()
    except OSError:
        # Without the source there is no telling which entries are current.
        return os.urandom(16).hex()


def _source_digest() -> str:
    """A digest of the code that generates kernels, so that no entry on disk outlives a change to it."""
    package = Path(__file__).parent
    return _digest({Path(__file__), *package.rglob("*.py"), *package.with_name("scalar").glob("*.py")})


@functools.cache
def _module_digest(module: str) -> str:
    """The same for the module that defines a kernel, which may be outside this package."""
    return _digest([Path(getattr(sys.modules.get(module), "__file__", None) or "")])


_SOURCE_AT_IMPORT = _source_digest()

_loaded: OrderedDict[str, Compiled] = OrderedDict()
_library_numbers = itertools.count()
_linking = threading.Lock()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compilation would inherit LLVM's locks, held by no one.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def compile_kernel(kernel: Kernel) -> Compiled:
    """`kernel`, ready to run: from memory, else from disk, else compiled now. Raises `KernelError`."""
    return compile_all([kernel])[0]


def compile_all(kernels: Iterable[Kernel]) -> list[Compiled]:
    """`compile_kernel` for each of `kernels`, on all cores. If one fails, the others are still kept."""
    kernels = list(kernels)
    with _lock:
        missing = {kernel.description: kernel for kernel in kernels if kernel.description not in _loaded}
        failures = [error for error in _map(_provide, list(missing.values())) if error]
        if failures:
            raise failures[0]
        for kernel in kernels:
            _loaded.move_to_end(kernel.description)
        compiled = [_loaded[kernel.description] for kernel in kernels]
        while len(_loaded) > MAX_LOADED:
            _loaded.popitem(last=False)
        return compiled


def compile_module(name: str, ir: str) -> Compiled:
    """Load the entry point of `ir`, a complete module for the host."""
    with _lock, _reporting(name):
        return _load(_cached(f"{host()} {ir}", lambda: _generate(ir, host())))


def to_object(kernel: Kernel) -> bytes:
    """`kernel` as an object file for its target, which may be another processor."""
    with _reporting(kernel.name):
        if not (kernel.target.has_fma and kernel.target.has_f16c):
            raise KernelError("the processor lacks FMA or F16C instructions")
        return _generate(kernel.to_ir(), kernel.target)


def to_assembly(kernel: Kernel) -> str:
    """`kernel` as assembly text, for reading."""
    with _reporting(kernel.name), _optimized(kernel.to_ir(), kernel.target) as (machine, module):
        return str(machine.emit_assembly(module))


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, KernelError) and error.__cause__ is not None:
            raise
        raise KernelError(f"cannot build the kernel {name}: {error}") from error


def _map(function: Callable[[Kernel], Any], kernels: list[Kernel]) -> list[Any]:
    workers = min(len(kernels), usable_cores(), 8)
    if workers > 1:
        try:
            with ThreadPoolExecutor(workers) as pool:
                return list(pool.map(function, kernels))
        except RuntimeError:
            pass  # No thread can start at interpreter exit, or past the process's limit.
    return [function(kernel) for kernel in kernels]


def _provide(kernel: Kernel) -> KernelError | None:
    try:
        with _reporting(kernel.name):
            if not kernel.target.runs_here():
                raise KernelError(f"this processor cannot run code for {kernel.target.cpu}")
            key = f"{_module_digest(type(kernel).__module__)} {kernel.description}"
            _loaded[kernel.description] = _load(_cached(key, lambda: to_object(kernel)))
    except KernelError as error:
        return error
    return None


def _cached(key: str, generate: Callable[[], bytes]) -> bytes:
    key = f"{llvmlite.__version__} {llvm.llvm_version_info} {_SOURCE_AT_IMPORT} {key}"
    code = cache.read(key)
    if code is None:
        code = generate()
        # After an upgrade under a running process, its modules may be any mix of old and new.
        if _source_digest() == _SOURCE_AT_IMPORT:
            cache.write(key, code)
    return code


@functools.cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def _session() -> Any:
    _initialize()
    llvm.check_jit_execution()
    return llvm.create_lljit_compiler()


@contextmanager
def _optimized(ir: str, target: Target) -> Iterator[tuple[Any, Any]]:
    _initialize()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, reloc="pic", codemodel="small"
    )
    # A context of its own lets each module be compiled on its own thread.
    with machine, llvm.create_context() as context, llvm.parse_assembly(ir, context) as module:
        module.triple = target.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        # Kernels arrive vectorized, unrolled and with common subexpressions shared. All that is left to do
        # before code generation is to put variables in registers.
        with (
            llvm.create_pipeline_tuning_options(speed_level=1) as options,
            llvm.create_pass_builder(machine, options) as pass_builder,
            llvm.create_new_module_pass_manager() as passes,
        ):
            passes.add_sroa_pass()
            passes.add_sccp_pass()
            passes.add_simplify_cfg_pass()
            passes.add_aggressive_dce_pass()
            passes.run(module, pass_builder)
        yield machine, module


def _generate(ir: str, target: Target) -> bytes:
    with _optimized(ir, target) as (machine, module):
        # llvmlite holds one lock around every call. Code generation, which is most of the time, touches only
        # its own context and target machine, so it can do without.
        emit = getattr(ffi.lib.LLVMPY_TargetMachineEmitToMemory, "_cfn", None)
        if emit is None:
            return bytes(machine.emit_object(module))
        with ffi.OutputString() as message:
            buffer = emit(machine, module, 1, message)
            if not buffer:
                raise KernelError(str(message))
        try:
            return ctypes.string_at(
                ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
            )
        finally:
            ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


def _load(code: bytes) -> Compiled:
    parts = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(ENTRY_POINT)
    with _linking:
        library = parts.link(_session(), f"remx{next(_library_numbers)}")
    return Compiled(library[ENTRY_POINT], library)
