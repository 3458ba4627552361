"""The report of a batch."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastgof import plot
from fastgof._batch.naming import (
    LEVEL,
    at_level,
    check_batch,
    key_words,
    keys_of,
    period_key,
    segment_names,
    status_marks,
)
from fastgof._report.batch_findings import FAULTS, finding_of, worst_first
from fastgof._report.methods import batch_methods
from fastgof._report.page import Page, Plot, Section, Table, joined, what_was_assessed
from fastgof._results import count_text
from fastgof.plot._segments import MOST_SCORES, numbers_of
from fastgof.plot._style import forest_height

_MOST_DRAWN = 16
_MOST_FIGURES = 11
_MOST_LISTED = 30
_MOST_FOLDED = 5000
_COLUMNS = {
    "n": ("Subjects", ",.0f"),
    "events": ("Events", ",.0f"),
    "expected": ("Expected", ",.1f"),
    "oe_ratio": ("O/E", ".2f"),
    "misfit": ("Misfit", ".0%"),
    "auc": ("AUC", ".3f"),
    "auc_diff": ("AUC gain", "+.3f"),
    "ks": ("KS", ".3f"),
    "average_precision": ("Average precision", "#.3g"),
    "in_the_large": ("In the large", ".2f"),
    "intercept": ("Intercept", ".2f"),
    "slope": ("Slope", ".2f"),
    "brier": ("Brier", "#.3g"),
    "log_loss": ("Log loss", "#.3g"),
    "ici": ("ICI", "#.2g"),
}
_BESIDE_THE_VERDICT = ("hl", "oe", "auc_diff")  # tests that a table with a verdict leaves out


def batch_page(table: Any) -> Page:
    check_batch(table)
    if not len(table):
        raise ValueError("the table has no rows")
    attrs, table = table.attrs, table.reset_index(drop=True)
    table.attrs, options = {}, attrs.get("options", {})  # pandas copies them at every step
    scores, segments = dict(list(table.groupby("score", sort=False))), at_level(table)
    first = segments[segments["score"] == segments["score"].iloc[0]]
    counts = {
        "Segments": f"{len(first):,}",
        "Subjects": count_text(first["n"].sum()),
        "Events": count_text(first["events"].sum()),
        "Rows dropped": f"{first['dropped'].sum():,}",
    }
    settings = {k: joined(v) if isinstance(v, list | tuple) else v for k, v in options.items()}
    formula, source = options.get("formula"), attrs.get("source")
    subject = what_was_assessed(list(scores), options.get("outcome"), source)
    if formula:
        subject = f"Model {formula}, fitted in each segment. {what_was_assessed([], None, source)}"
    sizes = "{Subjects} subjects and {Events} events".format_map(counts)
    if keys := [*map(key_words, keys_of(table))]:
        sizes += f", in {len(first):,} segment{'s' * (len(first) > 1)} by {joined(keys)}"
    totals = table.drop(segments.index)
    drawn = table.drop(columns="oe_ratio", errors="ignore") if formula else table  # a fit fixes it
    sections = [_pictures(drawn, len(first)), _segments(segments), _totals(totals)]
    return Page(
        title="Assessment by segment" if keys else "Assessment of fit",
        subtitle=f"{subject.rstrip()} {sizes}.",
        findings=[
            finding_of("The model" if formula else str(name), rows, options)
            for name, rows in scores.items()
        ],
        sections=[*filter(None, [*sections, _medians(segments) if len(first) > 2 else None])],
        methods=[*batch_methods(table.columns, options), *attrs.get("notes", [])],
        details={name: value for name, value in (counts | settings).items() if value},
    )


def _pictures(table: Any, segments: int) -> Section | None:
    def has(measure: str, rows: Any) -> bool:
        return measure in rows and segments > 1 and at_level(rows)[measure].count() > 1

    plots, shown = [], min(_MOST_DRAWN, segments)
    if has("oe_ratio", table):
        caption = "Chance alone seldom takes a segment outside the limits."
        plots.append(Plot(caption, partial(plot.funnel, table)))
    if measure := next((name for name in ("oe_ratio", "auc") if has(name, table)), None):
        draw = partial(plot.forest, table, measure=measure, most=shown)
        caption = f"{_COLUMNS[measure][0]} by segment, with intervals."
        plots.append(Plot(caption, draw, min(4, forest_height(shown) + 0.6)))
    if (key := period_key(table)) is not None and table[key].nunique() > 1:
        dated = table[table[key].notna()]
        plots += [
            Plot(f"{_COLUMNS[name][0]} over time.", partial(plot.trend, table, measure=name), 3.2)
            for name in ("oe_ratio", "auc")
            if has(name, dated)
        ]
    text = [f"The first {MOST_SCORES} scores are drawn."] * (table["score"].nunique() > MOST_SCORES)
    return Section("At a glance", text, plots=plots) if plots else None


def _totals(rows: Any) -> Section | None:
    if not len(rows):
        return None
    rows = worst_first(rows, numbers_of(rows, [*keys_of(rows), LEVEL]))
    return _listing("Totals", rows.sort_values(LEVEL, ascending=False, kind="stable"))


def _segments(rows: Any) -> Section:
    keys = keys_of(rows)
    order = ", the worst first" * ("verdict" in rows)
    return _listing(
        "Segments" + order if keys else "Figures", worst_first(rows, numbers_of(rows, keys))
    )


def _listing(heading: str, rows: Any) -> Section:
    """The first rows, and the rest folded away. Statuses are numbered notes."""
    scores = rows["score"].nunique()
    listed, kept = scores * max(1, _MOST_LISTED // scores), rows.head(_MOST_FOLDED)
    marks = status_marks(kept)
    tables = _tables(kept.head(listed), marks, scores > 1)
    if (rest := len(kept) - listed) > 0:
        which = f"The other {rest:,} rows"
        if len(kept) < len(rows):
            which = f"The next {rest:,} of {len(rows):,} rows"
        tables += _tables(kept[listed:], marks, scores > 1, which)
    counts = rows["status"].value_counts()
    notes = [
        f"{mark} {status} ({counts[status]:,} row{'s' * int(counts[status] > 1)})"
        for status, mark in marks.items()
    ]
    return Section(heading, tables=tables, notes=notes)


def _tables(rows: Any, marks: dict[str, str], names_scores: bool, folded: str = "") -> list[Table]:
    """One table or, if it would be wider than a printed page, several that name the same rows."""
    names = {"Segment": segment_names(rows)}
    names |= {"Score": list(map(str, rows["score"]))} if names_scores else {}
    verdicts = list(rows["verdict"].fillna("untested")) if "verdict" in rows else []
    words, figures = names | ({"Verdict": verdicts} if verdicts else {}), _figures(rows)
    if rows["status"].ne("ok").any():
        figures["Note"] = [marks.get(status, "") for status in rows["status"]]
    if folded:  # it is not printed, and can scroll
        return [Table(words | figures, len(words), folded, verdicts)]
    columns = list(figures.items())
    panels = np.array_split(range(len(columns)), -(-len(columns) // _MOST_FIGURES))
    return [
        Table(words | dict(columns[i] for i in panel), len(words), "", verdicts) for panel in panels
    ]


def _figures(rows: Any) -> dict[str, list[str]]:
    cells = {}
    for key, (heading, spec) in _COLUMNS.items():
        if key not in rows:
            continue
        if key == "oe_ratio":
            triples = rows[[key, f"{key}_low", f"{key}_high"]].to_numpy()
            cells[heading] = [_with_range(values, spec) for values in triples]
        elif key == "misfit":  # without evidence of any, its estimate is noise
            cells["p, adjusted"] = _pvalues(rows["pvalue_adjusted"])
            sizes = rows[key].where(rows["verdict"].isin(FAULTS))
            cells[heading] = [_figure(x, spec) for x in sizes.tolist()]
        else:
            cells[heading] = [_figure(x, spec) for x in rows[key].tolist()]
    for column in rows.filter(regex="._pvalue_adjusted$"):
        test = column.removesuffix("_pvalue_adjusted")
        if "verdict" not in rows or test not in _BESIDE_THE_VERDICT:
            cells[f"{test} p, adjusted"] = _pvalues(rows[column])
    for column in rows.filter(regex="^coef_"):
        term = column.removeprefix("coef_")
        cells[f"Coefficient, {term}"] = [_figure(x, ".3g") for x in rows[column].tolist()]
    return cells


def _medians(rows: Any) -> Section | None:
    scores = rows.groupby("score", sort=False)
    cells = {"Score": [str(name) for name, _ in scores]}
    for key in ("oe_ratio", "auc", "auc_diff", "ks", "slope"):
        if key in rows:
            heading, spec = _COLUMNS[key]
            with np.errstate(invalid="ignore"):
                quartiles = [own[key].quantile([0.5, 0.25, 0.75]) for _, own in scores]
            cells[heading] = [_with_range(values, spec) for values in quartiles]
    notes = ["Medians across segments, with the middle half in brackets."]
    return (
        Section("A typical segment", tables=[Table(cells)], notes=notes) if len(cells) > 1 else None
    )


def _pvalues(column: Any) -> list[str]:
    return ["<0.001" if p < 0.001 else _figure(p, ".3f") for p in column.tolist()]


def _figure(value: float, spec: str) -> str:
    if spec == ".0%" and 0 < value < 0.1:
        spec = ".1%"
    elif spec == ",.1f" and value < 1:
        spec = ".2g"
    return "" if math.isnan(value) else "∞" if value == math.inf else format(value, spec)


def _with_range(figures: Any, spec: str) -> str:
    value, low, high = (_figure(figure, spec) for figure in figures)
    return value and f"{value} ({low}, {high})"
