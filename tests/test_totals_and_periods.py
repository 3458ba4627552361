"""Totals, and dates binned by period, equal the tables that a user could make by hand."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgof as fg
from fastgof._cli import main
from tests.batch_data import OPTIONS, assert_same_table, cohort

FRAME = cohort(9000)
FRAME.loc[::37, "month"] = None
QUICK = OPTIONS | {"measures": ["oe_ratio", "auc"]}
# Half-hours about a new year, which falls on a Wednesday.
TIMES = pd.Series(pd.date_range("2024-12-28", periods=500, freq="30min", tz="Pacific/Auckland"))
TIMES[7] = None
DATED = pd.DataFrame({"at": TIMES, "y": np.arange(500) % 2, "p": np.linspace(0.1, 0.9, 500)})


def counts(source, by, **options):
    table = fg.assess_batch(source, outcome="y", scores="p", by=by, measures="brier", **options)
    return dict(zip(map(str, table[by]), table["n"], strict=True))


@pytest.mark.parametrize("memory_limit", [None, "1MB"])
def test_each_level_of_totals_is_the_table_by_those_keys(memory_limit):
    table = fg.assess_batch(FRAME, **OPTIONS, totals=True, memory_limit=memory_limit)
    for level, by in enumerate([["site", "month"], ["site"], []]):
        expected = fg.assess_batch(FRAME, **OPTIONS | {"by": by})
        found = table[table["total_level"] == level].reset_index(drop=True)
        assert_same_table(found[expected.columns].astype(expected.dtypes), expected)
        assert found[OPTIONS["by"][len(by) :]].isna().all(axis=None)
    assert table.attrs["rows"] == len(FRAME)


def test_a_total_follows_its_segments_and_is_not_a_missing_key(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("a,b,y,p\nx,1,0,.2\nx,,1,.3\n,2,1,.4\n,,0,.5\nx,1,1,.6\n")
    flags = ["--outcome", "y", "--score", "p", "--by", "a", "b", "--totals", "--measures", "brier"]
    assert main(["assess", str(tmp_path / "a.csv"), *flags]) == 0
    assert [line.split()[:4] for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["x", "1", "p", "2"],
        ["x", "(missing)", "p", "1"],
        ["x", "(all)", "p", "3"],
        ["(missing)", "2", "p", "1"],
        ["(missing)", "(missing)", "p", "1"],
        ["(missing)", "(all)", "p", "2"],
        ["(all)", "(all)", "p", "5"],
    ]


def test_totals_keep_long_integer_keys_and_need_no_keys():
    data = {"k": [2**62 + 1, 2**62 + 3], "y": [0, 1], "p": [0.2, 0.4]}
    options = {"outcome": "y", "scores": "p", "measures": "brier", "totals": True}
    assert fg.assess_batch(data, by="k", **options)["k"].tolist() == [*data["k"], pd.NA]
    assert fg.assess_batch(data, **options)["total_level"].tolist() == [0]


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("year", {"2024": 191, "2025": 308}),
        ("quarter", {"2024Q4": 191, "2025Q1": 308}),
        ("month", {"2024-12": 191, "2025-01": 308}),
        (
            "week",
            {
                "2024-12-23/2024-12-29": 95,
                "2024-12-30/2025-01-05": 336,
                "2025-01-06/2025-01-12": 68,
            },
        ),
    ],
)
def test_periods_follow_the_keys_own_clock(period, expected):
    assert counts(DATED, f"at:{period}") == expected | {"NaT": 1}


def saved(write):
    return lambda path: (write(path), path)[1]


DAYS = DATED.assign(at=TIMES.dt.date)
SOURCES = {
    "polars": lambda _: pl.from_pandas(DATED),
    "lazy": lambda _: pl.from_pandas(DATED).lazy(),
    "arrow dates": lambda _: pa.table(DAYS),
    "date objects": lambda _: DAYS,
    "text": lambda _: DATED.assign(at=TIMES.astype("string")),
    "categories": lambda _: DAYS.astype({"at": "category"}),
    "periods": lambda _: DATED.assign(at=TIMES.dt.tz_localize(None).dt.to_period("h")),
    "index": lambda _: DATED.set_index("at"),
    "dask": lambda _: pytest.importorskip("dask.dataframe").from_pandas(DATED, 3),
    "a.csv": saved(lambda path: DATED.rename(columns=str.upper).to_csv(path, na_rep="NA")),
    "a.parquet": saved(DATED.to_parquet),
    "a.xlsx": saved(DATED.assign(at=TIMES.dt.tz_localize(None)).to_excel),
    "a.dta": saved(DATED.assign(at=TIMES.dt.tz_localize(None)).to_stata),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_days(kind, tmp_path):
    expected = TIMES.dt.strftime("%Y-%m-%d").fillna("NaT").value_counts().to_dict()
    assert counts(SOURCES[kind](tmp_path / kind), "at:day") == expected


def test_offsets_may_differ_and_dates_may_be_far_off():
    times = ["2024-03-31T23:30:00+02:00", "2024-04-01 00:30:00+14:00", "9999-12-31"]
    data = {"y": [0, 1, 1], "p": [0.1, 0.2, 0.3]}
    expected = {"2024-03": 1, "2024-04": 1, "9999-12": 1}
    assert counts(data | {"t": times}, "t:month") == expected
    objects = [*map(datetime.fromisoformat, times[:2]), date.max]
    assert counts(data | {"t": pd.Series(objects, dtype=object)}, "t:month") == expected


def test_dates_may_be_spelled_in_any_way_that_is_not_ambiguous():
    days = ["2024/2/1", "01.02.2024 9:30", " 1 FEB 2024", "01-Feb-2024", "Feb 1, 2024"]
    assert counts({"t": days, "y": [0] * 5, "p": [0.1] * 5}, "t:day") == {"2024-02-01": 5}


def test_periods_and_totals_in_little_memory():
    days = pd.Timestamp("2023-11-01") + pd.to_timedelta(np.arange(len(FRAME)) * 3, "h")
    frame = FRAME.assign(day=days.where(np.arange(len(FRAME)) > 2500))  # a first chunk has none
    by = ["day:year", "day:month"]
    found = fg.assess_batch(frame, **QUICK | {"by": by}, totals=True, memory_limit="1MB")
    frame = frame.assign(**{key: frame["day"].dt.to_period(key[4].upper()) for key in by})
    assert_same_table(found, fg.assess_batch(frame, **QUICK | {"by": by}, totals=True))


def test_a_column_named_with_a_colon_is_itself(tmp_path):
    frame = DATED.assign(**{"at:month": "own", "a:b": "other"})
    frame.to_csv(tmp_path / "a.csv")
    for source in (frame, tmp_path / "a.csv"):
        assert counts(source, "at:month") == {"own": 500}
        assert counts(source, "a:b") == {"other": 500}


@pytest.mark.parametrize(
    ("values", "by", "message"),
    [
        (["2024-01-31", "01/02/2024"], "t:month", "index 1 .* '01/02/2024' for t, which is not a"),
        (["2024-01-31", "2024-02-30"], "t:month", "'2024-02-30' for t, which is not a date"),
        ([20240131, 20240201], "t:year", "'20240131' for t, which is not a date"),
        (pd.period_range("2024", periods=2, freq="Q"), "t:month", "'2024Q1' .* not in one month"),
        ([date.max] * 2, "t:months", "the period in 't:months' must be one of 'day', 'week'"),
        ([date.max] * 2, "when:month", "no column 'when'"),
    ],
)
def test_what_cannot_be_binned_is_refused(values, by, message):
    with pytest.raises(ValueError, match=message):
        counts({"t": values, "y": [0, 1], "p": [0.1, 0.2]}, by)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_text_table_fits_the_terminal(width, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    FRAME[:300].to_csv(tmp_path / "a.csv")
    flags = ["--outcome", "died", "--score", "old", "new", "--by", "site", "--missing", "drop"]
    assert main(["assess", str(tmp_path / "a.csv"), *flags]) == 0
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= width
    assert {"expected", "oe_ratio", "oe_pvalue", "auc", "auc_diff", "[1]"} <= set(out.split())
    assert "under 30 of an outcome" in " ".join(out.split())
