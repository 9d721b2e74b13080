"""A `Map` as a CUDA kernel, which is trusted only once it has agreed with ATen on the same GPU."""

import ctypes
import math
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context, torch_device
from remx.core.shapes import Shape
from remx.graph.operations import Map
from remx.kernels.cuda import driver, source
from remx.kernels.cuda.source import NUMBER, Region
from remx.kernels.kernel import KernelError
from remx.runtime.boundary import require_fit

_THREADS = 256
_MOST_BLOCKS = 1 << 16  # past that, a thread takes several elements

_TRIALS = 4
_TRIAL_ELEMENTS = 1024
_TOLERANCES = {dtypes.float16: 4e-3, dtypes.float32: 1e-4, dtypes.float64: 1e-9}
# Where exp, squares and float16 overflow, and where formulas have their poles and branches.
_MAGNITUDES = (0, 1e-30, 1e-4, 0.5, 1, 2, 12, 20.5, 89, 100, 300, 710, 6e4, 1e20, 3e38, math.inf, math.nan)
_EXTREMES = np.array([sign * size for size in _MAGNITUDES for sign in (1, -1)])

_modules: dict[tuple[str, int], driver.Module | None] = {}  # by region and GPU; None if it is not trusted
_lock = threading.Lock()


class Fused:
    """Runs a `Map` that has elements, on `inputs` of these shapes and dtypes. Warnings name it `label`."""

    def __init__(self, label: str, operation: Map, inputs: Sequence[tuple[Shape, str]]) -> None:
        self._map, self._label = operation, label
        self._inputs = [(shape, None if dtype == NUMBER else dtypes.parse(dtype)) for shape, dtype in inputs]
        self._sizes, pattern = source.collapse(operation.shape, [shape for shape, _ in inputs])
        self.region = Region(
            self._map.exprs,
            tuple(dtype for _, dtype in inputs),
            tuple(map(dtypes.name, self._map.dtypes)),
            pattern,
            huge=math.prod(self._sizes) >= 1 << 31,
        )
        self.name = self.region.name

    def run(self, inputs: Sequence[Tensor], context: Context) -> Sequence[Tensor]:
        if (module := self.module(context)) is None:
            return [result.contiguous() for result in self._map.run(inputs, context)]
        inputs, device = [x.contiguous() for x in inputs], torch_device(context)
        for x, (shape, dtype) in zip(inputs, self._inputs, strict=True):
            if dtype is not None:
                require_fit(x, shape, dtype, device)
        return self._launch(module, inputs, self._map.shape, self._sizes, context)

    def module(self, context: Context) -> driver.Module | None:
        """The code on that GPU, or None if the formulas must be evaluated on ATen."""
        if (key := (self.name, context.device_id)) not in _modules:
            with _lock:
                if key not in _modules:
                    _modules[key] = self._checked(context)
        return _modules[key]

    def _checked(self, context: Context) -> driver.Module | None:
        try:
            module = driver.Module(source.translation_unit([self.region]), context.device_id, source.OPTIONS)
            random = np.random.default_rng(0)
            for _ in range(_TRIALS):
                self._compare(module, random, context)
        except KernelError as error:
            message = f"{self._label} runs uncompiled, which is slower: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return None
        return module

    def _compare(self, module: driver.Module, random: "np.random.Generator", context: Context) -> None:
        region = self.region
        side = max(2, round(_TRIAL_ELEMENTS ** (1 / region.rank)))
        sizes = tuple(side + axis % 2 for axis in range(region.rank))
        inputs = []
        for dtype, varies in zip(region.inputs, region.pattern):
            shape = [] if dtype == NUMBER else [size if own else 1 for size, own in zip(sizes, varies)]
            # About one input of each element is extreme, so that a NaN elsewhere seldom hides the result.
            extreme = random.random(shape) < 1 / (len(region.inputs) + 1)
            values = np.where(extreme, random.choice(_EXTREMES, shape), random.normal(0, 2, shape))
            drawn = torch.from_numpy(values)
            inputs.append(drawn if dtype == NUMBER else drawn.to(torch_device(context), dtypes.parse(dtype)))
        fused = self._launch(module, inputs, sizes, sizes, context)
        for got, want in zip(fused, replace(self._map, shape=sizes).run(inputs, context)):
            tolerance = max(_TOLERANCES[dtype] for dtype in self._map.dtypes)
            wrong = ~torch.isclose(got.double(), want.double(), tolerance, tolerance, equal_nan=True)
            if wrong.any():
                raise KernelError(
                    f"its fused kernel gave {got[wrong][0].item()} where ATen gives {want[wrong][0].item()}"
                )

    def _launch(
        self, module: driver.Module, inputs: Sequence[Tensor], shape: Shape, sizes: Shape, context: Context
    ) -> list[Tensor]:
        device = torch_device(context)
        outputs = [torch.empty(shape, dtype=dtype, device=device) for dtype in self._map.dtypes]
        arguments = [
            ctypes.c_double(x.item()) if dtype == NUMBER else ctypes.c_void_p(x.data_ptr())
            for x, dtype in zip((*inputs, *outputs), self.region.inputs + self.region.outputs)
        ]
        blocks = min(-(-math.prod(sizes) // _THREADS), _MOST_BLOCKS)
        module.launch(self.name, [*arguments, *map(ctypes.c_int64, sizes)], (blocks, 1, 1), (_THREADS, 1, 1))
        return outputs
