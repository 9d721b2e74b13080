"""Recording computations, and differentiating them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from mxnet._autograd_function import Function as Function
from mxnet.base import _as_list
from mxnet.ndarray.ndarray import NDArray
from mxnet.symbol.symbol import Symbol
from remx.core.state import state, switched
from remx.runtime import history, tape


def is_recording() -> bool:
    return state.recording


def is_training() -> bool:
    return state.training


def set_recording(is_recording: bool) -> bool:
    """Start or stop recording on this thread. Returns the old setting."""
    before, state.recording = state.recording, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Choose how Dropout, BatchNorm and their kin behave on this thread. Returns the old setting."""
    before, state.training = state.training, bool(train_mode)
    return before


def record(train_mode: bool = True) -> AbstractContextManager[None]:
    """A `with` block whose computations can be differentiated.

    >>> x = mx.nd.array([3.0])
    >>> x.attach_grad()
    >>> with mx.autograd.record():
    ...     y = x * x
    >>> y.backward()  # x.grad is [6.]
    """
    return switched(recording=True, training=bool(train_mode))


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    """A `with` block that is left out of the recording around it."""
    return switched(recording=False, training=bool(train_mode))


def train_mode() -> AbstractContextManager[None]:
    """A `with` block in training mode, recorded or not."""
    return switched(training=True)


def predict_mode() -> AbstractContextManager[None]:
    """A `with` block in prediction mode, recorded or not."""
    return switched(training=False)


def mark_variables(variables: Any, gradients: Any, grad_reqs: str | Sequence[str] = "write") -> None:
    """Make arrays variables whose gradients go into the given buffers."""
    variables, gradients = _as_list(variables), _as_list(gradients)
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    for variable, gradient, request in zip(variables, gradients, requests, strict=True):
        variable._source = tape.Variable(gradient, request)


def _paired(heads: Any, head_grads: Any) -> tuple[Sequence[NDArray], Sequence[NDArray | None]]:
    heads = _as_list(heads)
    given = [None] * len(heads) if head_grads is None else _as_list(head_grads)
    if len(given) != len(heads):
        raise AssertionError(f"there are {len(heads)} heads, but {len(given)} head gradients")
    return heads, given


def backward(heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True) -> None:
    """Compute the gradients of every variable that `heads` were recorded from, into their `grad`."""
    with switched(recording=False, training=train_mode):
        tape.backward(*_paired(heads, head_grads), retain_graph)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """The gradients of `heads` for `variables`, as a list of new arrays.

    With `create_graph` they are recorded, so that they can be differentiated again.
    """
    retain = create_graph or bool(retain_graph)  # the gradients' own history runs through this graph
    with switched(recording=False, training=train_mode):
        return tape.gradients(*_paired(heads, head_grads), _as_list(variables), retain, create_graph)


def get_symbol(x: NDArray) -> Symbol:
    """The operators that `x` was recorded from, as a symbol."""
    symbol = Symbol([history.graph_of(x)])
    return symbol.as_np_ndarray() if x._numpy else symbol
