"""A batch's verdicts in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgof._batch.naming import LEVEL, at_level, key_words, keys_of, segment_names
from fastgof._measures.verdict import VERDICTS
from fastgof._report.conclusion import against
from fastgof._report.page import HEADLINES, Finding, joined

FAULTS = ("slight", "poor")


def worst_first(rows: Any, segment: Any = None) -> Any:
    """By verdict, then by the misfit's lower limit, then by p. A `segment` stays together."""
    keys = [rows[name] for name in rows.filter(regex="log_pvalue$").columns[:1]]
    if "verdict" in rows:
        rank = _ranks(rows)
        keys += [-rows["misfit_low"].where(rank > VERDICTS.index("no evidence"), 0), -rank]
    if not keys:
        return rows
    order = np.lexsort(keys)
    if segment is not None:
        places = segment.iloc[order].factorize()[0]
        order = np.argsort(places[order.argsort()], kind="stable")
    return rows.iloc[order]


def finding_of(score: str, rows: Any, options: Mapping[str, Any]) -> Finding:
    """What one score's rows come to. Its worst verdict leads, whether of a segment or a total."""
    segments = at_level(rows)
    level = options.get("confidence_level", 0.95)
    counts = "" if options.get("formula") else _of_counts(segments, level)  # a fit fixes them
    if "verdict" not in rows:
        return Finding("", f"{score}: no verdict was asked for", counts)
    verdict = VERDICTS[_ranks(rows).max()]
    headline, sentences = f"{score}: {HEADLINES[verdict].lower()}", list[str]()
    if verdict in FAULTS and keys_of(rows):
        headline += " " + joined([f"in {place}" for place in _places(rows, verdict)])
    if len(segments) == 1:
        sentences.append(_of_row("There is", segments))
    else:
        sentences.append(_of_verdicts(segments, options))
        if (worst := worst_first(segments)[:1])["verdict"].iloc[0] in FAULTS:
            sentences.append(_of_row(f"The worst ({segment_names(worst)[0]}) shows", worst))
        if len(whole := at_level(rows, len(keys_of(rows)))):
            sentences.append(_of_row("All rows together show", whole))
    return Finding(verdict, headline, " ".join(filter(None, [*sentences, counts])))


def _ranks(rows: Any) -> Any:
    ranks = rows["verdict"].map({word: rank for rank, word in enumerate(VERDICTS)})
    return ranks.fillna(0).astype(int)


def _places(rows: Any, verdict: str) -> list[str]:
    keys, places = [*map(key_words, keys_of(rows))], []
    for level, own in rows.groupby(LEVEL) if LEVEL in rows else [(0, rows)]:
        if count := int(own["verdict"].eq(verdict).sum()):
            kind = f"totals by {joined(keys[:-level])}" if level else "segments"
            is_all = level == len(keys)
            places.append("all rows together" if is_all else f"{count:,} of {len(own):,} {kind}")
    return places


def _of_verdicts(segments: Any, options: Mapping[str, Any]) -> str:
    counts = np.bincount(_ranks(segments), minlength=len(VERDICTS)).tolist()
    found = [
        f"{HEADLINES[verdict].lower()} in {count:,}"
        for verdict, count in zip(VERDICTS, counts, strict=True)
        if count
    ]
    if len(found) == 1:
        every = "all" if VERDICTS[np.argmax(counts)] in FAULTS else "any of the"
        found = [f"{HEADLINES[VERDICTS[np.argmax(counts)]].lower()} in {every} {len(segments):,}"]
    allowing = ", allowing for the number of segments" * (options.get("adjust") != "none")
    level = f"{100 * options.get('alpha', 0.05):g}%"
    return f"At the {level} level{allowing}, there is {joined(found[::-1])}."


def _of_row(opening: str, rows: Any) -> str:
    row, verdict, figures = rows.iloc[0], VERDICTS[_ranks(rows).iloc[0]], []
    if "expected" in row and row["n"]:
        figures.append(against(row["events"], row["expected"]))
    if verdict in FAULTS and 0 < (size := 100 * row["misfit"]) < np.inf:
        figures.append(f"a typical error in the odds of {size:,.{int(size < 10)}f}%")
    return f"{opening} {HEADLINES[verdict].lower()}{', with ' * bool(figures)}{joined(figures)}."


def _of_counts(segments: Any, confidence_level: float) -> str:
    if "oe_ratio" not in segments or (tested := segments["oe_ratio"].count()) < 2:
        return ""
    more, fewer = (segments["oe_ratio_low"] > 1).sum(), (segments["oe_ratio_high"] < 1).sum()
    if not more + fewer:
        return "No segment had clearly more or fewer events than predicted."
    chance = (1 - confidence_level) * tested
    usual = (
        f"up to {chance:,.0f} or so of the {tested:,}" if chance >= 1 else "under one, on average"
    )
    ways = [(more, "more"), (fewer, "fewer")]
    found = [f"clearly {way} events than predicted in {count:,}" for count, way in ways if count]
    return (
        f"Taking each segment by itself, there were {joined(found)}. Chance alone would do that "
        f"in {usual}."
    )
