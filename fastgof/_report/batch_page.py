"""The report of a batch."""

import math
from functools import partial
from typing import Any

from fastgof import plot
from fastgof._batch.naming import check_batch, segment_names
from fastgof._report.assessment_page import METHODS
from fastgof._report.page import Cells, Page, Plot, Section, Table
from fastgof.plot._style import forest_height

ALPHA = 0.05
_MOST_SCORES_DRAWN = 4
_MOST_LISTED = 25
_MOST_FOLDED = 5000
_COLUMNS = {
    "n": ("n", ",d"),
    "events": ("Events", ",d"),
    "oe_ratio": ("O/E", ".2f"),
    "auc": ("AUC", ".3f"),
    "slope": ("Slope", ".2f"),
    "brier": ("Brier", ".3g"),
    "hl_pvalue": ("HL p", ".2g"),
    "hl_pvalue_adjusted": ("Adjusted p", ".2g"),
    "auc_diff": ("AUC gain", "+.3f"),
}


def batch_page(table: Any) -> Page:
    check_batch(table)
    scores = dict(list(table.groupby("score", sort=False)))
    if not scores:
        raise ValueError("the table has no rows")
    first, options = next(iter(scores.values())), table.attrs.get("options", {})
    subjects, events = (f"{first[key].sum():,}" for key in ("n", "events"))
    counts = {
        "Source": ", ".join(source)
        if isinstance(source := table.attrs.get("source"), list)
        else source,
        "Segments": f"{len(first):,}",
        "Subjects": subjects,
        "Events": events,
        "Rows dropped": f"{first['dropped'].sum():,}",
    }
    settings = {k: ", ".join(v) if isinstance(v, list | tuple) else v for k, v in options.items()}
    return Page(
        title="Assessment by segment",
        subtitle=f"{len(first):,} segments, {subjects} subjects, {events} events",
        conclusion=[_conclusion(str(score), rows) for score, rows in scores.items()],
        sections=[_overview(table, scores), _segments(table)],
        methods=[*METHODS, "P-values are adjusted across the segments of each score."],
        details={
            name: value for name, value in (counts | settings).items() if value not in (None, "")
        },
    )


def _conclusion(score: str, rows: Any) -> str:
    sentences = []
    if "hl_pvalue_adjusted" in rows:
        tested, failed = rows["hl_pvalue"].count(), (rows["hl_pvalue_adjusted"] <= ALPHA).sum()
        sentences.append(
            f"{f'{failed:,}' if failed else 'none'} of {tested:,} tested segments "
            f"show{'s' * int(failed <= 1)} evidence of poor fit at the 5% level, after adjusting "
            "for their number."
        )
        if tested < len(rows):
            sentences.append(f"{len(rows) - tested:,} could not be tested.")
    if "oe_ratio" in rows and len(rows) > 1:
        off = ((rows["oe_ratio_low"] > 1) | (rows["oe_ratio_high"] < 1)).sum()
        chance = (1 - rows.attrs.get("options", {}).get("confidence_level", 0.95)) * len(rows)
        sentences.append(
            f"The O/E interval excludes 1 in {off:,}; chance alone would give up to {chance:,.3g}."
        )
    for key, name in (("auc", "AUC"), ("oe_ratio", "O/E")):
        if key in rows and rows[key].count():
            sentences.append(f"The median {name} is {rows[key].median():.2f}.")
    return f"{score}: " + (" ".join(sentences) or "see the table.")


def _overview(table: Any, scores: dict[Any, Any]) -> Section:
    cells = {"Score": list(map(str, scores))}
    for key in ("oe_ratio", "auc", "slope", "auc_diff"):
        if key in table:
            heading, spec = _COLUMNS[key]
            quartiles = [rows[key].quantile([0.5, 0.25, 0.75]) for rows in scores.values()]
            cells[heading] = [_with_range(values, spec) for values in quartiles]
    plots, shown = [], min(_MOST_LISTED, len(table) // len(scores))
    for score, rows in list(scores.items())[:_MOST_SCORES_DRAWN]:
        if "oe_ratio" in rows and rows["oe_ratio"].count() > 1:
            caption = (
                "Observed over expected events. Chance alone keeps segments within the limits."
            )
            plots.append(Plot(caption, partial(plot.funnel, rows, score=score)))
            draw = partial(plot.forest, rows, score=score, most=shown)
            plots.append(
                Plot("O/E by segment, with intervals.", draw, min(4, forest_height(shown)))
            )
    text = [
        "Medians across segments, with the middle half in brackets.",
        *table.attrs.get("notes", []),
    ]
    return Section("Overview", text, [Table(cells)], plots)


def _segments(table: Any) -> Section:
    if len(table) <= _MOST_LISTED:
        return Section("Segments", tables=[Table(_cells(table, True), words=3)])
    worst = table.sort_values("hl_log_pvalue", kind="stable") if "hl_log_pvalue" in table else table
    which = f"Every segment ({len(table):,} rows)"
    if len(table) > _MOST_FOLDED:
        table, which = (
            worst.head(_MOST_FOLDED),
            f"The first {_MOST_FOLDED:,} of {len(table):,} rows",
        )
    return Section(
        "Segments with the strongest evidence of poor fit" if "hl_pvalue" in table else "Segments",
        [
            f"{count:,} of the rows have the status: {status}."
            for status, count in worst["status"].value_counts().items()
        ],
        [
            Table(_cells(worst.head(_MOST_LISTED), False), 2),
            Table(_cells(table, False, True), 3, which),
        ],
    )


def _cells(rows: Any, intervals: bool, status: bool = False) -> Cells:
    cells = {"Segment": segment_names(rows), "Score": list(map(str, rows["score"]))}
    cells |= {"Status": list(rows["status"])} if intervals or status else {}
    for key, (heading, spec) in _COLUMNS.items():
        if f"{key}_low" in rows and intervals:
            triples = rows[[key, f"{key}_low", f"{key}_high"]].to_numpy()
            cells[heading] = [_with_range(values, spec) for values in triples]
        elif key in rows:
            cells[heading] = ["" if math.isnan(x) else format(x, spec) for x in rows[key].tolist()]
    return cells


def _with_range(figures: Any, spec: str) -> str:
    value, low, high = figures
    return "" if math.isnan(value) else f"{value:{spec}} ({low:{spec}}, {high:{spec}})"
