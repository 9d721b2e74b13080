"""The layers whose `npx` names, order or defaults MXNet 2.0 changed. `REMX_API=2` exports these."""

from typing import Any

from mxnet.numpy._dispatch import Tensor
from mxnet.numpy_extension import _op

__all__ = [
    "activation", "batch_dot", "batch_norm", "convolution", "deconvolution", "fully_connected", "group_norm",
    "log_softmax", "one_hot", "pick", "pooling", "rnn",
]  # fmt: skip


def _keywords(arguments: dict[str, Any], *besides: str) -> dict[str, Any]:
    """A function's `locals()` as keywords, with those that it gathered in `kwargs`."""
    named = {key: value for key, value in arguments.items() if key not in ("kwargs", *besides)}
    return named | arguments.get("kwargs", {})


def activation(data: Tensor, act_type: str = "relu", **kwargs: Any) -> Tensor:
    """relu, sigmoid, softrelu, softsign, tanh, log_sigmoid or mish of each element."""
    return _op.activation(**_keywords(locals()))


def batch_dot(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False, forward_stype: str = "default"
) -> Tensor:
    """The product of each pair of matrices in the last two axes."""
    return _op.batch_dot(a, b, **_keywords(locals(), "a", "b"))


def batch_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, running_mean: Tensor, running_var: Tensor, eps: float = 1e-3,
    momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False,
    output_mean_var: bool = False, axis: int = 1, cudnn_off: bool = False,
    min_calib_range: float | None = None, max_calib_range: float | None = None, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """Each channel normalized by the running statistics, or in training by the batch, which updates them."""
    rest = _keywords(locals(), "x", "running_mean", "running_var")
    return _op.batch_norm(x, moving_mean=running_mean, moving_var=running_var, **rest)


def convolution(
    data: Tensor = None, weight: Tensor = None, bias: Tensor = None, kernel: Any = None, stride: Any = None,
    dilate: Any = None, pad: Any = None, num_filter: int = 1, num_group: int = 1, workspace: int = 1024,
    no_bias: bool = False, cudnn_tune: str | None = None, cudnn_off: bool = False, layout: str | None = None,
    **kwargs: Any,
) -> Tensor:  # fmt: skip
    """Convolution over one to three axes. With `no_bias`, `bias` is ignored."""
    bias = None if no_bias else bias
    return _op.convolution(**_keywords(locals()))


def deconvolution(
    data: Tensor = None, weight: Tensor = None, bias: Tensor = None, kernel: Any = None, stride: Any = None,
    dilate: Any = None, pad: Any = None, adj: Any = None, target_shape: Any = None, num_filter: int = 1,
    num_group: int = 1, workspace: int = 1024, no_bias: bool = False, cudnn_tune: str | None = None,
    cudnn_off: bool = False, layout: str | None = None, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """The transpose of `convolution`. With `no_bias`, `bias` is ignored."""
    bias = None if no_bias else bias
    return _op.deconvolution(**_keywords(locals()))


def fully_connected(
    x: Tensor, weight: Tensor, bias: Tensor = None, num_hidden: int | None = None, no_bias: bool = True,
    flatten: bool = True, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """x @ weight.T. `bias` is added only with `no_bias=False`."""
    bias = None if no_bias else bias
    return _op.fully_connected(x, **_keywords(locals(), "x"))


def group_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, num_groups: int = 1, eps: float = 1e-3,
    output_mean_var: bool = False, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """Each sample normalized within `num_groups` runs of neighbouring channels."""
    return _op.group_norm(**_keywords(locals()))


def log_softmax(
    data: Tensor, axis: int = -1, length: Tensor = None, temperature: float | None = None,
    use_length: bool = False, dtype: Any = None, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """The logarithm of `softmax`. To leave elements out, use `masked_log_softmax`."""
    if length is not None:
        raise NotImplementedError("log_softmax: length is not supported; use masked_log_softmax")
    return _op.log_softmax(**_keywords(locals(), "length"))


def one_hot(
    data: Tensor, depth: int | None = None, on_value: float = 1.0, off_value: float = 0.0,
    dtype: Any = "float32", **kwargs: Any,
) -> Tensor:  # fmt: skip
    """A new last axis of size `depth`, with `on_value` at each index in `data`."""
    return _op.one_hot(data, **_keywords(locals(), "data"))


def pick(
    data: Tensor,
    index: Tensor,
    axis: int | None = -1,
    mode: str = "clip",
    keepdims: bool = False,
    **kwargs: Any,
) -> Tensor:
    """From each row along `axis`, the element that `index` names."""
    return _op.pick(**_keywords(locals()))


def pooling(
    data: Tensor = None, kernel: Any = None, stride: Any = None, pad: Any = None, pool_type: str = "max",
    pooling_convention: str = "valid", global_pool: bool = False, cudnn_off: bool = False,
    p_value: int | None = None, count_include_pad: bool | None = None, layout: str | None = None,
    **kwargs: Any,
) -> Tensor:  # fmt: skip
    """The maximum, average, sum or Lp norm of each window."""
    return _op.pooling(**_keywords(locals()))


def rnn(
    data: Tensor = None, parameters: Tensor = None, state: Tensor = None, state_cell: Tensor = None,
    sequence_length: Tensor = None, mode: str | None = None, state_size: int | None = None,
    num_layers: int | None = None, bidirectional: bool = False, state_outputs: bool = False, p: float = 0.0,
    use_sequence_length: bool = False, projection_size: int | None = None,
    lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool | None = None, **kwargs: Any,
) -> Tensor:  # fmt: skip
    """Stacked recurrent layers over (time, batch, features), with all weights in the vector `parameters`."""
    return _op.rnn(**_keywords(locals()))
