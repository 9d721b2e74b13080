"""Learning rates as a function of the number of updates made so far.

Give one to an optimizer as `lr_scheduler`. The names of instance attributes appear in `.states` files.
"""

import itertools
import logging
import math

from mxnet._expect import expect
from remx.core.errors import InvalidValueError

_logger = logging.getLogger(__name__)


def _require(condition: bool, scheduler: object, message: str) -> None:
    if not condition:
        raise InvalidValueError(f"{type(scheduler).__name__}: {message}")


class LRScheduler:
    """The base of schedules. A subclass defines `__call__(num_update)`, which returns the rate.

    During the first `warmup_steps` updates the rate climbs from `warmup_begin_lr` to `base_lr`
    (`warmup_mode="linear"`) or stays at `warmup_begin_lr` (`"constant"`).
    """

    warmup_steps = 0  # for schedules pickled by MXNet 1.3, which had no warm-up

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        _require(warmup_steps >= 0, self, f"warmup_steps must not be negative, got {warmup_steps}")
        _require(
            warmup_begin_lr <= base_lr, self, f"warmup_begin_lr {warmup_begin_lr} exceeds base_lr {base_lr}"
        )
        _require(
            warmup_mode in ("linear", "constant"),
            self,
            f"warmup_mode must be 'linear' or 'constant', got {warmup_mode!r}",
        )
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_begin_lr, self.warmup_mode = warmup_steps, warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """The rate at an update that lies within the warm-up."""
        expect(
            num_update < self.warmup_steps, f"update {num_update} is past the {self.warmup_steps} of warm-up"
        )
        climbed = num_update / self.warmup_steps if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + climbed * (self.warmup_final_lr - self.warmup_begin_lr)

    def __call__(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(num_update)")

    def _lower_to(self, rate: float, num_update: int) -> None:
        if rate != self.base_lr:
            _logger.info("Update %d: the learning rate becomes %.5e", num_update, rate)
        self.base_lr = rate


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _require(step >= 1, self, f"step must be at least 1, got {step}")
        _require(factor <= 1, self, f"factor must be at most 1, got {factor}")
        self.step, self.factor, self.stop_factor_lr = step, factor, stop_factor_lr
        self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        # `count` is the update of the latest drop. A resumed run may be several drops past it.
        drops = math.ceil((num_update - self.count) / self.step) - 1
        if drops > 0:
            self.count += drops * self.step
            self._lower_to(max(self.base_lr * self.factor**drops, self.stop_factor_lr), num_update)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the update counts listed in `step`."""

    def __init__(
        self,
        step: list[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        expect(
            isinstance(step, list | tuple) and step,
            f"MultiFactorScheduler: step must be a non-empty list, got {step!r}",
        )
        rising = step[0] >= 1 and all(earlier < later for earlier, later in itertools.pairwise(step))
        _require(rising, self, f"step must be increasing and start at 1 or later, got {step}")
        _require(factor <= 1, self, f"factor must be at most 1, got {factor}")
        self.step, self.factor = step, factor
        self.cur_step_ind = self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        passed = [milestone for milestone in self.step[self.cur_step_ind :] if milestone < num_update]
        if passed:
            self.count, self.cur_step_ind = passed[-1], self.cur_step_ind + len(passed)
            self._lower_to(self.base_lr * self.factor ** len(passed), num_update)
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls along a curve from the end of the warm-up to `max_update`, then stays at `final_lr`.

    The curve starts from the `base_lr` given to the constructor, whatever the optimizer's own rate is.
    """

    final_lr: float = 0  # as with `warmup_steps`

    def _set_span(self, max_update: int, final_lr: float) -> None:
        _require(max_update >= 1, self, f"max_update must be at least 1, got {max_update}")
        self.base_lr_orig, self.final_lr = self.base_lr, final_lr
        self.max_update, self.max_steps = max_update, max_update - self.warmup_steps

    def _remaining(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        done, span = num_update - self.warmup_steps, self.max_update - self.warmup_steps
        remaining = self._remaining(done / span if done < span else 1)
        self.base_lr = self.final_lr + remaining * (self.base_lr_orig - self.final_lr)
        return self.base_lr


class PolyScheduler(_Annealing):
    """`final_lr + (base_lr - final_lr) * (1 - p) ** pwr`, as p goes from 0 to 1 at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr
        self._set_span(max_update, final_lr)

    def _remaining(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """`final_lr + (base_lr - final_lr) * (1 + cos(pi * p)) / 2`, as p goes from 0 to 1 at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self._set_span(max_update, final_lr)

    def _remaining(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
