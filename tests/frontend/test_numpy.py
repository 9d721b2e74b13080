"""`mx.np` and `mx.npx` as users call them. The values of each operator are the business of its case."""

import operator

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import autograd, nd, np, npx, sym

VALUES = numpy.array([[0.5, 2, -1], [3, -4, 1.5]], "float32")


def test_new_arrays_are_float32_unless_their_source_has_a_dtype():
    for made in (np.array([1]), np.array(True), np.zeros(()), np.empty((0, 2)), np.arange(2), np.full(1, 7)):
        assert type(made) is np.ndarray and made.dtype == numpy.dtype("float32")
    assert np.array(numpy.ones(1, "int8")).dtype == np.zeros_like(np.ones(1, "int8")).dtype == "int8"
    assert np.full(1, True).dtype == bool
    assert np.full((2, 2), np.array([1, 2]), "int32").tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("left", "function", "right", "want"),
    [
        ("int32", operator.add, "int64", "int64"),
        ("int64", operator.mul, "float16", "float16"),
        ("float32", operator.sub, "float64", "float64"),
        ("uint8", operator.add, "int8", "int16"),
        ("bool", operator.add, "bool", "bool"),
        ("int64", operator.truediv, "int64", "float32"),
        ("int32", operator.lt, "float32", "bool"),
        ("int8", operator.mul, 2, "int8"),
        ("int32", operator.mul, 2.0, "float64"),
        ("float16", operator.pow, 2.5, "float16"),
        ("bool", operator.add, 1, "int64"),
        ("bool", operator.and_, True, "bool"),
        ("int32", operator.truediv, 2, "float32"),
    ],
)
def test_result_dtypes(left, function, right, want):
    other = np.ones((), right) if isinstance(right, str) else right
    assert function(np.ones(2, left), other).dtype == function(other, np.ones(2, left)).dtype == want
    if function not in (operator.truediv, operator.lt):
        assert np.result_type(np.ones(2, left), other) == want


def test_large_integers_never_pass_through_a_narrow_float():
    big = np.array([2**53 + 1], "int64")
    assert (big + 2).item() == 2**53 + 3 and (-big).item() == -(2**53) - 1
    assert big.clip(min=0).item() == np.maximum(big, 1).item() == big.sum().item() == 2**53 + 1
    assert (big == 2**53 + 1).item() and not (big == 2**53).item()
    assert (np.array([2**24 + 1], "int32") * 1.0).item() == 2**24 + 1
    assert (np.array([2**24 + 1], "int32") > np.array([2**24])).item()


