"""The first interface to autograd, in which recording and training were one switch. Prefer `mx.autograd`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mxnet import autograd
from mxnet.autograd import mark_variables
from mxnet.base import _as_list
from mxnet.ndarray import NDArray

__all__ = [
    "TrainingStateScope", "backward", "compute_gradient", "grad", "grad_and_loss", "mark_variables",
    "set_is_training", "test_section", "train_section",
]  # fmt: skip


def set_is_training(is_train: bool) -> bool:
    """Start or stop both recording and training. Returns whether the thread was training."""
    autograd.set_recording(is_train)
    return autograd.set_training(is_train)


class TrainingStateScope:
    """A `with` block in which recording and training are both on, or both off."""

    def __init__(self, enter_state: bool) -> None:
        self._enter_state = enter_state

    def __enter__(self) -> None:
        self._block = (autograd.record if self._enter_state else autograd.pause)()
        self._block.__enter__()

    def __exit__(self, ptype: Any, value: Any, trace: Any) -> None:
        self._block.__exit__(ptype, value, trace)


def train_section() -> TrainingStateScope:
    """`autograd.record()`."""
    return TrainingStateScope(True)


def test_section() -> TrainingStateScope:
    """`autograd.pause()`."""
    return TrainingStateScope(False)


def backward(outputs: Sequence[NDArray], out_grads: Any = None, retain_graph: bool = False) -> None:
    """`autograd.backward`."""
    autograd.backward(outputs, out_grads, retain_graph)


def compute_gradient(outputs: Sequence[NDArray]) -> None:
    """`backward` with head gradients of one."""
    backward(outputs)


def grad_and_loss(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """A function that gives the gradients for all arguments, or those in `argnum`, and `func`'s result."""

    @functools.wraps(func)
    def differentiated(*args: Any) -> tuple[list[NDArray], Any]:
        chosen = args if argnum is None else [args[position] for position in _as_list(argnum)]
        for array in chosen:
            if not isinstance(array, NDArray):
                raise AssertionError(f"only an NDArray has a gradient, not {type(array).__name__}")
            array.attach_grad()
        with autograd.record():
            result = func(*args)
        autograd.backward(result)
        return [array.grad for array in chosen], result

    return differentiated


def grad(func: Callable[..., Any], argnum: int | Sequence[int] | None = None) -> Callable[..., Any]:
    """As `grad_and_loss`, for the gradients alone."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
