"""The corrections that keep the AUC interval and the belt right in small samples."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import fastgof as fg
from fastgof._engine.stack import SmallStack
from fastgof._measures.auc_interval import Auc
from fastgof._measures.belt import Belt
from tests import oracles, samples


def stack_of(y, scores):
    bounds = np.arange(0, scores.size + 1, scores.shape[1])
    return SmallStack((y.astype(np.uint8).ravel(), np.empty(0), scores.ravel(), bounds))


def test_auc_limits_are_welchs_on_the_log_odds_scale():
    y, p = samples.scored("rounded", 300)
    pairs = oracles.pair_scores(y, p)
    auc, sides = pairs.mean(), [pairs.mean(1), pairs.mean(0)]
    parts = np.array([side.var(ddof=1) / side.size for side in sides])
    df = parts.sum() ** 2 / (parts**2 / [side.size - 1 for side in sides]).sum()
    limits = stats.t.interval(0.9, df, logit(auc), np.sqrt(parts.sum()) / auc / (1 - auc))
    found = fg.auc_interval(y, p, confidence_level=0.9)
    assert [found.low, found.high] == pytest.approx(expit(limits))
    mirrored = fg.auc_interval(y, -p, confidence_level=0.9)
    assert [1 - mirrored.high, 1 - mirrored.low] == pytest.approx(expit(limits))


@pytest.mark.parametrize(
    ("auc", "hits", "others"), [(0.9, 50, 50), (0.96, 50, 50), (0.99, 30, 270)]
)
def test_auc_interval_covers_strong_scores(auc, hits, others):
    y = np.tile(np.arange(hits + others) < hits, (3000, 1))
    scores = np.random.default_rng(0).normal(y * stats.norm.ppf(auc) * np.sqrt(2))
    found = Auc().on(stack_of(y, scores)).columns
    assert 0.005 < np.mean((auc < found["low"]) | (found["high"] < auc)) < 0.06


def bartlett_by_row(p, degree):
    v, x = p * (1 - p), np.vander(logit(p), degree + 1)
    z, skew = x @ np.linalg.solve(x.T * v @ x, x.T), v * (1 - 2 * p)
    own = z.diagonal()
    return (
        skew @ z**3 @ skew / 6 + (skew * own) @ z @ (skew * own) / 4 - v * (1 - 6 * v) @ own**2 / 4
    )


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("sample", ["validation", "development"])
def test_belt_has_bartletts_correction(sample):
    rng = np.random.default_rng(2)
    p, f = expit(rng.normal(0, 0.4, 60)), rng.integers(1, 4, 60)
    found = fg.calibration_belt(rng.random(60) < p, p, frequencies=f, sample=sample)
    line, parabola = (bartlett_by_row(p.repeat(f), degree) for degree in (1, 2))
    df, factor = (2, 1 + line / 2) if sample == "validation" else (1, 1 + parabola - line)
    assert (found.degree, factor > 1.005) == (3 - df, True)
    assert found.pvalue == pytest.approx(stats.chi2.sf(found.statistic / factor, df))
    assert found.pvalue_asymptotic == pytest.approx(stats.chi2.sf(found.statistic, df))


def test_belt_keeps_its_size():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(0, 0.3, (20_000, 20)))
    found = Belt(sample="validation").on(stack_of(rng.random(p.shape) < p, p)).columns
    size, textbook = (np.mean(found[key] <= 0.05) for key in ("pvalue", "pvalue_asymptotic"))
    assert 0.042 < size < 0.056 < textbook
