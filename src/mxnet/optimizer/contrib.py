"""Optimizers for special uses."""

from typing import Any

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet._keywords import Alias, also_named, in_api_2
from mxnet.ndarray import NDArray
from mxnet.optimizer._base import EPSILON_PLACE, Optimizer, register, zeros_like

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(Optimizer):
    """`AdaGrad` for embedding tables, with one history per row: the sum of its mean squared gradients.

    A row_sparse gradient changes only the rows that it stores. There is no weight decay.
    """

    epsilon = Alias("float_stable_eps")

    @also_named(eps="epsilon")
    @in_api_2("learning_rate epsilon use_fused_step", learning_rate=0.01, epsilon=1e-6, use_fused_step=True)
    @also_named(epsilon="eps")
    def __init__(self, eps: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Any, weight: NDArray) -> NDArray:
        expect(
            weight.ndim == 2, f"GroupAdaGrad: weight {index} must be a matrix, not of shape {weight.shape}"
        )
        return zeros_like(weight, sparse=True, shape=(weight.shape[0], 1))

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: NDArray) -> None:
        lr, wd, _ = self._begin_step(index)
        expect(wd == 0, f"GroupAdaGrad has no weight decay, but weight {index} has wd={wd}")
        options = {"epsilon": 0, EPSILON_PLACE: self.float_stable_eps, **self._operator_options()}
        nd.contrib.group_adagrad_update(weight, grad, state, out=weight, lr=lr, **options)
