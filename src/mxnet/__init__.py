"""Apache MXNet's API, at its module paths, on the remx engine."""

from mxnet import _installation

# isort: split
from mxnet import (
    _startup,
    attribute,
    autograd,
    base,
    callback,
    context,
    contrib,
    device,
    error,
    executor,
    executor_manager,
    gluon,
    image,
    initializer,
    io,
    kvstore,
    lr_scheduler,
    metric,
    model,
    module,
    monitor,
    name,
    ndarray,
    numpy,
    numpy_extension,
    numpy_op_fallback,
    operator,
    optimizer,
    random,
    recordio,
    registry,
    rnn,
    runtime,
    symbol,
    test_utils,
    util,
)
from mxnet import image as img
from mxnet import initializer as init
from mxnet import kvstore as kv
from mxnet import module as mod
from mxnet import monitor as mon
from mxnet import ndarray as nd
from mxnet import numpy as np
from mxnet import numpy_extension as npx
from mxnet import random as rnd
from mxnet import symbol as sym
from mxnet._lazy import submodules as _submodules
from mxnet.attribute import AttrScope
from mxnet.base import MXNetError, __version__
from mxnet.context import Context, cpu, cpu_pinned, current_context, gpu
from mxnet.device import Device, current_device
from mxnet.symbol.numpy import _symbol as np_symbol
from mxnet.util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)

__getattr__ = _submodules(
    __name__,
    "amp",
    "engine",
    "libinfo",
    "library",
    "log",
    "misc",
    "notebook",
    "numpy_dispatch_protocol",
    "numpy_op_signature",
    "onnx",
    "profiler",
    "rtc",
    "symbol_doc",
    "visualization",
    viz="visualization",
)
