"""Assess a model or predicted probabilities from a file, overall or by segment."""

import argparse
from dataclasses import replace
from typing import Any

from fastgof._cli.output import flag, note

EXAMPLES = """\
examples:
  fit a model and assess it:
    fastgof assess glow.csv --formula "fracture ~ priorfrac * age_c"
  assess predictions from anywhere:
    fastgof assess scores.xlsx --outcome status --event dead --score risk
  two models, in every hospital and month:
    fastgof assess "scores/*.parquet" --outcome died --score old new --by hospital day:month \\
        --totals --missing drop --format csv > segments.csv
  a model for each hospital, with its coefficients:
    fastgof assess icu.parquet --formula "died ~ age + C(ward)" --by hospital
  more rows than memory:
    fastgof assess huge.csv.gz --outcome died --score risk --measures hl auc --memory-limit 2GB

One score or model gets a full page. Several scores, --by, --measures, --adjust or --memory-limit
give a table, with a row for each segment and score. A formula can run code, as in R; a file cannot.
"""

_FILE_OPTIONS = ("delimiter", "decimal", "encoding", "sheet")
_DATA_OPTIONS = (
    "trials",
    "frequencies",
    "sampling_weights",
    "cluster",
    "strata",
    "fpc",
    "event",
    "missing",
    "threads",
)
_TEST_OPTIONS = ("groups", "rule", "sample", "method", "confidence_level", "alpha", "tolerance")
_BATCH_OPTIONS = ("by", "totals", "measures", "adjust", "memory_limit")
_FAILING = {"poor": {"poor"}, "slight": {"slight", "poor"}}
_NOTES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, Parquet, Feather, Excel, Stata, SAS or SPSS; a glob; - for standard input",
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}

    add = parser.add_argument_group("what to assess").add_argument
    add("--formula", metavar="F", help='fit this logistic model, such as "died ~ age + C(ward)"')
    add(
        "--link",
        choices=["logit", "probit", "cloglog", "loglog"],
        help="with --formula (default: logit)",
    )
    add("--outcome", metavar="COL", help="the column of outcomes")
    add("--score", metavar="COL", **several, help="columns of predicted probabilities")
    add(
        "--by",
        metavar="COL",
        **several,
        help="columns that define segments; for dates, COL:day, :week, :month, :quarter or :year",
    )
    add("--totals", action="store_true", default=None, help="add totals over the segments")

    add = parser.add_argument_group("the data").add_argument
    add("--event", metavar="LABEL", help="the outcome that is the event, unless 0/1 or TRUE/FALSE")
    add("--trials", metavar="COL", help="the column of trials, if the outcome counts events")
    add("--frequencies", metavar="COL", help="how many identical subjects each row stands for")
    add("--sampling-weights", metavar="COL", help="1 / each row's chance of being sampled")
    add("--cluster", metavar="COL", help="what rows share, such as a patient or a hospital")
    add("--strata", metavar="COL", help="the strata that the sample was drawn within")
    add("--fpc", metavar="COL", help="the number of clusters in each stratum's population")
    add("--weights", help=argparse.SUPPRESS)
    add("--offset", metavar="COL", help="with --formula: the column of offsets")
    add("--missing", choices=["raise", "drop"], help="rows with missing values (default: raise)")

    add = parser.add_argument_group("the measures").add_argument
    add("--groups", type=_groups, metavar="G|paul", help="Hosmer-Lemeshow groups (default: 10)")
    add("--rule", choices=["r", "sas", "stata", "fixed"], help="how they are cut (default: r)")
    add("--sample", choices=["development", "validation"], help="default: inferred from the data")
    add(
        "--method",
        choices=["auto", "chi2", "simulate", "bootstrap"],
        help="for its p-value (default: auto)",
    )
    add("--confidence-level", type=float, metavar="LEVEL", help="of intervals (default: 0.95)")
    add("--firth", action="store_true", default=None, help="with --formula: Firth's penalised fit")

    add = parser.add_argument_group("the verdict").add_argument
    add("--alpha", type=float, help="its level (default: 0.05)")
    add(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="the typical error in the odds under which misfit is slight (default: 0.05)",
    )
    add("--fail-on", choices=_FAILING, help="exit with status 1 on this verdict or worse")

    add = parser.add_argument_group("tables").add_argument
    add(
        "--measures",
        metavar="NAME",
        **several,
        help="such as verdict oe_ratio auc slope brier hl auc_diff",
    )
    add(
        "--adjust",
        choices=["holm", "bonferroni", "bh", "none"],
        help="p-values across segments (default: holm)",
    )
    add("--memory-limit", metavar="SIZE", help="such as 2GB (default: half of the memory)")

    add = parser.add_argument_group("files that do not speak for themselves").add_argument
    add("--delimiter", type=_delimiter, metavar="CHAR", help="between fields, such as ';' or tab")
    add("--decimal", metavar="CHAR", help="the decimal mark, '.' or ','")
    add(
        "--encoding", metavar="NAME", help="such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)"
    )
    add("--sheet", metavar="NAME", help="of a workbook (default: the one with the columns)")


