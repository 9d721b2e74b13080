"""Apache MXNet's API, at its module paths, on the remx engine."""

import typing as _typing

from mxnet import _installation

# isort: split
from mxnet import (
    _startup,
    attribute,
    autograd,
    base,
    context,
    device,
    error,
    executor,
    gluon,
    initializer,
    kvstore,
    lr_scheduler,
    metric,
    name,
    ndarray,
    numpy,
    numpy_extension,
    numpy_op_fallback,
    operator,
    optimizer,
    random,
    registry,
    runtime,
    symbol,
    util,
)
from mxnet import initializer as init
from mxnet import kvstore as kv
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

if _typing.TYPE_CHECKING:  # so that editors know them
    from mxnet import (
        callback,
        contrib,
        executor_manager,
        image,
        io,
        model,
        module,
        monitor,
        recordio,
        rnn,
        test_utils,
    )
    from mxnet import image as img
    from mxnet import module as mod
    from mxnet import monitor as mon

__getattr__, __dir__ = _submodules(
    __name__,
    "amp",
    "callback",
    "contrib",
    "dlpack",
    "engine",
    "executor_manager",
    "image",
    "io",
    "libinfo",
    "library",
    "log",
    "misc",
    "model",
    "module",
    "monitor",
    "notebook",
    "numpy_dispatch_protocol",
    "numpy_op_signature",
    "onnx",
    "profiler",
    "recordio",
    "rnn",
    "rtc",
    "symbol_doc",
    "test_utils",
    "visualization",
    img="image",
    mod="module",
    mon="monitor",
    viz="visualization",
)
