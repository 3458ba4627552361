import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit

import fastgof as fg
from fastgof._data.formula.relearning import Relearner
from fastgof._measures import optimism
from fastgof._model.resampling import Cells
from fastgof._model.retraining import Trainer
from tests import oracles, samples


def clinic(n=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n).round(1)})
    data = data.assign(g=rng.choice(list("abc"), n), o=rng.normal(0, 0.5, n))
    return data.assign(y=(rng.logistic(size=n) < data.x + data.o - 0.5).astype(int))


def noise(seed=3):
    return fg.fit(np.arange(300) < 27, np.random.default_rng(seed).normal(size=(300, 25)))


def figures(found):
    return list(found.corrected.values())


def indexes(y, p):
    y = np.asarray(y, bool)
    return np.r_[oracles.pair_scores(y, p).mean(), np.mean((y - p) ** 2), fg.fit(y, logit(p)).coef]


@pytest.fixture
def drawn(monkeypatch):
    """The rows of each resample or fold that `validate` draws, for data with no two rows alike."""
    found = []

    def spy(draw):
        def recorded(cells, *arguments):
            counts = draw(cells, *arguments)
            found.extend(cells.rows.repeat(line.astype(int)) for line in counts)
            return counts

        return recorded

    for name in ("resamples", "folds"):
        monkeypatch.setattr(Cells, name, spy(getattr(Cells, name)))
    return found


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + g", {}),
        ("y ~ x + z - 1", {"offset": "o"}),
        ("y ~ x + g", {"firth": True}),
        ("y ~ x + z", {"link": "cloglog"}),
        ("y ~ poly(x, 2) * g + scale(z)", {}),
        ("y ~ ns(x, 3) + g", {"firth": True}),
        ("y ~ center(x):z + I(z > median(z)) + offset(o / sd(o))", {"offset": "o"}),
    ],
)
def test_bootstrap_matches_a_plain_loop(formula, options, drawn):
    data = clinic()
    model = fg.fit(formula, data, **options)
    found, falls = fg.validate(model, n_resamples=4), []
    for rows in drawn:
        again = fg.fit(formula, resample := data.iloc[rows], **options)
        falls.append(indexes(resample.y, again.fitted) - indexes(data.y, again.predict(data)))
    assert len(falls) == 4
    assert found.table["apparent"].tolist() == pytest.approx(
        indexes(data.y, model.fitted), abs=1e-8
    )
    assert found.table["optimism"].tolist() == pytest.approx(np.mean(falls, 0), abs=1e-4)
    assert list(found.mc_se.values()) == pytest.approx(np.std(falls, 0, ddof=1) / 2, abs=1e-4)


@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ ns(x, 3)"])
def test_cross_validation_matches_a_plain_loop(formula, drawn):
    data, p, aucs, pairs = clinic(), np.full(300, np.nan), [], []
    found = fg.validate(fg.fit(formula, data), method="cv", folds=5, n_resamples=4)
    for rows in drawn:
        p[rows] = fg.fit(formula, data.drop(rows)).predict(data.iloc[rows])
        y = data.y[rows]
        assert abs(y.sum() - data.y.sum() / 5) < 1
        aucs.append(fg.auc(y, p[rows]))
        pairs.append(y.sum() * (1 - y).sum())
    assert found.n_resamples == 5
    expected = [np.average(aucs, weights=pairs), *indexes(data.y, p)[1:]]
    assert figures(found) == pytest.approx(expected, abs=1e-4)


def test_agrees_with_rms():
    stored = json.loads((Path(__file__).parent / "data" / "r_reference.json").read_text())
    model = fg.fit("y ~ age * smoker + C(ward) * age + p", samples.clinic("small"))
    found = fg.validate(model, n_resamples=4000)
    apparent, corrected = ([(1 + dxy) / 2, *rest] for dxy, *rest in stored["validate"].values())
    assert list(found.apparent.values()) == pytest.approx(apparent, abs=1e-8)
    gaps = np.subtract(figures(found), corrected) / list(found.mc_se.values()) / np.sqrt(2)
    assert np.abs(gaps).max() < 3


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_order_layout_and_threads_change_nothing(method):
    data = clinic(400).assign(x=lambda d: d.x.round(), site=np.arange(400) % 40)
    shuffled = data.sample(frac=1, random_state=1)

    def run(formula, table, cluster=None, threads=1, **options):
        model = fg.fit(formula, table, **options)
        found = fg.validate(
            model, method=method, n_resamples=count, cluster=cluster, threads=threads
        )
        return figures(found)

    count = 120
    expected = run("y ~ x + g", data)
    assert run("y ~ x + g", data, threads=3) == expected
    counts = data.groupby(["x", "g"], as_index=False).y.agg(["sum", "size"])
    frequent = data.groupby(["x", "g", "y"], as_index=False).size()
    for same in (
        run("y ~ x + g", shuffled),
        run("sum/size ~ x + g", counts),
        run("y ~ x + g", frequent, frequencies="size"),
    ):
        assert same == pytest.approx(expected, abs=1e-9)
    count = 3
    for formula in ("y ~ x + g", "y ~ I(z > mean(z)) + g"):
        expected = run(formula, data, data.site)
        assert run(formula, shuffled, shuffled.site) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_clusters_are_kept_whole_and_counts_are_subjects(method):
    y, X = samples.cohort(150, 8)
    once = fg.validate(fg.fit(y, X), method=method).optimism["auc"]
    repeated = fg.fit(y.repeat(30), X.repeat(30, axis=0))
    whole = fg.validate(repeated, method=method, cluster=np.arange(150).repeat(30))
    assert whole.optimism["auc"] == pytest.approx(once, abs=0.012)
    assert once > 0.03
    for model in (repeated, fg.fit(y, X, frequencies=np.full(150, 10**10))):
        assert abs(fg.validate(model, method=method).optimism["auc"]) < 0.005


