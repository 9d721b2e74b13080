"""An optimizer for a store that holds full gradients beside the weights."""

import inspect
from typing import Any

from mxnet import optimizer as optimizers


@optimizers.register
class _AssignmentOptimizer(optimizers.Optimizer):
    """Keeps what is pushed, in place of stepping along it."""

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        weight[:] = grad


@optimizers.register
class _SVRGOptimizer(optimizers.Optimizer):
    """Assigns to the keys that end in `_full`, and leaves the others to `default_optimizer`."""

    def __init__(self, default_optimizer: Any, **kwargs: Any) -> None:
        common = inspect.signature(optimizers.Optimizer).parameters
        super().__init__(**{name: value for name, value in kwargs.items() if name in common})
        named = isinstance(default_optimizer, str)
        self.default_opt = optimizers.create(default_optimizer, **kwargs) if named else default_optimizer
        self.aux_opt = _AssignmentOptimizer()

    def _check_index(self, index: Any) -> Any:
        return self.idx2name.get(index, index)

    def _in_charge_of(self, index: Any) -> Any:
        return self.aux_opt if str(self._check_index(index)).endswith("_full") else self.default_opt

    def create_state(self, index: Any, weight: Any) -> Any:
        return self._in_charge_of(index).create_state(index, weight)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        self._in_charge_of(index).update(index, weight, grad, state)
