"""Times remx beside MXNet 1.9.1, PyTorch, ONNX Runtime and OpenVINO. See `python -m benchmarks --help`."""
