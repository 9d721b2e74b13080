"""The eager kernels, which learn their sizes when they run, between guard zones on every vector width."""

import numpy as np
import pytest

from remx.kernels.bilinear import Bilinear
from remx.kernels.categorical import Categorical
from remx.kernels.flat import Flat
from remx.kernels.launch import Launch
from remx.kernels.plane_pool import WIDEST, PlanePool
from remx.kernels.softmax import AnySoftmax
from remx.kernels.transpose import AnyTranspose
from remx.kernels.triangular import Triangular
from remx.kernels.update import Update
from remx.scalar.expr import variable
from tests.kernels.conftest import Guarded

A, B, C, D = map(variable, range(4))


def sizes(*numbers):
    return np.array(numbers, "int64")


def whole_numbers(shape, dtype="float32", low=-4):
    """Values whose sums and products are exact."""
    return np.random.randint(low, 5, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_formula(run_guarded, target, dtype):
    kernel = Flat(A * B + A, dtype, (True, False), target=target)
    for length in (0, 1, 63, 64, 203):
        x, out = whole_numbers(length, dtype), np.zeros(length, dtype)
        run_guarded(kernel, sizes(length), x, np.array([3], dtype), out)
        np.testing.assert_array_equal(out, 4 * x)


@pytest.mark.parametrize("log", [False, True])
def test_softmax(run_guarded, target, log):
    kernel = AnySoftmax(log, target=target)
    for width in (kernel.tile, kernel.tile + 1, 3 * kernel.tile - 1):
        x = whole_numbers((4, width))
        out, wanted = np.zeros_like(x), np.exp(x, dtype="float64")
        run_guarded(kernel, sizes(*x.shape), x, out)
        np.testing.assert_allclose(np.exp(out) if log else out, wanted / wanted.sum(1, keepdims=True), 3e-6)


def test_transpose(run_guarded, target):
    for shape in ((1, target.lanes, target.lanes), (3, 17, 47), (2, 64, 19)):
        x = np.arange(np.prod(shape), dtype="float32").reshape(shape)
        out = np.zeros(x.swapaxes(1, 2).shape, "float32")
        run_guarded(AnyTranspose(target=target), sizes(*shape), x, out)
        np.testing.assert_array_equal(out, x.swapaxes(1, 2))


@pytest.mark.parametrize("is_max", [False, True])
@pytest.mark.parametrize(("dtype", "window", "stride"), [("float32", 3, 2), ("float64", 2, 5)])
def test_pooling(run_guarded, target, is_max, dtype, window, stride):
    kernel = PlanePool(dtype, is_max, window, stride, target=target)
    for width, pad in ((1, 1), (16, 0), (37, 4), (WIDEST - 2, 1)):
        x = whole_numbers((3, 5, width), dtype)
        padded = np.pad(x, ((0, 0), (4, 4), (pad, pad)), constant_values=-np.inf if is_max else 0)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, window), (1, 2))[:, ::2, ::stride]
        wanted = (np.max if is_max else np.sum)(windows, (3, 4))
        out = np.zeros(wanted.shape, dtype)
        run_guarded(kernel, sizes(*x.shape, *out.shape[1:], 3, 2, 4, pad), x, out)
        np.testing.assert_array_equal(out, wanted)


def test_categorical(run_guarded, target):
    for width in (1, 17, 64):
        weights = whole_numbers((6, width), low=1)
        weights[3, -1], weights[4, 0], weights[5] = np.nan, -1, 0
        points, out = np.array([0, 0.5, 1 - 2**-53, 0.5, 0.5, 0.5]), np.zeros(6, "int64")
        run_guarded(Categorical(target=target), sizes(*weights.shape), weights, points, out)
        middle = np.searchsorted(weights[1].cumsum(), weights[1].sum() / 2, "right")
        assert out.tolist() == [0, middle, width - 1, -1, -1, -1]


@pytest.mark.parametrize("lower", [False, True])
def test_triangular(run_guarded, target, lower):
    for columns in (2 * target.lanes, 5 * target.lanes + 1):
        factor, x = whole_numbers((2, 5, 5)), whole_numbers((2, 5, columns))
        factor[:, range(5), range(5)] = 2
        layout, product, solution = sizes(*x.shape, 5, 1), np.zeros_like(x), np.zeros_like(x)
        run_guarded(Triangular("float32", False, lower, 2, target=target), layout, factor, x, product)
        run_guarded(Triangular("float32", True, lower, 2, target=target), layout, factor, product, solution)
        np.testing.assert_array_equal(product, (np.tril if lower else np.triu)(factor) @ x)
        np.testing.assert_array_equal(solution, x)


def test_bilinear(run_guarded):
    x, out = whole_numbers((2, 2, 2)), np.zeros((2, 3, 3), "float32")
    places, weights = sizes([0, 1], [0, 1], [1, 1]), np.float32([[1, 0], [0.5, 0.5], [1, 0]])
    run_guarded(Bilinear("float32"), sizes(2, 2, 2, 3, 3), places, weights, places, weights, x, out)
    matrix = np.array([[1, 0], [0.5, 0.5], [0, 1]])
    np.testing.assert_array_equal(out, matrix @ x @ matrix.T)


def test_update(target):
    kernel = Update((A * 2,), (A - D * B, C + B), 1, "float32", target=target)
    launch, lengths = Launch([(kernel, [(0, 0), (1, 0)])], threads=3), (0, 1, 32, 203)
    memory = [[Guarded(4 * length, at_end=True) for _ in range(3)] for length in lengths]
    table, wanted = [len(lengths)], []
    for rate, (length, row) in enumerate(zip(lengths, memory)):
        weight, gradient, state = values = whole_numbers((3, length))
        for buffer, given in zip(row, values):
            buffer.bytes.view("float32")[:] = given
        table += [length, row[0].address, *(buffer.address for buffer in row)]
        wanted.append([weight - 2 * rate * gradient, gradient, state + gradient])
    table, rates = sizes(*table), np.arange(len(lengths), dtype="float64")
    launch.run([table.ctypes.data, rates.ctypes.data])
    for row, values in zip(memory, wanted):
        np.testing.assert_array_equal([buffer.bytes.view("float32") for buffer in row], values)
        assert all(buffer.is_intact() for buffer in row)
