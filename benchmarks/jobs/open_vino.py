"""Jobs in OpenVINO."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.harness.job import Job
from benchmarks.harness.options import OPENVINO
from benchmarks.networks import files

# Importing OpenVINO reports to Intel if its telemetry package can be imported. With this it cannot.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # type: ignore[import-untyped]  # noqa: E402


def versions() -> dict[str, str]:
    return {OPENVINO: openvino.__version__.partition("-")[0]}


def inference(folder: Path, graph: str, threads: int) -> Job:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # it would take bfloat16 where the processor has it
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(folder / f"{graph}.onnx", "CPU", settings).create_infer_request()
    feed = [np.load(folder / files.INPUT)]
    return Job(
        lambda: request.infer(feed, share_inputs=True, share_outputs=True),
        lambda outputs: list(outputs.to_tuple()),
    )
