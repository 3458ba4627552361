"""The confidence band of the smooth calibration curve."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import binomtest, norm

import fastgof as fg
from fastgof._measures.band import with_band
from fastgof._measures.scored import as_scored
from tests import oracles


def test_limits_are_where_a_shift_of_the_rates_is_just_significant():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.2, 0.8, 60)
    band = fg.calibration(rng.random(60) < p, p, confidence_level=0.8).band
    rates = np.interp(p, band.predicted, band.observed)
    for at in (5, 20, -8):
        weights = np.array([oracles.lowess_at(band.predicted[at], one, p) for one in np.eye(60)])

        def excess(d, weights=weights):
            return d * d - norm.ppf(0.9) ** 2 * weights**2 @ ((rates + d) * (1 - rates - d))

        limits = band.observed[at] + np.array([brentq(excess, -1, 0), brentq(excess, 0, 1)])
        spread = weights**2 * rates * (1 - rates)
        skew = (norm.ppf(0.9) ** 2 - 1) / 6 * np.average(weights * (1 - 2 * rates), weights=spread)
        limits[int(skew < 0)] -= skew
        assert_allclose([band.low[at], band.high[at]], limits)


@pytest.mark.parametrize("events", [0, 25, 50])
def test_one_score_gets_wilsons_interval(events):
    band = pickle.loads(pickle.dumps(fg.calibration([events], [0.1], trials=[50]))).band
    expected = binomtest(events, 50).proportion_ci(method="wilson")
    assert_allclose([*band.low, *band.high], expected, atol=1e-12)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.random(n),
        lambda rng, n: 1 / (1 + np.exp(-rng.normal(-7, 2, n))),
        lambda rng, n: 0.3 + 1e-6 * rng.random(n),
        lambda rng, n: np.where(rng.random(n) < 0.8, 0.3, rng.random(n)),
        lambda rng, n: np.where(rng.random(n) < 0.8, 0.01, rng.uniform(0.01, 1, n)),
    ],
)
def test_the_outline_of_a_large_sample_gives_the_band_of_its_rows(draw):
    rng = np.random.default_rng(1)
    p = draw(rng, 30_000)
    y = rng.random(p.size) < p
    found = fg.calibration(y, p)
    exact = with_band(found.smooth, as_scored(y, p).blocks, 0.95)
    assert found._outline.scores.size < 2000
    assert_allclose(found.band.high - found.band.low, exact.high - exact.low, rtol=0.05)
    assert_allclose(found.risk_counts, np.histogram(p, found.risk_edges)[0])


def test_clustered_rows_get_no_band():
    rng = np.random.default_rng(2)
    p = rng.random(200)
    y = rng.random(200) < p
    plain, clustered = fg.calibration(y, p), fg.calibration(y, p, cluster=np.arange(200) // 10)
    assert clustered.band is None
    shaded = [len(fg.plot.calibration([one]).collections) for one in (plain, clustered)]
    assert shaded == [1, 0]
