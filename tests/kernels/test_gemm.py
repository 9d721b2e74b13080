"""Matrix product kernels on seeded random shapes and strides, against sums in float64."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from remx.core.errors import MXNetError
from remx.kernels import jit
from remx.kernels.epilogue import PER_CHANNEL, Epilogue, Extra
from remx.kernels.gemm import BatchedGemm, Gemm, Strides
from remx.scalar.expr import variable
from remx.scalar.functions import erf, maximum

X, Y = map(variable, range(2))
GELU = 0.5 * X * (1 + erf(X * math.sqrt(0.5)))


class Strided:
    """Random values of `shape`, with the axes laid out in `order` and `gap` more between slices."""

    def __init__(self, shape, order, gap, seed):
        self.shape, self.strides, size = shape, [0] * len(shape), 1
        for axis in reversed(order):
            self.strides[axis] = size
            size = size * shape[axis] + gap
        span = 1 + sum((count - 1) * stride for count, stride in zip(shape, self.strides))
        self.memory = np.random.default_rng(seed).standard_normal(span, np.float32)

    def view(self, memory=None):
        memory = self.memory if memory is None else memory
        return np.lib.stride_tricks.as_strided(memory, self.shape, [4 * stride for stride in self.strides])

    @property
    def layout(self):
        return Strides(*self.strides[2:], tuple(self.strides[:2]))


def draw_sizes(rng):
    return [rng.choice([1, 2, 16, 49, rng.randint(1, 30), rng.randint(30, 330)]) for _ in range(3)]


def draw_epilogue(rng, output):
    """An epilogue, its arrays, and a function from the sums to the result."""
    bias, scale = np.random.default_rng(3).standard_normal((2, output.shape[-1]), np.float32)
    residual, before = Extra(output.strides[-2], (0, 0, *output.strides[:-2])[-2:]), output.view().copy()
    return rng.choice(
        [
            (Epilogue(), [], lambda x: x),
            (Epilogue(False, X * Y, (PER_CHANNEL,)), [scale], lambda x: x * scale),
            (
                Epilogue(True, maximum(X + Y, 0), (residual,)),
                [bias, output.memory],
                lambda x: np.maximum(x + bias + before, 0),
            ),
            (
                Epilogue(True, GELU),
                [bias],
                lambda x: torch.nn.functional.gelu(torch.tensor(x + bias)).numpy(),
            ),
        ]
    )


def check(run_guarded, kernel, operands, output, extras, result):
    expected = output.memory.copy()
    output.view(expected)[...] = result
    run_guarded(kernel, *operands, output.memory, *extras, threads=(1, 2, 7, 64))
    tolerance = 4e-6 * abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(output.memory, expected, rtol=0, atol=tolerance, err_msg=repr(kernel))


def shrunk(target, seed):
    """For odd seeds, caches so small that small shapes take several blocks and chunks."""
    return replace(target, l1_bytes=2048, l2_bytes=16384) if seed % 2 else target


@pytest.mark.parametrize("seed", range(4))
def test_constant_weights(run_guarded, target, request, seed):
    rng = random.Random(request.node.name)
    rows, columns, depth = draw_sizes(rng)
    source = Strided((rows, depth), (0, 1), rng.choice([0, 3]), 0)
    output = Strided((rows, columns), (0, 1), rng.choice([0, 5]), 1)
    weight = np.random.default_rng(2).standard_normal((columns, depth), np.float32)
    epilogue, extras, finish = draw_epilogue(rng, output)
    strides = source.strides[0], output.strides[0]
    kernel = Gemm(rows, columns, depth, epilogue, *strides, target=shrunk(target, seed))
    operands = source.memory, kernel.pack(torch.from_numpy(weight)).numpy()
    check(run_guarded, kernel, operands, output, extras, finish(source.view().astype(np.float64) @ weight.T))


@pytest.mark.parametrize("seed", range(6))
def test_two_activations(run_guarded, target, request, seed):
    rng = random.Random(request.node.name)
    (rows, columns, depth), batch = draw_sizes(rng), (rng.randint(1, 2), rng.randint(1, 3))
    # Plain, transposed, with attention's interleaved heads, repeated along a batch axis, and scattered.
    orders = [(0, 1, 2, 3), (0, 1, 3, 2), (0, 2, 1, 3), (0, 3, 1, 2), (1, 2, 3), (3, 2, 0, 1)]
    left = Strided((*batch, rows, depth), rng.choice(orders), rng.choice([0, 40]), 0)
    right = Strided((*batch, depth, columns), orders[seed], rng.choice([0, 3]), 1)
    output = Strided((*batch, rows, columns), rng.choice(orders[:3:2]), rng.choice([0, 5]), 2)
    epilogue, extras, finish = draw_epilogue(rng, output)
    layouts = left.layout, right.layout, output.layout
    kernel = BatchedGemm(batch, rows, columns, depth, *layouts, epilogue, target=shrunk(target, seed))
    result = finish(left.view().astype(np.float64) @ right.view())
    check(run_guarded, kernel, (left.memory, right.memory), output, extras, result)


@pytest.mark.parametrize(("rows", "depth"), [(1, 256), (1, 1003), (2, 320), (3, 577)])
def test_few_rows_of_great_depth(run_guarded, target, rows, depth):
    source, output = Strided((rows, depth), (0, 1), 0, 0), Strided((rows, 101), (0, 1), 0, 1)
    weight = np.random.default_rng(2).standard_normal((101, depth), np.float32)
    kernel = Gemm(rows, 101, depth, target=target)
    operands = source.memory, kernel.pack(torch.from_numpy(weight)).numpy()
    check(run_guarded, kernel, operands, output, [], source.view().astype(np.float64) @ weight.T)


def test_nan_and_inf_stay_in_their_rows_and_columns(run_guarded):
    source, output = Strided((13, 9), (0, 1), 0, 0), Strided((13, 21), (0, 1), 0, 1)
    weight = np.ones((21, 9), np.float32)
    source.view()[2, 8], source.view()[12, 0], weight[20, 3] = np.nan, np.inf, -np.inf
    kernel = Gemm(13, 21, 9)
    with np.errstate(invalid="ignore"):
        result = (source.view()[:, None].astype(np.float64) * weight).sum(-1)
    check(run_guarded, kernel, (source.memory, kernel.pack(torch.tensor(weight)).numpy()), output, [], result)


def test_other_processors_compile(foreign_target):
    transposed = Strides(1, 300)
    for kernel in (
        Gemm(49, 100, 77, Epilogue(True, GELU), target=foreign_target),
        BatchedGemm((1, 1), 20, 37, 41, transposed, transposed, Strides(37), target=foreign_target),
    ):
        assert jit.to_object(kernel).startswith((b"\x7fELF", b"\xcf\xfa\xed\xfe"))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Gemm(4, 4, 0), "empty axis"),
        (lambda: Gemm(4, 4, 4, output_stride=3), "rows 3 apart"),
        (lambda: Gemm(4, 5, 6).pack(torch.zeros(5, 6, dtype=torch.float64)), "float32 weight"),
        (lambda: BatchedGemm((1, 1), 4, 4, 4, Strides(4), Strides(4), Strides(1, 4)), "columns 4 apart"),
        (lambda: Epilogue(formula=X + Y), "reads input 1"),
    ],
)
def test_bad_descriptions_are_refused(build, cause):
    with pytest.raises(MXNetError, match=cause):
        build()
