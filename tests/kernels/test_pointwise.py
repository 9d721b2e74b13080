"""Fused formulas on random shapes, strides and dtypes."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from remx.kernels import jit
from remx.kernels.kernel import KernelError
from remx.kernels.pointwise import Pointwise
from remx.scalar import functions as f
from remx.scalar.expr import apply, constant, variable

X, Y = variable(0), variable(1)
DTYPES = ["float16", "float32", "float32", "float32", "float64"]


def random_strides(rng, shape, may_broadcast):
    order = rng.permutation(len(shape)) if rng.random() < 0.2 else range(len(shape))
    strides, step = [0] * len(shape), int(rng.choice([1, 1, 1, 1, 2, 5]))
    for axis in reversed(order):
        if not (may_broadcast and rng.random() < 0.3):
            strides[axis] = step
            step = step * shape[axis] + int(rng.choice([0, 0, 0, 3]))
    return tuple(strides)


def allocate(rng, shape, dtype, strides):
    """Exactly the memory that the strides reach, and the view of it."""
    memory = rng.normal(size=1 + sum((n - 1) * s for n, s in zip(shape, strides))).astype(dtype)
    return memory, as_strided(memory, shape, [stride * memory.itemsize for stride in strides])


def check(run_guarded, rng, shape, inputs, outputs, target):
    exprs = (X * Y + 0.3, f.where(X > Y, X, -Y))
    memories, views = zip(*(allocate(rng, shape, *operand) for operand in (*inputs, *outputs)))
    wide = "float64" if any(dtype == "float64" for dtype, _ in (*inputs, *outputs)) else "float32"
    x, y = (view.astype(wide) for view in views[:2])
    expected = [memory.copy() for memory in memories]
    for k, result in enumerate([x * y + np.array(0.3, wide), np.where(x > y, x, -y)], 2):
        rounded = result.astype("float32") if expected[k].dtype == "float16" else result
        as_strided(expected[k], shape, views[k].strides)[...] = rounded
    kernel = Pointwise(exprs, shape, inputs, outputs, target=target)
    run_guarded(kernel, *memories)
    for got, wanted in zip(memories, expected):
        np.testing.assert_array_equal(got, wanted, str((shape, inputs, outputs)))


@pytest.mark.parametrize("seed", range(20))
def test_random_layouts(run_guarded, target, seed):
    rng = np.random.default_rng([seed, target.lanes, len(target.features)])
    shape = tuple(int(rng.choice([1, 2, 3, 7, 8, 19, 70])) for _ in range(rng.integers(0, 4)))
    operands = [(str(rng.choice(DTYPES)), random_strides(rng, shape, k < 2)) for k in range(4)]
    check(run_guarded, rng, shape, tuple(operands[:2]), tuple(operands[2:]), target)


@pytest.mark.parametrize(
    ("shape", "dense", "other"),
    [
        ((), (), ()),
        ((101, 3), (3, 1), (0, 1)),
        ((101, 3), (3, 1), (1, 0)),
        ((2, 5, 7, 7), (245, 49, 7, 1), (0, 1, 0, 0)),
        ((1003,), (1,), (0,)),
    ],
)
def test_common_broadcasts(run_guarded, target, shape, dense, other):
    inputs = (("float32", dense), ("float32", other))
    check(run_guarded, np.random.default_rng(0), shape, inputs, (("float32", dense),) * 2, target)


def test_an_output_may_be_an_input(run_guarded, target):
    x = np.arange(77, dtype="float32")
    layout = (("float32", (1,)),)
    run_guarded(Pointwise((X * 2 + 1,), (77,), layout, layout, target=target), x, x)
    assert x.tolist() == list(range(1, 155, 2))


@pytest.mark.parametrize("stride", [-1, -3, -40])
def test_negative_strides(run_guarded, stride):
    # The first element is not the lowest address, so the pointer is moved by a kernel that wraps the copy.
    class Reversed(Pointwise):
        def emit(self, b, x, out):
            super().emit(b, x - 44 * stride, out)

    x, out = np.arange(1 - 44 * stride, dtype="float32"), np.zeros(45, "float32")
    run_guarded(Reversed((X,), (45,), (("float32", (stride,)),), (("float32", (1,)),)), x, out)
    assert out.tolist() == x[::stride].tolist()


def test_no_inputs_and_no_elements(run_guarded):
    out = np.zeros(11, "float16")
    run_guarded(Pointwise((constant(2.5),), (11,), (), (("float16", (1,)),)), out)
    assert out.tolist() == [2.5] * 11
    run_guarded(Pointwise((constant(7),), (0, 11), (), (("float16", (11, 1)),)), out)
    assert out.tolist() == [2.5] * 11


def test_nan_passes_through_extremes_and_fails_comparisons(run_guarded, target):
    x, y = np.array([[np.nan, 1, np.nan, -2, np.inf], [1, np.nan, np.nan, 3, np.inf]], "float32")
    cases = [
        (f.maximum(X, Y), np.maximum(x, y)),
        (f.minimum(X, Y), np.minimum(x, y)),
        (f.maximum(X, 0), np.maximum(x, 0)),
        (f.minimum(0, Y), np.minimum(0, y)),
        (f.maximum(X, np.nan), np.full(5, np.nan)),
        (X <= Y, x <= y),
        (f.not_equal(X, Y), x != y),
        (~(X < Y) & (f.equal(X, Y) | (X > 0)), ~(x < y) & ((x == y) | (x > 0))),
    ]
    exprs, expected = zip(*cases)
    outputs, layout = [np.zeros(5, "float32") for _ in cases], (("float32", (1,)),)
    run_guarded(Pointwise(exprs, (5,), layout * 2, layout * len(cases), target=target), x, y, *outputs)
    np.testing.assert_array_equal(outputs, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_long_formula(run_guarded, target, dtype):
    count = 70_001 if dtype == "float32" else 333
    expr = X * f.tanh(f.maximum(X, 0) + f.log1p(f.exp(-abs(X)))) + f.sigmoid(Y) * 0.5
    x, y = np.random.default_rng(0).normal(0, 20, (2, count)).astype(dtype)
    huge = x * 10 ** (abs(y) / 4)
    outputs, layout = [np.zeros_like(x), np.zeros_like(x)], ((dtype, (1,)),)
    run_guarded(Pointwise((expr,), (count,), layout * 2, layout, target=target), x, y, outputs[0])
    run_guarded(Pointwise((f.sin(X),), (count,), layout, layout, target=target), huge, outputs[1])
    x, y, huge = (array.astype("float64") for array in (x, y, huge))
    expected = [x * np.tanh(np.logaddexp(0, x)) + 0.5 / (1 + np.exp(-y)), np.sin(huge)]
    np.testing.assert_allclose(outputs, expected, rtol=4 * np.finfo(dtype).eps, atol=np.finfo(dtype).eps)


def test_kernels_are_equal_when_their_formulas_are():
    def kernel(number):
        return Pointwise((variable(0) + number,), (4,), (("float32", (1,)),), (("float32", (1,)),))

    assert len({kernel(0.0), kernel(0.0), kernel(-0.0), kernel(1.0)}) == 3


@pytest.mark.parametrize(
    ("expr", "source", "result", "message"),
    [
        (apply("lgamma", X), ("float32", (1,)), ("float32", (1,)), "no vector code for lgamma"),
        (X, ("int32", (1,)), ("float32", (1,)), "does not support int32"),
        (X, ("float32", (1, 1)), ("float32", (1,)), "got the strides"),
        (X, ("float32", (1,)), ("float32", (0,)), "cannot broadcast an output"),
        (Y, ("float32", (1,)), ("float32", (1,)), "lacks an input"),
    ],
)
def test_bad_descriptions_are_refused(expr, source, result, message):
    with pytest.raises(KernelError, match=message):
        Pointwise((expr,), (4,), (source,), (result,))


def test_other_processors_compile(foreign_target):
    inputs = (("float16", (3, 1)), ("float32", (1, 0)))
    assert jit.to_object(Pointwise((X * Y,), (50, 3), inputs, (("float16", (4, 1)),), target=foreign_target))
