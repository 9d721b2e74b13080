"""Export to ONNX."""

from mxnet.onnx import mx2onnx
from mxnet.onnx.mx2onnx import export_model, get_operator_support
