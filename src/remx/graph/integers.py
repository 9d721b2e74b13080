"""The operations on quantized arrays that kernels run. Ranges are inputs, two for each array of bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from remx.core import quantized
from remx.core.context import Context
from remx.graph.constants import Constant
from remx.graph.fused import Bounds
from remx.graph.images import PoolWindow
from remx.graph.operations import Operation, Pair


@dataclass(frozen=True, eq=False)
class IntegerProduct(Operation):
    """A convolution of NCHW bytes, clipped to `before`, plus any residual, and clipped to `after`.

    The inputs are the data and the residual, each followed by its range, and then the range of the output
    unless that is float32. The constants are as `FusedLayer.integer_parameters` gives them.
    """

    weight: Constant
    steps: Constant
    bias: Constant
    kernel: Pair
    stride: Pair
    pad: Pair
    dilation: Pair
    groups: int
    has_residual: bool
    before: Bounds
    after: Bounds
    key = None

    def __str__(self) -> str:
        return "integer product"


class Conversion(Operation):
    """From float32 to bytes or back, given the bytes' range."""

    key = None

    def __str__(self) -> str:
        return "conversion"


@dataclass(frozen=True, eq=False)
class IntegerPooling(Operation):
    window: PoolWindow
    key = None

    def __str__(self) -> str:
        return "integer pooling"


class WideResult(Operation):
    """Float32 as int32 in its own range, and that range: what a layer gives that was not calibrated."""

    def __str__(self) -> str:
        return "float32 to int32"

    def run(self, inputs: Sequence[Any], context: Context) -> Sequence[Any]:
        return [tensor.contiguous() for tensor in quantized.to_wide_integers(inputs[0])]
