"""Which operators mixed precision runs in which dtype."""

from mxnet.contrib.amp.lists import symbol_bf16, symbol_fp16