@pytest.mark.parametrize(
    "term", ["bs(x, df=5)", "cut(x, 3)", "cut(x, quantile(x), include.lowest=TRUE)", "cr(x, df=3)"]
)
def test_knots_and_cuts_move_but_reach_every_row(term):
    data = clinic()
    model, inner = fg.fit(f"y ~ {term} + factor(g)", data), np.flatnonzero(data.x.between(-1, 2))
    for rows, is_same in ((np.arange(300), True), (inner, False)):
        columns = np.array(list(Relearner(model._formula, model.n).columns(rows)[0].values()))
        assert np.allclose(columns, model._problem.columns) == is_same
    assert fg.validate(pickle.loads(pickle.dumps(model)), n_resamples=3).failed == 0


@pytest.mark.parametrize(
    "term", ["poly(x, 3)", "center(x) * g", "cut(x, c(-9, 0, 9))", "I(x - -1)"]
)
def test_terms_that_span_the_same_columns_are_not_computed_again(term):
    assert not Trainer(fg.fit(f"y ~ {term}", clinic()), None).relearns


def test_separated_resamples_count():
    y, X = samples.cohort(60, 2)
    rare = np.isin(np.arange(60), [y.argmax(), y.argmin()])
    found = fg.validate(fg.fit(y, np.c_[X, rare]))
    assert (found.failed, found.separated > 80) == (0, True)
    assert f"In {found.separated} of 200" in str(found)
    assert found.corrected["slope"] < fg.validate(fg.fit(y, X)).corrected["slope"] - 0.1


def test_many_failures_give_no_correction():
    lone = fg.validate(fg.fit(np.arange(40) == 20, np.arange(40.0)))
    assert lone.failed > 50
    assert np.isnan(figures(lone)).all()
    assert "only one outcome" in lone.note


