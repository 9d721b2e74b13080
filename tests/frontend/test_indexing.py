"""`x[key]` and `x[key] = value` against NumPy, for random keys."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxnet as mx
from mxnet import autograd, nd

SHAPE = (3, 4, 2, 5)
VALUES = np.arange(np.prod(SHAPE), dtype="float32").reshape(SHAPE)
KINDS = pytest.mark.parametrize("make", [nd.array, mx.np.array], ids=["nd", "np"])


def random_slice(random, size):
    def bound():
        return None if random.random() < 0.4 else int(random.integers(-size - 1, size + 2))

    return slice(bound(), bound(), [None, 1, 2, -1, -2, 3][random.integers(6)])


def random_key(random, masks):
    """A valid key of integers, slices, None, an ellipsis, index arrays and perhaps masks."""
    key, axis, length = [], 0, int(random.integers(1, 4))
    may_skip = True
    while axis < len(SHAPE) and (random.random() < 0.85 or not may_skip):
        size = SHAPE[axis]
        kind = random.choice(["int", "slice", "slice", "new", "skip", "array", "array", "mask"])
        if kind == "int":
            key.append(int(random.integers(-size, size)))
        elif kind == "slice":
            key.append(random_slice(random, size))
        elif kind == "array":
            shape = [(length,), (2, 1), (1,), (2, length)][random.integers(4)]
            positions = random.integers(-size, size, shape)
            key.append(positions if random.random() < 0.5 else positions.tolist())
        elif kind == "mask" and masks and size >= length:
            covered = SHAPE[axis : axis + int(random.integers(1, 3))]
            key.append(random.permutation(np.arange(np.prod(covered)) < length).reshape(covered))
            axis += len(covered) - 1
        elif kind == "skip" and may_skip:
            key.append(Ellipsis)
            axis += int(random.integers(0, len(SHAPE) - axis + 1)) - 1
            may_skip = False
        else:
            key += [None] * (kind == "new")
            continue
        axis += 1
    return tuple(key)


def keys(make, count):
    random = np.random.default_rng(7)
    return [random_key(random, masks=make is mx.np.array) for _ in range(count)]


def as_arrays(key, make):
    return tuple(make(item, dtype=item.dtype) if isinstance(item, np.ndarray) else item for item in key)


@KINDS
def test_reading(make):
    x = make(VALUES)
    for key in keys(make, 600):
        want = np.atleast_1d(VALUES[key]) if make is nd.array else VALUES[key]
        for spelling in (key, as_arrays(key, make)):
            assert_array_equal(x[spelling].asnumpy(), want, strict=True, err_msg=str(key))


@KINDS
def test_writing(make):
    for number, key in enumerate(keys(make, 400)):
        # An element's new value follows from its old one, so a position that comes twice gets the same twice.
        value = [-1.5, -VALUES[key], make(-VALUES[key]), np.full(VALUES[key].shape[-1:], -2)][number % 4]
        x, want = make(VALUES), VALUES.copy()
        x[key] = value
        want[key] = value.asnumpy() if isinstance(value, nd.NDArray) else value
        assert_array_equal(x.asnumpy(), want, err_msg=str(key))


@KINDS
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_the_gradient_counts_how_often_an_element_is_read(make, dtype):
    x = make(VALUES, dtype=dtype)
    x.attach_grad()
    for key in keys(make, 150):
        with autograd.record():
            y = x[key]
        y.backward()
        counts = np.bincount(np.ravel(VALUES[key]).astype(int), minlength=VALUES.size)
        assert_array_equal(x.grad.asnumpy().ravel(), counts, err_msg=str(key))


def test_a_recorded_write_passes_gradients_to_the_value_or_is_refused():
    target, value = mx.nd.zeros((2, 2)), mx.nd.ones(2)
    value.attach_grad()
    with mx.autograd.record():
        for part in (0, (slice(None), 1), [1]):
            with pytest.raises(mx.MXNetError, match="part of an array"):
                target[part] = value
        target[:] = value * 2
        result = target * 3
    result.backward()
    np.testing.assert_array_equal(value.grad.asnumpy(), [12, 12])


def test_a_comparison_gives_positions_in_nd_and_a_mask_in_np():
    x = nd.array([10, 20, 30])
    assert x[x > 15].asnumpy().tolist() == [10, 20, 20]
    x = x.as_np_ndarray()
    assert x[x > 15].tolist() == [20, 30]


def test_a_large_integer_is_stored_exactly():
    x = nd.zeros(2, dtype="int64")
    x[1] = 2**53 + 1
    assert x.asnumpy().tolist() == [0, 2**53 + 1]


@KINDS
@pytest.mark.parametrize(
    "key",
    [3, -4, (0, 4), [0, 3], (0, 0, 0, 0, 0), (..., ...), 1.5, "a", ([0, 1], [0, 1, 2]), 2**70, [[0], []]],
)
def test_bad_keys_are_index_errors(make, key):
    x = make(VALUES)
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0
    assert_array_equal(x.asnumpy(), VALUES)


@KINDS
def test_bad_values_and_steps_are_value_errors(make):
    x = make(VALUES)
    with pytest.raises(ValueError, match="cannot assign shape"):
        x[0] = np.ones(3)
    with pytest.raises(ValueError, match="step"):
        x[::0]


def test_symbols_take_basic_keys():
    x = mx.sym.var("x").as_np_ndarray()
    for key in (
        -1,
        1,
        slice(1, None),
        (slice(None), -1),
        (0, None, slice(None, None, -2)),
        (0, 1, 1, -2),
        None,
    ):
        (got,) = x[key].eval(x=nd.array(VALUES))
        assert_array_equal(got.asnumpy(), VALUES[key], strict=True, err_msg=str(key))
    with pytest.raises(IndexError, match="bounds of a slice"):
        x[:x]


def test_a_bound_of_a_slice_is_one_number():
    x = mx.nd.arange(4)
    assert x[mx.nd.array([2]) :].asnumpy().tolist() == [2, 3]
    with pytest.raises(ValueError, match="one number"):
        x[mx.nd.array([1, 2]) :]
