"""Other libraries' models keep their probabilities, event and covariance, or are refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import fastgof as fg
from tests.test_model_methods import logistic_regression

BINOMIAL = sm.families.Binomial


def patients(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.normal(size=n)})
    data["g"], data["site"] = rng.choice(list("abc"), n), rng.integers(30, size=n)
    return data.assign(y=(rng.logistic(size=n) < (data.x - 5) / 3 + data.z / 2).astype(int))


DATA, NEW = patients(), patients(200, seed=1)
X, NEW_X = DATA[["x", "z"]], NEW[["x", "z"]]


def unpenalised(**options):
    return logistic_regression(1e-12).set_params(**options)


@pytest.mark.parametrize("columns", [["x"], ["x", "z"]])
def test_held_out_rows_are_never_refitted(columns):
    estimator = unpenalised().fit(DATA[columns], DATA.y)
    assert fg.as_model(estimator, DATA.y, DATA[columns]).penalty is None
    for seed in range(1, 25):
        new = patients(200, seed)
        p = estimator.predict_proba(new[columns])[:, 1]
        model = fg.as_model(estimator, new.y, new[columns])
        assert_allclose(model.fitted, p, rtol=1e-12)
        assert "other data" in model.penalty
        assert fg.hosmer_lemeshow(model).df == fg.hosmer_lemeshow(new.y, p).df
    with pytest.raises(ValueError, match="other data"):
        fg.likelihood_ratio_test(model)


def test_a_few_held_out_rows_may_be_separated():
    estimator, new = unpenalised().fit(X, DATA.y), NEW_X.sort_values("x").iloc[::25]
    model = fg.as_model(estimator, (new.x > 5).astype(int), new)
    assert_allclose(model.fitted, estimator.predict_proba(new)[:, 1])


def test_nested_models_are_compared_on_held_out_rows():
    sets = ["x"], ["x", "z"]
    models = [fg.as_model(unpenalised().fit(DATA[c], DATA.y), NEW.y, NEW[c]) for c in sets]
    assert fg.compare_auc(models).pvalue == fg.compare_auc(NEW.y, [m.fitted for m in models]).pvalue


def test_a_loose_fit_keeps_its_numbers_and_its_tests_get_the_maximum():
    estimator, exact = unpenalised(tol=0.01).fit(X, DATA.y), fg.fit(DATA.y, X)
    model = fg.as_model(estimator, DATA.y, X)
    assert_allclose(model.coef[1:], estimator.coef_[0], rtol=1e-12)
    assert not np.allclose(model.coef, exact.coef, rtol=1e-5)
    for test in (fg.stukel_test, fg.likelihood_ratio_test, fg.osius_rojek_test, fg.link_test):
        assert test(model).statistic == pytest.approx(test(exact).statistic, rel=1e-8)
    limits = (m.confidence_intervals(method="profile")[["low", "high"]] for m in (model, exact))
    assert_allclose(*limits, rtol=1e-6)


class Multinomial(LogisticRegression):
    """As older versions predict under multi_class="multinomial"."""

    factor = 2

    def predict_proba(self, X):
        p = expit(self.factor * self.decision_function(X))
        return np.c_[1 - p, p]


def test_probabilities_are_the_estimators_own_or_it_is_refused():
    estimators = [Multinomial(), LogisticRegression(class_weight={0: 1, 1: 5})]
    estimators += [LogisticRegression(solver="liblinear", intercept_scaling=9)]
    estimators += [GridSearchCV(LogisticRegression(), {"fit_intercept": [False]}, cv=2)]
    for estimator in estimators:
        model = fg.as_model(estimator.fit(X, DATA.y), DATA.y, X)
        assert_allclose(model.predict(NEW_X), estimator.predict_proba(NEW_X)[:, 1], rtol=1e-12)
    estimators[0].factor = 3
    with pytest.raises(ValueError, match="do not follow from its coefficients"):
        fg.as_model(estimators[0], DATA.y, X)
    with pytest.raises(ValueError, match=r"y holds 2, but the estimator's classes are \[0, 1\]"):
        fg.as_model(estimators[1], DATA.y + 1, X)


def test_sample_weights_must_be_given_again():
    weights = 1 + 3 * DATA.y
    estimator = unpenalised().fit(X, DATA.y, sample_weight=weights)
    assert fg.as_model(estimator, DATA.y, X, frequencies=weights).penalty is None
    assert "weights" in fg.as_model(estimator, DATA.y, X).penalty


@pytest.mark.parametrize("sparse", [0, 1])
@pytest.mark.parametrize("last", [LogisticRegression, unpenalised])
def test_a_pipeline(last, sparse):
    raw = DATA[["x", "z", "g"]].assign(z=DATA.z.where(DATA.site > 2))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, ["x", "z"]), (OneHotEncoder(), ["g"]), sparse_threshold=sparse
    )
    pipeline = make_pipeline(columns, "passthrough", make_pipeline(last())).fit(raw, DATA.y)
    model = pickle.loads(pickle.dumps(fg.as_model(pipeline, DATA.y, raw)))
    assert model.terms[1] == "pipeline__x"
    assert (model.penalty is None) == (last is unpenalised)
    assert_allclose(model.fitted, pipeline.predict_proba(raw)[:, 1])
    expected = pipeline.predict_proba(NEW[list(raw)])[:, 1]
    for new in (NEW, pl.from_pandas(NEW), NEW.to_dict("list")):
        assert_allclose(model.predict(new), expected)
    per_unit = np.exp(model.coef[1] / raw.x.std(ddof=0))
    assert model.contrast({"x": 3}, {"x": 2}, at={"z": 0, "g": "a"}).value == pytest.approx(
        per_unit
    )
    smaller = fg.fit("y ~ x", DATA)
    assert np.isnan(fg.compare_auc([smaller, model]).pvalue)


def test_a_pipeline_of_arrays_is_kept_from_later_fits():
    pipeline = make_pipeline(FunctionTransformer(np.cbrt), StandardScaler(), LogisticRegression())
    model = fg.as_model(pipeline.fit(X.values, DATA.y), DATA.y, X.values)
    expected = pipeline.predict_proba(NEW_X.values)[:, 1]
    pipeline.fit(NEW_X.values, NEW.y)
    assert_allclose(model.predict(NEW_X.values), expected)
    assert_allclose(model.predict({"x2": NEW.z, "x1": NEW.x}), expected)


COVARIANCES = [
    {"cov_type": "HC0"},
    {"cov_type": "cluster", "cov_kwds": {"groups": np.c_[DATA.site, np.arange(400) % 50]}},
    {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}},
    {"scale": "X2"},
]


@pytest.mark.parametrize("options", COVARIANCES)
def test_covariances_are_kept(options):
    theirs = smf.glm("y ~ g + x + z", DATA, family=BINOMIAL()).fit(**options)
    model = fg.as_model(theirs)
    assert_allclose(model.coef, theirs.params, rtol=1e-12)
    assert_allclose(model.cov, theirs.cov_params(), rtol=1e-8)
    limits = model.predict(NEW, interval=True)[["low", "high"]]
    assert_allclose(limits, theirs.get_prediction(NEW).conf_int())
    smaller = fg.fit("y ~ x + z", DATA)
    joint = theirs.wald_test(np.eye(5)[1:3], scalar=True, use_f=False)
    assert fg.wald_test(theirs, smaller).statistic == pytest.approx(joint.statistic)
    assert fg.auc(theirs) == fg.auc(DATA.y, theirs.predict())
    assert f"Covariance: {model.covariance}" in str(model)
    if model.covariance == "HC0":
        assert_allclose(fg.influence(model), fg.influence(fg.fit("y ~ g + x + z", DATA)), 1e-6)
        return
    for refuses in (fg.likelihood_ratio_test, fg.hosmer_lemeshow, fg.auc_interval, fg.assess):
        with pytest.raises(ValueError, match="assumes independent subjects"):
            refuses(theirs)
    with pytest.raises(ValueError, match="assumes independent subjects"):
        model.confidence_intervals(method="profile")


@pytest.mark.parametrize("kind", ["logit", "weighted glm", "gee", "weighted gee"])
def test_clusters_come_with_the_model(kind):
    formula, weights = "y ~ g + x + z", 1.5 + DATA.y if "weighted" in kind else None
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.site}}
    if kind == "logit":
        theirs = smf.logit(formula, DATA).fit(disp=0, **robust)
    elif kind == "weighted glm":
        with pytest.warns(match="not fully supported"):
            theirs = smf.glm(formula, DATA, family=BINOMIAL(), var_weights=weights).fit(**robust)
    else:
        theirs = smf.gee(formula, "site", DATA, family=BINOMIAL(), weights=weights).fit()
    model, ours = (
        fg.as_model(theirs),
        fg.fit(formula, DATA, cluster="site", sampling_weights=weights),
    )
    assert_allclose(model.cov, theirs.cov_params(), rtol=1e-6)
    assert model.design.to_dict() == pytest.approx(ours.design.to_dict())
    for test in (fg.hosmer_lemeshow, fg.likelihood_ratio_test, fg.assess):
        assert test(theirs).pvalue == pytest.approx(test(ours).pvalue, rel=1e-4)
    if "gee" in kind:
        other = smf.gee(
            formula, "site", DATA, family=BINOMIAL(), cov_struct=sm.cov_struct.Exchangeable()
        )
        with pytest.raises(ValueError, match="Exchangeable"):
            fg.as_model(other.fit())


def test_an_estimator_takes_a_design():
    weights = 1.5 + 3 * DATA.y
    design = {"sampling_weights": weights, "cluster": DATA.site}
    model = fg.as_model(unpenalised().fit(X, DATA.y, sample_weight=weights), DATA.y, X, **design)
    assert_allclose(model.se, fg.fit(DATA.y, X, **design).se, rtol=1e-3)


def test_fewer_clusters_than_terms():
    clusters = {"groups": DATA.site % 3}
    theirs = smf.logit("y ~ g + x + z", DATA).fit(disp=0, cov_type="cluster", cov_kwds=clusters)
    assert_allclose(fg.as_model(theirs).se, theirs.bse)
    with pytest.raises(ValueError, match="too few clusters"):
        fg.wald_test(theirs)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_aliased_and_nearly_aliased_columns():
    for extra in (2 * DATA.x, DATA.x + 1e-4 * DATA.z):
        design = np.c_[DATA.x, np.ones(400), extra]
        theirs = sm.GLM(DATA.y, design, BINOMIAL()).fit()
        assert_allclose(fg.as_model(theirs).fitted, theirs.predict(), rtol=1e-9)
        assert fg.as_model(theirs).penalty is None


@pytest.mark.parametrize("labels", [[False, True], ["alive", "dead"]])
def test_an_event_that_statsmodels_chose_by_order_is_refused(labels):
    data = DATA.assign(y=np.array(labels)[DATA.y])
    with pytest.raises(ValueError, match=f"{labels[0]}, as the event"):
        fg.auc(smf.glm("y ~ x", data, family=BINOMIAL()).fit())


def test_fits_away_from_the_maximum_keep_their_coefficients():
    design = np.c_[np.ones(400), DATA.x - 5, np.random.default_rng(2).normal(size=400)]
    glm = sm.GLM(DATA.y, design, BINOMIAL())
    with pytest.warns(Warning, match="converge"):
        early = sm.Logit(DATA.y, design).fit(method="nm", maxiter=2, disp=0)
    for theirs in (
        glm.fit_regularized(alpha=0.04, refit=True),
        glm.fit_regularized(alpha=1e-4),
        glm.fit_regularized(alpha=1e-4, L1_wt=0),
        glm.fit_constrained("x2 = 0"),
        early,
    ):
        model = fg.as_model(theirs)
        assert_allclose(model.coef, theirs.params, atol=1e-14)
        assert model.penalty


def test_weights_of_each_kind():
    counts, design = 1 + DATA.site % 3, sm.add_constant(X)
    pairs = np.c_[DATA.y * counts, 2 - DATA.y]
    for y, weights in [(DATA.y, "var_weights"), (DATA.y, "freq_weights"), (pairs, "freq_weights")]:
        theirs = sm.GLM(y, design, BINOMIAL(), offset=DATA.site / 50, **{weights: counts}).fit()
        model = fg.as_model(theirs)
        assert_allclose(model.se, theirs.bse, rtol=1e-5)
        assert model.deviance == pytest.approx(theirs.deviance)
        assert_allclose(
            model.predict(NEW, offset=NEW.z), theirs.predict(sm.add_constant(NEW_X), offset=NEW.z)
        )
    with pytest.warns(Warning, match="unknown kwargs"):
        ignoring = sm.Logit(DATA.y, design, freq_weights=counts).fit(disp=0)
    assert fg.as_model(ignoring).n == 400
    with pytest.raises(ValueError, match="not whole numbers"):
        fg.as_model(sm.GLM(DATA.y, design, BINOMIAL(), var_weights=counts / 2).fit())
    with pytest.raises(ValueError, match="independent"):
        fg.assess(sm.GLM(DATA.y, design, BINOMIAL(), var_weights=counts).fit(cov_type="HC0"))


def test_dropped_rows_are_counted_and_the_rest_keep_their_places():
    data = DATA.assign(x=DATA.x.where(DATA.site > 3))
    ours = fg.fit("y ~ x", data, missing="drop")
    for source in (
        smf.logit("y ~ x", data),
        sm.Logit(data.y, sm.add_constant(data.x), missing="drop"),
    ):
        model = fg.as_model(source.fit(disp=0))
        assert model.dropped == ours.dropped > 0
        assert fg.influence(model).index.equals(fg.influence(ours).index)
    logged = smf.logit("y ~ np.log(x)", data).fit(disp=0)
    assert_allclose(fg.as_model(logged).predict(NEW), logged.predict(NEW))


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    options = getattr(sm.formula, "options", None)
    if options is not None:
        monkeypatch.setattr(options, "formula_engine", request.param)


@pytest.mark.parametrize(
    "terms", ["g", "0 + g + x", "g * np.log(x)", "bs(z, df=4) + center(x)", "C(site) + I(x**2)"]
)
def test_a_formula_predicts_new_rows(engine, terms):
    theirs, new = smf.logit(f"y ~ {terms}", DATA).fit(disp=0), DATA[7:60]
    model = fg.as_model(theirs)
    for rows in (new, pl.from_pandas(new), new.to_dict("list")):
        assert_allclose(model.predict(rows), theirs.predict()[7:60])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(new), theirs.predict()[7:60])


def test_a_formulas_contrasts_and_refusals(engine):
    text = "y ~ g * x + I(x**2)"
    model, ours = fg.as_model(smf.logit(text, DATA).fit(disp=0)), fg.fit(text, DATA)
    contrasts = [m.contrast({"x": 4}, {"x": 2}, at={"g": "b"}) for m in (model, ours)]
    assert contrasts[0].to_dict() == pytest.approx(contrasts[1].to_dict())
    ranked = fg.as_model(smf.logit("y ~ I(x > x.median())", DATA).fit(disp=0))
    for call, message in [
        (lambda: model.contrast({"x": 4}, {"x": 2}), "depends on g"),
        (lambda: model.predict({"x": 1, "g": "d"}), "cannot apply"),
        (lambda: model.predict({"x": [1, np.nan], "g": "a"}), "cannot apply"),
        (lambda: model.predict({"x": 1}), "no column 'g'"),
        (lambda: ranked.predict(NEW), "all the rows together"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_other_rows_do_not_go_with_a_statsmodels_result():
    with pytest.raises(ValueError, match="brings its own data"):
        fg.as_model(smf.logit("y ~ x", DATA).fit(disp=0), NEW.y, NEW)
