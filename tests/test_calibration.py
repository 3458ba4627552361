import math

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss

import fastgof as fg
from fastgof._measures import tails
from fastgof._measures.belt import _log_tail
from fastgof._measures.large_sample import _noncentrality_limits
from fastgof._measures.validation_tests import brownian_range_tail
from tests import oracles, samples


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("kind", samples.PROBABILITIES)
def test_curves_and_scores_match_the_oracles(kind):
    y, p = samples.scored(kind, 7000)
    found = fg.calibration(y, p)
    anchors, heights = found.smooth.predicted, found.smooth.observed
    assert_allclose(heights[::7], [oracles.lowess_at(a, y, p) for a in anchors[::7]], atol=1e-9)
    errors = np.abs(np.interp(p, anchors, heights) - p)
    summaries = [errors.mean(), *np.quantile(errors, [0.5, 0.9, 1])]
    assert_allclose([found.ici, found.e50, found.e90, found.emax], summaries, atol=1e-12)
    steps = IsotonicRegression().fit_transform(stats.rankdata(p), y.astype(float))
    assert found.brier == pytest.approx(np.mean((y - p) ** 2))
    assert found.log_loss == pytest.approx(log_loss(y, p))
    assert found.brier_parts["miscalibration"] == pytest.approx(
        found.brier - np.mean((y - steps) ** 2)
    )
    assert found.log_loss_parts["discrimination"] == pytest.approx(
        stats.entropy([y.mean(), 1 - y.mean()]) - log_loss(y, steps), abs=1e-12
    )
    assert_allclose(found.risk_counts, np.histogram(p, found.risk_edges)[0])


def test_line_and_robust_errors_match_statsmodels():
    y, p = samples.scored("ordinary", 900)
    cluster, binomial = np.arange(900) // 30, sm.families.Binomial()
    line, shift = (
        sm.GLM(y, sm.add_constant(logit(p)), binomial),
        sm.GLM(y, np.ones(900), binomial, offset=logit(p)),
    )
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": cluster, "use_correction": False}}
    for options, given, scale in [({}, None, 1), (robust, cluster, math.sqrt(30 / 29))]:
        found = fg.calibration(y, p, cluster=given)
        ours = [(e.value, e.se / scale) for e in (found.intercept, found.slope, found.in_the_large)]
        fits = [model.fit(tol=1e-13, **options) for model in (line, shift)]
        assert_allclose(
            ours, np.concatenate([np.c_[fit.params, fit.bse] for fit in fits]), rtol=1e-7
        )
    exact = stats.binomtest(y.sum(), 900).proportion_ci()
    ratio = fg.calibration(y, p).oe_ratio
    assert_allclose([ratio.low, ratio.high], np.array(exact) / p.mean())


@pytest.mark.parametrize(
    ("y", "p", "reason"),
    [
        ([0] * 6, np.linspace(0.1, 0.6, 6), "both events and non-events"),
        ([0, 0, 0, 1, 1, 1], np.linspace(0.1, 0.6, 6), "separate"),
        ([0, 1, 0, 1, 1, 1], [0.4] * 6, "all equal"),
        ([1], [0.4], "both events"),
    ],
)
def test_a_slope_that_does_not_exist_loses_nothing_else(y, p, reason):
    found = fg.calibration(y, p)
    assert np.isnan(found.slope.value)
    assert reason in str(found)
    assert found.brier == pytest.approx(np.mean(np.subtract(y, p) ** 2))


@pytest.mark.usefixtures("either_path")
def test_spiegelhalter_and_kuiper():
    y, p = samples.scored("rounded", 800)
    z = ((y - p) * (1 - 2 * p)).sum() / np.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
    assert fg.spiegelhalter_test(y, p).pvalue == pytest.approx(2 * stats.norm.sf(abs(z)))
    running = [0, *((y - p)[p <= value].sum() for value in np.unique(p))]
    assert fg.kuiper_test(y, p).statistic == pytest.approx(np.ptp(running) / np.sqrt(p @ (1 - p)))
    for test in (fg.spiegelhalter_test, fg.kuiper_test):
        fitted = test(fg.fit(y, p))
        assert np.isnan(fitted.pvalue)
        assert "for validation data" in fitted.note


