"""Constant and random patterns."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import require_choice
from mxnet._initializers.base import Initializer, alias, fill, register, require_axes
from mxnet.ndarray import NDArray


def _draw(sampler: Callable[..., Any], first: float, second: float, array: NDArray) -> None:
    sampler(first, second, shape=array.shape, dtype=array.dtype, ctx=array.context, out=array.as_nd_ndarray())


@register
@alias("zeros")
class Zero(Initializer):
    """All zeros."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@register
@alias("ones")
class One(Initializer):
    """All ones."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """`value`: a number, or an array that broadcasts to the parameter's shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        fill(arr, np.array(self.value) if isinstance(self.value, list | tuple) else self.value)


@register
class Uniform(Initializer):
    """Uniform between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(nd.random.uniform, -self.scale, self.scale, arr)


@register
class Normal(Initializer):
    """Normal, with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(nd.random.normal, 0, self.sigma, arr)


@register
class Orthogonal(Initializer):
    """`scale` times a random matrix, of the first axis by all others, with orthonormal rows or columns.

    `rand_type` ("uniform" or "normal") is the distribution of the matrix that is orthogonalized.
    """

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        require_choice(type(self).__name__, "rand_type", rand_type, "uniform", "normal")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, name: str, arr: NDArray) -> None:
        require_axes(self, name, arr, 1)
        rows, columns = arr.shape[0], math.prod(arr.shape[1:])
        sampler, low = (nd.random.uniform, -1) if self.rand_type == "uniform" else (nd.random.normal, 0)
        noise = sampler(low, 1, shape=(max(rows, columns), min(rows, columns))).asnumpy()
        basis, triangle = np.linalg.qr(noise.astype(np.float64))
        # QR has a sign convention, which would bias the first element of every column.
        basis *= np.copysign(self.scale, triangle.diagonal())
        fill(arr, (basis if rows >= columns else basis.T).reshape(arr.shape))


@register
class Xavier(Initializer):
    """Random values on the scale `sqrt(magnitude / fan)`, which keeps signals alike from layer to layer.

    That scale is the bound for `rnd_type="uniform"` and the standard deviation for `"gaussian"`. The fan
    is the number of inputs of a unit (`factor_type="in"`), of outputs (`"out"`) or their mean (`"avg"`).
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        require_choice(type(self).__name__, "rnd_type", rnd_type, "uniform", "gaussian")
        require_choice(type(self).__name__, "factor_type", factor_type, "avg", "in", "out")
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        require_axes(self, name, arr, 2)
        outputs, inputs, *window = arr.shape
        channels = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type]
        scale = math.sqrt(self.magnitude / (channels * math.prod(window) or 1))
        if self.rnd_type == "gaussian":
            _draw(nd.random.normal, 0, scale, arr)
        else:
            _draw(nd.random.uniform, -scale, scale, arr)


@register
class MSRAPrelu(Xavier):
    """He initialization for leaky rectifiers: Gaussian `Xavier` with magnitude `2 / (1 + slope**2)`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope * slope))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution enlarges an image by bilinear interpolation."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_bilinear
