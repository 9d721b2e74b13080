"""One call of an operator at a realistic size."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any

from benchmarks.operators.draw import Draw

NOT_IN_MXNET = "MXNet 1.9.1 does not have it"
SYMBOL_ONLY = "MXNet can call it only as a symbol"
GPU_ONLY = "MXNet has it only for the GPU"


class Growth(Enum):
    """How many times the work grows when a table's `n` goes from 1 to 10."""

    CONSTANT = 1
    LINEAR = 10
    SORTING = 13  # n log n, from about a thousand
    QUADRATIC = 100


@dataclass(frozen=True)
class Workload:
    operator: str
    inputs: tuple[Draw, ...]
    attributes: Mapping[str, Any]
    label: str = ""  # tells apart the workloads of one operator
    growth: Growth = Growth.LINEAR
    writes: tuple[int, ...] = ()  # the inputs that are also given as `out=`
    into: bool = False  # the last input is given only as `out=`
    random: bool = False  # only shapes and dtypes can be compared
    alone: str = ""  # why MXNet cannot be timed beside remx

    @property
    def name(self) -> str:
        return f"{self.operator} ({self.label})" if self.label else self.operator


def call(operator: str, *inputs: Draw, **keywords: Any) -> Workload:
    """A workload, written as the call would be. Keywords that are not fields of `Workload` are attributes."""
    own = {field.name: keywords.pop(field.name) for field in fields(Workload) if field.name in keywords}
    return Workload(operator, inputs, keywords, **own)
