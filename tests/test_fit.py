import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastgof as fg
from tests import oracles, samples

Y, X6 = [0, 0, 1, 0, 1, 1], np.arange(1.0, 7)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("columns", [1, 2, 5, 17])
@pytest.mark.parametrize("intercept", [True, False])
def test_fit_matches_the_oracle(columns, intercept):
    y, X = samples.cohort(900, columns, seed=columns)
    offset = np.sin(np.arange(900))
    design = np.c_[np.ones(900), X] if intercept else X
    coef, cov, loglik = oracles.logistic(y, design, offset)
    model = fg.fit(y, X, intercept=intercept, offset=offset)
    assert_allclose(model.coef, coef, rtol=1e-10)
    assert_allclose(model.cov, cov, rtol=1e-8, atol=1e-11)
    assert_allclose(model.fitted, expit(offset + design @ coef), rtol=1e-11)
    assert model.loglik == pytest.approx(loglik, rel=1e-13)
    null = oracles.logistic(y, design[:, : int(intercept)], offset)[2]
    assert model.loglik_null == pytest.approx(null, rel=1e-13)
    assert (
        fg.fit(y, X, intercept=intercept, offset=offset, threads=1).to_dict()
        == fg.fit(y, X, intercept=intercept, offset=offset, threads=3).to_dict()
    )


def test_large_sorted_data_with_a_column_that_a_thin_slice_misses():
    y, X = samples.cohort(140_000, 2)
    rows = np.argsort(y, kind="stable")
    y, X = y[rows], np.c_[X[rows], np.isin(np.arange(140_000), [300, 301, 139_990])]
    assert_allclose(fg.fit(y, X).coef, oracles.logistic(y, np.c_[np.ones(y.size), X])[0], rtol=1e-9)


def test_a_wide_fit_that_reuses_a_slices_information():
    y, X = samples.cohort(17_000, 50)
    coef, cov, _ = oracles.logistic(y, np.c_[np.ones(y.size), X])
    model = fg.fit(y, X)
    assert_allclose(model.coef, coef, rtol=1e-9)
    assert_allclose(model.se, cov.diagonal() ** 0.5, rtol=1e-8)


def test_layouts_agree():
    x, events = np.arange(4), np.array([2, 5, 4, 8])
    y, twice, weights = np.repeat([1, 0], 4), np.r_[x, x], np.r_[events, 10 - events]
    models = [
        fg.fit(y.repeat(weights), twice.repeat(weights)),
        fg.fit(y, twice, frequencies=weights),
        fg.fit(events, x, trials=[10] * 4),
        fg.fit("e/t ~ x", {"e": events, "t": [10] * 4, "x": x}),
    ]
    for model in models:
        assert (model.coef[1], model.aic, model.bic) == pytest.approx((0.744583, 53.3034, 56.6811))
        assert_allclose(model.cov, models[0].cov, rtol=1e-8)
        assert (model.n, fg.auc(model)) == (40, fg.auc(models[0]))
    assert models[0].deviance == pytest.approx(models[1].deviance)
    assert models[2].deviance < 3


def test_equal_rows_get_equal_bits():
    y, X = samples.cohort(2003, 7)
    rows = np.random.default_rng(0).integers(0, 50, 2003)
    assert np.unique(fg.fit(y, X[rows]).fitted).size == 50


def test_a_model_is_safe_from_later_changes_to_the_input():
    y, X = samples.cohort(300, 1)
    offset = np.zeros(300)
    model, expected = fg.fit(y, X, offset=offset), fg.auc(fg.fit(y, X))
    y[:], X[:], offset[:150] = True, 0, 9
    assert fg.auc(model) == expected


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e9), (1e-3, -1e6)])
def test_scale_and_distance_from_zero_do_not_matter(scale, shift):
    y, X = samples.cohort(500)
    plain, moved = fg.fit(y, X), fg.fit(y, X * [scale, 1, 1] + [shift, 0, 0])
    assert_allclose(moved.coef[1:] * [scale, 1, 1], plain.coef[1:], rtol=1e-6)
    assert_allclose(moved.se[1:] * [scale, 1, 1], plain.se[1:], rtol=1e-6)


def test_raw_powers_of_the_year_equal_centred_ones():
    y, X = samples.cohort(2000, 1)
    t = (X * 8).round()
    raw, centred = fg.fit(y, (2000 + t) ** [1, 2, 3]), fg.fit(y, t ** [1, 2, 3])
    assert_allclose(raw.fitted, centred.fitted, rtol=1e-7)
    assert (raw.coef[3], raw.se[3]) == pytest.approx((centred.coef[3], centred.se[3]), rel=1e-6)


@pytest.mark.parametrize("wild", [1e4, 1e9, 1e15])
def test_one_wild_value_is_not_separation(wild):
    y, X = samples.cohort(300, 1)
    assert_allclose(fg.fit(np.r_[y, True], np.r_[X[:, 0], wild]).coef, fg.fit(y, X).coef, rtol=1e-7)


def test_aliased_columns_are_named():
    model = fg.fit(Y, {"x": X6, "double": 2 * X6, "constant": [3] * 6, "third": X6 / 3 + 0.1})
    assert (model.aliased, model.rank) == (("double", "constant", "third"), 2)
    assert model.coef[1] == pytest.approx(1.21403, abs=1e-5)
    assert model.aic == pytest.approx(fg.fit(Y, X6).aic)
    assert "left out: double" in str(model)


