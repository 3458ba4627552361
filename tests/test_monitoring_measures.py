"""KS, average precision, log loss, ICI and the tests of a count, against outside figures."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import fastgof as fg
from fastgof._batch.plan import Plan
from fastgof._engine import smoothing
from tests import reference

SHAPES = {
    "smooth": lambda p, rng: p,
    "rounded": lambda p, rng: p.round(2),
    "mostly one value": lambda p, rng: np.where(rng.random(p.size) < 0.7, 0.2, p),
    "two clumps": lambda p, rng: np.where(p < 0.2, p / 100, 0.9 + p / 100),
    "wrong way": lambda p, rng: 1 - p,
    "constant": lambda p, rng: np.full(p.size, 0.25),
}


def sample(shape, size):
    rng = np.random.default_rng(size)
    p = rng.beta(2, 8, size)
    return rng.random(size) < p, SHAPES[shape](p, rng), rng.integers(0, 4, size)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("shape", SHAPES)
def test_ks_and_average_precision_equal_scipy_and_scikit_learn(shape):
    y, p, counts = sample(shape, 900)
    score, weights = 40 * p - 7, counts / 3
    assert fg.ks(y, score) == pytest.approx(stats.ks_2samp(p[y], p[~y]).statistic, abs=1e-14)
    assert fg.average_precision(y, score) == pytest.approx(metrics.average_precision_score(y, p))
    fpr, tpr, _ = metrics.roc_curve(y, p, sample_weight=weights)
    assert fg.ks(y, p, weights=weights) == pytest.approx(np.abs(tpr - fpr).max(), abs=1e-14)
    assert fg.average_precision(y, p, weights=weights) == pytest.approx(
        metrics.average_precision_score(y, p, sample_weight=weights)
    )


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("call", [fg.ks, fg.average_precision])
def test_scores_may_be_infinite_but_not_missing(call):
    assert call([0, 0, 1], [-np.inf, 0, np.inf]) == 1
    with pytest.raises(ValueError, match="score is missing"):
        call([0, 0, 1], [0, np.nan, 1])
    with pytest.raises(ValueError, match="only one class"):
        call([0, 0, 0], [1, 2, 3])


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_shards_give_the_figures_of_the_rows_in_memory(shape, counted, monkeypatch):
    y, p, counts = sample(shape, 9000)
    counts[p > np.quantile(p, 0.7)] = 0  # so that whole ranges hold nobody
    monkeypatch.setattr(Plan, "part_rows", 1500)
    monkeypatch.setattr(smoothing, "_RANKS_AT_ONCE", 1024)
    measures = ["ici", "log_loss", "ks", "average_precision"]
    table = fg.assess_batch(
        {"y": y, "p": p, "w": counts},
        outcome="y",
        scores="p",
        frequencies="w" if counted else None,
        measures=measures,
    )
    y, p = (y.repeat(counts), p.repeat(counts)) if counted else (y, p)
    curve = fg.calibration(y, p).smooth
    expected = [
        np.abs(np.interp(p, curve.predicted, curve.observed) - p).mean(),
        metrics.log_loss(y, p),
        stats.ks_2samp(p[y], p[~y]).statistic,
        metrics.average_precision_score(y, p),
    ]
    assert table[measures].iloc[0].tolist() == pytest.approx(expected, rel=1e-11, abs=1e-14)


def test_an_impossible_outcome_makes_the_log_loss_infinite():
    data = {"y": [0, 1, 1, 1, 1, 0], "p": [0, 1, 0.5, 0, 0.5, 0.5], "k": [1, 1, 1, 2, 2, 2]}
    table = fg.assess_batch(data, outcome="y", scores="p", by="k", measures="log_loss")
    assert table["log_loss"].tolist() == pytest.approx([np.log(2) / 3, np.inf])


def test_the_oe_test_rejects_just_where_the_interval_excludes_one():
    y, p, _ = sample("smooth", 20_000)
    data = pd.DataFrame({"y": y, "p": 0.85 * p, "k": np.arange(p.size) % 60})
    table = fg.assess_batch(data, outcome="y", scores="p", by="k", measures="oe_ratio")
    excluded = (table["oe_ratio_low"] > 1) | (table["oe_ratio_high"] < 1)
    assert 5 < excluded.sum() < 55
    assert excluded.equals(table["oe_pvalue"] < 0.05)
    np.testing.assert_allclose(table["expected"], data.groupby("k")["p"].sum())


def test_rating_grades_agree_with_pdtoolkit():
    path = reference.FOLDER.with_name("reference-2") / "cases" / "grades.json"
    if not path.is_file():
        pytest.skip("the reference data (../shared/reference-2) is not beside this checkout")
    case = json.loads(path.read_text())
    grades = pd.DataFrame({key: case[key] for key in ("n", "events", "probability")})
    options = {"outcome": "events", "trials": "n", "scores": "probability"}
    table = fg.assess_batch(grades, **options, by="probability", measures=["oe", "jeffreys"])
    np.testing.assert_allclose(table["jeffreys_pvalue"], case["p_jeffreys"], rtol=1e-11)
    upper = np.array(case["p_binomial"])
    np.testing.assert_allclose(table["oe_pvalue"][upper < 0.4], 2 * upper[upper < 0.4], rtol=1e-11)
    # One group for each grade, and so a degree of freedom each.
    test = fg.pearson_test(grades["events"], grades["probability"], trials=grades["n"])
    found = test.statistic, test.df, test.pvalue_asymptotic
    assert found == pytest.approx(tuple(case["hl"].values()))
