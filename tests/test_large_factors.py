"""A factor that stays codes gives what its columns of 0 and 1 would."""

import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from fastgof._data.formula import encoding
from fastgof._errors import InputError


def table(n=6000, levels=40):
    rng = np.random.default_rng(3)
    site, other = rng.integers(levels, size=n), rng.integers(35, size=n)
    data = pd.DataFrame({"site": site, "x": rng.normal(50, 9, n), "w": rng.integers(3, size=n)})
    eta = rng.normal(0, 0.4, levels)[site] + (data.x - 50) / 20
    names = np.array([f"d{i:02}" for i in range(35)])
    return data.assign(
        y=1 * (rng.logistic(size=n) < eta),
        m=lambda rows: rows.y + rows.w,
        doctor=names[other],
        region=np.array([*"abc"])[site % 3],
        pair=site // 2 * 7 % 36 + site % 2 * (site < 30) * 100,
        size=site**2.0,
        o=rng.random(n),
    )


def both(formula, data, monkeypatch, **options):
    coded = fg.fit(formula, data, **options)
    with monkeypatch.context() as patch:
        patch.setattr(encoding, "LARGE", 10**6)
        dense = fg.fit(formula, data, **options)
    assert not coded._holds_columns
    return coded, dense


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + C(site) + o", {}),
        ("y ~ C(site)", {}),
        ("y ~ 0 + C(site)", {}),
        ("y ~ 0 + region + x + doctor", {}),
        ("y/m ~ factor(site) + x * region + offset(o)", {"link": "probit"}),
        ("y ~ relevel(site, '7') + x + doctor", {"frequencies": "w", "link": "cloglog"}),
        ("y ~ region + size + x + I(2 * x) + C(site)", {}),  # aliased levels
        ("y ~ C(site) + region + size + x", {}),  # aliased columns
        ("y ~ C(pair) + C(site) + doctor", {}),
        ("y ~ C(site) + C(pair)", {}),
    ],
)
def test_codes_give_what_columns_give(formula, options, monkeypatch):
    coded, dense = both(formula, data := table(), monkeypatch, **options)
    assert (coded.terms, coded.aliased, coded.rank) == (dense.terms, dense.aliased, dense.rank)
    for name in ("coef", "se", "cov", "fitted", "aic", "deviance", "null_deviance"):
        assert_allclose(getattr(coded, name), getattr(dense, name), rtol=1e-6, atol=1e-9)
    for rows in (None, data[:50]):
        ours, theirs = (model.predict(rows, interval=True) for model in (coded, dense))
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
    assert "problem" not in vars(coded._fits)


def test_what_takes_a_model_agrees(monkeypatch):
    data = table().assign(x=lambda rows: rows.x > 50)
    coded, dense = both("y ~ x + C(site)", data, monkeypatch)
    ours, theirs = fg.assess(pickle.loads(pickle.dumps(coded))), fg.assess(dense)
    # Codes are too costly to resample, so their AUC is corrected by leaving subjects out.
    assert ours.auc_corrected.value == pytest.approx(theirs.auc_corrected.value, abs=0.002)
    for mine, other in zip(*(str(report).split("\n\n") for report in (ours, theirs)), strict=True):
        assert re.sub(r".*corrected(?s:.*?)\)", "", mine) == re.sub(
            r".*corrected(?s:.*?)\)", "", other
        )
    for call in [
        lambda model: model.odds_ratios(),
        lambda model: model.contrast({"site": [3, 0]}, {"site": 9}),
        lambda model: model.contrast({"site": [3]}, {"site": 9}, method="profile"),
        lambda model: fg.pearson_test(model).statistic,
        lambda model: fg.osius_rojek_test(model).statistic,
        lambda model: fg.link_test(model).statistic,
        lambda model: fg.wald_test(model).statistic,
        lambda model: fg.term_tests(model)["statistic"],
        lambda model: fg.influence(model)["hat"],
        lambda model: fg.covariate_patterns(model),
        lambda model: fg.split_sample(model, development=4000).validation.statistic,
    ]:
        assert_allclose(call(coded), call(dense), rtol=1e-6)


def test_new_rows_must_keep_the_relations_that_aliased_terms():
    data = table().assign(twice=lambda rows: 2 * rows.x)
    data.loc[data.site == 5, "w"] = 0
    model = fg.fit("y ~ x + twice + region + C(site)", data, frequencies="w")
    row = {"x": 1.0, "twice": 2.0, "region": "b", "site": 4}
    assert 0 < model.predict(row)[0] < 1
    for change in ({"twice": 3.0}, {"region": "c"}, {"site": 5, "region": "c"}):
        with pytest.raises(InputError, match="row 0 needs a coefficient"):
            model.predict(row | change)


def test_a_sampling_design_is_not_lost(monkeypatch):
    coded = fg.fit("y ~ x + C(site)", table(), cluster="doctor")
    monkeypatch.setattr(encoding, "LARGE", 10**6)
    assert_allclose(coded.se, fg.fit("y ~ x + C(site)", table(), cluster="doctor").se)


def test_levels_with_one_outcome_are_named_briefly():
    data = table()
    data.loc[data.site % 4 == 0, "y"] = 0
    with pytest.raises(fg.SeparationError, match="10 levels have only one outcome") as raised:
        fg.fit("y ~ x + C(site)", data)
    assert "C(site)[0], C(site)[T.4], C(site)[T.8] and 7 more" in str(raised.value)
    assert len(pickle.loads(pickle.dumps(raised.value)).terms) == 10
    assert np.isfinite(fg.fit("y ~ x + C(site)", data, firth=True).coef).all()


def test_separation_by_a_level_with_a_column():
    data = table().assign(z=lambda rows: (rows.site == 3) * (1 + rows.y))
    with pytest.raises(fg.SeparationError) as raised:
        fg.fit("y ~ x + z + C(site)", data)
    assert raised.value.terms == ("z", "C(site)[T.3]")


def test_five_thousand_levels_take_little_memory():
    data = table(300_000, 5000)
    fg.assess(fg.fit("y ~ x + C(site)", table()))  # so that compiling is not counted
    tracemalloc.start()
    model = fg.fit("y ~ x + C(site)", data)
    report, ratios = fg.assess(model), model.odds_ratios()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
    assert (report.likelihood_ratio.df, len(ratios)) == (5000, 5001)
    assert_allclose((data.y - model.fitted).groupby(data.site).sum(), 0, atol=1e-7)
    with pytest.raises(InputError, match="needs a column for each level"):
        fg.influence(model)
