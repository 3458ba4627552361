import json
import pickle

import numpy as np
import pytest
from scipy.special import expit

import fastgof as fg
from fastgof._engine import large
from tests import samples


@pytest.mark.parametrize(
    ("n", "tests", "lead"),
    [
        (600, ["hosmer_lemeshow"], "hosmer_lemeshow"),
        (3000, ["hosmer_lemeshow", "hosmer_lemeshow_paul"], "hosmer_lemeshow"),
        (30_000, ["hosmer_lemeshow", "large_sample"], "hosmer_lemeshow"),
    ],
)
def test_the_sample_size_picks_the_tests(n, tests, lead):
    model = fg.fit(*samples.cohort(n))
    report = fg.assess(model)
    assert (list(report.tests), report.lead) == (tests, lead)
    assert report.hosmer_lemeshow.pvalue == pytest.approx(fg.hosmer_lemeshow(model).pvalue)
    assert (report.auc.value, report.aic) == (fg.auc(model), model.aic)
    assert np.trapezoid(report.roc.tpr, report.roc.fpr) == pytest.approx(report.auc.value, abs=1e-5)
    assert "sparse" in report.omitted["pearson"]
    assert "no evidence of poor fit" in report.conclusion
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert json.loads(json.dumps(report.to_dict()))["auc"]["value"] == report.table["value"]["auc"]


def test_patterns_pick_the_tests():
    x = np.arange(8)
    events = (200 * expit(0.4 * x - 1.5)).round()
    assert list(fg.assess(fg.fit(events, x, trials=[200] * 8)).tests) == [
        "pearson",
        "deviance",
        "hosmer_lemeshow",
        "hosmer_lemeshow_paul",
    ]
    assert list(fg.assess(fg.fit(events[:6], x[:6], trials=[200] * 6)).tests) == [
        "pearson",
        "deviance",
    ]
    saturated = fg.assess(fg.fit(events, np.eye(8)[:, 1:], trials=[200] * 8))
    assert not saturated.tests
    assert "saturated" in saturated.conclusion
    assert fg.assess(events[:3] + 9, expit(0.4 * x[:3] - 1.5), trials=[200] * 3).pearson.df == 3


def test_the_conclusion_says_what_is_wrong():
    y, p = samples.scored("ordinary", 900)
    report = fg.assess(y, p**2, alpha=0.01)
    assert report.conclusion.startswith("There is evidence of poor fit at the 1% level")
    assert "too low overall" in report.conclusion
    assert "too spread out" in report.conclusion


def test_one_failure_loses_nothing_else():
    report = fg.assess(np.zeros(200), np.linspace(0.001, 0.01, 200))
    assert report.auc is None
    assert "one class" in report.omitted["auc"]
    assert report.hosmer_lemeshow.pvalue > 0.05
    assert report.calibration.oe_ratio.value == 0


def test_bad_options_and_scores_are_errors_not_omissions():
    y, p = samples.golden()
    for options in ({"rule": "spss"}, {"groups": 0}, {"alpha": 5}, {"sample": "x"}, {"method": ""}):
        with pytest.raises(ValueError, match="must be"):
            fg.assess(y, p, **options)
    with pytest.raises(ValueError, match="expit"):
        fg.assess(y, p - 0.5)


def test_the_scores_are_ordered_once(monkeypatch):
    calls, order = [], large.order
    monkeypatch.setattr(large, "order", lambda sample: calls.append(1) or order(sample))
    fg.assess(*samples.scored("ordinary", 20_000))
    assert len(calls) == 1


def test_misfit_that_cancels_within_groups_of_risk_still_leads_in_a_large_sample():
    x, a, b = np.array(np.meshgrid(np.arange(10), [0, 1], [0, 1])).reshape(3, -1)
    events = (700 * expit(-1 + 0.25 * x + 0.5 * (2 * a - 1) * (2 * b - 1))).round()
    report = fg.assess(fg.fit(events, np.c_[x, a, b], trials=[700] * 40))
    assert report.large_sample.pvalue > 0.5
    assert report.conclusion.startswith("There is evidence of poor fit")
    assert report.misfit.value == pytest.approx(0.5, abs=0.03)


def test_one_score_that_fills_every_quantile_does_not_prevent_a_test():
    rng = np.random.default_rng(0)
    p = np.r_[np.full(850, 0.03), rng.uniform(0.1, 0.9, 50)]
    report = fg.assess(rng.random(900) < 3 * p, p)
    assert (report.hosmer_lemeshow.rule, report.lead) == ("fixed", "hosmer_lemeshow")
    assert "hosmer_lemeshow" not in report.omitted


def test_reversed_and_vanishing_scores():
    y, p = samples.golden()
    reversed_ = fg.assess(1 - y, p).conclusion
    assert "wrong way" in reversed_
    assert "p <= " in reversed_
    for tiny in (p * 1e-45, np.arange(1, 101) * 5e-324):
        assert "There is evidence of poor" in fg.assess(y, tiny, frequencies=[300] * 100).conclusion
        assert 0.4 < fg.calibration(y, tiny, frequencies=[300] * 100).ici < 0.6
