"""The operators by the dtype that they get when the target is bfloat16."""

from mxnet.contrib.amp import _policy
from remx.core import dtypes

BF16_FUNCS, BF16_FP32_FUNCS, FP32_FUNCS, WIDEST_TYPE_CASTS = _policy.default_lists(dtypes.bfloat16)
CONDITIONAL_FP32_FUNCS = list(_policy.CONDITIONAL)
LOSS_OUTPUT_FUNCTIONS = list(_policy.LOSS_OUTPUTS)
# For each input, its name if it stays float32.
BF16_USE_FP32_PARAMS = {
    name: ["", "gamma", "beta", "moving_mean", "moving_var"] for name in ("BatchNorm", "BatchNormWithReLU")
}
