"""Ways in and out: ONNX and PyTorch. Everything here works on a `model.Model`."""
