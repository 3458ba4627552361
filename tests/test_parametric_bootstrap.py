import itertools

import numpy as np
import pytest
from scipy import stats

import fastgof as fg
from fastgof._model import refitting

X, EVENTS, TRIALS = np.arange(4.0), np.array([1, 0, 3, 2]), np.full(4, 3)
OPTIONS = {"groups": 4, "rule": "stata"}


@pytest.fixture(scope="module")
def exact_pvalue():
    """Over every table that the fitted model can give and that has a finite estimate."""
    model = fg.fit(EVENTS, X, trials=TRIALS)
    observed, beyond, total = fg.hosmer_lemeshow(model, **OPTIONS).statistic, 0.0, 0.0
    for events in itertools.product(range(4), repeat=4):
        try:
            fitted = fg.fit(events, X, trials=TRIALS).fitted
        except ValueError:
            continue
        misses, variances = events - TRIALS * fitted, TRIALS * fitted * (1 - fitted)
        chance = stats.binom.pmf(events, TRIALS, model.fitted).prod()
        total += chance
        beyond += chance * (
            (misses**2 / variances).sum() >= observed - 1e-6 and np.ptp(fitted) > 1e-9
        )
    return beyond / total


@pytest.mark.parametrize("layout", ["rows", "many rows", "counts", "weights"])
def test_it_matches_complete_enumeration(layout, exact_pvalue, monkeypatch):
    if layout == "many rows":
        monkeypatch.setattr(refitting, "STACK_CELLS", 0)
    y, x, weights = np.repeat([1, 0], 4), np.tile(X, 2), np.r_[EVENTS, TRIALS - EVENTS]
    if layout == "counts":
        model = fg.fit(EVENTS, X, trials=TRIALS)
    elif layout == "weights":
        model = fg.fit(y, x, frequencies=weights)
    else:
        model = fg.fit(y.repeat(weights), x.repeat(weights))
    resamples = 50_000 if layout == "rows" else 2500
    test = fg.hosmer_lemeshow(model, method="bootstrap", n_resamples=resamples, **OPTIONS)
    assert abs(test.pvalue - exact_pvalue) < 4 * test.mc_se
    assert "had no finite estimate" in test.note
    assert "bootstrapped" in str(test)


def test_it_is_repeatable_on_any_number_of_threads_and_near_chi_square_when_that_holds():
    model = fg.fit("y ~ x", fg.Scenario.named("null").draw(1000, rng=3))
    one, two = (fg.hosmer_lemeshow(model, method="bootstrap", threads=t) for t in (1, 2))
    assert one.pvalue == two.pvalue != fg.hosmer_lemeshow(model, method="bootstrap", rng=1).pvalue
    assert one.pvalue == pytest.approx(one.pvalue_chi2, abs=0.04)


def test_a_gross_misfit_is_at_the_floor_and_says_so():
    model = fg.fit("y ~ x", fg.Scenario.named("strong_quadratic").draw(1000, rng=1))
    test = fg.hosmer_lemeshow(model, method="bootstrap", n_resamples=199)
    assert test.pvalue == 1 / 200
    assert "may be far smaller" in test.note


def test_it_needs_a_model_on_its_own_data():
    model = fg.fit(EVENTS, X, trials=TRIALS)
    with pytest.raises(ValueError, match="pass the fitted model"):
        fg.hosmer_lemeshow(EVENTS, model.fitted, trials=TRIALS, method="bootstrap")
    with pytest.raises(ValueError, match="pass the fitted model"):
        fg.hosmer_lemeshow(model, sample="validation", method="bootstrap")
    with pytest.raises(ValueError, match="penalised"):
        fg.hosmer_lemeshow(fg.fit(EVENTS, X, trials=TRIALS, firth=True), method="bootstrap")
    with pytest.raises(ValueError, match="n_resamples must be"):
        fg.hosmer_lemeshow(model, method="bootstrap", n_resamples=0)
