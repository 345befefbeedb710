"""Every link and variance against its textbook formula in high-precision arithmetic."""

import mpmath as mp
import numpy as np
import pytest

from cvglm._families import Family, links, resolve_family, variances


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(400), np.errstate(all="ignore"):
        yield


TAILS = [-190, -30, -3, -1e-9, 0.4, 3, 30, 190]
POSITIVE = [1e-15, 1e-4, 0.7, 30, 1e9, 1e15]
# Each link's inverse, and predictors that cover its range.
LINKS = {
    "logit": (lambda eta: 1 / (1 + mp.exp(-eta)), TAILS),
    "probit": (mp.ncdf, [-36, -9, -1, 1e-9, 2, 9, 36]),
    "cauchit": (lambda eta: 0.5 + mp.atan(eta) / mp.pi, [-1e30, -1e9, *TAILS, 1e9, 1e30]),
    "cloglog": (lambda eta: 1 - mp.exp(-mp.exp(eta)), [*TAILS[:6], 6.4]),
    "loglog": (lambda eta: mp.exp(-mp.exp(-eta)), [-6.4, *TAILS[2:]]),
    "log": (mp.exp, [*TAILS, 20.7]),
    "logc": (lambda eta: 1 - mp.exp(eta), TAILS[:4]),
    "identity": (lambda eta: eta, [*POSITIVE, 1 - 1e-12]),
    "sqrt": (lambda eta: eta**2, POSITIVE),
    "inverse": (lambda eta: 1 / eta, POSITIVE),
    "1/mu^2": (lambda eta: 1 / mp.sqrt(eta), POSITIVE),
    "negative binomial": (lambda eta: 2 / mp.expm1(-eta), TAILS[:4]),
}
OUR_LINKS = links.BY_NAME | {"negative binomial": links.NegativeBinomial(0.5)}
UNBOUNDED = [variances.Power(p) for p in (0, 0.5, 1, 1 + 1e-9, 1.5, 2 - 1e-9, 2, 3, 3.5)]
UNBOUNDED += [variances.NegativeBinomial(alpha) for alpha in (0.0, 1e-12, 1e-3, 0.5, 1e4)]
PAIRS = [(variances.Binomial(), link) for link in list(LINKS)[:8]]
PAIRS += [(v, link) for v in UNBOUNDED for link in ["log", *list(LINKS)[7:]]]


def y_log_ratio(y, mu):
    return y * mp.log(y / mu) if y else 0


def textbook(variance):
    """The variance function and half the deviance."""
    if isinstance(variance, variances.Binomial):
        return lambda m: m * (1 - m), lambda y, m: y_log_ratio(y, m) + y_log_ratio(1 - y, 1 - m)
    if getattr(variance, "alpha", 0):
        theta = 1 / mp.mpf(variance.alpha)
        return (
            lambda m: m + m * m / theta,
            lambda y, m: y_log_ratio(y, m) - y_log_ratio(y + theta, m + theta),
        )
    power = mp.mpf(getattr(variance, "exponent", 1))
    a, b = 1 - power, 2 - power

    def half_deviance(y, m):
        if power == 1:
            return y_log_ratio(y, m) - (y - m)
        if power == 2:
            return (y - m) / m - mp.log(y / m)
        return y**b / (a * b) - y * m**a / a + m**b / b

    return lambda m: m**power, half_deviance


def assert_close(got, exact, scale=0, rtol=1e-12):
    assert abs(mp.mpf(float(np.squeeze(got))) - exact) <= rtol * (abs(exact) + scale) + 1e-300


@pytest.mark.parametrize("name", LINKS)
def test_links(name):
    link, (inverse, predictors) = OUR_LINKS[name], LINKS[name]
    for value in predictors:
        eta, exact = np.array([float(value)]), mp.mpf(value)
        mu, slope = link.mean(eta), mp.diff(inverse, exact, h=mp.mpf(10) ** -40)
        assert_close(mu, inverse(exact))
        assert_close(link.complement(eta, mu), 1 - inverse(exact))
        assert_close(link.slope(eta, mu), slope)
        if mu[0] != 1:  # a mean fixes its predictor only as far as its own rounding allows
            assert_close(link.predictor(mu), exact, abs(inverse(exact) / slope))


