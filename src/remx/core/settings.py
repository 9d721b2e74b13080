"""Switches for the engine. Each starts from an environment variable, and may be assigned at any time."""

import os

_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def switch(variable: str, default: bool) -> bool:
    """An environment variable that holds a word such as "on" or "false", or a number. Empty is unset."""
    text = os.environ.get(variable, "").strip().lower()
    if text.isdecimal():
        return int(text) != 0
    if text and text not in _WORDS:
        raise ImportError(f"{variable} must be 1 (on) or 0 (off), not {os.environ[variable]!r}")
    return _WORDS.get(text, default)


# Off, graphs run one eager operator at a time: slower, but nothing is compiled for each new input shape.
compile = switch("REMX_COMPILE", True)
# Off, convolutions sum directly: slower, and a few times more exact.
winograd = switch("REMX_WINOGRAD", True)

# The rest concern GPUs. Off, graphs there run one eager operator at a time.
gpu_fusion = switch("MXNET_USE_FUSION", True)
# On, inference is recorded as a CUDA graph where it can be.
cuda_graphs = switch("MXNET_ENABLE_CUDA_GRAPHS", False)
# Off, every operator behaves as with `cudnn_off=True`.
cudnn = switch("REMX_CUDNN", True)
# On, cuDNN times its algorithms to choose one, so that two runs may differ in their last bits.
cudnn_autotune = switch("MXNET_CUDNN_AUTOTUNE_DEFAULT", False)
# On, float32 products and convolutions round their factors to 11 bits: quicker, and less exact.
tf32 = switch("REMX_TF32", False)
