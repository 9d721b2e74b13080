"""What deep learning needs beyond NumPy, for `mx.np` arrays: `mx.npx`."""

from mxnet.context import Context, cpu, cpu_pinned, current_context, gpu, gpu_memory_info, num_gpus
from mxnet.device import Device, current_device
from mxnet.ndarray.utils import waitall
from mxnet.numpy_extension import image, random, utils
from mxnet.numpy_extension._op import *

# isort: split
from mxnet.numpy_extension._control_flow import cond, foreach, while_loop  # type: ignore[assignment]
from mxnet.numpy_extension._exchange import from_dlpack, from_numpy, to_dlpack_for_read, to_dlpack_for_write
from mxnet.numpy_extension.random import seed
from mxnet.numpy_extension.utils import load, save, savez
from mxnet.util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    reset_np,
    set_np,
    set_np_default_dtype,
    use_np,
)
from remx.core import api as _api

if _api.NPX_SIGNATURES_2:
    from mxnet.numpy_extension._layers import *  # type: ignore[assignment]
