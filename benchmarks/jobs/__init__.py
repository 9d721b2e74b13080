"""What runs inside workers. Each module imports one library, and its functions make `Job`s."""

from benchmarks.harness.options import MXNET, ONNX_RUNTIME, OPENVINO, PYTORCH, REMX

MODULES = {
    REMX: "benchmarks.jobs.gluon",
    MXNET: "benchmarks.jobs.gluon",
    PYTORCH: "benchmarks.jobs.pytorch",
    ONNX_RUNTIME: "benchmarks.jobs.onnx_runtime",
    OPENVINO: "benchmarks.jobs.open_vino",
}

# How real MXNet is made ready; the faster counts. remx gets a plain `hybridize()`.
MXNET_VARIANTS = ("static", "MKLDNN")
