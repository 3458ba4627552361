"""What each term computes: in every container, with missing values, and on new data."""

import gc
import pickle
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from fastgof._cli import main

N = 400
_rng = np.random.default_rng(11)
DATA = pd.DataFrame(
    {
        "y": _rng.integers(0, 2, N),
        "x": _rng.uniform(1, 9, N),
        "z": _rng.normal(size=N),
        "k": _rng.integers(0, 3, N),
        "a": _rng.random(N) < 0.5,
        "b": _rng.random(N) < 0.4,
        "g": _rng.choice(["p", "q", "r"], N),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(_rng.integers(0, 1000, N), "D"),
        "meal.cal": _rng.uniform(1, 2, N),
    }
)
x, z, k, a, b, g, day, meal = (DATA[name] for name in DATA.columns[1:])
CONTAINERS = {
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda table: pa.concat_tables([table.slice(0, 7), table.slice(7)]),
    "lists": pa.Table.to_pydict,
}


def natural_spline(values, knots):
    """The truncated power basis, which spans the same curves as ns."""
    cubes = [np.maximum(values - knot, 0) ** 3 for knot in knots]
    slopes = [(cubes[i] - cubes[-1]) / (knots[-1] - knots[i]) for i in range(len(knots) - 1)]
    return [values, *(slope - slopes[-1] for slope in slopes[:-1])]


def fit_to(columns, y=DATA.y):
    return fg.fit(y, np.column_stack(columns).astype(float), missing="drop")


