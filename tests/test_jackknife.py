"""The corrected tests and intervals of a fit under a design, against their definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import fastgof as fg
from fastgof._model import problem
from scripts import sampling_designs as study
from tests.batch_data import survey
from tests.test_designs import DESIGNS, textbook_variance, weights_of

FRAME = survey(500)
RARE = FRAME.assign(y=FRAME.y * (FRAME.psu % 5 == 0))
FORMULA = "y ~ x + old"


class Oracle:
    """Solves each cluster's own Newton step, with a matrix for each."""

    def __init__(self, model, frame, names):
        X, p, eta = (
            np.c_[np.ones(len(frame)), frame.x, frame.old],
            model.fitted,
            model.linear_predictor,
        )
        is_probit = model.link == "probit"
        slope, bend = (stats.norm.pdf(eta), -eta) if is_probit else (p * (1 - p), 1 - 2 * p)
        weights = weights_of(frame, names)
        lever = weights / weights.mean() * slope / (p * (1 - p))
        strata = frame[names["strata"]] if "strata" in names else 0 * frame.y
        labels = frame[names["cluster"]] if "cluster" in names else frame.index
        groups = frame.groupby([strata, labels]).indices
        self.parts = [X[at].T * (lever * slope)[at] @ X[at] for at in groups.values()]
        held = np.array([np.bincount(frame.y.iloc[at], weights[at], 2) for at in groups.values()])
        effective = held.sum(axis=0) ** 2 / np.square(held).sum(axis=0)
        self.most_df = 2 * effective.min() if "cluster" in names else np.inf
        sizes = pd.Series([stratum for stratum, _ in groups])
        sizes = sizes.map(sizes.value_counts()).to_numpy()
        self.costs, self.inverse = sizes / (sizes - 1), np.linalg.inv(sum(self.parts))
        scores, steps = (lever * (frame.y.to_numpy() - p))[:, None] * X, np.empty(X.shape)
        for at, part in zip(groups.values(), self.parts, strict=True):
            steps[at] = scores[at] @ np.linalg.inv(sum(self.parts) - part)
        bias = self.inverse @ X.T @ (lever * slope * bend * (X @ model.cov * X).sum(axis=1)) / 2
        self.cov = textbook_variance(steps, frame, names) * (1 - 1 / len(groups)) ** 2
        self.cov += np.outer(bias, bias)

    def df(self, directions):
        lines = np.atleast_2d(directions) @ self.inverse
        metric = np.linalg.inv(lines @ np.atleast_2d(directions).T)
        shares = np.array([np.trace(metric @ lines @ part @ lines.T) for part in self.parts])
        return min(shares.sum() ** 2 / (self.costs @ shares**2), self.most_df)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("names", DESIGNS.values(), ids=DESIGNS)
def test_every_test_and_interval_is_the_jackknifes(names, link):
    model, inner = (fg.fit(text, FRAME, link=link, **names) for text in (FORMULA, "y ~ 1"))
    known, table = Oracle(model, FRAME, names), model.table
    close = 2e-3 if "cluster" in names else 1e-6  # there a series is summed as a geometric one
    se, df = np.sqrt(known.cov.diagonal()), [known.df(line) for line in np.eye(3)]
    assert_allclose(table["se_corrected"], se, rtol=close)
    assert_allclose(table["df"], df, rtol=1e-6)
    assert_allclose(table["pvalue"], 2 * stats.t.sf(abs(model.coef) / table["se_corrected"], df))
    reach = stats.t.ppf(0.975, df) * table["se_corrected"]
    assert_allclose(model.confidence_intervals()["high"], model.coef + reach)
    assert_allclose(fg.term_tests(model, method="wald")["pvalue"], table["pvalue"][1:])

    distance = model.coef[1:] @ np.linalg.solve(known.cov[1:, 1:], model.coef[1:])
    both = known.df(np.eye(3)[1:])
    log_pvalue = stats.f.logsf(distance * (both - 1) / both / 2, 2, both - 1)
    assert fg.wald_test(model, inner).log_pvalue == pytest.approx(log_pvalue, rel=2 * close)
    gain = 2 * (model.loglik - fg.fit("y ~ x", FRAME, link=link, **names).loglik)
    pvalue = stats.f.sf(gain * known.inverse[2, 2] / known.cov[2, 2], 1, df[2])
    assert fg.term_tests(model).pvalue["old"] == pytest.approx(pvalue, rel=10 * close)
    if link == "probit":
        return
    assert_allclose(np.log(model.odds_ratios()["high"]), (model.coef + reach)[1:])
    found, line = model.contrast({"x": 2, "old": 1}, {"x": 0, "old": 0}), np.array([0, 2, 1])
    expected = stats.t.ppf(0.975, known.df(line)) * np.sqrt(line @ known.cov @ line)
    assert np.log(found.high / found.value) == pytest.approx(expected, rel=close)
    assert model.contrast({"x": 1}, {"x": 1}).high == 1
    at_zero = model.predict({"x": 0, "old": 0}, interval=True).iloc[0]
    assert stats.logistic.ppf(at_zero.high) - model.coef[0] == pytest.approx(
        reach.iloc[0], rel=0.08
    )


@pytest.mark.parametrize("names", DESIGNS.values(), ids=DESIGNS)
def test_chunks_and_threads_change_nothing(names, monkeypatch):
    def figures(threads):
        model = fg.fit(FORMULA, frame, threads=threads, **names)
        return np.r_[model.table.to_numpy().ravel(), model.predict(interval=True).high]

    frame = survey(1500)
    expected = figures(1)
    monkeypatch.setattr(problem, "CHUNK_WORK", 1)
    assert_allclose(figures(1), expected, rtol=1e-6)
    assert_array_equal(figures(3), figures(1))


