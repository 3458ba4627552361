"""What the pages and pictures of a batch say is what its table holds."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastgof as fg
from fastgof._batch.naming import segment_names
from fastgof._cli import main
from fastgof._report.batch_page import batch_page
from tests.test_reports import MARKUP, Contents

# Ward b has twice its expected events, and ward c 1.5 times. Ward d's are too few to tell.
COUNTS = pd.DataFrame(
    [
        (ward, f"2024-{month:02}-15", round(n * p * ratio), n, p, p * ratio)
        for ward, n, ratio in [("a", 4000, 1), ("b", 1000, 2), ("c", 1000, 1.5), ("d", 5, 1)]
        for month in (1, 2, 4)
        for p in (0.05, 0.1, 0.2, 0.3)
    ],
    columns=["ward", "day", "y", "n", "old", "new"],
)


def batch(by, scores=("old", "new"), **options):
    return fg.assess_batch(COUNTS, outcome="y", trials="n", scores=scores, by=by, **options)


def axes():
    return Figure().add_subplot()


def section(page, heading):
    return next(part for part in page.sections if part.heading.startswith(heading))


def test_the_page_leads_with_the_verdicts_and_lists_the_worst_first():
    page = batch_page(batch("ward", totals=True))
    old, new = page.findings
    assert old.headline == "old: poor fit in 2 of 4 segments and in all rows together"
    assert "The worst (b) shows poor fit, with 3,900 events against 1,950 expected" in old.text
    assert "clearly more events than predicted in 2." in old.text
    assert (new.verdict, new.headline) == ("no evidence", "new: no evidence of poor fit")
    cells = section(page, "Segments").tables[0].cells
    assert cells["Segment"][:4] == ["b", "b", "c", "c"]
    assert cells["Verdict"][:4] == ["poor", "no evidence"] * 2
    assert section(page, "Totals").tables[0].cells["Segment"] == ["All rows"] * 2
    assert f"{COUNTS['n'].sum():,} subjects" in page.subtitle  # counted once


@pytest.mark.parametrize("options", [{"tolerance": 5}, {"alpha": 1e-200}, {"adjust": "none"}])
def test_the_page_counts_the_verdicts_that_the_table_gives(options):
    table = batch(["ward", "day:month"], "old", **options)
    (finding,) = batch_page(table).findings
    words = {"poor": "is poor fit", "slight": "slight misfit", "no evidence": "of poor fit"}
    for verdict, count in table["verdict"].value_counts().items():
        assert re.search(rf"{words[verdict]} in (all |any of the )?{count}\b", finding.text)
    assert finding.verdict == next(word for word in words if word in set(table["verdict"]))


def test_a_wide_table_is_cut_to_fit_the_page_and_loses_no_column():
    measures = ["verdict", "oe", "auc", "ks", "average_precision", "slope", "log_loss", "ici"]
    first, second = section(batch_page(batch("ward", measures=measures)), "Segments").tables
    assert first.cells["Segment"] == second.cells["Segment"]
    assert {"Subjects", "Misfit", "KS", "ICI"} <= {*first.cells, *second.cells}


def test_a_total_that_fails_leads_though_no_segment_does():
    data = {"k": np.arange(40), "y": [24] * 40, "n": [200] * 40, "p": [0.1] * 40}
    table = fg.assess_batch(data, outcome="y", trials="n", scores="p", by="k", totals=True)
    (finding,) = batch_page(table).findings
    assert finding.headline == "p: poor fit in all rows together"
    assert "no evidence of poor fit in any of the 40" in finding.text


@pytest.mark.parametrize(
    "table",
    [
        lambda: batch(["day:week", "ward"], totals=True).query("total_level == 1"),
        lambda: batch("ward", measures=["jeffreys", "ks", "ici"]),
        lambda: batch(None, totals=True),
        lambda: batch("day:year"),
        lambda: fg.assess_batch(COUNTS, formula="y/n ~ old", by="ward", totals=True),
    ],
)
def test_any_table_makes_a_page(table):
    assert not re.search(r"\b(nan|None|NaT)\b", " ".join(Contents(fg.to_html(table())).texts))


@pytest.mark.parametrize("flags", [[], ["--by", "ward"]])
def test_a_report_has_its_title_and_names_its_source(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    COUNTS.to_csv("a.csv")
    command = [*["assess", "a.csv", "--outcome", "y", "--trials", "n", "--score", "old"], *flags]
    assert main([*command, "--title", MARKUP, "--report", "a.html"]) == 0
    page = Contents((tmp_path / "a.html").read_text("utf-8"))
    assert page.texts.count(MARKUP) == 2
    assert any(text.startswith("Score old; outcome y; from a.csv.") for text in page.texts)
    assert any(text.lower().removeprefix("old: ").startswith("poor fit") for text in page.texts)
    assert main([*command, "--title", "x"]) == 2
    assert "needs --report" in capsys.readouterr().err


def test_a_trend_draws_the_totals_of_each_period_at_its_place_in_time():
    table = batch(["day:month", "ward"], totals=True)
    ax = fg.plot.trend(table, axes())
    for line, score in zip(ax.lines, ["old", "new"], strict=False):
        own = table[(table["total_level"] == 1) & (table["score"] == score)]
        assert line.get_label() == score
        assert_allclose(line.get_data(), [[0, 1, 3], own["oe_ratio"]])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["2024-01", "2024-02", "2024-04"]


def test_a_week_is_named_by_its_iso_year_and_number():
    data = {"day": ["2024-12-29", "2024-12-30"], "y": [0, 1], "p": [0.2, 0.6]}
    table = fg.assess_batch(data, outcome="y", scores="p", by="day:week", measures="brier")
    assert segment_names(table) == ["2024-W52", "2025-W01"]


def test_a_trend_has_a_line_for_each_segment_until_they_are_many():
    table = batch(["ward", "day:month"], totals=True)
    ax = fg.plot.trend(table, axes(), measure="brier", score="old")
    assert [line.get_label() for line in ax.lines] == list("abcd")
    ax, segments = fg.plot.trend(table, axes(), measure="brier"), table.query("total_level == 0")
    medians = segments.groupby(["score", "day:month"])["brier"].median()
    assert_allclose([line.get_ydata() for line in ax.lines], [medians["old"], medians["new"]])
    with pytest.raises(ValueError, match="needs a key of dates"):
        fg.plot.trend(batch("ward"), axes())


def test_scores_are_overlaid_without_their_totals():
    table = batch("ward", totals=True)
    segments = table[table["total_level"] == 0].set_index(["score", "ward"])["oe_ratio"]
    ax = fg.plot.forest(table, axes())
    wards = {tick.get_position()[1]: tick.get_text() for tick in ax.get_yticklabels()}
    for line, score in zip(ax.lines, ["old", "new"], strict=False):
        drawn = {wards[round(y)]: x for x, y in line.get_xydata()}
        assert drawn == segments[score].to_dict()
    ax = fg.plot.funnel(table, axes())
    assert [len(dots.get_offsets()) for dots in ax.collections] == [2, 4, 2, 0]
    assert ax.get_xscale() == "log"
    assert fg.plot.funnel(table.query("ward != 'd'"), axes()).get_xscale() == "linear"
