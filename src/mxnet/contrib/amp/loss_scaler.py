"""The factor that keeps small float16 gradients from vanishing."""

from collections.abc import Iterable
from typing import Any

from mxnet import autograd
from mxnet import ndarray as nd


class LossScaler:
    """Halves the scale when a gradient overflows, and doubles it after 2000 steps without."""

    def __init__(self) -> None:
        # Sockeye keeps these attributes in its checkpoints.
        self._loss_scale = self._next_loss_scale = 2.0**16
        self._max_loss_scale = 2.0**24
        self._scale_seq_len = 2000
        self._unskipped = 0

    @property
    def loss_scale(self) -> float:
        """What the next loss is multiplied by."""
        return self._loss_scale

    def has_overflow(self, params: Iterable[Any]) -> bool:
        """Whether a gradient holds inf or NaN, so that the step must be skipped. Adjusts the scale."""
        # They have been summed over devices, so the first copy speaks for all.
        grads = [param.list_grad()[0].as_nd_ndarray() for param in params if param.grad_req != "null"]
        stored = [grad if grad.stype == "default" else grad.data for grad in grads]
        with autograd.pause():
            overflow = bool(stored) and not nd.multi_all_finite(*stored, num_arrays=len(stored)).asscalar()
        self._unskipped = 0 if overflow else self._unskipped + 1
        if overflow:
            self._next_loss_scale = self._loss_scale / 2
        elif self._unskipped >= self._scale_seq_len:
            self._next_loss_scale, self._unskipped = min(self._loss_scale * 2, self._max_loss_scale), 0
        self._loss_scale = self._next_loss_scale
        return overflow
