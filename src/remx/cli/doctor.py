"""`remx doctor`: what is installed, what it runs on, and how to repair it. It never imports `mxnet`."""

import argparse
import importlib
import json
import platform
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import remx
from remx.core import installation
from remx.core.cores import usable_cores
from remx.kernels import cache

_DEPENDENCIES = ("torch", "numpy", "llvmlite", "scipy", "PIL")
# Those that decide which kernels are generated, and whether int8 and bfloat16 are fast.
_FEATURES = (
    "avx2",
    "fma",
    "f16c",
    "avx512f",
    "avx512vnni",
    "avxvnni",
    "avx512bf16",
    "amx-int8",
    "neon",
    "dotprod",
)


@dataclass(frozen=True)
class Finding:
    """A problem stops remx from working. A warning makes it slower than it could be."""

    summary: str
    facts: dict[str, Any] = field(default_factory=dict)
    status: Literal["ok", "warning", "problem"] = "ok"
    repair: list[str] = field(default_factory=list)


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "doctor",
        help="check the installation, and say how to repair it",
        description="Report versions, the processor, GPUs, the kernel cache, and any files of Apache MXNet "
        "that are mixed with remx's. The exit status is 1 if there is a problem; a warning leaves it 0.",
        epilog="example: remx doctor --json",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(run=run)


def _versions() -> Finding:
    versions, failures = {"remx": remx.__version__, "python": platform.python_version()}, []
    for name in _DEPENDENCIES:
        try:
            versions[name] = str(importlib.import_module(name).__version__)
        except Exception as error:  # a broken extension module can raise anything
            failures.append(f"{name} does not import: {error}")
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return Finding("; ".join([listed, *failures]), versions, "problem" if failures else "ok")


def _processor() -> Finding:
    from remx.kernels import target

    host, cores = target.host(), usable_cores()
    features = [name for name in _FEATURES if name in host.enabled]
    return Finding(
        f"{host.cpu}, {cores} cores, {host.vector_bytes * 8}-bit vectors: {' '.join(features)}",
        {"name": host.cpu, "triple": host.triple, "cores": cores, "features": features},
    )


def _gpus() -> Finding:
    import torch

    names = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    facts = {"devices": names, "cuda": torch.version.cuda}
    if names:
        return Finding(f"{', '.join(names)}, with CUDA {torch.version.cuda}", facts)
    if shutil.which("nvidia-smi"):
        cause = (
            f"cannot use it with CUDA {torch.version.cuda}"
            if torch.version.cuda
            else "was built without CUDA"
        )
        return Finding(f"an NVIDIA driver is installed, but torch {cause}", facts, "warning")
    return Finding("none", facts)


def _kernel_cache() -> Finding:
    advice = "so every process compiles anew; set REMX_CACHE_DIR to a writable folder"
    if (folder := cache.directory()) is None:
        return Finding(f"there is no home folder, {advice}", {"folder": None}, "warning")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        sizes = [entry.stat().st_size for entry in folder.glob("*/*.kernel")]
    except OSError as error:
        return Finding(f"cannot use {folder}: {error.strerror}, {advice}", {"folder": str(folder)}, "warning")
    return Finding(
        f"{folder}, {len(sizes)} kernels, {sum(sizes) / 2**20:.1f} of {cache.MAX_BYTES >> 20} MiB",
        {"folder": str(folder), "kernels": len(sizes), "bytes": sum(sizes)},
    )


def _package() -> Finding:
    folder = installation.package_folder()
    facts = {"folder": folder and str(folder), "other_distributions": installation.rivals()}
    if diagnosis := installation.diagnose(folder):
        return Finding(diagnosis[0], facts, "problem", diagnosis[1])
    return Finding(f"{folder} is remx's", facts)


def _attempt(examine: Callable[[], Finding]) -> Finding:
    try:
        return examine()
    except Exception as error:  # the other findings are needed most when one cannot be had
        return Finding(f"cannot be examined: {type(error).__name__}: {error}", status="problem")


def run(options: argparse.Namespace) -> int:
    examinations = {
        "versions": _versions,
        "cpu": _processor,
        "gpus": _gpus,
        "cache": _kernel_cache,
        "mxnet": _package,
    }
    findings = {name: _attempt(examine) for name, examine in examinations.items()}
    sound = all(finding.status != "problem" for finding in findings.values())
    if options.json:
        print(
            json.dumps(
                {"ok": sound} | {name: asdict(finding) for name, finding in findings.items()}, indent=2
            )
        )
    else:
        for name, finding in findings.items():
            print(f"{finding.status:8} {name:9} {finding.summary}")
            if finding.repair:
                print("To repair that, run:", *finding.repair, sep="\n    ")
    return int(not sound)
