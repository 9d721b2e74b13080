"""NVIDIA's run-time compiler. CUDA builds of PyTorch bring it along, and it needs no GPU."""

import ctypes
import ctypes.util
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from remx.kernels.kernel import KernelError


@dataclass(frozen=True)
class Binary:
    image: bytes
    symbols: Mapping[str, str]  # the mangled name of each export


def compile(source: str, capability: int, options: Sequence[str] = (), exports: Sequence[str] = ()) -> Binary:
    """Machine code for GPUs of `capability`, such as 80. `exports` are C++ names, such as `scale<float>`."""
    program = ctypes.c_void_p()
    _call("nvrtcCreateProgram", ctypes.byref(program), source.encode(), b"source.cu", 0, None, None)
    try:
        for name in exports:
            _call("nvrtcAddNameExpression", program, name.encode())
        flags = [*options, *(f"--include-path={folder}" for folder in _installed("*/include"))]
        if not any(flag.startswith(("-arch", "--gpu-architecture")) for flag in options):
            flags.append(f"--gpu-architecture=sm_{capability}")
        encoded = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
        if _library().nvrtcCompileProgram(program, len(flags), encoded):
            log = _read(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise KernelError(f"NVRTC cannot compile the source:\n{log}")
        # For a virtual architecture there is only PTX, which the driver finishes.
        image = _read(program, "CUBIN") or _read(program, "PTX")
        return Binary(image, {name: _mangled(program, name) for name in exports})
    finally:
        _call("nvrtcDestroyProgram", ctypes.byref(program))


def _mangled(program: ctypes.c_void_p, name: str) -> str:
    found = ctypes.c_char_p()
    _call("nvrtcGetLoweredName", program, name.encode(), ctypes.byref(found))
    return (found.value or b"").decode()


def _read(program: ctypes.c_void_p, part: str) -> bytes:
    size = ctypes.c_size_t()
    _call(f"nvrtcGet{part}Size", program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    if size.value:
        _call(f"nvrtcGet{part}", program, buffer)
    return buffer.raw


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise KernelError(f"{name} failed: {_library().nvrtcGetErrorString(status).decode()}")


def _installed(pattern: str) -> list[Path]:
    """What matches `pattern` in NVIDIA's wheels."""
    spec = importlib.util.find_spec("nvidia")
    folders = (spec and spec.submodule_search_locations) or ()
    return sorted(path for folder in folders for path in Path(folder).glob(pattern))


@cache
def _library() -> ctypes.CDLL:
    # Code from a newer NVRTC than torch's might need a newer driver than the machine has.
    major = torch.version.cuda.partition(".")[0] if torch.version.cuda else "*"
    paths = _installed(f"*/lib/libnvrtc.so.{major}")
    name = str(paths[-1]) if paths else ctypes.util.find_library("nvrtc")
    if name is None:
        raise KernelError("NVRTC is not installed; it comes with the CUDA builds of PyTorch for Linux")
    try:
        # NVRTC opens this by its bare name, which finds it only if it is loaded already.
        for builtins in paths[-1].parent.glob("libnvrtc-builtins.so.*") if paths else ():
            ctypes.CDLL(str(builtins))
        library = ctypes.CDLL(name)
    except OSError as error:
        raise KernelError(f"NVRTC cannot be loaded: {error}") from error
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library
