"""Distributions against SciPy's, divergences against integrals, and blocks that collect losses."""

import numpy as onp
import pytest
from scipy import stats

import mxnet as mx
from mxnet import np
from mxnet.gluon import probability as mgp
from remx.cases.random.statistics import assert_follows

# Our class, its parameters, and SciPy's twin.
SCALARS = [
    (mgp.Normal, (1, 2), stats.norm(1, 2)),
    (mgp.Laplace, (1, 2), stats.laplace(1, 2)),
    (mgp.Cauchy, (1, 2), stats.cauchy(1, 2)),
    (mgp.Gumbel, (1, 2), stats.gumbel_r(1, 2)),
    (mgp.StudentT, (5, 1, 2), stats.t(5, 1, 2)),
    (mgp.Uniform, (1, 3), stats.uniform(1, 2)),
    (mgp.Exponential, (2,), stats.expon(0, 2)),
    (mgp.Gamma, (3, 2), stats.gamma(3, 0, 2)),
    (mgp.Chi2, (3,), stats.chi2(3)),
    (mgp.Beta, (2, 3), stats.beta(2, 3)),
    (mgp.FisherSnedecor, (3, 7), stats.f(3, 7)),
    (mgp.Weibull, (1.5, 2), stats.weibull_min(1.5, 0, 2)),
    (mgp.Pareto, (3, 2), stats.pareto(3, 0, 2)),
    (mgp.HalfNormal, (2,), stats.halfnorm(0, 2)),
    (mgp.HalfCauchy, (2,), stats.halfcauchy(0, 2)),
    (mgp.Bernoulli, (0.25,), stats.bernoulli(0.25)),
    (mgp.Binomial, (9, 0.25), stats.binom(9, 0.25)),
    (mgp.Geometric, (0.25,), stats.geom(0.25, -1)),
    (mgp.NegativeBinomial, (3, 0.25), stats.nbinom(3, 0.75)),
    (mgp.Poisson, (3,), stats.poisson(3)),
]
each_scalar = pytest.mark.parametrize(
    ("kind", "numbers", "twin"), SCALARS, ids=[row[0].__name__ for row in SCALARS]
)
ODDS = onp.array([[0.25, 0.25, 0.5], [0.625, 0.375, 0]])
COV = onp.array([[2, 0.5], [0.5, 1]])


def close(got, want):
    got = got.asnumpy() if isinstance(got, np.ndarray) else got
    onp.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def floats(values):
    return np.array(values, "float32")


def log_density(twin, x):
    return twin.logpmf(x) if hasattr(twin, "pmf") else twin.logpdf(x)


@each_scalar
@pytest.mark.parametrize("as_arrays", [False, True])
def test_formulas_agree_with_scipy(kind, numbers, twin, as_arrays):
    ours = kind(*(floats(item) if as_arrays else item for item in numbers), validate_args=True)
    levels = onp.array([0.1, 0.5, 0.9])
    x = twin.ppf(levels)
    close(ours.log_prob(floats(x)), log_density(twin, x))
    close(ours.log_prob(float(x[1])), log_density(twin, x[1]))
    close(ours.mean, twin.mean())
    close(ours.stddev, twin.std())
    if kind.entropy is not mgp.Distribution.entropy:
        close(ours.entropy(), twin.entropy())
    if kind.cdf is not mgp.Distribution.cdf:
        close(ours.cdf(floats(x)), levels)
        close(ours.icdf(floats(levels)), x)


@each_scalar
def test_draws_follow_the_distribution_and_fill_the_batch(kind, numbers, twin):
    *others, last = numbers
    ours = kind(*others, floats([last, last]))
    assert ours.sample().shape == (2,) and ours.sample((3, 2)).shape == (3, 2)
    assert kind(*numbers).sample().shape == () and ours.broadcast_to((4, 2)).sample().shape == (4, 2)
    draws = ours.sample_n(2000).asnumpy()
    assert draws.shape == (2000, 2) and (draws[:, 0] != draws[:, 1]).any()
    assert_follows(draws, twin.cdf, 1e-6)


@pytest.mark.parametrize("kind", [mgp.Exponential, mgp.Gamma, mgp.Chi2, mgp.HalfNormal])
def test_the_gradient_of_draws_averages_to_that_of_the_mean(kind):
    parameter = floats(3)
    parameter.attach_grad()
    with mx.autograd.record():
        average = kind(parameter).sample(20000).mean()
    average.backward()
    assert parameter.grad.item() == pytest.approx(kind(3.5).mean - kind(2.5).mean, abs=0.05)


