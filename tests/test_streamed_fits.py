"""A fit to more rows than its memory limit equals the fit in memory, and so does its assessment."""

import gc
import os
import pickle
import re
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from fastgof._errors import InputError

FORMULA, SMALL = "y ~ x * g + log(z) + offset(o)", {"memory_limit": "1MB"}
FIGURES = ("n", "events", "dropped", "coef", "cov", "loglik", "bic", "deviance", "null_deviance")


def table(n=12_000):
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": 1 + rng.random(n), "o": rng.random(n)})
    data = data.assign(g=np.sort(rng.choice([*"abc"], n))[::-1], w=rng.integers(3, size=n))
    data["y"] = 1 * (rng.logistic(size=n) < data.x + (data.g == "b") - data.z + data.o)
    return data.assign(m=data.y + data.w)


def assert_same_fit(ours, theirs):
    assert not ours._holds_columns
    assert (ours.terms, ours.aliased) == (theirs.terms, theirs.aliased)
    for name in FIGURES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-13)


def figures(model):
    report = fg.assess(model)
    found, tests = report.calibration, (fg.link_test, fg.stukel_test, fg.sum_of_squares_test)
    return [
        *(report.pvalue, report.hosmer_lemeshow.statistic, report.auc.se, fg.auc(model)),
        *(found.slope.se, found.ici, found.e50, found.e90, found.emax, *found.grouped.observed),
        *(*found.brier_parts.values(), found.log_loss, *found.risk_counts),
        *(test(model).statistic for test in (*tests, fg.generalized_hl_test, fg.wald_test)),
        *(report.likelihood_ratio.statistic, fg.score_test(model).statistic),
        *(fg.ks(model), fg.pseudo_r2(model).mckelvey_zavoina),
    ]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        ("y ~ x + z", {"link": "probit", "frequencies": "w", "offset": "o"}),
        ("y/m ~ x + I(2 * x) + cut(z, c(1, 1.5, 2))", {}),
        ("y ~ g + C(w)", {}),  # few patterns, so that Pearson's test gives the verdict
    ],
)
def test_a_streamed_model_equals_one_in_memory(formula, options, tmp_path):
    (data := table()).to_parquet(path := tmp_path / "a.parquet")
    ours, theirs = fg.fit(formula, path, **SMALL, **options), fg.fit(formula, data, **options)
    assert_same_fit(ours, theirs)
    assert_allclose(ours.loglik_binomial, theirs.loglik_binomial)
    assert_allclose(figures(ours), figures(theirs), rtol=1e-9, atol=1e-11)
    assert fg.assess(ours).conclusion == fg.assess(theirs).conclusion
    again = pickle.loads(pickle.dumps(ours))
    assert str(again) == str(theirs)
    assert_allclose(*(model.predict(data[:9], interval=True) for model in (again, theirs)))
    with pytest.raises(InputError, match="too many to be pickled"):
        fg.auc(again)


SOURCES = {
    "pandas": lambda data, _: data,
    "csv": lambda data, folder: data.to_csv(folder / "a.csv") or str(folder / "*.csv"),
    "lazy polars": lambda data, _: pl.from_pandas(data).lazy(),
    "dask": lambda data, _: dd.from_pandas(data, npartitions=3),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_source_gives_the_same_fit(kind, tmp_path):
    data = table()
    data.loc[[3, 9000], "x"], data.loc[3, "g"], data.loc[77, "y"] = np.nan, "0 dropped", np.nan
    source, expected = SOURCES[kind](data, tmp_path), fg.fit(FORMULA, data, missing="drop")
    assert_same_fit(fg.fit(FORMULA, source, missing="drop", **SMALL), expected)
    whole = fg.fit(FORMULA, source, missing="drop")
    assert_allclose(whole.fitted, expected.fitted, rtol=1e-9)
    with pytest.raises(InputError, match="column 'x' is missing at"):
        fg.fit(FORMULA, source, **SMALL)


def test_a_design_is_read_from_a_file_into_memory(tmp_path):
    (data := table()).assign(site=data.index // 100).to_parquet(path := tmp_path / "a.parquet")
    expected = fg.fit("y ~ x", data, cluster=data.index // 100)
    assert_allclose(fg.fit("y ~ x", path, cluster="site").se, expected.se)


def test_a_stream_that_can_be_read_only_once():
    def stream():
        batches = pa.table(data).to_batches(1000)
        return pa.RecordBatchReader.from_batches(batches[0].schema, iter(batches))

    data = table()
    assert_same_fit(fg.fit("y ~ x + z", stream(), **SMALL), fg.fit("y ~ x + z", data))
    assert_allclose(fg.fit(FORMULA, stream()).coef, fg.fit(FORMULA, data).coef)
    with pytest.raises(ValueError, match="reads its source twice"):
        fg.fit(FORMULA, stream(), **SMALL)


@pytest.mark.parametrize(
    "term",
    ["center(x)", "I(x - mean(x))", "poly(x, 2)", "ns(x, 3)", "cut(x, 3)", "I(x.rank())"],
)
def test_a_term_that_needs_all_the_rows_is_refused(term):
    with pytest.raises(InputError, match="depends on all the rows together"):
        fg.fit(f"y ~ {term}", table(), **SMALL)


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, knots=c(0, 1), Boundary.knots=c(-2, 2)) + poly(z, 2, raw=TRUE)",
        "relevel(g, 'b') + C(z > 1.999) + I(g == 'a'):x",
        "0 + C(round(x * 8).clip(-17, 17)) + z",
    ],
)
def test_a_term_that_is_stated_or_has_only_levels_is_exact(terms):
    data = table()
    ours, theirs = fg.fit(f"y ~ {terms}", data, **SMALL), fg.fit(f"y ~ {terms}", data)
    assert_same_fit(ours, theirs)


