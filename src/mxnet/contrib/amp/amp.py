"""Training in mixed precision.

>>> amp.init()
>>> trainer = gluon.Trainer(net.collect_params(), "sgd")
>>> amp.init_trainer(trainer)
>>> with autograd.record(), amp.scale_loss(loss_function(net(data), label), trainer) as scaled:
...     autograd.backward(scaled)
>>> trainer.step(len(data))
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mxnet import autograd
from mxnet._expect import expect
from mxnet.contrib.amp import _policy, lists
from mxnet.contrib.amp._casting import Autocast
from mxnet.contrib.amp._conversion import (
    convert_bucketing_module,
    convert_hybrid_block,
    convert_model,
    convert_symbol,
)
from mxnet.contrib.amp._policy import Condition, Policy, target_of
from mxnet.contrib.amp.loss_scaler import LossScaler
from mxnet.gluon import Trainer
from mxnet.symbol.register import INPUT_REWRITERS
from remx.core import dtypes
from remx.runtime.interception import INTERCEPTORS

__all__ = [
    "convert_bucketing_module", "convert_hybrid_block", "convert_model", "convert_symbol", "init",
    "init_trainer", "list_conditional_fp32_ops", "list_fp32_ops", "list_loss_output_functions",
    "list_lp16_fp32_ops", "list_lp16_ops", "list_lp16_use_fp32_params", "list_widest_type_cast", "scale_loss",
    "unscale",
]  # fmt: skip

_amp_initialized = False  # GluonNLP reads this
_autocast: Any = None


def init(
    target_dtype: Any = "float16",
    target_precision_ops: Sequence[str] | None = None,
    conditional_fp32_ops: Sequence[Condition] | None = None,
    fp32_ops: Sequence[str] | None = None,
) -> None:
    """From now on, cast the inputs of operators on arrays and on symbols. Call it before building a model.

    `target_precision_ops` run in `target_dtype`, and `fp32_ops` in float32. So does the operator of an entry
    `(operator, attribute, values)` of `conditional_fp32_ops` if its attribute has one of those values. Each
    list replaces a default, which the `list_*` functions give. Only the first call counts.
    """
    global _amp_initialized, _autocast
    policy = Policy(target_dtype, target_precision_ops, fp32_ops, conditional_fp32_ops)
    if _amp_initialized:
        first = _autocast.policy.target
        expect(policy.target is first, f"amp.init has already been called for {dtypes.name(first)}")
        return
    _amp_initialized, _autocast = True, Autocast(policy)
    INTERCEPTORS.insert(0, _autocast.arrays)
    INPUT_REWRITERS.append(_autocast.symbols)


def _trainer(given: Any, function: str) -> Any:
    if not isinstance(given, Trainer):
        raise TypeError(f"amp.{function}: expected a gluon.Trainer, but got {type(given).__name__}")
    if function != "init_trainer":
        expect(given._amp_loss_scaler is not None, f"amp.{function}: call amp.init_trainer(trainer) first")
    return given


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Give a trainer a loss scale, and make it skip the steps whose gradients have overflowed."""
    expect(_amp_initialized, "amp.init_trainer: call amp.init() first")
    trainer = _trainer(optimizer_or_trainer, "init_trainer")
    expect(
        not (trainer._kvstore_params["update_on_kvstore"] or trainer._update_on_kvstore),
        "amp.init_trainer: a step can only be skipped by a trainer with update_on_kvstore=False",
    )
    trainer._kvstore_params["update_on_kvstore"] = False
    if trainer._amp_loss_scaler is None:
        trainer._amp_loss_scaler, trainer._amp_original_scale = LossScaler(), trainer._scale


@contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Give the loss, or a list of losses, times the trainer's scale. Its next step divides by that again."""
    trainer = _trainer(optimizer_or_trainer, "scale_loss")
    scale = trainer._amp_loss_scaler.loss_scale
    if _autocast.met_loss_output:
        warnings.warn(f"the loss is not scaled, as {_policy.LOSS_OUTPUTS} would ignore that", stacklevel=3)
        scale = 1.0
    trainer._scale = trainer._amp_original_scale / scale

    def scaled(item: Any) -> Any:
        # The first scale is itself beyond float16.
        narrow = dtypes.parse(item.dtype) is dtypes.float16
        return (item.astype("float32") if narrow else item) * scale

    with autograd.record(autograd.is_training()):
        result = [scaled(item) for item in loss] if isinstance(loss, list | tuple) else scaled(loss)
    yield result


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Take the scale out of the gradients now, for instance to clip them, and not in the next step."""
    trainer = _trainer(optimizer_or_trainer, "unscale")
    with autograd.pause():
        for param in trainer._params:
            for grad in param.list_grad() if param.grad_req != "null" else ():
                grad *= trainer._scale
    trainer._scale = 1.0


def list_lp16_ops(target_dtype: Any) -> list[str]:
    """The operators that run in `target_dtype`."""
    return _policy.default_lists(target_of(target_dtype))[0]


def list_lp16_fp32_ops(target_dtype: Any) -> list[str]:
    """The operators that run in whichever dtype they are given."""
    return _policy.default_lists(target_of(target_dtype))[1]


def list_fp32_ops(target_dtype: Any) -> list[str]:
    """The operators that run in float32."""
    return _policy.default_lists(target_of(target_dtype))[2]


def list_widest_type_cast(target_dtype: Any) -> list[str]:
    """The operators whose inputs, where they must agree, are cast to the widest among them."""
    return _policy.default_lists(target_of(target_dtype))[3]


def list_conditional_fp32_ops(target_dtype: Any) -> list[Condition]:
    """The operators that run in float32 for some values of an attribute."""
    target_of(target_dtype)
    return list(_policy.CONDITIONAL)


def list_loss_output_functions(target_dtype: Any) -> list[str]:
    """The operators that ignore their head gradient, and so cannot take a scaled loss."""
    target_of(target_dtype)
    return list(_policy.LOSS_OUTPUTS)


def list_lp16_use_fp32_params(target_dtype: Any) -> dict[str, list[str]] | None:
    """For bfloat16, the operators that keep float32 parameters beside narrow data."""
    return lists.symbol_bf16.BF16_USE_FP32_PARAMS if target_of(target_dtype) is dtypes.bfloat16 else None
