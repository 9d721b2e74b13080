"""Generated kernels that stand in for ATen on large CPU tensors, or on a GPU. The runtime supplies them."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from torch import Tensor


def _decline(*arguments: object, **options: object) -> None:
    return None


class Shortcuts:
    """Each returns None where it does not apply, and the operator then takes its ordinary way."""

    # (factor, right side, *, lower, solve): the product with a triangle of `factor`, or the solution.
    triangular: ClassVar[Callable[..., Tensor | None]] = staticmethod(_decline)
    # (data, height, width, *, align_corners): the last two axes resized.
    bilinear: ClassVar[Callable[..., Tensor | None]] = staticmethod(_decline)
    # (data, window, counts, *, is_max): the maximum or sum of each window, or -inf or 0 if it holds no data.
    pool: ClassVar[Callable[..., Tensor | None]] = staticmethod(_decline)
    # (data, *, log): the softmax along the last axis, or its logarithm.
    softmax: ClassVar[Callable[..., Tensor | None]] = staticmethod(_decline)
    # (formula, rows, settings): an optimizer's step; see `runtime.updates.run`.
    update: ClassVar[Callable[..., bool | None]] = staticmethod(_decline)
    # (formula, arrays, factors): the new weight and states; see `runtime.gpu.updates.run`.
    update_on_gpu: ClassVar[Callable[..., Sequence[Tensor] | None]] = staticmethod(_decline)
    # (weights, points): for each row, where its running sum reaches that share of its total.
    categorical: ClassVar[Callable[..., Tensor | None]] = staticmethod(_decline)
