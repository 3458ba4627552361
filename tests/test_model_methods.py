import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import fastgof as fg
from tests import oracles, samples

DATA = pd.DataFrame(samples.clinic("small"))
FORMULA = "y ~ age * smoker + C(ward)"


def test_predictions_repeat_the_fit_bit_for_bit():
    model = fg.fit("y ~ center(age) * smoker + C(ward)", DATA, offset="p")
    assert_array_equal(model.predict(DATA[DATA["ward"] == 2]), model.fitted[DATA["ward"] == 2])
    by_name = fg.fit(DATA["y"], DATA[["age", "smoker"]])
    assert_array_equal(by_name.predict(DATA), by_name.fitted)
    assert_array_equal(by_name.predict(DATA[["age", "smoker"]].to_numpy()), by_name.predict())


def test_prediction_intervals_match_statsmodels():
    theirs = smf.glm(FORMULA, DATA, family=sm.families.Binomial()).fit(tol=1e-13)
    expected = theirs.get_prediction(DATA).summary_frame(alpha=0.1)
    found = fg.fit(FORMULA, DATA).predict(DATA, interval=True, confidence_level=0.9)
    assert_allclose(found[["probability", "low", "high"]], expected.iloc[:, [0, 2, 3]], rtol=1e-7)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"age": 50, "smoker": 1, "ward": 7}, "7"),
        ({"age": 50, "ward": 1}, "no column 'smoker'"),
        ({"age": [50, np.nan], "smoker": 1, "ward": 1}, "missing in row 1"),
    ],
)
def test_bad_new_data(data, message):
    with pytest.raises(ValueError, match=message):
        fg.fit(FORMULA, DATA).predict(data)


def test_an_offset_is_not_forgotten():
    model = fg.fit(DATA["y"], DATA["age"], offset=DATA["p"])
    with pytest.raises(ValueError, match="pass offset="):
        model.predict([50, 60])
    assert_array_equal(model.predict(DATA["age"], offset=DATA["p"]), model.fitted)


def test_contrasts_under_an_interaction():
    model = fg.fit(FORMULA, DATA)
    recentred = fg.fit("y ~ I(age - 70) * smoker + C(ward)", DATA)
    for method in ("wald", "profile"):
        ratio = model.contrast({"smoker": 1}, {"smoker": 0}, at={"age": 70}, method=method)
        expected = recentred.odds_ratios(method=method).loc["smoker", :"high"]
        assert_allclose([ratio.value, ratio.low, ratio.high], expected, rtol=1e-7)
    table = model.contrast({"smoker": 1}, {"smoker": 0}, at={"age": [50, 70]})
    assert table["odds_ratio"][1] == pytest.approx(ratio.value)
    assert model.contrast({"ward": 2}, {"ward": 0}).value == pytest.approx(np.exp(model.coef[4]))
    with pytest.raises(ValueError, match="depends on age"):
        model.contrast({"smoker": 1}, {"smoker": 0})


def test_profile_limits_lose_the_stated_deviance():
    y, X = samples.cohort(60, 2)
    model = fg.fit(y, X)
    for limit in model.confidence_intervals(method="profile").loc["x1", ["low", "high"]]:
        held = oracles.logistic(y, np.c_[np.ones(60), X[:, 1]], limit * X[:, 0])[2]
        assert 2 * (model.loglik - held) == pytest.approx(3.841459, abs=1e-6)


def test_firth_maximises_the_penalised_likelihood():
    y, X = samples.cohort(40, 2)
    y = X[:, 0] > 0
    model, design = fg.fit(y, X, firth=True), np.c_[np.ones(40), X]
    best = minimize(lambda beta: -oracles.firth_objective(beta, y, design), np.zeros(3), tol=1e-9)
    assert_allclose(model.coef, best.x, atol=1e-4)
    assert np.isnan(model.aic)
    assert "Firth" in str(fg.assess(model))
    for limit in model.confidence_intervals(method="profile").loc["x2", ["low", "high"]]:
        held = minimize(
            lambda b, c=limit: -oracles.firth_objective(np.r_[b, c], y, design), best.x[:2]
        )
        assert 2 * (held.fun - best.fun) == pytest.approx(3.841459, abs=1e-5)


