"""The report of an `Assessment`."""

from dataclasses import replace
from functools import partial
from typing import Any

from fastgof import plot
from fastgof._model.fitted import LogisticFit, subjects_text
from fastgof._model.layout import curved_variables
from fastgof._report.assessment import NAMES, Assessment, sentence
from fastgof._report.methods import assessment_methods
from fastgof._report.page import HEADLINES, Finding, Page, Plot, Section, Table, what_was_assessed
from fastgof._results import count_text, df_text, pvalue_phrase
from fastgof.plot._log_calibration import spans_decades
from fastgof.plot._style import forest_height

_MOST_GROUPS = 20
_MOST_TERMS = 40


def assessment_page(report: Assessment) -> Page:
    model, subjects = report.model, subjects_text(report.n, report.events, report.dropped)
    sections = [_measures(report), _tests(report), *([_model(report, model)] if model else [])]
    if report.omitted:
        sections.append(Section("Left out", report.omissions()))
    details = {
        "Subjects": count_text(report.n),
        "Events": count_text(report.events),
        **({"Sampling": str(report.design)} if report.design else {}),
        "Rows dropped": f"{report.dropped:,}",
        "Data": f"{report.sample}: {report.sample_reason}",
    }
    formula = f"Model {model.formula}." if model and model.formula else ""
    score, outcome, source = map(report._about.get, ("score", "outcome", "source"))
    about = what_was_assessed([score] * (score is not None), outcome, source)
    return Page(
        title="Assessment of fit",
        subtitle=" ".join(filter(None, [formula, about, f"{subjects}."])),
        findings=[Finding(report.verdict, HEADLINES[report.verdict], report.conclusion)],
        sections=[section for section in sections if section.tables or section.text],
        methods=assessment_methods(report.design is not None),
        details=details | {key: value for key, value in report.options.items() if value},
    )


def _tests(report: Assessment) -> Section:
    tests, plain = report.tests, report.hosmer_lemeshow
    cells = {
        "Test": [sentence(NAMES[name]) for name in tests],
        "Statistic": [f"{test.statistic:,.3f}" for test in tests.values()],
        "df": [df_text(test) if test.df else "" for test in tests.values()],
        "p": [pvalue_phrase(test).removeprefix("p ").removeprefix("= ") for test in tests.values()],
    }
    tables = [Table(cells)] if tests else []
    notes = [line for test in tests.values() for line in test.summary().split("\n")[1:]]
    if plain and plain.groups <= _MOST_GROUPS:
        tables.append(Table(plain.table_cells()))
    return Section("Tests of fit", list(dict.fromkeys(notes)), tables)


def _measures(report: Assessment) -> Section:
    figures = report.figures()
    is_wide = report.calibration and spans_decades(report.calibration)
    drawings: list[tuple[Any, Any, str]] = [
        (report.calibration, plot.calibration, "Calibration. Points on the dashed line are ideal."),
        (is_wide and report.calibration, partial(plot.calibration, log=False), "On linear axes."),
        (report.hosmer_lemeshow, plot.hosmer_lemeshow, "The Hosmer-Lemeshow groups."),
        (report.roc, plot.roc, "The ROC curve."),
        (report.roc, plot.decision_curve, "The net benefit of acting above each level of risk."),
    ]
    return Section(
        "Calibration and discrimination",
        [
            note
            for part in (report.auc, report.auc_corrected, report.calibration)
            if part and (note := part.note)
        ],
        [Table({"Measure": list(figures), "Value": list(figures.values())}, words=2)],
        [Plot(caption, partial(draw, part)) for part, draw, caption in drawings if part],
    )


def _model(report: Assessment, model: LogisticFit) -> Section:
    text, plots = [f"The link is {model.link}", *model.summary_lines()], []
    if report.likelihood_ratio:
        test = report.likelihood_ratio
        text.append(f"{replace(test, note='').summary()}, against the intercept alone. {test.note}")
        if model.rank <= _MOST_TERMS and model.link == "logit":
            caption, table = "Odds ratios, with 95% Wald intervals.", model.odds_ratios()
            if table["low"].notna().any():
                draw = partial(plot.odds_ratios, table)
                plots.append(Plot(caption, draw, forest_height(len(table))))
            for name in curved_variables(model):
                plots.append(Plot(caption, partial(plot.odds_ratios, model, x=name)))
    is_ordinary = model._holds_columns and not (model.penalty or report.design)
    if is_ordinary and model._patterns.problem.rows > model.rank:
        caption = "Influence of each covariate pattern. Larger points move the coefficients more."
        plots.append(Plot(caption, partial(plot.influence, model)))
    return Section(
        "The model", [sentence(line) for line in text], [Table(model.table_cells())], plots
    )
