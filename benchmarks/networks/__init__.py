"""The networks that are timed, and the weight and ONNX files that all libraries share."""
