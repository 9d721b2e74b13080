"""The steps of `contrib` for AdamW, LAMB and their kin, on lists of arrays and a plain number as scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, TypeVar

from remx.core.errors import require

T = TypeVar("T")
Numbers = Sequence[float]


@dataclass(frozen=True)
class UpdateSteps(Generic[T]):
    """The functions of one `rule`. "adabelief" takes the arguments of "adamw", and "lans" those of "lamb"."""

    rule: str
    operators: ModuleType
    scale: Callable[[Any, T], T]  # `rescale_grad` as an input that goes with the given weight

    def _operator(self, form: str) -> Any:
        return getattr(self.operators, f"_{form}{self.rule}_update")

    def _interleaved(self, *lists: Sequence[T]) -> list[T]:
        lengths = list(map(len, lists))
        require(
            min(lengths) == max(lengths) > 0,
            f"multi_{self.rule}_update: the lists of arrays have the lengths {lengths}",
        )
        return [array for row in zip(*lists) for array in row]

    def adamw_update(
        self,
        weight: T,
        grad: T,
        mean: T,
        var: T,
        rescale_grad: T | float,
        lr: float,
        eta: float,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        wd: float = 0,
        clip_gradient: float = -1,
        out: T | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> T:
        """One step. AdamW's is `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

        AdaBelief's `var` follows the gradient's distance from `mean`.
        If `rescale_grad` is zero or not finite, nothing changes.
        """
        arrays = weight, grad, mean, var, self.scale(rescale_grad, weight)
        settings = lr, beta1, beta2, epsilon, wd, eta, clip_gradient
        return self._operator("")(*arrays, *settings, out=out, name=name, **kwargs)

    def mp_adamw_update(
        self,
        weight: T,
        grad: T,
        mean: T,
        var: T,
        weight32: T,
        rescale_grad: T | float,
        lr: float,
        eta: float,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        wd: float = 0,
        clip_gradient: float = -1,
        out: T | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> T:
        """One step on `weight32`, a float32 copy of the weight."""
        arrays = weight, grad, mean, var, weight32, self.scale(rescale_grad, weight)
        settings = lr, beta1, beta2, epsilon, wd, eta, clip_gradient
        return self._operator("mp_")(*arrays, *settings, out=out, name=name, **kwargs)

    def multi_adamw_update(
        self,
        weights: Sequence[T],
        grads: Sequence[T],
        mean: Sequence[T],
        var: Sequence[T],
        rescale_grad: T | float,
        lrs: Numbers,
        wds: Numbers,
        etas: Numbers,
        out: Sequence[T] | None = None,
        name: str | None = None,
        size: int = 0,
        **kwargs: Any,
    ) -> Any:
        """One step of several weights, with one item of each list per weight."""
        arrays = self._interleaved(weights, grads, mean, var)
        kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
        return self._operator("multi_")(*arrays, self.scale(rescale_grad, weights[0]), out=out, **kwargs)

    def multi_mp_adamw_update(
        self,
        weights: Sequence[T],
        grads: Sequence[T],
        mean: Sequence[T],
        var: Sequence[T],
        weights32: Sequence[T],
        rescale_grad: T | float,
        lrs: Numbers,
        wds: Numbers,
        etas: Numbers,
        out: Sequence[T] | None = None,
        name: str | None = None,
        size: int = 0,
        **kwargs: Any,
    ) -> Any:
        """One step of several weights, on `weights32`, their float32 copies."""
        arrays = self._interleaved(weights, grads, mean, var, weights32)
        kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
        return self._operator("multi_mp_")(*arrays, self.scale(rescale_grad, weights[0]), out=out, **kwargs)

    def multi_lamb_update(
        self,
        weights: Sequence[T],
        grads: Sequence[T],
        mean: Sequence[T],
        var: Sequence[T],
        step_count: Sequence[int],
        lrs: Numbers,
        wds: Numbers,
        out: Sequence[T] | None = None,
        num_tensors: int = 0,
        **kwargs: Any,
    ) -> Any:
        """One step of several weights, with one item of each list per weight."""
        arrays = self._interleaved(weights, grads, mean, var)
        kwargs.update(learning_rates=lrs, wds=wds, step_count=step_count)
        return self._operator("multi_")(*arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs)

    def multi_mp_lamb_update(
        self,
        weights: Sequence[T],
        grads: Sequence[T],
        mean: Sequence[T],
        var: Sequence[T],
        weights32: Sequence[T],
        step_count: Sequence[int],
        lrs: Numbers,
        wds: Numbers,
        out: Sequence[T] | None = None,
        num_tensors: int = 0,
        **kwargs: Any,
    ) -> Any:
        """One step of several weights, on `weights32`, their float32 copies."""
        arrays = self._interleaved(weights, grads, mean, var, weights32)
        kwargs.update(learning_rates=lrs, wds=wds, step_count=step_count)
        return self._operator("multi_mp_")(
            *arrays, out=out, num_tensors=num_tensors or len(weights), **kwargs
        )