@pytest.mark.parametrize("terms", ["g * C(w) * x * z", "g * ns(x, 8)", "ns(x, 12) + ns(z, 12)"])
def test_the_limit_counts_the_columns_that_a_formula_makes(terms, tmp_path):
    (data := table(2900)).to_parquet(path := tmp_path / "a.parquet")
    assert fg.fit("y ~ g + C(w) + x + z", data, **SMALL)._holds_columns
    for source in (data, path):
        ours, theirs = fg.fit(f"y ~ {terms}", source, **SMALL), fg.fit(f"y ~ {terms}", data)
        assert (ours._holds_columns, ours.terms) == (False, theirs.terms)
        assert_allclose([ours.coef, ours.se], [theirs.coef, theirs.se], rtol=1e-7)


def test_a_large_factor_counts_as_one_column():
    data = table(3000).assign(site=np.arange(3000) % 40)
    assert fg.fit("y ~ x + C(site)", data, **SMALL).fitted.size == 3000


def test_a_dot_leaves_out_only_the_outcome_itself(tmp_path):
    (data := table(200)[["y", "x"]].assign(Y=np.arange(200))).to_csv(
        tmp_path / "a.csv", index=False
    )
    for source in (data, tmp_path / "a.csv"):
        assert fg.fit("y ~ .", source, **SMALL).terms == ("Intercept", "x", "Y")


def test_separation_is_found_in_rows_that_the_first_guess_never_saw():
    data = table().assign(rare=0)
    data.loc[data.index[data.y == 1][-2:], "rare"] = 1
    with pytest.raises(fg.SeparationError) as raised:
        fg.fit("y ~ x + rare", data, **SMALL)
    assert raised.value.terms == ("rare",)
    data.loc[data.index[data.y == 0][-1], "rare"] = 1
    assert_same_fit(fg.fit("y ~ x + rare", data, **SMALL), fg.fit("y ~ x + rare", data))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.fitted,
        lambda model: model.confidence_intervals(method="profile"),
        lambda model: fg.hosmer_lemeshow(model, method="bootstrap"),
        lambda model: fg.fit("y ~ x", table(), firth=True, **SMALL),
        lambda model: fg.fit("y ~ x", table(), cluster="w", **SMALL),
        lambda model: fg.auc_interval(model, cluster=table().w),
        fg.influence,
        fg.covariate_patterns,
        fg.pearson_test,
        fg.roc_curve,
        fg.split_sample,
    ],
)
def test_what_needs_all_the_rows_says_so(call):
    with pytest.raises(InputError, match="in memory") as raised:
        call(fg.fit("y ~ x", table(), **SMALL))
    assert (raised.value.code, "memory_limit" in str(raised.value)) == ("memory", True)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it counts open files as Linux does")
def test_temporary_rows_have_no_name_and_end_with_the_model(tmp_path, monkeypatch):
    def held():
        gc.collect()
        paths = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
        return sum(path.startswith(str(tmp_path)) for path in paths)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    report = fg.assess(fg.fit(FORMULA, table(), **SMALL))
    assert re.search("<img|<svg", report.to_html())
    assert (held() > 0, os.listdir(tmp_path)) == (True, [])
    del report
    assert held() == 0