MEANINGS = {
    "I(~b):x": [~b * x],
    "I(!b & a)": [~b & a],
    "I(a + b)": [1 * a + b],
    "I((x > 5) + (z > 0) - a)": [1 * (x > 5) + (z > 0) - a],
    "I(exp(b) * x + exp(a))": [np.exp(1.0 * b) * x + np.exp(1.0 * a)],
    "I(b == TRUE) + I(g %in% c('p', 'r'))": [b, g != "q"],
    "sqrt(x) + abs(z) + log2(x) + cos(pi * z)": [x**0.5, abs(z), np.log2(x), np.cos(np.pi * z)],
    "log(x, base=3) + floor(x) + I(k %% 2)": [np.log(x) / np.log(3), x // 1, k % 2],
    "pmin(x, 5, 4 + z) + pmax(z, 0)": [np.minimum(x.clip(None, 5), 4 + z), z.clip(0)],
    "ifelse(z > 0, log(z), 0)": [np.log(z.where(z > 0, 1))],
    "ifelse(b, 'yes', 'no') + x.where(a, 0)": [b, a * x],
    "log(meal.cal) + I(Q('meal.cal') - meal.cal.mean())": [np.log(meal), meal - meal.mean()],
    "factor(k) + as.factor(g)": [k == 1, k == 2, g == "q", g == "r"],
    "relevel(factor(k), ref='2') + relevel(g, 2)": [k == 0, k == 1, g == "p", g == "r"],
    "factor(k, levels=c(2, 0, 1), labels=c('u', 'v', 'w'))": [k == 0, k == 1],
    "C(g, Treatment('r')) + C(x > 5)": [g == "p", g == "q", x > 5],
    "C(g.where(a, 'other'))": [a & (g == level) for level in "pqr"],
    "cut(k, c(-Inf, 0, 1, Inf))": [k == 1, k == 2],
    "cut(k, c(0, 1, 2), right=F, include.lowest=T)": [k > 0],
    "cut(x, 2)": [x > (x.min() + x.max()) / 2],
    "poly(x, 2, raw=TRUE) + poly(k, 1, raw=T)": [x, x**2, k],
    "scale(x) + I(center(z) * center(z))": [(x - x.mean()) / x.std(), (z - z.mean()) ** 2],
    "I(x > x.median()) + I(z - mean(z[a]))": [x > x.median(), z - z[a].mean()],
    "I(x / max(x)) + I(z > quantile(z, 0.8))": [x / x.max(), z > z.quantile(0.8)],
    "g.isin(g.where(x == x.max()).unique())": [g == g[x.idxmax()]],
    "g.map(x.groupby(g).mean())": [x.groupby(g).transform("mean")],
    "g.str.startswith('q') + x.astype(int)": [g == "q", x // 1],
    "day.dt.year + I(day > '2021-03-01')": [day.dt.year, day > "2021-03-01"],
    "as.numeric(day - as.Date('2020-01-01'))": [(day - pd.Timestamp("2020-01-01")).dt.days],
    "I((day - day.min()).dt.days)": [(day - day.min()).dt.days],
}


@pytest.mark.parametrize("terms", MEANINGS)
def test_a_term_means_the_same_in_every_container_and_on_any_new_rows(terms):
    expected, table = fit_to(MEANINGS[terms]), pa.table(DATA)
    for container in CONTAINERS.values():
        model = fg.fit(f"y ~ {terms}", container(table))
        assert_allclose(model.coef, expected.coef, rtol=1e-7)
    model = pickle.loads(pickle.dumps(model))
    for rows, container in enumerate(CONTAINERS.values(), 1):
        new = container(table.slice(20, rows)) if rows != 4 else table.slice(20, rows)
        assert_allclose(model.predict(new), expected.fitted[20 : 20 + rows])


def test_the_command_line_reads_the_same_terms(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    DATA.assign(b=b * 1, id=[f"n{i}" for i in range(N)]).to_csv(path, index=False)
    for terms in (
        "I(~b):x + I(!a) + log(meal.cal) + relevel(factor(k), ref='2') + k:z + ns(x, df=3)",
        ". - id - day + as.Date(day).dt.year",
    ):
        assert main(["assess", str(path), "--formula", f"y ~ {terms}"]) == 0
        expected = fg.fit(f"y ~ {terms}", DATA.assign(id=0))
        assert f"{expected.loglik:.4f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "terms",
    [
        "g * C(k) + x:g + {x*z} + I(x**2)",
        "0 + g:C(k, Sum) + np.log(`meal.cal`)",
        "g/x + (z + b + k)**2",
        "bs(x, df=5):a + poly(z, 3) + cr(x, df=4, constraints='center'):b",
        "lag(x) + I(x - x.mean()) + C(g, levels=['r', 'p', 'q'])",
    ],
)
def test_names_and_columns_are_those_of_formulaic_even_where_rows_are_dropped(terms):
    data = DATA.assign(y=DATA.y.where(x < 8))
    y, matrix = formulaic.model_matrix(f"y ~ {terms}", data, context={})
    model = fg.fit(f"y ~ {terms}", data, missing="drop")
    assert model.terms == tuple(matrix.columns)
    expected = fg.fit(y["y"], matrix.to_numpy(float), intercept=False)
    assert_allclose(model.coef, expected.coef, rtol=1e-6)


def test_natural_splines_keep_their_knots_and_go_straight_on_beyond_them():
    knots, beyond = x.quantile(np.linspace(0, 1, 5)).to_numpy(), np.array([-3.0, 4, 15])
    expected = fit_to(natural_spline(x, knots)).predict(np.c_[*natural_spline(beyond, knots)])
    for term in ("ns(x, 4)", f"ns(x, knots={knots[1:-1].tolist()})"):
        assert_allclose(fg.fit(f"y ~ {term}", DATA).predict({"x": beyond}), expected, rtol=1e-6)


def test_intervals_are_named_as_in_r():
    term = "cut(x, c(1, 2.5, 9), right=FALSE, include.lowest=TRUE)"
    names = fg.fit(f"y ~ 0 + {term}", DATA).terms
    assert [name.removeprefix(term) for name in names] == ["[[1,2.5)]", "[[2.5,9]]"]


GAPS = (z > 1).to_numpy()
_log = np.log(z.where(z > 0))
GOING_MISSING = {
    "C(g.where(z > 0))": [(g == "q").where(z > 0), g == "r"],
    "log(z)": [_log],
    "I(log(z) - np.median(log(z)))": [_log - _log.median()],
    "ifelse(a, 'yes', ifelse(b, 'no', NA))": [a.where(a | b)],
    "I(log(z) > -1)": [(_log > -1).where(z > 0)],
    "np.where(log(z) > -1, x, 0)": [(x * (_log > -1)).where(z > 0)],
    "I(g.where(z > 0).isin(['p']))": [(g == "p").where(z > 0)],
    "I((log(z) > -1) | a)": [((_log > -1) | a).where((z > 0) | a)],
    "scale(log(z))": [(_log - _log.mean()) / _log.std()],
    "poly(log(z), 2, raw=True)": [_log, _log**2],
    "cut(z, c(0, 1, Inf))": [(z > 1).where(z > 0)],
    "factor(k, levels=c(2, 1))": [(k == 1).where(k > 0)],
    "g.map({'p': 1, 'q': 0})": [(g == "p").where(g != "r")],
}


@pytest.mark.parametrize("term", GOING_MISSING)
def test_a_value_that_goes_missing_in_a_term_is_missing(term):
    model, expected = fg.fit(f"y ~ {term}", DATA, missing="drop"), fit_to(GOING_MISSING[term])
    assert model.dropped == expected.dropped > 0
    assert_allclose(model.coef, expected.coef, rtol=1e-7)
    first = pd.isna(GOING_MISSING[term][0]).argmax()
    for call in (lambda: fg.fit(f"y ~ {term}", DATA), lambda: model.predict(DATA)):
        with pytest.raises(ValueError, match=rf"(is missing in|knows only) .*row {first}\b"):
            call()
    with pytest.raises(ValueError, match=r"is missing|knows only"):
        model.predict(DATA.iloc[[first]])


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("v", pa.array(list(g), mask=GAPS)),
        ("v", pa.array(list(g), mask=GAPS).dictionary_encode()),
        ("I(~v)", pa.array(b, mask=GAPS)),
        ("C(v)", pa.array(k + 2**60, mask=GAPS)),
        (f"I(v - {2**60})", pa.array(k + 2**60, mask=GAPS)),
        ("C(v)", pa.array(k.astype("int32"), pa.date32(), mask=GAPS)),
        ("v.dt.hour", pa.array(k * 3600_000, pa.timestamp("ms", "Asia/Tokyo"), GAPS)),
    ],
)
def test_nulls_of_every_type_are_missing_and_the_other_values_stay_apart(term, values, container):
    table = pa.table({"y": DATA.y, "v": values})
    model = fg.fit(f"y ~ {term}", CONTAINERS[container](table), missing="drop")
    kept = table.drop_null()
    plain = pd.Series(kept["v"].to_pylist()).astype("category").cat.codes.astype(float)
    is_factor = term in ("v", "C(v)")
    expected = fg.fit("y ~ C(v)" if is_factor else "y ~ v", {"y": kept["y"], "v": plain})
    assert model.dropped == GAPS.sum()
    assert_allclose(model.fitted, expected.fitted)
    assert_allclose(model.predict(kept), expected.fitted)
    if "hour" in term:
        assert_allclose(model.coef[0], expected.coef[0] - 9 * expected.coef[1])


