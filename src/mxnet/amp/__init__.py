"""`mxnet.contrib.amp`, where MXNet 2.0 has it."""

import sys

from mxnet.contrib.amp import amp, lists, loss_scaler
from mxnet.contrib.amp.amp import *

sys.modules.update(
    (f"{__name__}{module.__name__.removeprefix('mxnet.contrib.amp')}", module)
    for module in (amp, lists, lists.symbol_bf16, lists.symbol_fp16, loss_scaler)
)
