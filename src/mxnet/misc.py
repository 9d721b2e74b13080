"""The schedulers that came before `mxnet.lr_scheduler`."""

from remx.core.errors import InvalidValueError


class LearningRateScheduler:
    """Gives the rate for an iteration, starting from `base_lr`."""

    def __init__(self) -> None:
        self.base_lr = 0.01

    def __call__(self, iteration: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(iteration)")


class FactorScheduler(LearningRateScheduler):
    """Multiplies the rate by `factor` every `step` iterations."""

    def __init__(self, step: int, factor: float = 0.1) -> None:
        super().__init__()
        if step < 1 or factor >= 1:
            raise InvalidValueError(f"expected step >= 1 and factor < 1, but got {step} and {factor}")
        self.step, self.factor = step, factor

    def __call__(self, iteration: int) -> float:
        return self.base_lr * self.factor ** (iteration // self.step)
