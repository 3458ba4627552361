"""A model for each segment equals `fit` on that segment's rows, or says why there is none."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastgof as fg
from fastgof._batch import segments
from fastgof._batch.plan import Plan
from fastgof._cli import main
from fastgof._errors import InputError

FORMULA = "y ~ x + g + I(x > 1) + offset(o)"


def table(n=3000, count=4):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"s": rng.integers(count, size=n), "x": rng.normal(size=n)})
    data = data.assign(g=rng.choice(["c", "a", "b"], n), o=rng.random(n), w=rng.integers(3, size=n))
    return data.assign(y=1 * (rng.logistic(size=n) < data.x * (1 + data.s) / 4 + (data.g == "b")))


def assert_rows_are_fits(found, data, formula=FORMULA, **options):
    for row in found.to_dict("records"):
        model = fg.fit(formula, data[data.s == row["s"]], **options)
        assert (row["n"], row["events"], row["dropped"]) == (model.n, model.events, model.dropped)
        assert_allclose([row[f"coef_{term}"] for term in model.terms], model.coef, rtol=1e-7)
        assert_allclose([row[f"se_{term}"] for term in model.terms], model.se, rtol=1e-7)
        test = fg.hosmer_lemeshow(model)
        assert_allclose([row["hl_statistic"], row["hl_df"]], [test.statistic, test.df], rtol=1e-6)
        assert_allclose(row["auc"], fg.auc(model), rtol=1e-9)


@pytest.mark.parametrize("size", ["small", "large", "sharded"])
@pytest.mark.parametrize("options", [{}, {"link": "cloglog", "frequencies": "w"}], ids=str)
def test_each_row_is_the_segments_own_fit(size, options, monkeypatch):
    if size != "small":
        monkeypatch.setattr(segments, "SMALL_ROWS", 100)
    if size == "sharded":
        monkeypatch.setattr(Plan, "part_rows", 400)
    found = fg.assess_batch(data := table(), formula=FORMULA, by="s", **options)
    assert found["status"].tolist() == ["ok"] * 4
    assert_rows_are_fits(found, data, **options)


def test_periods_and_totals_are_fitted_too():
    data = table().assign(day=lambda rows: pd.to_datetime(31 * rows.s + rows.w, unit="D"))
    found = fg.assess_batch(data, formula="y ~ x", by="day:month", totals=True)
    models = [fg.fit("y ~ x", rows) for rows in (*(rows for _, rows in data.groupby("s")), data)]
    assert_allclose(found["coef_x"], [model.coef[1] for model in models])


def test_trials_and_models_with_no_covariates():
    data = table().assign(m=lambda rows: rows.y + rows.w)
    assert_rows_are_fits(fg.assess_batch(data, formula="y/m ~ x", by="s"), data, "y/m ~ x")
    found = fg.assess_batch(data, formula="y ~ 1", measures="brier")
    assert_allclose(found["coef_Intercept"], fg.fit("y ~ 1", data).coef)


@pytest.mark.parametrize("memory_limit", [None, "1MB"])
@pytest.mark.parametrize("container", ["pandas", "polars", "arrow", "csv"])
def test_labels_and_gaps_are_read_as_fit_reads_them(container, memory_limit, tmp_path):
    data = table(9000).sort_values("g", ascending=False, ignore_index=True)  # "a" comes last
    data.loc[[5, 8000], "x"], data.loc[5, "g"] = np.nan, "0 only in a dropped row"
    data["y"] = np.where(data.y, "dead", "alive")
    data.to_csv(tmp_path / "a.csv", index=False)
    source = {"polars": pl.from_pandas, "arrow": pa.table, "csv": lambda _: tmp_path / "a.csv"}
    source, options = source.get(container, pd.DataFrame)(data), {"event": "dead"}
    settings = {"formula": FORMULA, "by": "s", "memory_limit": memory_limit}
    found = fg.assess_batch(source, missing="drop", **settings, **options)
    assert_rows_are_fits(found, data, missing="drop", **options)
    with pytest.raises(InputError, match=r"column 'x' is missing at (.* 5 of|line 7)"):
        fg.assess_batch(source, **settings, **options)
    with pytest.raises(InputError, match="say which is the event"):
        fg.assess_batch(source, missing="drop", **settings)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_troubled_segment_gets_a_status_and_leaves_the_others_alone(sharded, monkeypatch):
    if sharded:
        monkeypatch.setattr(Plan, "part_rows", 200)
    data = table(count=7)
    data.loc[data.s == 1, "y"] = 0
    data.loc[(data.s == 2) & (data.g == "c"), "y"] = 1
    data.loc[(data.s == 3) & (data.g == "c"), "g"] = "a"
    data.loc[(data.s == 4) & (data.g == "a"), "g"] = "b"
    data.loc[data.s == 5, "x"] = 7.0
    found = fg.assess_batch(data, formula="y ~ x + g", by="s", measures=["hl", "auc", "wald_test"])
    assert [status.split("; ")[0] for status in found["status"]] == [
        "ok",
        "no fit: no events",
        "no fit: separation by g[T.c]",
        "not estimable: g[T.c]",
        "not estimable: Intercept, g[T.b], g[T.c]",
        "not estimable: Intercept, x",
        "ok",
    ]
    assert found["n"].tolist() == data.groupby("s").size().tolist()
    assert found.loc[1:2, "auc":"se_g[T.c]"].isna().all(axis=None)
    assert found["wald_test_df"][3:].tolist() == [2, 2, 2, 3]
    assert_rows_are_fits(found.iloc[[0, 3, 6]], data, "y ~ x + g")
    assert_allclose(found["coef_x"][4], fg.fit("y ~ x + g", data[data.s == 4]).coef[1])


def test_terms_that_learn_from_the_data_learn_from_all_of_it_or_refuse():
    data = table(9000)
    found = fg.assess_batch(data, formula="y ~ center(x)", by="s")
    found = found.rename(columns=lambda name: name.replace("center(x)", "x"))
    assert_rows_are_fits(found, data.assign(x=data.x - data.x.mean()), "y ~ x")
    with pytest.raises(InputError, match=r"center\(x\) depends on all the rows"):
        fg.assess_batch(data, formula="y ~ center(x)", by="s", memory_limit="1MB")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "y ~ x", "scores": "o"}, "or else formula="),
        ({"outcome": "y", "scores": "o", "link": "probit"}, "or else formula="),
        ({"formula": "y ~ x", "link": "cauchit"}, "link must be"),
        ({"formula": "y ~ x", "cluster": "g"}, "cluster= is not offered"),
        ({"formula": "y ~ age"}, "no column 'age'"),
        ({"formula": "y ~ I(1 / w)"}, "must be finite, but is inf in the row with index"),
        ({"formula": "y ~ C(x)"}, "cannot be a factor"),
        ({"formula": "y/w ~ x", "trials": "w"}, "given twice"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fg.assess_batch(table(300), by="s", **options)


def test_the_command_line_fits_by_segment(tmp_path, capsys):
    (data := table()).to_csv(path := tmp_path / "a.csv", index=False)
    arguments = ["--formula", FORMULA, "--link", "probit", "--by", "s", "--format", "csv"]
    assert not main(["assess", str(path), *arguments])
    (tmp_path / "out.csv").write_text(capsys.readouterr().out)
    assert_rows_are_fits(pd.read_csv(tmp_path / "out.csv"), data, link="probit")


def test_a_measure_that_outgrows_the_memory_limit_loses_no_other():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    rows = {"y": rng.logistic(size=x.size) < x, "x": x}
    table = fg.assess_batch(
        rows, formula="y ~ x", measures=["auc", "osius_rojek_test"], memory_limit="1MB"
    )
    assert table["status"][0].endswith("too large for the memory limit")
    assert table["auc"][0] == pytest.approx(fg.auc(rows["y"], x))
