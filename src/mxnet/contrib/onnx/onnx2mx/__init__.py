"""From ONNX to symbols and blocks. The package `onnx` is imported only when a function is called."""

from mxnet.contrib.onnx.onnx2mx import import_model, import_onnx, import_to_gluon
