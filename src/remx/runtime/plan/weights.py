"""Folded and packed constants, kept for as long as the parameters that they came from stay as they are."""

import operator
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from remx.core.memory import return_freed_memory
from remx.graph.constants import Constant

_LARGE = 1 << 22  # bytes
_version = operator.attrgetter("_version")


class Weights:
    """The constants that follow from one state of a graph's parameters."""

    def __init__(self, inputs: Sequence[Tensor] = (), positions: Sequence[int] = ()) -> None:
        self._parameters = [inputs[position] for position in positions]
        self._versions = list(map(_version, self._parameters))
        self._inputs: Any = dict(zip(positions, self._parameters))
        self.types = tuple((tensor.shape, tensor.dtype, tensor.is_cpu) for tensor in self._parameters)
        # Plans hold the tensors. One that only forgotten plans used goes with them.
        self._shared: weakref.WeakValueDictionary[str, Tensor] = weakref.WeakValueDictionary()
        self._by_plan: weakref.WeakKeyDictionary[object, list[Tensor]] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def is_current(self, parameters: Sequence[Tensor]) -> bool:
        """Whether these are the same tensors, and none has been written to. Views share a version."""
        same = all(map(operator.is_, parameters, self._parameters))
        return same and list(map(_version, parameters)) == self._versions

    def evaluated(self, plan: object, constants: Sequence[Constant]) -> list[Tensor]:
        """The tensors of a plan's constants."""
        if (tensors := self._by_plan.get(plan)) is None:
            with self._lock:
                # Late layers are the largest. Their temporaries should be gone before the rest is packed.
                tensors = self._by_plan[plan] = list(map(self._tensor, reversed(constants)))[::-1]
        return tensors

    def _tensor(self, constant: Constant) -> Tensor:
        if (tensor := self._shared.get(constant.key)) is None:
            tensor = self._shared[constant.key] = constant.evaluate(self._inputs).contiguous()
            if tensor.nbytes >= _LARGE:
                return_freed_memory()  # its temporaries, and whatever loading and compiling left
        return tensor