def test_a_sum_of_columns_is_aliased_and_a_near_sum_is_not():
    y, X = samples.cohort(30_000, 4)
    total = X[:, 0] * 0.1 + X[:, 1] * 1e3
    assert fg.fit(y, np.c_[X[:, :2], total, X[:, 2:]]).aliased == ("x3",)
    near = fg.fit(y, np.c_[X[:, :3], total + 1e-5 * X[:, 3]])
    assert near.loglik == pytest.approx(fg.fit(y, X).loglik, rel=1e-9)


@pytest.mark.parametrize("n", [40, 3000, 50_000])
def test_separation_names_its_cause(n):
    y, X = samples.cohort(n)
    flag = y & (np.arange(n) % 3 == 0)
    for outcome, extra, terms in [
        (y, flag, ("x4",)),
        (y, ~flag, ("x4",)),
        (X[:, 1] > 0.2, X[:, 0] ** 2, ("x2",)),
    ]:
        with pytest.raises(fg.SeparationError, match="firth=True") as caught:
            fg.fit(outcome, np.c_[X, extra])
        assert pickle.loads(pickle.dumps(caught.value)).terms == terms
    with pytest.raises(fg.SeparationError, match="x1, x2"):
        fg.fit(X[:, 0] > X[:, 1], X[:, :2])


def frame(n=400):
    y, X = samples.cohort(n)
    ward = np.array(["a", "b", "c"])[np.arange(n) % 3]
    return {"died": y, "age": X[:, 0], "body mass": np.exp(X[:, 1]), "ward": ward, "o": X[:, 2]}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_formulas(make):
    data = frame()
    model = fg.fit("died ~ age * ward + log(`body mass`) + offset(o)", make(data))
    b, c, age = data["ward"] == "b", data["ward"] == "c", data["age"]
    design = np.c_[np.ones(400), age, b, c, np.log(data["body mass"]), age * b, age * c]
    assert_allclose(model.coef, oracles.logistic(data["died"], design, data["o"])[0], rtol=1e-9)
    assert model.terms[:4] == ("Intercept", "age", "ward[T.b]", "ward[T.c]")
    everything = fg.fit("died ~ . - ward", data=make(data), offset="o")
    assert everything.terms == ("Intercept", "age", "body mass")
    assert fg.fit("died ~ 0 + ward", make(data)).rank == 3
    assert fg.fit("died ~ 1", make(data)).fitted == pytest.approx(data["died"].mean())


def test_formula_missing_values_labels_and_pickles():
    data = pd.DataFrame(frame(), index=np.arange(400) // 2)
    data["died"] = np.where(data["died"], "yes", "no")
    data.iloc[3, 1], data.iloc[9, 3], data.iloc[11, 2] = np.nan, None, np.nan
    formula = "died ~ center(age) + C(ward)"
    with pytest.raises(ValueError, match=r"column 'age' is missing.*row 3"):
        fg.fit(formula, data, event="yes")
    model = fg.fit(formula, data, event="yes", missing="drop")
    assert (model.n, model.dropped) == (398, 2)
    complete = fg.fit(formula, data.dropna(subset=["age", "ward"]), event="yes")
    assert_allclose(pickle.loads(pickle.dumps(model)).fitted, complete.fitted)
    at_centre = model.predict({"age": data["age"].mean(), "ward": data["ward"].dropna().min()})
    assert_allclose(at_centre, 1 / (1 + np.exp(-model.coef[0])))


def test_small_integers_do_not_overflow_in_a_formula():
    y, X = samples.cohort(300, 1)
    age = (50 + 10 * X[:, 0]).astype(np.int8)
    model = fg.fit("y ~ I(age**2)", {"y": y, "age": age})
    assert_allclose(model.coef, fg.fit(y, age.astype(float) ** 2).coef)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("died ~ agee", frame()), "no column 'agee'; it has 'age'"),
        (("died ~ log(age)", frame()), r"log\(age\) is missing in 226 of 400 rows"),
        (("died ~ log(0 * age)", frame()), "must be finite, but is -inf in row 0"),
        (("died ~ (age", frame()), "cannot use the formula"),
        (("died", frame()), "must read 'outcome ~ terms'"),
        (("died ~ C(age)", frame(3000)), "identifier"),
        (("died ~ age", np.ones((3, 2))), "named columns"),
        ((Y, {"ward": list("abcabc")}), "fit with a formula"),
        ((Y, np.r_[np.inf, X6[1:]]), "'x1' must be finite"),
        ((Y, np.r_[np.nan, X6[1:]]), "'x1' is missing"),
        ((Y, np.ones((2, 6))), "6 rows but X has 2"),
        ((Y, np.ones((6, 2001))), "limit is 2,000"),
        (([0] * 6, X6), "no events"),
        ((pd.Series(Y), pd.DataFrame({"x": X6})[::-1]), "different pandas indexes"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fg.fit(*arguments)


@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_fit_names_the_columns_that_separate_alone(intercept):
    rng = np.random.default_rng(0)
    y, X = rng.random(2000) < 0.3, rng.normal(size=(2000, 50))
    X[:, :3] = 0
    X[y.argmax(), 0], X[:, 1], X[[y.argmax(), y.argmin()], 2] = 1, np.where(y, -1, X[:, 4] ** 2), 1
    with pytest.raises(fg.SeparationError) as caught:
        fg.fit(y, X, intercept=intercept)
    assert caught.value.terms == ("x1", "x2")
