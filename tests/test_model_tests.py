import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastgof as fg
from tests import oracles, samples


def smoking():
    return fg.fit("smokes/n ~ parent", {"smokes": [188, 816], "n": [1356, 4019], "parent": [0, 1]})


def test_the_smoking_lesson():
    model = smoking()
    tests = [test(model) for test in (fg.likelihood_ratio_test, fg.score_test, fg.wald_test)]
    assert [round(test.statistic, 4) for test in tests] == [29.1207, 27.6766, 27.3361]
    assert all(test.df == 1 and test.pvalue < 1e-4 for test in tests)
    assert fg.fit_statistics(model).round(3).to_numpy().tolist() == [
        [5178.510, 5151.390, 19.242],
        [5185.100, 5164.569, 32.421],
        [5176.510, 5147.390, 15.242],
    ]
    table = model.table
    assert table[["coef", "se"]].round(5).to_numpy().tolist() == [
        [-1.82661, 0.07858],
        [0.45918, 0.08782],
    ]
    assert table["z"].round(3).tolist() == [-23.244, 5.228]
    assert f"{table['pvalue']['parent']:.2e}" == "1.71e-07"
    assert (model.deviance, model.null_deviance) == pytest.approx((0, 29.1207), abs=5e-5)
    assert "saturated" in fg.deviance_test(model).note


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("seed", range(3))
def test_added_column_tests_match_the_oracle(seed):
    y, X = samples.cohort(900, 3, seed)
    X += 2
    model = fg.fit(y, X, offset=np.cos(np.arange(900)))
    p, eta, design = model.fitted, model.linear_predictor, np.c_[np.ones(900), X]
    lean, ward = (1 - 2 * p)[:, None], np.arange(900) % 4
    pairs = np.transpose([design[:, a] * design[:, b] for a in range(4) for b in range(a + 1)])
    for test, added in [
        (fg.stukel_test(model), np.c_[eta**2 * (eta > 0), eta**2 * (eta < 0)]),
        (fg.link_test(model), np.c_[eta**2]),
        (fg.information_matrix_test(model), lean * design**2),
        (fg.information_matrix_test(model, full=True), lean * pairs),
        (fg.generalized_hl_test(model), np.eye(10)[oracles.r_labels(p, 10)]),
        (fg.generalized_hl_test(model, groups=40), np.eye(40)[oracles.r_labels(p, 40)]),
        (fg.generalized_hl_test(model, by=ward), np.eye(4)[ward]),
    ]:
        statistic, df = oracles.added_score(y, p, design, added)
        assert (test.statistic, test.df) == (pytest.approx(statistic, rel=1e-7), df), test.name
        assert test.pvalue_asymptotic == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-6)
    z = fg.sum_of_squares_test(model).statistic
    assert z**2 == pytest.approx(oracles.added_score(y, p, design, lean)[0])
    assert fg.generalized_hl_test(model, rule="variance").df == 9


@pytest.mark.usefixtures("either_path")
def test_patterns_and_influence_match_plain_algebra():
    y, X = samples.cohort(4000, 2)
    X = X.clip(-1, 1).round()  # it makes negative zeros too
    model = fg.fit(y, X)
    _, first, pattern = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    order, pattern = np.argsort(first), pattern.ravel()
    m, events, p = (
        np.bincount(pattern)[order],
        np.bincount(pattern, y)[order],
        model.fitted[first[order]],
    )
    design, variance = np.c_[np.ones(9), X[first[order]]], m * p * (1 - p)
    table = fg.influence(model)
    assert table.index.tolist() == sorted(first)
    assert_allclose(table["pearson"], (events - m * p) / variance**0.5)
    assert_allclose(table["hat"], variance * np.diag(design @ model.cov @ design.T))
    deviance = 2 * (stats.binom.logpmf(events, m, events / m) - stats.binom.logpmf(events, m, p))
    assert_allclose(table["deviance_contribution"], deviance, rtol=1e-6)
    assert fg.deviance_test(model).pvalue == pytest.approx(stats.chi2.sf(deviance.sum(), 6))
    assert fg.pearson_test(model).statistic == pytest.approx(table["pearson_contribution"].sum())
    assert fg.pearson_test(y, model.fitted, sample="validation").df == 9
    assert fg.influence(model, by="row")["deviance_contribution"].sum() == pytest.approx(
        model.deviance
    )


@pytest.mark.parametrize("test", [fg.pearson_test, fg.deviance_test])
def test_sparse_patterns_get_no_pvalue(test):
    y, X = samples.cohort(300)
    found = test(fg.fit(y, X))
    assert np.isnan(found.pvalue)
    assert 0 < found.pvalue_chi2 < 1
    assert "use hosmer_lemeshow" in str(found)
    with pytest.raises(ValueError, match="pass the model"):
        test(y, fg.fit(y, X).fitted)


def test_nesting_goes_by_values_not_names():
    y, X = samples.cohort(600, 3)
    full, tied = fg.fit(y, X), fg.fit(y, {"sum": 5 * (X[:, 0] + X[:, 1]) + 3, "z": X[:, 2]})
    gap = np.array([0, 1, -1, 0])
    wald = (gap @ full.coef) ** 2 / (gap @ full.cov @ gap)
    assert fg.wald_test(full, tied).statistic == pytest.approx(wald)
    design = np.c_[np.ones(600), X[:, 0] + X[:, 1], X[:, 2]]
    score = oracles.added_score(y, tied.fitted, design, X[:, :1])[0]
    assert fg.score_test(full, tied).statistic == pytest.approx(score)


