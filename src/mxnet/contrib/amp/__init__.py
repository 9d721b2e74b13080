"""Automatic mixed precision: products in float16 or bfloat16, and what needs range or digits in float32."""

from mxnet.contrib.amp import amp, lists, loss_scaler
from mxnet.contrib.amp.amp import *
