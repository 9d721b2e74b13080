"""Switches for the engine. Each starts from an environment variable, and may be assigned at any time."""

import os


def _enabled(variable: str, default: str = "1") -> bool:
    return os.environ.get(variable, default).strip().lower() not in ("0", "false", "off", "no")


# Off, graphs run one eager operator at a time: slower, but nothing is compiled for each new input shape.
compile = _enabled("REMX_COMPILE")
# Off, convolutions sum directly: slower, and a few times more exact.
winograd = _enabled("REMX_WINOGRAD")

# The rest concern GPUs. Off, graphs there run one eager operator at a time.
gpu_fusion = _enabled("MXNET_USE_FUSION")
# On, inference is recorded as a CUDA graph where it can be.
cuda_graphs = _enabled("MXNET_ENABLE_CUDA_GRAPHS", "0")
# Off, every operator behaves as with `cudnn_off=True`.
cudnn = _enabled("REMX_CUDNN")
# On, cuDNN times its algorithms to choose one, so that two runs may differ in their last bits.
cudnn_autotune = _enabled("MXNET_CUDNN_AUTOTUNE_DEFAULT", "0")
# On, float32 products and convolutions round their factors to 11 bits: quicker, and less exact.
tf32 = _enabled("REMX_TF32", "0")