TWINS = {kind: (kind(*numbers), twin) for kind, numbers, twin in SCALARS}
OTHERS = [
    (mgp.Normal(0.5, 3), stats.norm(0.5, 3), [mgp.Normal, mgp.Uniform, mgp.Exponential]),
    (mgp.Gumbel(0.5, 3), stats.gumbel_r(0.5, 3), [mgp.Gumbel, mgp.Uniform, mgp.Exponential]),
    (mgp.Gamma(2, 3), stats.gamma(2, 0, 3), [mgp.Gamma, mgp.Chi2, mgp.Exponential]),
    (mgp.Exponential(3), stats.expon(0, 3), [mgp.Exponential]),
    (mgp.HalfNormal(3), stats.halfnorm(0, 3), [mgp.HalfNormal]),
    (mgp.Uniform(0, 5), stats.uniform(0, 5), [mgp.Uniform]),
    (mgp.Laplace(0.5, 3), stats.laplace(0.5, 3), [mgp.Laplace]),
    (mgp.Cauchy(0.5, 3), stats.cauchy(0.5, 3), [mgp.Cauchy]),
    (mgp.Pareto(2, 1), stats.pareto(2), [mgp.Pareto]),
    (mgp.Beta(4, 2), stats.beta(4, 2), [mgp.Beta]),
    (mgp.Bernoulli(logit=0), stats.bernoulli(0.5), [mgp.Bernoulli]),
    (mgp.Binomial(9, 0.5), stats.binom(9, 0.5), [mgp.Binomial]),
    (mgp.Geometric(0.5), stats.geom(0.5, -1), [mgp.Geometric]),
    (mgp.Poisson(2), stats.poisson(2), [mgp.Poisson]),
]


@pytest.mark.parametrize(("q", "twin_of_q", "kinds"), OTHERS, ids=[type(row[0]).__name__ for row in OTHERS])
def test_divergences_are_the_integrals(q, twin_of_q, kinds):
    for p, twin in map(TWINS.get, kinds):
        x = onp.arange(200) if hasattr(twin, "pmf") else twin.ppf((onp.arange(200000) + 0.5) / 200000)
        weights = twin.pmf(x) if hasattr(twin, "pmf") else onp.full(len(x), 1 / len(x))
        x, weights = x[weights > 0], weights[weights > 0]
        integral = weights @ (log_density(twin, x) - log_density(twin_of_q, x))
        assert mgp.kl_divergence(p, q) == pytest.approx(integral, abs=1e-3)


def test_divergences_of_vectors_match_their_estimates():
    even = floats([1, 1, 1])
    for p, q in (
        (mgp.Categorical(3, floats(ODDS)), mgp.Categorical(3, logit=even)),
        (mgp.OneHotCategorical(3, floats(ODDS)), mgp.OneHotCategorical(3, logit=even)),
        (mgp.Dirichlet(floats(ODDS) * 4 + 1), mgp.Dirichlet(even * 2)),
        (
            mgp.MultivariateNormal(floats([[0, 1], [1, 1]]), floats(COV)),
            mgp.MultivariateNormal(floats([1, 0]), precision=floats(COV) / 4),
        ),
        (mgp.Independent(mgp.Normal(floats(ODDS), 1), 1), mgp.Independent(mgp.Normal(even, 2), 1)),
    ):
        exact = mgp.kl_divergence(p, q).asnumpy()
        assert exact.shape == (2,) and exact.min() > 0.05
        onp.testing.assert_allclose(mgp.empirical_kl(p, q, 20000).asnumpy(), exact, atol=0.04)
    with pytest.raises(NotImplementedError, match="Normal and Beta"):
        mgp.kl_divergence(mgp.Normal(), mgp.Beta(1, 1))


def test_distributions_of_vectors_agree_with_scipy():
    for ours, twin, x in (
        (mgp.Dirichlet(floats([1, 2, 3])), stats.dirichlet([1, 2, 3]), ODDS[0]),
        (mgp.Multinomial(3, floats(ODDS[1]), total_count=5), stats.multinomial(5, ODDS[1]), [3, 2, 0]),
        (
            mgp.MultivariateNormal(floats([1, 2]), floats(COV), validate_args=True),
            stats.multivariate_normal([1, 2], COV),
            [0, 3],
        ),
    ):
        close(ours.log_prob(floats(x)), log_density(twin, x))
        draws = ours.sample(8000).asnumpy()
        onp.testing.assert_allclose(draws.mean(0), ours.mean.asnumpy(), atol=0.08)
        onp.testing.assert_allclose(draws.var(0), ours.variance.asnumpy(), rtol=0.1)
        if not isinstance(ours, mgp.Multinomial):
            close(ours.entropy(), twin.entropy())