@pytest.mark.parametrize("cluster", [None, "c"])
def test_the_correction_vanishes_in_a_large_sample(cluster):
    rng = np.random.default_rng(0)
    x, c = rng.normal(size=40_000), np.arange(40_000) // 10
    data = {"y": rng.random(x.size) < expit(x - 1), "x": x, "c": c, "w": rng.uniform(1, 3, x.size)}
    model = fg.fit("y ~ x", data, sampling_weights="w", cluster=cluster)
    assert_allclose(model.confidence_intervals()["high"] - model.coef, 1.96 * model.se, rtol=2e-3)
    rows = model.predict({"x": [-2, 0, 2]}, interval=True)
    assert_allclose(stats.logistic.ppf(rows.high) - rows.log_odds, 1.96 * rows.se, rtol=2e-3)


def test_a_level_in_one_cluster_has_no_test_and_the_rest_do():
    frame = FRAME.assign(site=np.where(FRAME.psu == 0, "c", np.where(FRAME.psu % 2, "a", "b")))
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame.psu}, "disp": 0}
    theirs = smf.logit("y ~ x + site", frame).fit(method="bfgs", **options)
    for model in (fg.fit("y ~ x + site", frame, cluster="psu"), fg.as_model(theirs)):
        assert model.table.index[model.table.pvalue.isna()].tolist() == ["site[T.c]"]
        assert model.table.pvalue_asymptotic.notna().all()
        assert "rest on a single cluster" in str(model)
        rows = model.predict({"x": 0, "site": [*"abc"]}, interval=True)
        assert rows.high.isna().tolist() == [False, False, True]
        for method in ("lr", "wald"):
            assert fg.term_tests(model, method=method).note.to_dict() == {
                "x": "",
                "site": "rests on one cluster",
            }
    assert_allclose(model.se, theirs.bse)


def test_events_in_few_clusters_leave_few_df():
    model = fg.fit(FORMULA, RARE, cluster="psu")
    assert_allclose(model.table["df"], Oracle(model, RARE, {"cluster": "psu"}).most_df)


def test_a_term_for_each_pair_of_clusters_leaves_their_variance():
    rng, site = np.random.default_rng(1), np.arange(4000) // 50
    data = {"y": rng.random(site.size) < 0.4, "pair": site // 2, "treated": site % 2, "site": site}
    model = fg.fit("y ~ treated + C(pair)", data, cluster="site", strata="pair")
    true, row = 2 / np.sqrt(site.size * 0.4 * 0.6), model.table.loc["treated"]
    assert row.se < true / 10
    assert row.se_corrected == pytest.approx(true, rel=0.25)


def test_more_terms_than_clusters_still_have_their_t_tests():
    frame = FRAME.assign(c=FRAME.index % 5)
    assert fg.fit("y ~ poly(x, 3) + poly(old, 3)", frame, cluster="c").table.notna().all(axis=None)


def test_models_with_nothing_to_estimate_or_no_error():
    assert fg.term_tests(fg.fit("y ~ 0 + x", FRAME, cluster="psu")).pvalue["x"] < 0.05
    fixed = fg.fit("y ~ 0 + offset(x)", FRAME, cluster="psu")
    assert fixed.table.empty
    for test in (fg.wald_test, fg.likelihood_ratio_test):
        with pytest.raises(ValueError, match="nothing to test"):
            test(fixed)
    aliased = fg.fit("y ~ x + I(2 * x)", FRAME, cluster="psu")
    assert aliased.table.iloc[2].isna().all()
    assert "single cluster" not in str(aliased)
    census = fg.fit("y ~ x", FRAME.assign(N=len(FRAME)), fpc="N")
    assert_array_equal(census.confidence_intervals()["high"], census.coef)
    assert census.table.pvalue["x"] == 0


def test_the_printed_figures_agree():
    model = fg.fit(FORMULA, FRAME, cluster="psu")
    line = next(line for line in str(model).splitlines() if line.startswith("old"))
    coef, _, se, t, df, pvalue = map(float, line.split()[1:])
    assert (t, pvalue) == pytest.approx((coef / se, 2 * stats.t.sf(abs(t), df)), abs=0.01)
    test = fg.wald_test(model)
    assert f"this F alone gives {test.pvalue_asymptotic:.4g}" in str(test)


@pytest.mark.parametrize("name", ["lognormal 1", "15 strata of 2"])
def test_replicates_get_what_each_would_alone(name):
    design = study.DESIGNS[name]
    y, w, clusters, X = drawn = study.draw(design, 3, np.random.default_rng(0))
    found = study.of_terms(study.fitted_stack(design, *drawn), 2)
    for s, at in enumerate(np.arange(y.size).reshape(3, -1)):
        given = {} if clusters is None else {"cluster": clusters[at], "strata": clusters[at] // 2}
        model = fg.fit(y[at], X.T[at], sampling_weights=w[at], **given)
        alone = [fg.term_tests(model, method=method).pvalue["x2"] for method in ("wald", "lr")]
        assert_allclose([test["pvalue"][s] for test in found], alone, rtol=1e-5)


@pytest.mark.parametrize("name", ["1:100, 20 events", "lognormal 1.5", "20 exposed, lognormal 1"])
def test_the_size_holds_where_the_textbooks_does_not(name):
    found = study.errors(study.development, (study.DESIGNS | study.MODELS)[name], 400)
    assert max(found[key] for key in ("x", "idle", "prediction", "Wald", "Rao-Scott", "term")) < 8
    assert found["textbook Rao-Scott"] > 9


def test_a_report_puts_the_note_on_its_test_after_the_sentence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    model = fg.fit(rng.logistic(size=x.size) < x, x, cluster=rng.integers(0, 20, x.size))
    assert "against the intercept alone. p is corrected by" in fg.assess(model).to_html()