def test_null_distributions():
    assert brownian_range_tail(np.array([2.5], float))[0][0] == pytest.approx(0.0496727362)
    assert brownian_range_tail(np.array([1], float))[0][0] == pytest.approx(
        brownian_range_tail(np.array([1 + 1e-12], float))[0][0], rel=1e-9
    )
    assert brownian_range_tail(np.array([60], float))[1][0] == pytest.approx(
        math.log(8) + stats.norm.logsf(60)
    )
    external = [np.exp(_log_tail(np.array([15.0]), gained, df=2)[0]) for gained in range(4)]
    internal = [np.exp(_log_tail(np.array([15.0]), gained, df=1)[0]) for gained in range(3)]
    assert external == pytest.approx([0.00055308, 0.0190344, 0.238149, 0.865398], rel=2e-5)
    assert internal == pytest.approx([0.00010751, 0.0075539, 0.149633], abs=1e-6)  # R's accuracy
    entry = stats.chi2.isf(0.05, 1)
    inside = quad(lambda w: stats.chi2.pdf(w, 1) * stats.chi2.sf(15 - w, 1), entry, 15)[0]
    assert internal[1] == pytest.approx((inside + stats.chi2.sf(15, 1)) / 0.05, rel=1e-7)
    for statistic, noncentrality in [(0, 1), (25, 3.75), (400, 7.5), (76_000, 75_000), (9, 1e-9)]:
        expected = stats.ncx2.sf(statistic, 8, noncentrality)
        assert noncentral_tail(statistic, 8, noncentrality)[0] == pytest.approx(
            expected, rel=1e-8, abs=0
        )


def test_nattinos_worked_values():
    assert noncentral_tail(25, 8, 500_000 * 0.00273995**2)[0] == pytest.approx(0.02376706, rel=1e-5)
    expected = {
        "one-sided": (0.003335, math.inf),
        "central": (0.002779, 0.00896),
        "symmetric": (0.003335, 0.010057),
    }
    for kind, limits in expected.items():
        found = np.sqrt(np.array(_noncentrality_limits(25, 8, kind, 0.95)) / 500_000)
        assert_allclose(found, limits, atol=2e-6)
    y, p = samples.scored("ordinary", 2000)
    assert fg.large_sample_test(y, p, epsilon0=0).pvalue == fg.hosmer_lemeshow(y, p).pvalue


@pytest.mark.parametrize("degree", [1, 2])
def test_belt_is_the_range_over_the_likelihood_region(degree):
    y, p = samples.scored("ordinary", 400)
    found = fg.calibration_belt(y, p, sample="validation" if degree == 1 else "development")
    assert found.degree == degree
    inflation = found.statistic / stats.chi2.isf(found.pvalue, 3 - degree)
    deviance = inflation * stats.chi2.ppf(0.95, 3 - degree)

    def loglik(coef):
        return log_expit(np.where(y, 1, -1) * np.polyval(coef[::-1], logit(p))).sum()

    def room(coef):
        return deviance - 2 * (loglik(found.coef) - loglik(coef))

    for point in (0, 30, 99):
        at = logit(found.belt.predicted[point]) ** np.arange(degree + 1)
        for side, limit in ((1, found.belt.low), (-1, found.belt.high)):
            best = minimize(
                np.dot, found.coef, (side * at,), constraints={"type": "ineq", "fun": room}
            )
            assert limit[point] == pytest.approx(expit(best.x @ at), abs=2e-4)


def test_belt_finds_curvature_and_refuses_certainty():
    rng = np.random.default_rng(0)
    eta = rng.normal(size=3000)
    found = fg.calibration_belt(rng.logistic(size=3000) < eta + 0.4 * eta**2, expit(eta))
    assert found.degree >= 2
    assert found.pvalue < 1e-10
    assert (found.table["low"] <= found.table["observed"]).all()
    with pytest.raises(ValueError, match="0 < p < 1"):
        fg.calibration_belt(*samples.scored("clipped", 100))


def noncentral_tail(*numbers):
    return np.ravel(tails.noncentral_tail(*np.array(numbers, float)[:, None]))