def test_categories_enumerate_to_a_total_of_one():
    for kind in (mgp.Categorical, mgp.OneHotCategorical):
        ours = kind(3, floats(ODDS))
        close(ours.pdf(ours.enumerate_support()), ODDS.T)
        close(ours.entropy(), stats.entropy(ODDS, axis=1))


def test_relaxed_densities_integrate_to_the_share_of_draws():
    grid = (np.arange(2000) + 0.5) / 4000  # the lower half of [0, 1]
    single, pair = mgp.RelaxedBernoulli(2, 0.25), mgp.RelaxedOneHotCategorical(2, 2, floats([0.25, 0.75]))
    for density, draws in (
        (single.pdf(grid), single.sample(8000)),
        (pair.pdf(np.stack([grid, 1 - grid], -1)), pair.sample(8000)[:, 0]),
    ):
        assert density.sum().item() / 4000 == pytest.approx(0.75, abs=1e-3)
        assert (draws.asnumpy() < 0.5).mean() == pytest.approx(0.75, abs=0.03)


def test_a_transformed_distribution_follows_the_change_of_variables():
    ours = mgp.TransformedDistribution(
        mgp.Normal(), [mgp.ExpTransform(), mgp.PowerTransform(2), mgp.AffineTransform(0, -3)]
    )
    twin, x = stats.lognorm(2, 0, 3), onp.array([0.5, 4])
    close(ours.log_prob(floats(-x)), twin.logpdf(x))
    close(ours.cdf(floats(-x)), twin.sf(x))
    close(ours.icdf(floats(twin.sf(x))), -x)
    assert_follows(-ours.sample_n(2000).asnumpy(), twin.cdf, 1e-6)


def test_constraints_refuse_what_lies_outside_and_domain_maps_lead_inside():
    sets = mgp.constraint
    for constraint in (sets.Positive(), sets.GreaterThan(2), sets.LessThan(-2), sets.OpenInterval(1, 3)):
        transform = mgp.biject_to(constraint)
        close(transform.inv(constraint.check(transform(floats([-3, 0, 3])))), [-3, 0, 3])
    for constraint, inside, outside in (
        (sets.HalfOpenInterval(0, 1), 0, 1),
        (sets.NonNegativeInteger(), 2, 2.5),
        (sets.Simplex(), ODDS, ODDS * 2),
        (sets.PositiveDefinite(), COV, COV - 1.5),
        (sets.LowerCholesky(), onp.tril(COV), COV),
        (sets.Stack([sets.Boolean(), sets.Positive()]), [0, 2], [2, 2]),
        (sets.Cat([sets.Boolean(), sets.Positive()], lengths=[2, 1]), [0, 1, 2], [0, 1, 0]),
    ):
        close(constraint.check(floats(inside)), inside)
        with pytest.raises(ValueError, match="Constraint violated"):
            constraint.check(floats(outside))
    with pytest.raises(ValueError, match="Positive"):
        mgp.Normal(0, -1, validate_args=True)


class Noisy(mgp.StochasticBlock):
    @mgp.StochasticBlock.collectLoss
    def hybrid_forward(self, F, scale):
        posterior = mgp.Normal(1, scale, validate_args=True)
        self.add_loss(mgp.kl_divergence(posterior, mgp.Normal()))
        return abs(posterior.sample_n(3))


@pytest.mark.parametrize("hybridize", [False, True])
def test_stochastic_blocks_collect_losses_and_keep_their_checks(hybridize):
    net = mgp.StochasticSequential()
    net.add(Noisy(), Noisy())
    net.hybridize(hybridize)
    for scale in (1, 2):
        assert net(floats([scale, scale])).shape == (3, 3, 2)
        (first,), (second,) = net.losses
        close(first, [scale**2 / 2 - onp.log(scale)] * 2)
        assert second.shape == (3, 2)
    with pytest.raises(ValueError, match="Positive"):
        net(floats([1, 0]))
    with pytest.raises(ValueError, match="collectLoss"):
        mgp.StochasticBlock()(floats([1]))
