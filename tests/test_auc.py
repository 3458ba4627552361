import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastgof as fg
from tests import oracles, samples

pytestmark = pytest.mark.usefixtures("either_path")
Y, P = np.array([0, 0, 1, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4, 0.7, 0.9])


@pytest.mark.parametrize("kind", samples.SCORES)
def test_auc_counts_every_pair(kind):
    for n in (2, 9, 300, 2500):
        y, score = samples.scored(kind, n)
        expected = oracles.auc(y, score)
        assert fg.auc(y, score) == pytest.approx(expected, abs=1e-15)
        assert fg.auc(~y, score, threads=3) == pytest.approx(1 - expected, abs=1e-15)
        assert fg.auc(y, stats.rankdata(score)) == fg.auc(y, score)


@pytest.mark.parametrize("kind", samples.SCORES)
@pytest.mark.parametrize("shape", ["rising", "falling", "nearly rising", "lopsided"])
def test_shortcuts_count_every_pair(kind, shape):
    y, score = samples.scored(kind, 1500)
    if shape == "lopsided":
        y = np.arange(1500) % 97 == 5
    else:
        score = np.sort(score)[:: -1 if shape == "falling" else 1].copy()
    if shape == "nearly rising":  # out of order only where two chunks meet
        score[[149, 150]] = score[[150, 149]]
    expected = oracles.auc(y, score)
    assert fg.auc(y, score) == pytest.approx(expected, abs=1e-15)
    assert fg.auc(~y, score) == pytest.approx(1 - expected, abs=1e-15)
    for row in (0, 5, 150, 1499):
        with pytest.raises(ValueError, match="missing"):
            fg.auc(y, np.where(np.arange(1500) == row, np.nan, score))


@pytest.mark.parametrize("kind", samples.SCORES)
def test_weights_equal_repeated_rows(kind):
    y, score = samples.scored(kind, 700)
    weights = np.random.default_rng(2).integers(0, 4, 700)
    expected = oracles.auc(y.repeat(weights), score.repeat(weights))
    assert fg.auc(y, score, weights=weights) == pytest.approx(expected, abs=1e-15)
    assert fg.auc(y, score, weights=weights / 7) == pytest.approx(expected, abs=1e-13)
    assert fg.auc(y * weights, score, trials=weights) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize("kind", samples.SCORES)
def test_roc_curve_has_a_point_per_score(kind):
    y, score = samples.scored(kind, 500)
    curve = fg.roc_curve(y, score)
    assert_array_equal(curve.thresholds[1:], np.unique(score)[::-1])
    called = score >= curve.thresholds[1:, None]
    assert_allclose(curve.tpr, np.r_[0, called[:, y].mean(axis=1)])
    assert_allclose(curve.fpr, np.r_[0, called[:, ~y].mean(axis=1)])
    assert curve.auc == pytest.approx(np.trapezoid(curve.tpr, curve.fpr))


def test_known_values():
    assert fg.auc(Y, P) == pytest.approx(8 / 9)
    assert fg.auc(Y, 1 - P) == pytest.approx(1 / 9)
    assert fg.auc(Y, P, weights=[1, 1, 3, 1, 1, 1]) == pytest.approx(0.8)
    assert fg.auc([0, 0, 1, 1], [0.5] * 4) == 0.5
    assert fg.auc([0, 1], [-0.0, 0.0]) == 0.5


@pytest.mark.parametrize("measure", [fg.auc, fg.roc_curve])
def test_one_class_and_missing_scores_are_refused(measure):
    with pytest.raises(ValueError, match="only one class"):
        measure(0 * Y, P)
    with pytest.raises(ValueError, match="score is missing"):
        measure(Y, np.r_[np.nan, P[1:]])
    with pytest.raises(ValueError, match="first in row 4"):
        measure(Y, [0, 0, 0, 0, np.nan, 0])
