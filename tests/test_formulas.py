"""Formulas mean what an R user expects, in the fit and on new data, or are refused."""

import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastgof as fg
from tests import samples

DATA = pd.DataFrame(samples.clinic("small")).assign(
    years=lambda d: d["age"].astype(int), unit=lambda d: d["ward"].map({0: "a", 1: "b", 2: "c"})
)


@pytest.mark.parametrize(
    ("formula", "extra", "same_as"),
    [
        ("years + I(years^2)", {}, "years + I(years**2)"),
        ("(age + smoker)^2", {}, "age * smoker"),
        ("I(big**4)", {"big": DATA["years"] * 1000}, "I(years**4)"),
        (
            "C(center) + log(scale)",
            {"center": DATA["ward"], "scale": DATA["age"]},
            "unit + log(age)",
        ),
        ("C(a.b) + np.log(c.d)", {"a.b": DATA["ward"], "c.d": DATA["age"]}, "unit + log(age)"),
        ("`wt (%.)` + `offset(mm)`", {"wt (%.)": DATA["age"], "offset(mm)": DATA["p"]}, "age + p"),
        ("money", {"money": DATA["years"].map(Decimal)}, "years"),
        ("I(a & b)", {"a": DATA["ward"] > 0, "b": DATA["smoker"] > 0}, "I((ward > 0) * smoker)"),
    ],
)
def test_formulas_that_mean_the_same(formula, extra, same_as):
    data = DATA.assign(**extra)
    model = fg.fit(f"y ~ {formula}", data)
    assert_allclose(model.fitted, fg.fit(f"y ~ {same_as}", DATA).fitted)
    assert_allclose(model.predict(data.head(3)), model.fitted[:3])


@pytest.mark.parametrize(
    ("formula", "extra", "message"),
    [
        ("age + age^2", {}, r"I\(x\*\*2\)"),
        ("log(age)**2", {}, "power of one term"),
        (".", {"Intercept": DATA["age"]}, "cannot be named 'Intercept'"),
        ("day", {"day": datetime.date(2020, 1, 1)}, "column 'day' must hold real numbers"),
        ("day", {"day": pd.Timestamp(0)}, "column 'day' must hold real numbers"),
        ("offset(unit)", {}, "an offset must hold numbers"),
        ("ward:offset(p)", {}, "interaction"),
    ],
)
def test_formulas_that_would_mislead_are_refused(formula, extra, message):
    with pytest.raises(ValueError, match=message):
        fg.fit(f"y ~ {formula}", DATA.assign(**extra))


def test_factors_keep_their_levels_in_every_library_and_on_new_data():
    expected = fg.fit("y ~ unit", DATA).predict({"unit": ["c", "a"]})
    order = pd.Categorical(DATA["ward"], [2, 0, 1])
    for table in (DATA.assign(ward=order), pa.table({"y": DATA["y"], "ward": pa.array(order)})):
        model = fg.fit("y ~ ward", table)
        assert model.terms == ("Intercept", "ward[T.0]", "ward[T.1]")
        assert_allclose(model.predict({"ward": [2, 0]}), expected)
        with pytest.raises(ValueError, match="'ward' has 7, but the model knows only"):
            model.predict({"ward": 7})
    ordered = {"y": DATA["y"], "unit": pl.Series(list(DATA["unit"]), dtype=pl.Enum(list("cab")))}
    assert fg.fit("y ~ unit", ordered).terms[1] == "unit[T.a]"
    with pytest.raises(ValueError, match="categorical"):
        fg.fit(DATA["y"], {"ward": pd.Series(order)})


def test_no_intercept_means_the_same_either_way():
    model, usual = fg.fit("y ~ age + unit", DATA, intercept=False), fg.fit("y ~ age + unit", DATA)
    assert model.terms == fg.fit("y ~ age + unit - 1", DATA).terms
    for test in (fg.likelihood_ratio_test, fg.score_test, fg.wald_test):
        assert (test(model).statistic, test(model).df) == (pytest.approx(test(usual).statistic), 3)


def test_a_level_with_no_subjects_is_not_the_reference():
    model = fg.fit("y ~ unit", DATA, frequencies=(DATA["unit"] != "a") * 1)
    as_rows = fg.fit("y ~ unit", DATA.query("unit != 'a'"))
    assert model.table["coef"].dropna().to_dict() == pytest.approx(as_rows.table["coef"].to_dict())
    with pytest.raises(ValueError, match="could not determine"):
        model.contrast({"unit": "b"}, {"unit": "a"})


def test_what_the_fit_cannot_know_is_refused():
    model = fg.fit("y ~ unit * smoker", DATA.query("not (unit == 'c' and smoker == 1)"))
    assert model.contrast({"smoker": 1}, {"smoker": 0}, at={"unit": "b"}).se > 0
    assert 0 < model.predict({"unit": "c", "smoker": 0})[0] < 1
    doubled = fg.fit(DATA["y"], {"x": DATA["age"], "twice": 2 * DATA["age"]})
    assert_allclose(
        doubled.predict({"x": 70, "twice": 140}), fg.fit("y ~ age", DATA).predict({"age": 70})
    )
    foreign = smf.logit("y ~ age * smoker", DATA)
    foreign = fg.fit(DATA["y"], foreign.data.orig_exog.iloc[:, 1:])
    for call, message in [
        (lambda: model.predict({"unit": "c", "smoker": 1}), "could not determine"),
        (lambda: doubled.contrast({"twice": 1}, {"twice": 0}), "could not determine"),
        (lambda: foreign.contrast({"age": 1}, {"age": 0}, at={"smoker": 1}), "'age:smoker'"),
        (lambda: model.predict(offset=DATA["p"]), "goes with new data"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_model_remembers_its_index():
    model, backwards = fg.fit("y ~ age", DATA, offset="p"), DATA[::-1]
    by_outcome = [
        fg.fit("y ~ age", data.sort_values("y", kind="stable")) for data in (DATA, backwards)
    ]
    for call in (
        lambda: fg.hosmer_lemeshow(model, by=backwards["unit"]),
        lambda: fg.calibration(model, cluster=backwards["years"]),
        lambda: model.predict(DATA, offset=backwards["p"]),
        lambda: fg.compare_auc(by_outcome),
    ):
        with pytest.raises(ValueError, match="different pandas indexes"):
            call()
