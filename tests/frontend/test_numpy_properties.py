"""`mx.np` against NumPy on random shapes, dtypes, axes and keys. A failure prints its seed."""

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mxnet import autograd, nd, np, sym

DTYPES = ["float32", "float64", "int32", "int64", "uint8", "bool"]
ROUNDS = 25


class Draw:
    """Random arguments. Asked again after `rewind`, it gives the same ones."""

    def __init__(self):
        self.seed = numpy.random.randint(2**31)
        self.rewind()

    def rewind(self):
        self.random = numpy.random.default_rng(self.seed)
        return self

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def choice(self, *options):
        return options[self.int(0, len(options) - 1)]

    def axis(self, x):
        return self.int(-x.ndim, x.ndim - 1)

    def axes(self, x, count=None):
        count = self.int(0, x.ndim) if count is None else count
        return tuple(int(axis) - self.choice(0, x.ndim) for axis in self.random.permutation(x.ndim)[:count])

    def over(self, x):
        return {"axis": self.choice(None, self.axis(x), self.axes(x)), "keepdims": self.choice(True, False)}

    def array(self, ranks, smallest, dtype):
        shape = self.ints(smallest, 4, self.int(*ranks))
        values = self.random.integers(0, 2 if dtype == "bool" else 9, shape)
        return numpy.asarray(values + (self.random.random(shape) if dtype[0] == "f" else 0)).astype(dtype)

    def key(self, shape):
        items, axis, length = [], 0, self.int(0, 3)
        while axis < len(shape) and self.int(0, 6):
            size, kind = shape[axis], self.choice("slice", "slice", "int", "array", "mask", "new", "...")
            if kind == "new":
                items.append(None)
                continue
            if kind == "..." and not any(item is Ellipsis for item in items):
                items.append(Ellipsis)
                axis = self.int(axis, len(shape) - 1)
                items += [self.slice() for _ in shape[axis:]]
                break
            if kind == "mask" and not any(isinstance(item, numpy.ndarray) for item in items):
                mask = self.random.random(shape[axis : axis + self.int(1, 2)]) < 0.5
                items.append(mask)
                axis, length = axis + mask.ndim, int(mask.sum())
                continue
            if kind == "array" and size:
                items.append(self.random.integers(-size, size, self.choice((length,), (2, 1), (1,))))
            else:
                items.append(self.int(-size, size - 1) if kind == "int" and size else self.slice())
            axis += 1
        return tuple(items)

    def slice(self):
        return slice(*(self.choice(None, self.int(-5, 5)) for _ in "ab"), self.choice(None, 1, 2, -1, -3))


def padded(np, x, d):
    mode = d.choice("constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum")
    return np.pad(x, tuple(tuple(d.ints(0, 5, 2)) for _ in x.shape), mode)


def inserted(np, x, d):
    axis = d.axis(x)
    size = x.shape[axis]
    places = d.choice(d.int(-size, size), d.ints(-size, size, d.int(1, 3)), d.slice())
    return np.insert(x, places, 1, axis)


def deleted(np, x, d):
    axis = d.axis(x)
    size = x.shape[axis]
    return np.delete(x, d.choice(d.int(-size, size - 1), d.ints(-size, size - 1, 2), d.slice()), axis)


def repeated(np, x, d):
    axis = d.axis(x)
    return np.repeat(x, d.choice(d.int(0, 2), d.ints(0, 3, x.shape[axis])), axis)


def taken(np, x, d):
    axis, mode = d.axis(x), d.choice("raise", "clip", "wrap")
    reach = x.shape[axis] * (1 if mode == "raise" else 3)
    return np.take(x, d.ints(-reach, reach - 1, 3), axis, mode=mode)


def percentile(np, x, d):
    method = d.choice("linear", "lower", "higher", "midpoint", "nearest")
    return np.percentile(x, d.choice(d.int(0, 100), d.ints(0, 100, 2)), d.axis(x), method=method)


def moved(np, x, d):
    count = d.int(0, x.ndim)
    return np.moveaxis(x, d.axes(x, count), d.axes(x, count))


