"""Import from ONNX, and the older name of export."""

from mxnet.contrib.onnx import onnx2mx
from mxnet.contrib.onnx.onnx2mx.import_model import get_model_metadata, import_model
from mxnet.contrib.onnx.onnx2mx.import_to_gluon import import_to_gluon
from mxnet.onnx import export_model

export_model_, get_model_metadata_ = export_model, get_model_metadata
import_model_, import_to_gluon_ = import_model, import_to_gluon
