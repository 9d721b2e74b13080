"""`autograd.Function`."""

from collections.abc import Sequence
from typing import Any

from mxnet.base import MXNetError, _as_list
from remx.core.sparse import Storage, private_copy
from remx.core.state import state, switched
from remx.registry.pullback import Gradients, Pullback
from remx.runtime import conversion, tape
from remx.runtime.array import Array, dense_class, wrap


class Function:
    """A computation with a gradient of your own. Override `forward` and `backward`; use each instance once.

    >>> class RoundThrough(mx.autograd.Function):
    ...     def forward(self, x):
    ...         return x.round()
    ...
    ...     def backward(self, gradient):
    ...         return gradient
    """

    __module__ = "mxnet.autograd"
    _used = False
    saved_tensors: tuple[Any, ...] = ()

    def __init__(self) -> None:
        pass

    def save_for_backward(self, *args: Any) -> None:
        """Keep values for `backward`, in `saved_tensors`."""
        self.saved_tensors = args

    def forward(self, *inputs: Any) -> Any:
        """The output, or a tuple of outputs. Nothing in here is recorded."""
        raise NotImplementedError

    def backward(self, *output_grads: Any) -> Any:
        """One gradient per input, from one per output. None stands for zero."""
        raise NotImplementedError

    def __call__(self, *inputs: Any) -> Any:
        if self._used:
            raise AssertionError(
                f"{type(self).__name__}: an instance can be called only once; make a new one"
            )
        if state.trace is not None:
            raise MXNetError(
                f"{type(self).__name__}: a Function cannot be traced, which would lose its backward"
            )
        self._used = True
        with switched(recording=False):
            result = self.forward(*inputs)
        if not state.recording:
            return result
        results = _as_list(result)
        if not all(isinstance(item, Array) for item in (*inputs, *results)):
            raise TypeError(f"{type(self).__name__}: the inputs and outputs of a Function must be arrays")
        # New arrays, since `forward` may have returned an input or something that it keeps.
        outputs = [item.detach() for item in results]
        tape.attach(_Backward(self, inputs, results), inputs, outputs)
        return tuple(outputs) if isinstance(result, list | tuple) else outputs[0]


class _Backward(Pullback):
    def __init__(self, function: Function, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        self.function, self.outputs = function, outputs
        self.inputs = [(tuple(x._tensor.shape), x._tensor.device, x._tensor.dtype) for x in inputs]

    def __call__(self, gradients: Gradients) -> Gradients:
        subject = f"{type(self.function).__name__}.backward"
        heads = list(map(_head, gradients, self.outputs))
        try:
            with switched(recording=False):
                found = _as_list(self.function.backward(*heads))
        except Exception as error:
            raise MXNetError(f"{subject} raised {type(error).__name__}: {error}") from error
        if len(found) != len(self.inputs):
            raise MXNetError(f"{subject} must return {len(self.inputs)} gradients, but gave {len(found)}")
        for position, (item, (shape, _, _)) in enumerate(zip(found, self.inputs)):
            if item is not None and not (isinstance(item, Array) and item._tensor.shape == shape):
                given = (
                    f"shape {tuple(item._tensor.shape)}" if isinstance(item, Array) else type(item).__name__
                )
                raise MXNetError(
                    f"{subject}: gradient {position} must be an array of shape {shape}, not {given}"
                )
        return [
            None if item is None else item._tensor.to(device, dtype)
            for item, (_, device, dtype) in zip(found, self.inputs)
        ]


def _head(gradient: Storage | None, output: Array) -> Array:
    if gradient is None:
        return conversion.zeros_like(output)
    return wrap(dense_class(output), private_copy(gradient, output._tensor), output._context)
