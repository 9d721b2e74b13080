"""Seeded comparisons of `mx.np`'s arithmetic, products and linear algebra with NumPy's, on random calls."""

import numpy as onp
import pytest
from scipy import stats

import mxnet as mx
from mxnet import np, npx

WHOLE = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
ON_INTEGERS = """
    add subtract multiply floor_divide mod fmod maximum minimum fmax fmin gcd lcm bitwise_and bitwise_or
    bitwise_xor equal less greater_equal logical_and logical_xor
"""
ON_FLOATS = (
    "add true_divide floor_divide mod fmod fmax minimum hypot arctan2 copysign logaddexp less logical_or"
)


@pytest.fixture
def random():
    return onp.random.default_rng(onp.random.randint(2**31))


def shapes(random):
    """Two shapes that broadcast, 0-d and empty ones included."""
    whole = random.choice(4, random.integers(4), p=[0.05, 0.15, 0.4, 0.4])
    return [tuple(onp.where(random.random(len(whole)) < 0.3, 1, whole)[random.integers(2) :]) for _ in "ab"]


def ours(values):
    values = onp.asarray(values)
    return np.array(values, values.dtype)


def agree(got, want, tolerance=1e-9):
    want = onp.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    onp.testing.assert_allclose(got.asnumpy(), want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ON_INTEGERS.split())
def test_integers_of_any_two_types(name, random):
    for _ in range(25):
        a, b = (onp.asarray(random.integers(0, 11, shape), random.choice(WHOLE)) for shape in shapes(random))
        a, b = (onp.asarray(x - 5, x.dtype) if x.dtype.kind == "i" else x for x in (a, b))
        common = onp.promote_types(a.dtype, b.dtype)
        with onp.errstate(all="ignore"):
            agree(getattr(np, name)(ours(a), ours(b)), getattr(onp, name)(a.astype(common), b.astype(common)))


@pytest.mark.parametrize("name", ON_FLOATS.split())
def test_floats_and_numbers(name, random):
    for _ in range(15):
        a, b = (random.normal(size=shape) for shape in shapes(random))
        function, reference, number = getattr(np, name), getattr(onp, name), random.normal()
        agree(function(ours(a), ours(b)), reference(a, b))
        agree(function(ours(a), number), reference(a, number))
        agree(function(number, ours(b)), reference(number, b))