@pytest.mark.parametrize(("variance", "link"), PAIRS, ids=str)
def test_deviance_score_and_curvature(variance, link):
    family, (inverse, predictors) = Family("", variance, OUR_LINKS[link]), LINKS[link]
    variance_of, half_deviance = textbook(variance)
    for value in (value for value in predictors if family.is_valid(np.array(value))):
        eta, exact = np.array([float(value)]), mp.mpf(value)
        step = abs(exact) * mp.mpf(10) ** -30
        means = [inverse(exact - step), inverse(exact), inverse(exact + step)]
        mu, slope = means[1], (means[2] - means[0]) / (2 * step)
        gain = slope / variance_of(mu)
        for y in np.array([0, 1, 1e9, float(mu) * (1 - 1e-5), float(mu) / 3])[:, None]:
            if not variance.accepts(y):
                continue
            below, here, above = (half_deviance(mp.mpf(y[0]), mean) for mean in means)
            score, curvature = (below - above) / (2 * step), (below - 2 * here + above) / step**2
            # Rounding the mean itself moves each quantity by its derivative times this much.
            blur = (min(mu, 1 - mu) if family.is_binomial and y[0] in (0, 1) else mu) / abs(slope)
            assert_close(family.deviance(y, eta), 2 * here, abs(score) * blur + 1e-130)
            assert_close(family.score(y, eta), score, abs(gain * mu))
            assert_close(family.derivatives(y, eta, observed=False)[1], gain * slope)
            our_score, our_curvature = family.derivatives(y, eta, observed=True)
            assert_close(our_score, score, gain * slope * blur)
            terms = gain * slope + abs(score) / family.linear_range(eta)[0]
            assert_close(our_curvature, curvature, terms, rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "curvature"), [("Gamma(link=log)", 3.0), ("negative.binomial(2)", 10.0)]
)
def test_curvature_far_above_the_response_keeps_its_digits(name, curvature):
    got = resolve_family(name).derivatives(np.array([3.0]), np.array([100.0]), observed=True)[1]
    assert_close(got, curvature * mp.exp(-100))


@pytest.mark.parametrize(
    ("name", "y", "eta"),
    [
        ("binomial", 1, -800),
        ("poisson", 2, -800),
        ("Gamma(link=log)", 2, 5000),
        ("negative.binomial(2)", 0, 5000),
        ("negative.binomial(2)", 3, -5000),
    ],
)
def test_deviance_where_the_mean_leaves_floating_point(name, y, eta):
    family = resolve_family(name)
    exact = 2 * textbook(family.variance)[1](mp.mpf(y), LINKS[family.link.name][0](mp.mpf(eta)))
    assert_close(family.deviance(np.array([y * 1.0]), np.array([eta * 1.0])), exact)


@pytest.mark.parametrize("variance", [variances.Binomial(), *UNBOUNDED[1:]], ids=str)
def test_a_negative_mean_has_no_deviance(variance):
    y, mu = np.array([0.0, 0.0, 1.0, 1.0]), np.array([-0.1, -50.0, -0.1, -50.0])
    assert not np.isfinite(variance.deviance(y, mu, 1 - mu)[variance.accepts(y)]).any()


def log_density(y, mu, alpha):
    theta = 1 / alpha
    of_gammas = mp.loggamma(y + theta) - mp.loggamma(theta) - mp.loggamma(y + 1)
    return of_gammas + y * mp.log(mu / (mu + theta)) + theta * mp.log(theta / (mu + theta))


@pytest.mark.parametrize("alpha", [0.0, 1e-15, 1e-9, 1e-4, 0.009, 0.049, 0.051, 0.7, 40.0, 1e6])
@mp.workdps(150)
def test_negative_binomial_density_and_its_score_for_alpha(alpha):
    family = resolve_family("negbin").with_alpha(alpha)
    exact, step = mp.mpf(alpha or 1e-50), mp.mpf(10) ** -55
    for count in (0, 1, 2.5, 17, 1e4, 1e9):
        y, response = np.array([float(count)]), mp.mpf(count)
        poisson = y_log_ratio(response, 1) - response - mp.loggamma(response + 1)
        saturated = log_density(response, response, exact) - poisson if count else 0
        assert_close(family.variance.saturated_log_density(y), saturated, 1)
        of_counts = family.variance.alpha_score_of_counts(y)
        for eta in [-30.0, 0.0, 3.0, np.log(count + 1) + 1e-5, 21.0] + [90.0, 5000.0] * (alpha > 0):
            above, below = (log_density(response, mp.exp(eta), exact + h) for h in (step, -step))
            got = of_counts + family.alpha_score(y, np.array([eta]))
            assert_close(got, (above - below) / (2 * step), abs(of_counts[0]) + 1e-3, rtol=1e-10)


def test_predictions_stop_short_of_a_mean_whose_cost_is_infinite():
    binomial, eta = resolve_family("binomial"), np.array([-800.0, 800.0])
    mu = binomial.predict(eta)
    np.testing.assert_array_equal(mu, [2.0**-52, 1 - 2.0**-52])
    assert binomial.predict_complement(eta, mu)[1] == 2.0**-52
    assert resolve_family("poisson").predict(eta)[0] > 0


def test_a_link_from_statsmodels_that_clips_is_still_unbounded():
    from statsmodels.genmod import families

    assert not resolve_family(families.Binomial(families.links.CDFLink())).is_bounded