def test_a_null_among_a_dictionarys_values_is_missing():
    values = pa.DictionaryArray.from_arrays(pa.array(k, pa.uint8()), ["q", None, "p"])
    model = fg.fit("y ~ v", {"y": DATA.y, "v": values}, missing="drop")
    assert (model.terms, model.dropped) == (("Intercept", "v[T.p]"), (k == 1).sum())


def test_a_term_can_mend_a_missing_value():
    model = fg.fit("y ~ x.fillna(0) + is.na(x)", DATA.assign(x=x.where(a)))
    assert_allclose(model.coef, fit_to([x * a, ~a]).coef)
    assert_allclose(model.predict({"x": None}), model.fitted[a.argmin()])


def test_the_order_of_categories_is_carried_to_new_data():
    grade = pd.Categorical(g, ["r", "none", "p", "q"], ordered=True)
    model = fg.fit("y ~ I(g > 'r') + g.cat.codes:x", DATA.assign(g=grade))
    assert_allclose(model.coef, fit_to([g != "r", grade.codes * x]).coef)
    assert_allclose(model.predict(DATA.head(2)), model.fitted[:2])


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "I(x.rank() > 200)",
        "x.cumsum()",
        "lag(x)",
        "x.rolling(2).apply(np.sum)",
        "x.groupby(g).transform('mean')",
        "np.arange(400)",
        "k.isin(k * x // 4)",
        "g.astype('category').cat.codes",
    ],
)
def test_a_term_that_mixes_rows_is_never_carried_to_new_data(term):
    model = fg.fit(f"y ~ {term} + z", DATA.assign(k=k * 9), missing="drop")
    with pytest.raises(ValueError, match="other rows"):
        model.predict(DATA)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(~x)", "true or false"),
        ("I(x > 1 & z < 2)", "each comparison in brackets"),
        ("log(meal.kal)", "no column 'meal.kal'; it has 'meal.cal'"),
        (". - dy", "no column 'dy'"),
        ("root(x)", "no function 'root'"),
        ("mean(x)", "a value for each row"),
        ("relevel(g, ref='s')", "level in quotes"),
        ("ns(k, df=6)", "knots must differ"),
        ("C(g, levels=['p', 'q'])", "outside of the nominated levels"),
        ("x + stray", "column 'stray' must hold numbers, but holds text such as 'n/a'"),
        ("big", r"beyond 2\*\*53"),
        ("sqrt(big)", r"beyond 2\*\*53"),
    ],
)
def test_mistakes_in_a_term_are_named(terms, message):
    with pytest.raises(ValueError, match=message):
        fg.fit(f"y ~ {terms}", DATA.assign(big=k + 2**60, stray=[*x[1:], "n/a"]))


