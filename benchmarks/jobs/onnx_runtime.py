"""Jobs in ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from benchmarks.harness.job import Job
from benchmarks.harness.options import ONNX_RUNTIME
from benchmarks.networks import files

# Its Linux wheels report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # type: ignore[import-untyped]

onnxruntime.disable_telemetry_events()


def versions() -> dict[str, str]:
    return {ONNX_RUNTIME: onnxruntime.__version__}


def inference(folder: Path, graph: str, threads: int) -> Job:
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / f"{graph}.onnx", settings, ["CPUExecutionProvider"])
    feed = {"data": np.load(folder / files.INPUT)}
    return Job(lambda: session.run(None, feed), list)
