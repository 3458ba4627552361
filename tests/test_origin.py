"""What bare scores show of having been fitted, and what each test makes of it."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import chi2

import fastgof as fg
from fastgof._engine.large import LargeStack
from fastgof._measures.origin import fitted_terms
from fastgof._measures.scored import as_scored


def draw(seed, n=800, level=-1.5, spread=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    p = expit(level + spread * x)
    return rng.random(n) < p, x, p


def levelled(y, p):
    return expit(logit(p) + brentq(lambda a: expit(logit(p) + a).sum() - y.sum(), -5, 5))


def by_the_rule(y, p):
    v, x = p * (1 - p), logit(p)
    x = x - np.average(x, weights=v)
    z1, z2 = (y - p).sum() / np.sqrt(v.sum()), (y - p) @ x / np.sqrt(v @ x**2)
    if z1**2 + z2**2 < 0.03 or (abs(z1) < 0.01 and abs(z2) < 0.3):
        return 2
    return int(abs(z1) < 0.01)


def test_what_was_fitted_follows_the_rule(either_path):
    seen = set()
    for seed in range(60):
        y, x, p = draw(seed)
        for score in (p, levelled(y, p), fg.fit(y, x, link="cloglog").fitted):
            seen.add(terms := by_the_rule(y, score))
            assert fitted_terms(as_scored(y, score).stack, None)[0] == terms
            assert fg.hosmer_lemeshow(y, score, method="chi2").df == 10 - terms
    assert seen == {0, 1, 2}


def test_in_sample_probit_scores_are_seen_as_fitted():
    fits = [(y, fg.fit(y, x, link="probit").fitted) for y, x, _ in map(draw, range(100))]
    assert np.mean([fg.hosmer_lemeshow(*fit, method="chi2").df == 8 for fit in fits]) >= 0.9


@pytest.mark.parametrize(("level", "spread"), [(-1.5, 1), (-7, 2)])
def test_a_large_sample_is_judged_from_its_histogram(level, spread, monkeypatch):
    y, x, p = draw(1, 200_000, level, spread)
    fitted, too_wide = fg.fit(y, x).fitted, levelled(y, p**1.2)
    monkeypatch.setattr(LargeStack, "add_up", lambda *_: pytest.fail("a pass over the rows"))
    assert [fg.hosmer_lemeshow(y, s, method="chi2").df for s in (fitted, too_wide)] == [8, 9]


def test_one_score_has_no_slope_to_match():
    stacks = [as_scored([k], [0.1], trials=[10_000]).stack for k in (1000, 1002)]
    assert [fitted_terms(stack, None)[0] for stack in stacks] == [1, 0]


def test_where_only_the_level_was_fitted_the_slope_is_still_evidence():
    y, _, p = draw(0, 3000, -3)
    report = fg.assess(y, score := levelled(y, p**1.5))
    assert (report.verdict, report.hosmer_lemeshow.df, report.unreliability.df) == ("poor", 9, 1)
    assert "too spread out" in report.conclusion
    assert report.calibration.note.endswith("so O/E shows little.")
    assert "slope" not in report.calibration.note
    belt = fg.calibration_belt(y, score)
    assert (belt.degree, belt.pvalue_asymptotic) == (1, pytest.approx(chi2.sf(belt.statistic, 1)))
    grades = levelled(y, expit(logit(p).round().clip(-4, -2)))
    assert fg.pearson_test(y, grades).df == 2


def test_a_coefficient_that_is_not_the_level_leaves_the_line_both_degrees():
    y, x, _ = draw(0)
    data = {"y": y, "x": x}
    models = [fg.fit(formula, data) for formula in ("y ~ 0 + x", "y ~ 1 + offset(x)")]
    assert [fg.calibration(model).unreliability.df for model in models] == [2, 1]


@pytest.mark.parametrize("rate", [0.15, 0.5])
def test_scores_rescaled_to_the_event_rate_keep_their_size(rate):
    p, sets = expit(logit(rate) + np.linspace(-1.8, 1.8, 12)), 4000
    events = np.random.default_rng(0).binomial(400, p, (sets, p.size))
    scores = p * events.sum(axis=1, keepdims=True) / (400 * p.sum())
    data = {"y": events.ravel(), "p": scores.ravel(), "s": np.arange(sets).repeat(p.size)}
    data["m"] = np.full(events.size, 400)
    table = fg.assess_batch(data, outcome="y", scores="p", trials="m", by="s", measures="verdict")
    assert 0.035 < (table["pvalue"] <= 0.05).mean() < 0.065