def run(args: argparse.Namespace) -> object:
    from fastgof._data.outcomes import refuse_plain_weights

    refuse_plain_weights(args.weights)
    if args.formula is not None:
        _refuse(args, ("outcome", "score"), "--formula")
        assess = _assess_formula
        if _given(args, _BATCH_OPTIONS):
            _refuse(args, ("offset", "firth"), "a table of fits")
            assess = _assess_segments
    elif args.outcome is None or args.score is None:
        raise ValueError("say what to assess: --formula, or --outcome and --score")
    elif len(args.score) > 1 or _given(args, _BATCH_OPTIONS):
        _refuse(args, ("link", "offset", "firth"), "a table of segments or scores")
        assess = _assess_segments
    else:
        _refuse(args, ("link", "offset", "firth"), "--score")
        assess = _assess_score
    return assess(args)


def has_failed(args: argparse.Namespace, result: Any) -> bool:
    if args.fail_on is None:
        return False
    verdicts = [result.verdict] if isinstance(result.verdict, str) else result.verdict
    return not _FAILING[args.fail_on].isdisjoint(verdicts)


def _assess_segments(args: argparse.Namespace) -> object:
    from fastgof._batch.assess_batch import assess_batch
    from fastgof._batch.naming import at_level
    from fastgof._measures.verdict import VERDICTS

    options = _given(args, _FILE_OPTIONS + _DATA_OPTIONS + _TEST_OPTIONS + _BATCH_OPTIONS)
    if args.fail_on and args.measures and "verdict" not in args.measures:
        options["measures"] = [*args.measures, "verdict"]
    options |= _given(args, ("formula", "link"))
    table = assess_batch(args.files, outcome=args.outcome, scores=args.score, **options)
    _tell(table.attrs["notes"], table.attrs["dropped"])
    if "verdict" in table and args.by:
        for score, verdicts in at_level(table).groupby("score", sort=False)["verdict"]:
            counts = ", ".join(f"{word} {(verdicts == word).sum():,}" for word in VERDICTS[::-1])
            note(f"{score}: verdicts by adjusted p-value: {counts}")
    return table


def _assess_score(args: argparse.Namespace) -> object:
    from fastgof._batch.score_or_model import read_scored
    from fastgof._report.assess import assess

    table = _open(args)
    scored = read_scored(table, args.outcome, args.score[0], **_given(args, _DATA_OPTIONS))
    _tell(table.notes, scored.rows.outcomes.dropped)
    report = assess(scored, **_given(args, _TEST_OPTIONS))
    return _named(report, table, score=args.score[0], outcome=args.outcome)


def _assess_formula(args: argparse.Namespace) -> object:
    from fastgof._batch.fit_source import fit_source
    from fastgof._report.assess import assess

    table = _open(args)
    model = fit_source(
        args.formula, table, **_given(args, (*_DATA_OPTIONS, "link", "offset", "firth"))
    )
    _tell(table.notes, model.dropped)
    return _named(assess(model, **_given(args, (*_TEST_OPTIONS, "threads"))), table)


def _named(report: Any, files: Any, **columns: str) -> object:
    return replace(report, _about=columns | {"source": list(map(str, files.paths))})


def _open(args: argparse.Namespace) -> Any:
    from fastgof._data.files import FileSource
    from fastgof._data.files.file import FileOptions
    from fastgof._kernels.threads import thread_count

    options = FileOptions(**_given(args, _FILE_OPTIONS))
    return FileSource(args.files, options, thread_count(args.threads))


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """The options that the user set. The rest keep the library's defaults."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _refuse(args: argparse.Namespace, names: tuple[str, ...], reason: str) -> None:
    if unwanted := list(_given(args, names)):
        raise ValueError(f"{flag(unwanted[0])} does not go with {reason}")


def _tell(notes: list[str], dropped: int) -> None:
    notes = list(dict.fromkeys(notes))
    for text in notes[:_NOTES_SHOWN]:
        note(text)
    if len(notes) > _NOTES_SHOWN:
        note(f"and {len(notes) - _NOTES_SHOWN:,} more notes like these")
    if dropped:
        note(f"rows dropped for missing values: {dropped:,}")


def _groups(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