def test_the_upper_half_of_uint64_is_right_or_refused():
    large = onp.array([2**64 - 3, 2**63], "uint64")
    assert (ours(large) + ours(large // 2)).tolist() == (large + large // 2).tolist()
    assert (ours(large) ^ ours(large // 2)).tolist() == (large ^ large // 2).tolist()
    for function in (np.less, np.floor_divide, np.maximum):
        with pytest.raises(mx.MXNetError, match="uint64"):
            function(ours(large), ours(large // 2))


def test_out_takes_a_result_of_the_same_or_a_lower_kind():
    total = np.ones(2, "float16")
    total += np.ones(2, "float64")
    agree(total, onp.full(2, 2, "float16"))
    with pytest.raises(TypeError, match="boolean"):
        np.isnan(total, out=total)
    with pytest.raises(mx.MXNetError, match="int32"):
        np.add(total, total, out=np.zeros(2, "int32"))


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(("dtype", "slope"), [("int32", 0), ("float32", 1)])
def test_only_a_float_remainder_has_a_gradient(dtype, slope, hybridize):
    block = mx.gluon.nn.HybridLambda(lambda F, x: F.np.mod(x, 3) + F.np.fmod(x, 3))
    block.hybridize(hybridize)
    x = np.array([5], dtype)
    x.attach_grad()
    with mx.autograd.record():
        y = block(x)
    y.backward()
    assert x.grad.item() == 2 * slope


def test_random_einsums(random):
    sizes = dict(zip("abcde", random.integers(1, 4, 5)))
    for _ in range(60):
        terms = [
            "".join(random.choice(list(sizes), random.integers(4))) for _ in range(random.integers(1, 4))
        ]
        arrays = [random.normal(size=[sizes[letter] for letter in term]) for term in terms]
        used = random.permutation(sorted(set("".join(terms))))
        subscripts = ",".join(terms) + random.integers(2) * f"->{''.join(used[: random.integers(3)])}"
        agree(np.einsum(subscripts, *map(ours, arrays)), onp.einsum(subscripts, *arrays))
    a = random.normal(size=(2, 3, 3))
    agree(
        np.einsum(ours(a), [..., 1, 0], ours(a), [..., 0, 2], [2, ...]), onp.einsum("...ba,...ac->c...", a, a)
    )


def test_random_products(random):
    for _ in range(20):
        a, b = (random.normal(size=(*shape, 3)) for shape in shapes(random))
        for name in ("inner", "outer", "kron", "cross"):
            agree(getattr(np, name)(ours(a), ours(b)), getattr(onp, name)(a, b))
        agree(np.vdot(ours(a), ours(a)), onp.vdot(a, a))
        agree(np.polyval([1, -2, 3], ours(a)), onp.polyval([1, -2, 3], a))
        agree(np.interp(ours(a), [-1, 0, 2], [3, 1, 5]), onp.interp(a, [-1, 0, 2], [3, 1, 5]))


def test_random_linear_algebra(random):
    for _ in range(8):
        size = random.integers(1, 5)
        a = random.normal(size=(*random.integers(1, 3, random.integers(3)), size, size)) + 4 * onp.eye(size)
        calls = [("inv",), ("det",), ("pinv",), ("cond",), ("cond", 1)]
        calls += [("matrix_power", n) for n in (-2, 0, 1, 5)]
        calls += [("norm", order, (-1, -2)) for order in (None, "nuc", 1, -2, onp.inf)]
        calls += [("norm", order, -1, True) for order in (None, 0, 3, -onp.inf)]
        for name, *rest in calls:
            agree(getattr(np.linalg, name)(ours(a), *rest), getattr(onp.linalg, name)(a, *rest), 1e-7)
        left, values, right = np.linalg.svd(ours(a))
        agree(left * values[..., None, :] @ right, a)
        agree(np.linalg.solve(ours(a), ours(a @ a)), a, 1e-7)


@pytest.mark.parametrize(
    ("draw", "slope"),
    [
        (lambda x: np.random.laplace(1, x, 9), lambda y, x: (y - 1) / x),
        (lambda x: np.random.rayleigh(x, 9), lambda y, x: y / x),
        (lambda x: np.random.gamma(3, x, 9), lambda y, x: y / x),
        (lambda x: np.random.weibull(x, 9), lambda y, x: -y * onp.log(y) / x),
        (lambda x: np.random.pareto(x, 9), lambda y, x: -(1 + y) * onp.log1p(y) / x),
        (lambda x: npx.random.normal_n(1, x, 9), lambda y, x: (y - 1) / x),
    ],
)
def test_gradients_reach_a_samplers_parameter(draw, slope):
    x = np.array(2)
    x.attach_grad()
    with mx.autograd.record():
        y = draw(x)
    y.backward()
    assert x.grad.item() == pytest.approx(slope(y.asnumpy(), 2).sum(), abs=1e-4)


@pytest.mark.parametrize(("a", "b"), [(2, 3), (0.2, 0.5), (0.001, 0.003)])
@pytest.mark.parametrize("given", [float, np.array])
def test_beta_and_f_have_their_distributions_however_small_the_parameters(a, b, given):
    points = onp.array([1e-30, 0.1, 0.49, 0.51, 0.9, 0.999])
    for draws, expected in (
        (np.random.beta(given(a), b, 40000), stats.beta(a, b)),
        (np.random.f(given(2 * a), 2 * b, 40000), stats.f(2 * a, 2 * b)),
    ):
        below = (draws.asnumpy()[:, None] <= points).mean(axis=0)
        onp.testing.assert_allclose(below, expected.cdf(points), atol=0.012)


def test_the_gradient_of_beta_draws_is_that_of_their_mean():
    a = np.array(2)
    a.attach_grad()
    with mx.autograd.record():
        mean = np.random.beta(a, 3, 20000).mean()
    mean.backward()
    assert a.grad.item() == pytest.approx(3 / (2 + 3) ** 2, abs=0.003)


@pytest.mark.parametrize("bad", [0, -0.5])
@pytest.mark.parametrize("given", [float, np.array])
def test_beta_needs_positive_parameters(bad, given):
    with pytest.raises(ValueError, match="positive"):
        np.random.beta(given(bad), 1)


def test_only_a_square_matrix_has_powers():
    with pytest.raises(onp.linalg.LinAlgError, match="square"):
        np.linalg.matrix_power(np.ones((2, 3)), 1)


def test_npx_control_flow_agrees_between_arrays_and_symbols():
    def program(F, x):
        sums, _ = F.npx.foreach(lambda row, total: (total + row, total + row), x, x.sum(axis=0) * 0)
        return F.npx.cond(lambda a: a.sum() > 0, lambda a: a * 2, lambda a: -a, sums)

    block = mx.gluon.nn.HybridLambda(program)
    for hybridize in (False, True):
        block.hybridize(hybridize)
        for sign, factor in ((1, 2), (-1, 1)):
            agree(block(ours(sign * onp.ones((3, 2)))), factor * onp.ones((3, 2)).cumsum(0))
