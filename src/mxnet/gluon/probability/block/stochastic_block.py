"""Blocks that give losses beside their outputs, as the layers of a Bayesian network give KL terms."""

import functools
from collections.abc import Callable
from typing import Any

from mxnet.gluon.block import HybridBlock
from mxnet.gluon.nn.basic_layers import _Chain


class StochasticBlock(HybridBlock):
    """A block whose `forward`, decorated with `collectLoss`, may call `add_loss`. See `losses`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._losses: list[Any] = []
        self._collected: list[Any] = []

    @staticmethod
    def collectLoss(func: Callable[..., Any]) -> Callable[..., Any]:
        """Make the losses that `func` adds into outputs, so that a hybridized graph computes them too."""

        @functools.wraps(func)
        def collecting(self: "StochasticBlock", *args: Any, **kwargs: Any) -> Any:
            self._collected = losses = list[Any]()
            return func(self, *args, **kwargs), losses

        vars(collecting)["collects_losses"] = True
        return collecting

    def add_loss(self, loss: Any) -> None:
        """Add an array, or a list of them, to this call's losses."""
        self._collected.append(loss)

    @property
    def losses(self) -> list[Any]:
        """What the last call added, in order."""
        return self._losses

    def __call__(self, *args: Any) -> Any:
        if not any(hasattr(method, "collects_losses") for method in (self.forward, self.hybrid_forward)):
            raise ValueError(
                f"{type(self).__name__}.forward must be decorated with StochasticBlock.collectLoss"
            )
        outputs, self._losses = super().__call__(*args)
        return outputs


class StochasticSequential(_Chain, StochasticBlock):
    """Blocks run one after another. `losses` has one list for each that is a `StochasticBlock`."""

    @StochasticBlock.collectLoss
    def forward(self, *args: Any) -> Any:
        outputs: Any = args
        for block in self._children.values():
            outputs = block(*outputs) if isinstance(outputs, tuple | list) else block(outputs)
            if isinstance(block, StochasticBlock):
                self.add_loss(block.losses)
        return outputs
