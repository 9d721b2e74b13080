"""Activation functions as layers. Each keeps the shape of its input."""

from typing import Any

from ... import initializer
from ..._expect import expect
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock

__all__ = ["ELU", "GELU", "SELU", "Activation", "LeakyReLU", "PReLU", "SiLU", "Swish"]

_QUARTER = initializer.Constant(0.25)


class Activation(HybridBlock):
    """Applies `activation`, such as "relu", "sigmoid", "tanh", "softrelu" or "softsign"."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


class LeakyReLU(HybridBlock):
    """x where x > 0, and `alpha * x` elsewhere."""

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        expect(alpha >= 0, f"The slope of LeakyReLU must be at least 0, got {alpha}.")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """LeakyReLU with a learned slope: one for all, or one for each of `in_channels` along axis 1."""

    def __init__(self, alpha_initializer: Any = _QUARTER, in_channels: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = self.params.get("alpha", shape=(in_channels,), init=alpha_initializer)

    def hybrid_forward(self, F: Namespace, x: Tensor, alpha: Tensor) -> Tensor:
        return operators(F).LeakyReLU(x, gamma=alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """x where x > 0, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """1.0507 times ELU with alpha 1.6733, which keeps activations near mean 0 and variance 1."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """`x * (1 + erf(x / sqrt(2))) / 2`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).LeakyReLU(x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return x * operators(F).sigmoid(self._beta * x, name="fwd")


class SiLU(Swish):
    """`x * sigmoid(x)`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)


def optional_activation(owner: HybridBlock, activation: str | None) -> Activation | None:
    """The layer that ends `owner`, named after the function, or None if there is none."""
    with owner.name_scope():
        return None if activation is None else Activation(activation, prefix=f"{activation}_")