@pytest.mark.parametrize("test", [fg.likelihood_ratio_test, fg.score_test, fg.wald_test])
def test_models_that_cannot_be_compared_are_refused(test):
    y, X = samples.cohort(200, 3)
    full = fg.fit(y, X[:, :2])
    for reduced, message in [
        (fg.fit(y, X[:, 2]), "not nested"),
        (fg.fit(y, X[:, 0], offset=X[:, 2]), "not nested"),
        (fg.fit(y, X), "swapped"),
        (full, "nothing to test"),
        (fg.fit(y[1:], X[1:, 0]), "same data"),
        (fg.fit(y[::-1], X[::-1, 0]), "same data"),
        (fg.fit(y, X[:, 0], firth=True), "penalised"),
        ("y ~ x", "a model is needed"),
    ]:
        with pytest.raises(ValueError, match=message):
            test(full, reduced)


def test_compare_models():
    y, X = samples.cohort(500, 3)
    models = {"all": fg.fit(y, X), "weak": fg.fit(y, X[:, 1])}
    table = fg.compare_models(models)
    assert table["delta_aic"].tolist() == [0, models["weak"].aic - models["all"].aic]
    assert table["meaningful"].tolist() == [False, True]
    assert table["auc"]["weak"] == fg.auc(models["weak"])
    with pytest.raises(ValueError, match="same data"):
        fg.compare_models([models["all"], fg.fit(y[5:], X[5:])])


def test_full_likelihood_with_weighted_trials():
    events, trials, weights = np.array([[2, 5, 4, 8], [10, 9, 8, 12], [1, 3, 0, 2]])
    model = fg.fit(events, np.arange(4), trials=trials, frequencies=weights)
    expected = weights @ stats.binom.logpmf(events, trials, model.fitted)
    assert model.loglik_binomial == pytest.approx(expected)


def test_hosmer_lemeshow_by_a_column():
    y, p = samples.scored("ordinary", 1200)
    ward = np.array(["west", "east", "north"])[np.arange(1200) % 3]
    test = fg.hosmer_lemeshow(y, p, by=ward)
    assert (test.df, test.labels) == (3, ("east", "north", "west"))
    table = [[400, y[ward == w].sum(), p[ward == w].sum()] for w in test.labels]
    assert test.statistic == pytest.approx(oracles.hl_statistic(*np.transpose(table)))
    by_number = fg.hosmer_lemeshow(y, p, by=np.arange(1200), groups=4, sample="development")
    assert (by_number.df, by_number.table.index[1]) == (3, "300 to 599")
    with pytest.raises(ValueError, match="missing in row 1"):
        fg.hosmer_lemeshow(y, p, by=["a", None] * 600)


def test_split_sample():
    y, X = samples.cohort(6000)
    split = fg.split_sample(fg.fit(y, X), development=2000, rng=3)
    assert (split.model.n, split.validation.sizes.sum()) == (2000, 4000)
    assert split.model.events + split.validation.observed.sum() == y.sum()
    assert (split.development.df, split.validation.df) == (32, 10)
    assert "Validation set, 4,000 subjects" in str(split)


def test_osius_rojek_keeps_its_size_with_weak_predictors():
    rng = np.random.default_rng(0)
    tests = [
        fg.osius_rojek_test(fg.fit(rng.random(200) < 0.5, rng.normal(size=(200, 2))))
        for _ in range(400)
    ]
    assert np.mean([test.pvalue <= 0.05 for test in tests]) < 0.08
    assert np.mean([test.pvalue_asymptotic <= 0.05 for test in tests]) > 0.5


def test_only_fitted_coefficients_cost_degrees_of_freedom():
    y, p = samples.scored("ordinary", 900)
    eta = np.log(p / (1 - p))
    fixed, shifted = fg.fit(y, offset=eta, intercept=False), fg.fit(y, offset=eta)
    assert [fg.hosmer_lemeshow(model).df for model in (fixed, shifted)] == [10, 9]
    line = fg.fit(y, eta)
    cox = fg.likelihood_ratio_test(line, fixed)
    assert (cox.statistic, cox.df) == (
        pytest.approx(fg.calibration(y, p).unreliability.statistic),
        2,
    )
    z = (line.coef[1] - 1) / line.se[1]
    assert fg.wald_test(line, shifted).statistic == pytest.approx(z**2)
    score = oracles.added_score(y, shifted.fitted, np.ones((900, 1)), eta[:, None])[0]
    assert fg.score_test(line, shifted).statistic == pytest.approx(score)


def test_rounding_noise_makes_no_new_patterns():
    y, p = samples.scored("few values", 900)
    assert fg.pearson_test(y, p * (1 + np.arange(900) % 3 * 2e-16)).df == 7


def test_rounding_never_adds_a_degree_of_freedom_to_the_generalised_test():
    cohorts = (samples.cohort(1000, 2, seed) for seed in range(40))
    assert {fg.generalized_hl_test(fg.fit(y, X)).df for y, X in cohorts} == {9}