# name -> (function, fewest axes, smallest size). These keep the dtype that NumPy gives.
EXACT = {
    "flip": (lambda np, x, d: np.flip(x, d.choice(None, d.axes(x))), 0, 0),
    "roll": (lambda np, x, d: np.roll(x, d.int(-9, 9), d.choice(None, d.axis(x))), 1, 0),
    "rot90": (lambda np, x, d: np.rot90(x, d.int(-5, 5), d.axes(x, 2)), 2, 0),
    "moveaxis": (moved, 0, 0),
    "rollaxis": (lambda np, x, d: np.rollaxis(x, d.axis(x), d.int(-x.ndim, x.ndim)), 1, 0),
    "expand_dims": (lambda np, x, d: np.expand_dims(x, d.choice(0, -1, (0, -1), (1, 0))), 0, 0),
    "atleast": (lambda np, x, d: (np.atleast_1d(x), np.atleast_2d(x), np.atleast_3d(x)), 0, 0),
    "tile": (lambda np, x, d: np.tile(x, d.ints(0, 2, d.int(1, 4))), 0, 0),
    "repeat": (repeated, 1, 0),
    "resize": (lambda np, x, d: np.resize(x, d.ints(0, 5, d.int(0, 3))), 0, 0),
    "stacks": (
        lambda np, x, d: [f([x, x]) for f in (np.vstack, np.hstack, np.dstack, np.column_stack)],
        0,
        0,
    ),
    "append": (lambda np, x, d: np.append(x, x, d.choice(None, d.axis(x))), 1, 0),
    "split": (lambda np, x, d: np.array_split(x, d.choice(d.int(1, 5), d.ints(-5, 5, 2)), d.axis(x)), 1, 0),
    "pad": (padded, 1, 1),
    "insert": (inserted, 1, 0),
    "delete": (deleted, 1, 1),
    "take": (taken, 1, 1),
    "diagonal": (lambda np, x, d: np.diagonal(x, d.int(-3, 3), *d.axes(x, 2)), 2, 0),
    "triangles": (lambda np, x, d: (np.tril(x, d.int(-3, 3)), np.triu(x, d.int(-3, 3))), 1, 0),
    "diff": (lambda np, x, d: np.diff(x, d.int(0, 3), d.axis(x)), 1, 0),
    "extremes": (lambda np, x, d: (np.max(x, **d.over(x)), x.min(**d.over(x)), x.argmax(d.axis(x))), 1, 1),
    "truth": (lambda np, x, d: (np.all(x, **d.over(x)), np.any(x, **d.over(x))), 1, 0),
    "nonzero": (lambda np, x, d: (*np.nonzero(x), np.flatnonzero(x)), 1, 0),
    "unique": (lambda np, x, d: np.unique(x, True, False, True, d.choice(None, d.axis(x))), 1, 1),
    "sort": (lambda np, x, d: (np.sort(x, d.axis(x)), np.argsort(x, d.axis(x), "stable")), 1, 0),
    "broadcast": (lambda np, x, d: np.broadcast_arrays(x[..., None], x[..., None, :]), 1, 0),
    "meshgrid": (lambda np, x, d: np.meshgrid(x, x[:2], x[:1], indexing=d.choice("xy", "ij")), 1, 0),
}
# Of integers, these give the dtypes of MXNet.
ARITHMETIC = {
    "sum": (lambda np, x, d: (np.sum(x, dtype="float64", **d.over(x)), x.cumsum(d.axis(x), "float64")), 1, 0),
    "moments": (lambda np, x, d: [f(x, **d.over(x)) for f in (np.mean, np.std, np.var)], 1, 1),
    "average": (lambda np, x, d: np.average(x, d.axis(x), x + 1, True), 1, 1),
    "median": (lambda np, x, d: np.median(x, **d.over(x)), 1, 1),
    "percentile": (percentile, 1, 1),
    "trace": (lambda np, x, d: np.trace(x, d.int(-3, 3), *d.axes(x, 2)), 2, 0),
}


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


@pytest.mark.parametrize("name", EXACT | ARITHMETIC)
def test_functions_agree_with_numpy(name):
    function, rank, smallest = (EXACT | ARITHMETIC)[name]
    for _ in range(ROUNDS):
        draw = Draw()
        dtype = draw.choice(*(DTYPES if name in EXACT else DTYPES[:-1]))
        values = draw.array((rank, 3), smallest, dtype)
        wanted = listed(function(numpy, values, draw.rewind()))
        found = listed(function(np, np.array(values, dtype), draw.rewind()))
        for got, want in zip(found, map(numpy.asarray, wanted), strict=True):
            if name in EXACT:
                assert_array_equal(got.asnumpy(), want, strict=True)
            else:
                assert got.shape == want.shape
                assert_allclose(got.asnumpy(), want, rtol=1e-5, atol=1e-5)


def as_arrays(key, draw):
    """The key with some of its NumPy arrays as `mx.np` arrays."""
    return tuple(
        np.array(item, item.dtype) if isinstance(item, numpy.ndarray) and draw.int(0, 1) else item
        for item in key
    )


def keyed(count):
    for _ in range(count):
        draw = Draw()
        values = draw.array((0, 4), draw.choice(0, 2, 2), "float64")
        yield draw, values, draw.key(values.shape)


def test_reading_and_its_gradient():
    for draw, values, key in keyed(300):
        x = np.array(values, "float64")
        x.attach_grad()
        with autograd.record():
            part = x[as_arrays(key, draw)]
        assert_array_equal(part.asnumpy(), numpy.asarray(values[key]), strict=True, err_msg=str(key))
        part.backward()
        reads = numpy.arange(values.size).reshape(values.shape)[key]
        assert (
            x.grad.asnumpy().ravel().tolist() == numpy.bincount(reads.ravel(), minlength=values.size).tolist()
        )


def test_reading_in_a_graph():
    for _, values, key in keyed(60):
        saved = sym.var("x").as_np_ndarray()[key].tojson()
        got = nd.CachedOp(sym.load_json(saved).as_np_ndarray())(np.array(values, "float64"))
        assert_array_equal(got.asnumpy(), numpy.asarray(values[key]), strict=True, err_msg=str(key))


def test_writing_and_its_gradient():
    for draw, values, key in keyed(300):
        shape = numpy.shape(values[key])
        # Whole numbers from 10 up, so that each element of the result tells where it came from.
        new = numpy.empty([draw.choice(size, size, 1) for size in shape[draw.int(0, len(shape)) :]])
        new.flat = 10 + numpy.arange(new.size)
        want = values.copy()
        want[key] = new
        plain, x, v = np.array(values, "float64"), np.array(values, "float64"), np.array(new, "float64")
        plain[as_arrays(key, draw)] = v
        x.attach_grad()
        v.attach_grad()
        with autograd.record():
            recorded = x * 1
            recorded[as_arrays(key, draw)] = v
        recorded.backward()
        for got in (plain, recorded):
            assert_array_equal(got.asnumpy(), want, strict=True, err_msg=str(key))
        assert_array_equal(x.grad.asnumpy(), want < 10)
        assert v.grad.asnumpy().ravel().tolist() == [(want == value).sum() for value in new.flat]
