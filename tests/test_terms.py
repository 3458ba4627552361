"""Tests by term, and the table of odds ratios."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastgof as fg

RNG = np.random.default_rng(5)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(50, 10, 600),
        "z": RNG.normal(size=600),
        "g": RNG.choice(["a", "b:x", "c]"], 600),
        "site": RNG.integers(0, 6, 600),
        "year": RNG.uniform(2000, 2010, 600),
    }
).assign(region=lambda d: np.where(d["site"] < 3, "north", "south"))
DATA["y"] = (RNG.logistic(size=600) < (DATA["x"] - 50) / 15 + (DATA["g"] == "a")).astype(int)
CUBIC = "year + I(year**2) + I(year**3)"


def fit(terms, **options):
    return fg.fit(f"y ~ {terms}", DATA, **options)


@pytest.mark.parametrize(
    ("terms", "term", "larger", "smaller"),
    [
        ("x * g + z", "x", "x + g + z", "g + z"),
        ("x * g + z", "g", "x + g + z", "x + z"),
        ("x * g + z", "z", "x * g + z", "x * g"),
        ("x * g + z", "x:g", "x * g + z", "x + g + z"),
        ("x * g * z", "x:g", "(x + g + z)**2", "x * z + g * z"),
        ("ns(x, 3) + g + offset(z)", "ns(x, 3)", "ns(x, 3) + g + offset(z)", "g + offset(z)"),
        ("g:region + z", "g:region", "g:region + z", "z"),
        ("region + C(site) + x", "C(site)", "C(site) + x", "region + x"),
        ("0 + x + z", "x", "0 + x + z", "0 + z"),
        ("0 + z", "z", "0 + z", "0 + offset(0 * z)"),
        (f"{CUBIC} + z", "I(year ** 2)", f"{CUBIC} + z", "year + I(year**3) + z"),
    ],
)
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_row_compares_the_models_that_marginality_names(terms, term, larger, smaller, link):
    row = fg.term_tests(fit(terms, link=link)).loc[term]
    larger, smaller = fit(larger, link=link), fit(smaller, link=link)
    assert row["df"] == larger.rank - smaller.rank
    assert row["statistic"] == pytest.approx(2 * (larger.loglik - smaller.loglik), abs=1e-5)


@pytest.mark.parametrize("method", ["lr", "wald"])
def test_a_term_that_others_determine_has_no_test(method):
    table = fg.term_tests(fit("region + C(site) + x"), method=method)
    assert table["note"].tolist() == ["nothing to test", "", ""]
    assert table["pvalue"].isna().tolist() == [True, False, False]
    assert fg.term_tests(fit("1"), method=method).empty


@pytest.mark.parametrize("method", ["lr", "wald"])
def test_coding_changes_nothing(method):
    recoded = fit("I(x - 70) * C(g, contr.sum) + z")
    found, expected = (fg.term_tests(m, method=method) for m in (recoded, fit("x * g + z")))
    assert_allclose(found["statistic"], expected["statistic"], rtol=1e-7)


def test_a_robust_covariance_gets_wald_tests():
    theirs = smf.logit("y ~ x * g", DATA).fit(disp=0, cov_type="HAC", cov_kwds={"maxlags": 2})

    def wald(wanted):
        rows = np.eye(6)[[wanted(name) for name in theirs.params.index]]
        return theirs.wald_test(rows, scalar=True).statistic

    above = wald(lambda name: name.startswith("x:"))
    table = fg.term_tests(theirs)
    assert table.loc["x:g", "statistic"] == pytest.approx(above)
    assert table.loc["g", "statistic"] == pytest.approx(wald(lambda name: "g[" in name) - above)
    assert theirs.model.exog_names[1] == fg.as_model(theirs).odds_ratios().index[1]
    assert fg.as_model(theirs).odds_ratios().index[0] == "g[a] (reference)"
    with pytest.raises(ValueError, match="independent subjects"):
        fg.term_tests(theirs, method="lr")


def test_columns_are_terms_where_there_is_no_formula():
    model = fg.fit(DATA["y"], DATA[["x", "z"]])
    assert_allclose(fg.term_tests(model, method="wald")["pvalue"], model.table["pvalue"][1:])
    with pytest.raises(ValueError, match="maximum-likelihood"):
        fg.term_tests(fit("x", firth=True))


def test_odds_ratios_have_references_and_no_basis_columns():
    model = fit("z + relevel(region, ref='south') + bs(x, df=4) + C(g, contr.sum)")
    table = model.odds_ratios()
    assert table.index.str.replace("relevel(region, ref='south')", "r").tolist() == [
        "z",
        "r[south] (reference)",
        "r[T.north]",
        "bs(x, df=4) (curve)",
        "C(g, contr.sum)[S.a]",
        "C(g, contr.sum)[S.b:x]",
    ]
    assert_allclose(table.iloc[[1, 3]], [[1, np.nan, np.nan, np.nan], [np.nan] * 4])
    rows = table.dropna()
    assert_allclose(np.log(rows.iloc[:, :3]), model.confidence_intervals().loc[rows.index])
    assert_allclose(rows["pvalue"], model.table["pvalue"][rows.index])


@pytest.mark.parametrize("firth", [False, True])
def test_a_profile_pvalue_is_the_level_at_which_its_interval_reaches_one(firth):
    model = fit("x + z", firth=firth)
    pvalue = model.odds_ratios(method="profile").loc["z", "pvalue"]
    limits = model.odds_ratios(method="profile", confidence_level=1 - pvalue).loc["z"]
    assert np.abs(limits[["low", "high"]] - 1).min() < 1e-7


def test_odds_ratios_along_a_spline_are_a_curve():
    model = fit("ns(x, 3) + g")
    x, ratios = fg.plot.odds_ratios(model, x="x", reference=40).lines[1].get_data()
    assert_allclose(ratios, model.contrast({"x": x}, {"x": 40})["odds_ratio"])
    assert fg.plot.odds_ratios(fit("ns(x, 3)")).get_xlabel() == "x"
    assert len(fg.plot.odds_ratios(model).get_yticklabels()) == 4
    with pytest.raises(ValueError, match="depends on g"):
        fg.plot.odds_ratios(fit("ns(x, 3) * g"), x="x")
    both = {"x": [40, 50, 60] * 2}, {"x": 50}
    table = fit("ns(x, 3) * region").contrast(*both, at={"region": ["north"] * 3 + ["south"] * 3})
    assert len(fg.plot.odds_ratios(table).get_legend().texts) == 2


def test_a_report_draws_each_spline_that_stands_alone():
    def figures(terms):
        return fg.assess(fit(terms)).to_html().count("Odds ratios, with")

    assert [figures("ns(x, 3) + poly(z, 2)"), figures("ns(x, 3) * region")] == [
        4,
        2,
    ]  # each has an alt text