@pytest.mark.parametrize("rows", [12, 2000, 5000])
@pytest.mark.parametrize("terms", [".", "x + C(x)", "x:name", "factor(x * 2)"])
def test_an_identifier_is_refused_at_any_length(rows, terms):
    data = {"y": np.arange(rows) % 2, "x": np.arange(rows), "name": [f"n{i}" for i in range(rows)]}
    with pytest.raises(ValueError, match=f"{rows:,} different values.*identifier"):
        fg.fit(f"y ~ {terms}", data)


def test_an_identifier_of_repeated_rows_is_named():
    with pytest.raises(ValueError, match=r"column 'name' has 30,000 levels.*an identifier"):
        fg.fit("y ~ .", {"y": [0, 1] * 30_000, "name": [f"n{i // 2}" for i in range(60_000)]})


def test_a_level_for_each_row_of_counts_is_no_identifier():
    data = {"e": [3, 5, 4], "n": [9, 9, 9], "site": ["u", "v", "w"]}
    assert fg.fit("e/n ~ site", data).deviance == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("terms", ["C(family)", "0 + C(family)"])
def test_many_separating_levels_make_a_short_message(terms):
    with pytest.raises(fg.SeparationError, match=r"and \d+ more") as caught:
        fg.fit(f"y ~ {terms}", DATA.assign(family=np.arange(N) // 2))
    pairs = DATA.y.to_numpy().reshape(-1, 2)
    assert len(caught.value.terms) == (pairs[:, 0] == pairs[:, 1]).sum()
    assert len(str(pickle.loads(pickle.dumps(caught.value)))) < 400


@pytest.mark.parametrize("size", [30, 400, -1e4, 1e6])
@pytest.mark.parametrize("firth", [False, True])
def test_a_large_offset_that_the_terms_can_undo(size, firth):
    plain = fg.fit("y ~ z + a", DATA, firth=firth)
    for offset, shift in [(a, [0, 0, 1]), (z, [0, 1, 0]), (0 * z + 1, [1, 0, 0])]:
        model = fg.fit("y ~ z + a", DATA, offset=size * offset, firth=firth)
        assert_allclose(model.coef + size * np.array(shift), plain.coef, atol=1e-5)
        assert_allclose(model.se, plain.se, rtol=1e-5)


@pytest.mark.parametrize("size", [40, 400, 5000])
def test_a_large_offset_that_they_cannot(size):
    model = fg.fit("y ~ z", DATA, offset=size * a)
    assert_allclose(np.c_[np.ones(N), z].T @ (DATA.y - model.fitted), 0, atol=1e-6)
    assert model.loglik_null == pytest.approx(fg.fit("y ~ 1", DATA, offset=size * a).loglik)


def test_a_table_of_contrasts_names_what_varies():
    model = fg.fit("y ~ x * low + g", DATA.assign(low=k))
    along = model.contrast({"x": [3, 4], "g": "q"}, {"x": [2, 2.5], "g": "p"}, at={"low": 1})
    assert list(along) == ["x", "x_against", "low_", "odds_ratio", "low", "high", "se"]
    assert along.iloc[1, :3].tolist() == [4, 2.5, 1]
    one = model.contrast({"x": 4, "g": "q"}, {"x": 2.5, "g": "p"}, at={"low": 1})
    assert along.low[1] == pytest.approx(one.low)


def _coding_data(rows):
    rng = np.random.default_rng(5)
    numbers = {
        "y": rng.integers(2, size=rows),
        "x": rng.random(rows),
        "z": rng.integers(4, size=rows),
    }
    return pd.DataFrame(numbers).assign(g=rng.choice([*"abc"], rows), h=rng.choice([*"uv"], rows))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "terms",
    [
        "x + g + C(z) + I(z > 1)",
        "h + x:g + ns(x, 2)",
        "g * h + cut(x, 3)",
        "C(h, contr.sum) + g + poly(x, 2)",
        "bs(x, df=4, include_intercept=True) + g",
        "bs(x, df=4) + factor(z) + g:h + factor(x > 5)",
    ],
)
def test_terms_on_their_own_are_coded_as_formulaic_would(terms, intercept, monkeypatch):
    ours = fg.fit(f"y ~ {terms}", _coding_data(200), intercept=intercept)
    monkeypatch.setattr("fastgof._data.formula.encoding._lone", lambda *_: [])
    theirs = fg.fit(f"y ~ {terms}", _coding_data(200), intercept=intercept)
    assert ours._formula.layout == theirs._formula.layout
    assert np.array_equal(ours._problem.columns, theirs._problem.columns)


def test_a_chunks_columns_do_not_wait_for_the_garbage_collector():
    data = _coding_data(50_000)
    formula = fg.fit("y ~ log(x) * g + C(z, contr.sum)", data[:200])._formula
    gc.disable()
    tracemalloc.start()
    try:
        formula.apply_around_gaps(formula.used(data), len(data))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < data["x"].nbytes
