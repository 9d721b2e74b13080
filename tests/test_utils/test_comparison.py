import numpy as np
import pytest

import mxnet as mx
from mxnet import test_utils as tu


@pytest.mark.parametrize(
    ("dtype", "near", "far"),
    [("float16", 101, 102), ("float32", 100.01, 100.02), ("float64", 100.0009, 100.002)],
)
def test_tolerance_follows_the_less_precise_dtype(dtype, near, far):
    array = mx.nd.array([100], dtype=dtype)
    assert tu.almost_equal(np.array([near], float), array)
    assert not tu.almost_equal(np.array([far], float), array)
    assert tu.almost_equal(np.array([far], float), array, rtol={dtype: 0.03})


def test_special_values_and_integers():
    inf, nan = np.inf, np.nan
    assert tu.almost_equal([inf, -inf], [inf, -inf])
    for a, b in [(inf, -inf), (1e300, inf), (inf, 1.0), (nan, nan), (2**62, 2**62 + 1), (True, False)]:
        assert not tu.almost_equal(a, b)
    assert not tu.almost_equal(np.uint8([0]), np.uint8([255]), atol=1)
    assert tu.almost_equal(nan, nan, equal_nan=True)
    assert not tu.almost_equal(nan, 1.0, equal_nan=True)
    tu.assert_almost_equal_ignore_nan([nan, 1.0], [2.0, nan])


def test_the_report_lists_the_worst_elements_first():
    with pytest.raises(AssertionError) as caught:
        tu.assert_almost_equal(
            np.array([[1.0, 3.0], [9.0, 2.0]]), np.ones((2, 2)), names=("got", "want"), mismatches=(2, 2)
        )
    summary, worst, second = str(caught.value).splitlines()
    assert "got and want differ in 3 of 4 elements" in summary
    assert "(1, 0): got = 9.0, want = 1.0" in worst
    assert "(0, 1)" in second


def test_shapes_and_allowed_shares():
    for shape, broadcast in (((3,), True), ((2, 2), False)):
        with pytest.raises(AssertionError, match="shapes"):
            tu.assert_almost_equal(np.ones(2), np.ones(shape), use_broadcast=broadcast)
    tu.assert_almost_equal_with_err(np.arange(10), np.arange(10).clip(0, 8), etol=0.1)
    with pytest.raises(AssertionError, match="1 of 10"):
        tu.assert_almost_equal_with_err(np.arange(10), np.arange(10).clip(0, 8), etol=0.09)


def test_same_array_tells_a_view_from_a_copy():
    array = mx.nd.array([1, 1])
    assert tu.same_array(array, array.detach())
    assert not tu.same_array(array, array.copy())
    assert array.asnumpy().tolist() == [1, 1]


def test_references():
    ones = np.ones((2, 3, 4))
    assert tu.collapse_sum_like(ones, (3, 1)).tolist() == [[8]] * 3
    assert tu.collapse_sum_like(np.ones((0, 2)), (1, 2)).tolist() == [[0, 0]]
    assert tu.np_reduce(ones, (0, -1), True, np.sum).tolist() == [[[8]] * 3]
    assert tu.np_reduce(ones, None, False, np.sum) == 24
    assert tu.assign_each2([1, 2], [3, 4], pow).tolist() == [1, 16]


def test_samples():
    assert set(tu.rand_shape_nd(200, 3)) == {1, 2, 3}
    assert set(tu.rand_shape_nd(200, 2, allow_zero_size=True)) == {0, 1, 2}
    array = tu.rand_ndarray((100, 100), dtype="float64")
    assert (array.dtype, array.asnumpy().std()) == (np.float64, pytest.approx(1, abs=0.05))
    for make in (tu.new_matrix_with_real_eigvals_nd, tu.new_sym_matrix_with_real_eigvals_nd):
        eigenvalues = np.linalg.eigvals(make((2, 4, 4)))
        assert np.isrealobj(eigenvalues)
        assert 1 <= np.abs(eigenvalues).min() <= np.abs(eigenvalues).max() <= 10


def test_generator_checks_accept_the_right_distribution_only():
    rng = np.random.default_rng(0)
    buckets, probabilities = tu.gen_buckets_probs_with_ppf(lambda p: p, 5)
    assert len(tu.verify_generator(rng.random, buckets, probabilities, 5000)) == 5
    for wrong in (lambda n: rng.random(n) ** 1.2, lambda n: rng.random(n) * 2):
        with pytest.raises(AssertionError, match="do not fit"):
            tu.verify_generator(wrong, buckets, probabilities, 5000)
    p, observed, _ = tu.chi_square_check(lambda n: np.arange(n) < 60, [0, 1], [0.5, 0.5], 100)
    assert (p, observed.tolist()) == (pytest.approx(0.0455, abs=1e-4), [40, 60])
    assert [tu.mean_check(rng.standard_normal, mu, 1, 5000) for mu in (0, 0.2)] == [True, False]
    assert [tu.var_check(rng.standard_normal, sigma, 5000) for sigma in (1, 1.2)] == [True, False]


def test_sparse_samples():
    matrix = tu.rand_ndarray((10, 20), "csr", density=0.25, shuffle_csr_indices=True)
    assert (matrix.stype, np.count_nonzero(matrix.asnumpy())) == ("csr", 50)
    skewed = tu.rand_ndarray((6, 10), "csr", density=0.35, distribution="powerlaw")
    assert np.count_nonzero(skewed.asnumpy(), axis=1).tolist() == [2, 4, 8, 5, 1, 1]
    rows = tu.create_sparse_array(
        (3, 1), "row_sparse", data_init=3, rsp_indices=[2, 0], modifier_func=np.square
    )
    assert rows.asnumpy().tolist() == [[9], [0], [9]]
    assert not tu.rand_ndarray((3, 2), "row_sparse", density=0).asnumpy().any()
