"""The settings of a run."""

import os
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

REMX, MXNET, PYTORCH, ONNX_RUNTIME, OPENVINO = LIBRARIES = (
    "remx", "MXNet", "PyTorch", "ONNX Runtime", "OpenVINO",
)  # fmt: skip


def usable_cores() -> int:
    """As in `remx.core.cores`, which the workers that run real MXNet cannot import."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    threads: int = field(default_factory=usable_cores)
    mxnet_python: Path = ROOT / ".venv-mxnet" / "bin" / "python"
    files: Path = ROOT / "build" / "benchmarks"
    libraries: tuple[str, ...] = LIBRARIES
    rounds: int | None = None  # None leaves it to the suite
    quick: bool = False
    scaling: bool = False

    def round_count(self, usual: int) -> int:
        return self.rounds or (1 if self.quick else usual)