EXPRESSIONS = {
    "arithmetic": lambda np, x: (2 - x) * x / 3 + 2**x % 5 - abs(-x) ** 2,
    "masks": lambda np, x: np.where((x > 0) & ~(x == 2) | (x < 1), x, 7) + np.where(x < 0, 1.5, x),
    "functions": lambda np, x: (
        np.arctan2(np.tanh(x), 2) + np.hypot(3, x) + np.copysign(2, x) + x.clip(None, 1)
    ),
    "reductions": lambda np, x: x.sum(0) * x.mean() + np.max(x, 0) - x.min(axis=1, keepdims=True) + x.prod(),
    "positions": lambda np, x: x.argmax(1) + np.argmin(x),
    "products": lambda np, x: x.T @ x + np.dot(x[0], x[1]),
    "shapes": lambda np, x: np.expand_dims(x, 0).transpose(2, 0, 1).squeeze(1).reshape(-1, 3).swapaxes(0, 1),
    "joins": lambda np, x: np.stack([np.concatenate([x, x[:1]]), np.ones((3, 3), "float32")], -1).flatten(),
    "constants": lambda np, x: np.full_like(x, 2) + np.arange(3, dtype="float32") + np.zeros((), "float32"),
    "rounding": lambda np, x: np.around(x) + np.floor(x) + np.nan_to_num(x).cumsum(1),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_one_function_runs_and_traces_as_numpy_would(name):
    want = EXPRESSIONS[name](numpy, VALUES)
    traced = EXPRESSIONS[name](sym.np, sym.var("x").as_np_ndarray())
    graph = nd.CachedOp(sym.load_json(traced.tojson()).as_np_ndarray())
    for got in (EXPRESSIONS[name](nd.np, np.array(VALUES)), graph(np.array(VALUES))):
        assert type(got) is np.ndarray and (got.shape, got.dtype) == (want.shape, want.dtype)
        assert_allclose(got.asnumpy(), want, rtol=1e-5)


def test_the_arguments_decide_and_without_any_the_namespace():
    x = sym.var("x").as_np_ndarray()
    for made in (np.sin(x), sym.np.zeros(2), sym.np.random.normal(), sym.npx.relu(x)):
        assert type(made) is sym.np._Symbol
    assert type(np.zeros(2)) is np.ndarray
    assert np.add(1, 2) == 3 and np.sqrt(4) == 2


def test_python_numbers_and_text():
    x = np.array(2.5)
    assert (float(x), int(x), x.item(), f"{x:.2f}", str(x), repr(x)) == (
        2.5,
        2,
        2.5,
        "2.50",
        "2.5",
        "array(2.5)",
    )
    assert repr(np.array([1, 2], "int32")) == "array([1, 2], dtype=int32)"
    assert "abc"[np.array(1, "int64")] == "b"
    for use in (float, len, hash, operator.index):
        with pytest.raises(TypeError):
            use(np.ones(2) if use is float else x)


def test_numpys_own_functions():
    x = np.array(VALUES)
    assert type(numpy.exp(x)) is type(numpy.float32(2) * x) is np.ndarray
    assert_array_equal(numpy.asarray(x, "float64"), VALUES.astype("float64"), strict=True)
    assert_array_equal(VALUES + x, 2 * VALUES, strict=True)
    x.attach_grad()
    with autograd.record(), pytest.raises(mx.MXNetError, match="cannot be recorded"):
        numpy.logaddexp2(x, x)


def test_in_place_arithmetic_and_out():
    x = before = np.array([1, 2])
    x *= 3
    x[:0] += np.zeros((0, 4)).sum(axis=1)
    assert np.sqrt(x * x, out=x) is before and before.tolist() == [3, 6]
    whole = np.ones(2, "int32")
    with pytest.raises(mx.MXNetError, match="out is int32"):
        whole /= 2


def test_unsupported_options_are_refused():
    for call in (
        lambda x: np.sin(x, where=x > 0),
        lambda x: x.reshape(-1, order="F"),
        lambda x: np.add(x, 1, dtype=int),
    ):
        with pytest.raises(NotImplementedError):
            call(np.ones(2))
    assert not any(hasattr(np.ones(1), name) for name in ("relu", "asscalar", "slice_axis"))


def test_both_kinds_share_history_and_gradients():
    x = nd.array([1, 2])
    x.attach_grad()
    with autograd.record():
        y = nd.square(np.exp((x * 2).as_np_ndarray()).as_nd_ndarray())
    y.backward()
    assert_allclose(x.grad.asnumpy(), 4 * numpy.exp([4, 8]), rtol=1e-5)
    gradient = x.as_np_ndarray().grad
    gradient[:] = 0
    assert type(gradient) is np.ndarray and not x.grad.asnumpy().any()


@pytest.mark.parametrize(
    "mix",
    [
        lambda F, old, new: old + new,
        lambda F, old, new: new * old,
        lambda F, old, new: F.relu(new),
        lambda F, old, new: F.concat(old, new, dim=0),
        lambda F, old, new: F.np.sin(old),
        lambda F, old, new: F.np.concatenate([new, old]),
        lambda F, old, new: F.npx.relu(old),
    ],
)
@pytest.mark.parametrize("F", [nd, sym])
def test_the_kinds_do_not_mix(F, mix):
    old = nd.ones(2) if F is nd else sym.var("x")
    with pytest.raises(TypeError, match=r"as_n[dp]_ndarray"):
        mix(F, old, old.as_np_ndarray())


def test_the_kinds_do_not_mix_in_writes_and_files(tmp_path):
    old, new = nd.ones(2), np.ones(2)
    for mix in (
        lambda: old.copyto(new),
        lambda: new.__setitem__(0, old[0]),
        lambda: nd.relu(old, out=new),
        lambda: nd.save(tmp_path / "a", [new]),
        lambda: npx.save(tmp_path / "a", old),
    ):
        with pytest.raises(TypeError, match=r"as_n[dp]_ndarray"):
            mix()


def test_several_outputs_come_as_a_list():
    for F, x in ((nd, np.array(VALUES)), (sym, sym.var("x").as_np_ndarray())):
        outputs = F.npx.topk(x, k=1, ret_typ="both")
        assert type(outputs) is list and list(map(type, outputs)) == [type(x)] * 2


def test_random_numbers_follow_the_seed_and_broadcast_their_parameters():
    def draw():
        return np.random.uniform(np.array([0, 10]), 11, size=(3, 2)).asnumpy()

    npx.seed(3)
    first, second = draw(), draw()
    np.random.seed(3)
    assert_array_equal(draw(), first)
    assert (first != second).all() and (first[:, 1] >= 10).all()
    assert (np.random.normal().shape, np.random.randn(2, 0).shape) == ((), (2, 0))


def test_random_integers_and_choices():
    drawn = np.random.randint(3, size=200)
    assert (drawn.dtype, set(drawn.tolist()), np.random.randint(4, 5).tolist()) == ("int64", {0, 1, 2}, 4)
    assert sorted(np.random.choice(np.array([7, 8, 9]), 3, replace=False).tolist()) == [7, 8, 9]
    assert np.random.choice(3, p=np.array([0, 0, 1])).tolist() == 2


def test_gradients_reach_the_parameters_of_normal():
    loc, scale = np.array([1, 2]), np.array(3)
    loc.attach_grad()
    scale.attach_grad()
    with autograd.record():
        y = np.random.normal(loc, scale, size=(5, 2))
    y.backward()
    assert loc.grad.tolist() == [5, 5]
    assert_allclose(scale.grad.item(), ((y.asnumpy() - [1, 2]) / 3).sum(), atol=1e-5)


def test_switches():
    @mx.use_np
    class Probe:
        def modes(self):
            return npx.is_np_shape(), npx.is_np_array(), nd.ones(2)[0].shape

    assert Probe().modes() == (True, True, ())
    assert (npx.is_np_shape(), npx.is_np_array(), nd.ones(2)[0].shape) == (False, False, (1,))
    with pytest.raises(ValueError, match="shape"):
        npx.set_np(shape=False)


@pytest.mark.parametrize(
    ("dtype", "values", "want"),
    [
        ("int32", [0.5], "float32"),
        ("uint8", [300], "int64"),
        ("uint8", [3], "uint8"),
        ("float16", [3], "float16"),
    ],
)
def test_values_that_are_joined_to_an_array_are_not_cut_to_its_dtype(dtype, values, want):
    joined = np.append(np.array([1], dtype), values)
    assert (joined.tolist(), joined.dtype) == ([1, *values], want)
    assert np.diff(np.array([1], dtype), append=values).tolist() == [values[0] - 1]


def test_delete_counts_negative_positions_from_the_end_and_passes_over_those_beyond():
    assert np.delete(np.arange(4), np.array([-1, 9, -9, 0], "int64")).tolist() == [1, 2]


def test_a_float16_running_sum_is_rounded_once():
    assert np.array([2048, 1, 1], "float16").cumsum()[-1].item() == 2050  # step by step, it stays 2048
