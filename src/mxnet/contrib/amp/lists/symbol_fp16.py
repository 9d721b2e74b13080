"""The operators by the dtype that they get when the target is float16."""

from mxnet.contrib.amp import _policy
from remx.core import dtypes

FP16_FUNCS, FP16_FP32_FUNCS, FP32_FUNCS, WIDEST_TYPE_CASTS = _policy.default_lists(dtypes.float16)
CONDITIONAL_FP32_FUNCS = list(_policy.CONDITIONAL)
LOSS_OUTPUT_FUNCTIONS = list(_policy.LOSS_OUTPUTS)
