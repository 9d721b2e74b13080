"""One reader per ONNX operator, for every version of it. Importing this package registers them."""

from remx.interop.onnx.readers import control, detection, index, layers, maths, recurrent, shape  # noqa: F401