def test_statsmodels_results_are_models():
    binomial, ours = sm.families.Binomial(), fg.fit(FORMULA, DATA)
    for theirs in (
        smf.logit(FORMULA, DATA).fit(disp=0),
        smf.glm(FORMULA, DATA, family=binomial).fit(),
    ):
        assert fg.hosmer_lemeshow(theirs).statistic == pytest.approx(
            fg.hosmer_lemeshow(ours).statistic
        )
        assert fg.stukel_test(theirs).statistic == pytest.approx(fg.stukel_test(ours).statistic)
    design, events = np.c_[np.arange(4), np.ones(4)], np.array([2, 5, 4, 8])
    for outcome, X, weights in [
        (np.c_[events, 10 - events], design, {}),
        (events / 10, design, {"var_weights": np.full(4, 10)}),
        (np.repeat([1, 0], 4), np.r_[design, design], {"freq_weights": np.r_[events, 10 - events]}),
    ]:
        theirs = sm.GLM(outcome, X, sm.families.Binomial(), **weights).fit()
        assert fg.as_model(theirs).bic == pytest.approx(56.6811, abs=1e-4)
    shifted = smf.logit("y ~ age", DATA, offset=DATA["p"]).fit(disp=0)
    assert fg.as_model(shifted).loglik == pytest.approx(shifted.llf)
    assert fg.as_model(smf.logit(FORMULA, DATA).fit_regularized(alpha=0.1, disp=0)).penalty
    with pytest.raises(ValueError, match="not a Poisson"):
        fg.auc(smf.poisson(FORMULA, DATA).fit(disp=0))


def logistic_regression(strength):
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(**({"alpha": strength} if has_alpha else {"C": 1 / strength}))


def test_scikit_learn_estimators():
    y, X = samples.cohort(400)
    labels, onehot = np.where(y, "ill", "fine"), np.c_[X, X[:, 0] > 0, X[:, 0] <= 0]
    plain = fg.as_model(logistic_regression(1e-12).fit(X, labels), labels, X)
    assert plain.penalty is None
    assert_allclose(plain.coef, fg.fit(y, X).coef, atol=1e-3)
    estimator = logistic_regression(20).fit(onehot, y)
    shrunk = fg.as_model(estimator, y, onehot)
    assert_allclose(shrunk.fitted, estimator.predict_proba(onehot)[:, 1], rtol=1e-12)
    assert np.isnan(shrunk.se).all()
    assert fg.assess(shrunk).hosmer_lemeshow.df == 9  # a penalty leaves only the level fitted
    for refuses in (fg.wald_test, fg.stukel_test, fg.influence, fg.pearson_test, fg.fit_statistics):
        with pytest.raises(ValueError, match="penalised"):
            refuses(shrunk)
    assert "other data" in fg.as_model(logistic_regression(1e-12).fit(X, y), y[::-1], X).penalty
    with pytest.raises(ValueError, match="take \\(y, p\\)"):
        fg.as_model(DecisionTreeClassifier().fit(X, y), y, X)
    with pytest.raises(ValueError, match="as_model"):
        fg.auc(estimator)


def test_a_penalised_model_on_new_data_is_validation():
    y, X = samples.cohort(1000)
    estimator = LogisticRegression().fit(X[:500], y[:500])
    assert fg.hosmer_lemeshow(fg.as_model(estimator, y[500:], X[500:])).df == 10


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize("last", ["free", "aliased"])
def test_new_rows_are_predicted_and_checked_in_every_part(wrap, last, monkeypatch):
    monkeypatch.setattr("fastgof._data.covariates._CHUNK_CELLS", 100)
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(300, 3)), rng.normal(size=300)
    X[:, 2] *= last == "free"
    model = fg.fit(rng.random(300) < 0.4, wrap(X), offset=offset)
    assert_array_equal(model.predict(wrap(X), offset=offset), model.fitted)
    X[290, 2] = np.inf
    with pytest.raises(ValueError, match="is inf in row 290"):
        model.predict(wrap(X), offset=offset)


@pytest.mark.parametrize("seed", [42, 57, 74, 77, 117])
def test_firths_profile_limits_follow_the_highest_of_several_peaks(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([12, 20, 40, 100, 400]), rng.integers(1, 5)
    X = rng.normal(size=(rows, columns))
    X[:, 0] = X[:, 0] > 0.5
    y = rng.logistic(size=rows) < X.sum(axis=1) * 1.5 - 1
    model, design = fg.fit(y, X, firth=True), np.c_[np.ones(rows), X]
    top = oracles.firth_objective(model.coef, y, design)
    limits = model.confidence_intervals(method="profile")[["low", "high"]].to_numpy()
    for term, limit in zip(np.arange(limits.size) // 2, limits.ravel(), strict=True):

        def loss(rest, term=term, limit=limit):
            return -oracles.firth_objective(np.insert(rest, term, limit), y, design)

        with np.errstate(all="ignore"):
            least = np.nanmin([minimize(loss, at).fun for at in rng.normal(0, 4, (4, columns))])
        assert 2 * (top + least) > 3.8414