def test_what_cannot_be_repeated_is_refused():
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    y, X = samples.cohort(100, 6)
    selecting = make_pipeline(SelectKBest(k=3), LogisticRegression(C=np.inf, tol=1e-9)).fit(X, y)
    for model, message in [
        (fg.as_model(selecting, y, X), "learns from the outcome"),
        (fg.as_model(LogisticRegression().fit(X, y), y, X), "penalised"),
        (fg.fit("y ~ I(x.rank()) + z + g", clinic(100)), "other rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            fg.validate(model)
        report = fg.assess(model)
        assert message in report.omitted["auc_corrected"]
        assert "not graded" in report.conclusion
    with pytest.raises(ValueError, match="folds=30 is more than the 27"):
        fg.validate(noise(), method="cv", folds=30)


def test_noise_is_not_graded_acceptable():
    report = fg.assess(model := noise())
    assert report.auc.value > 0.75
    assert report.auc_corrected.value == fg.validate(model).corrected["auc"] < 0.65
    assert f"optimism-corrected AUC {report.auc_corrected.value:.4f}" in report.conclusion
    assert "too uncertain to grade" in report.conclusion
    assert "AUC, apparent" in str(report)
    assert report.table.loc["auc_corrected", "low"] < 0.5


def test_unseen_optimism_is_not_computed():
    model = fg.fit(*samples.cohort(3000, 3))
    assert fg.assess(model).auc_corrected is None
    assert fg.validate(model).optimism["auc"] < 0.005


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_large_data_are_corrected_in_one_step(link, monkeypatch):
    rng = np.random.default_rng(0)
    X, f = rng.normal(size=(2000, 15)), rng.integers(1, 3, 2000)
    y = rng.random(2000) < expit(X[:, 0] / 2 - 3)
    model = fg.fit(y.repeat(f), X.repeat(f, axis=0), link=link)
    monkeypatch.setattr(optimism, "MOST_WORK", 0)
    found, resampled = fg.assess(model).auc_corrected, fg.validate(model)
    assert "one Newton step" in found.note
    assert resampled.optimism["auc"] > 0.02
    assert found.value == pytest.approx(resampled.corrected["auc"], abs=0.007)
    counted = fg.assess(fg.fit(y, X, frequencies=f, link=link)).auc_corrected
    assert counted.value == pytest.approx(found.value)


def test_few_patterns_are_resampled_at_any_size(monkeypatch):
    data = clinic(40_000)
    model = fg.fit("y ~ g + I(x > 0)", data.assign(y=data.y * (data.index < 150)))
    found = fg.assess(model).auc_corrected
    assert "bootstrap" in found.note
    monkeypatch.setattr(optimism, "MOST_WORK", 0)
    assert fg.assess(model).auc_corrected.value == pytest.approx(found.value, abs=0.03)


def test_a_large_factor_is_corrected_without_its_columns():
    data = clinic(6000).assign(g=np.arange(6000) % 60)
    model = fg.fit("y ~ x + C(g)", data)
    found = fg.assess(model).auc_corrected
    assert "expanded" not in {key[0] for key in model._fits.made}
    resampled = fg.validate(model, n_resamples=30)
    assert resampled.optimism["auc"] > 0.005
    assert found.value == pytest.approx(resampled.corrected["auc"], abs=0.003)
    same_report(fg.assess(model, data[:900]), data.y[:900], model.predict(data[:900]))


def same_report(found, y, p, **options):
    expected = fg.assess(y, p, sample="validation", **options)
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert found.sample_reason == "the model was fitted to other data"


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, lambda d: d.to_dict("list")])
def test_new_data_are_read_as_the_fit_read_its_own(container):
    old, new = (clinic(seed=s).assign(y=lambda d: np.where(d.y, "ill", "well")) for s in (0, 1))
    for model in (
        fg.fit("y ~ ns(x, 2) + g", old, event="ill", offset="o"),
        fg.fit(old.y, old[["z", "x"]], event="ill"),
    ):
        same_report(fg.assess(model, container(new)), new.y == "ill", model.predict(new))
        holed = new.assign(x=new.x.mask(new.index % 50 == 0), y=new.y.mask(new.index == 7))
        with pytest.raises(ValueError, match="row 0"):
            fg.assess(model, container(holed))
        found, kept = fg.assess(model, container(holed), missing="drop"), holed.dropna()
        same_report(found, kept.y == "ill", model.predict(kept))
        assert found.dropped == 7
    assert fg.assess(model, container(old[::-1])).sample == "development"


def test_new_data_with_counts_and_unnamed_columns():
    old, new = (clinic(seed=s).assign(n=3, f=np.arange(300) % 3) for s in (0, 1))
    for formula in ("y/n ~ x", "y/n ~ 1"):
        model = fg.fit(formula, old, frequencies="f")
        p = model.predict(new)
        same_report(fg.assess(model, new), new.y, p, trials=new.n, frequencies=new.f)
        same_report(fg.assess(model, new.drop(columns="f")), new.y, p, trials=new.n)
    model = fg.fit(old.y.to_numpy(), old[["x"]], offset=old.o.to_numpy())
    for name, given in {"outcome": {}, "offset": {"outcome": "y"}}.items():
        with pytest.raises(ValueError, match=f"pass {name}="):
            fg.assess(model, new, **given)
    same_report(
        fg.assess(model, new, outcome="y", offset="o"), new.y, model.predict(new, offset="o")
    )
    with pytest.raises(ValueError, match="named columns"):
        fg.assess(model, new.x.to_numpy())
    with pytest.raises(ValueError, match="had no names"):
        fg.assess(fg.fit(old.y, old.x.to_numpy()), new)
    with pytest.raises(ValueError, match="goes with new data"):
        fg.assess(model, outcome="y")


def test_new_data_for_a_statsmodels_formula():
    import statsmodels.formula.api as smf

    fitted, new = smf.logit("y ~ x + g", clinic()).fit(disp=False), clinic(seed=1)
    same_report(fg.assess(fitted, new), new.y, fitted.predict(new))


def test_firth_refits_a_resample_that_lacks_a_level_without_it(drawn):
    data = clinic().assign(rare=lambda rows: 1.0 * (rows.index == 0))
    found = fg.validate(fg.fit("y ~ x + rare", data, firth=True), n_resamples=8)
    assert 0 < sum(0 in rows for rows in drawn) < 8
    falls = []
    for rows in drawn:
        again = fg.fit("y ~ x + rare" if 0 in rows else "y ~ x", data.iloc[rows], firth=True)
        falls.append(indexes(data.y[rows], again.fitted) - indexes(data.y, again.predict(data)))
    assert found.table["optimism"].tolist() == pytest.approx(np.mean(falls, 0), abs=1e-4)
