"""An assessment's findings in plain words. Only the verdict says whether there is misfit."""

import math
from typing import NamedTuple

import numpy as np

from fastgof._kernels.jit import Floats
from fastgof._measures.auc import auc_label
from fastgof._report.assessment import TEST_NAMES, Assessment
from fastgof._results import Estimate, count_text, pvalue_text

_GRADES = ("none", "poor", "acceptable", "excellent", "outstanding")


class Evidence(NamedTuple):
    """What a conclusion draws on, beyond an assessment's own fields."""

    tests: tuple[str, ...]  # those that the p-value combines
    log_pvalue: float
    fitted: int  # terms: none, the level, or that and the slope
    expected: float  # events
    table: tuple[Floats, Floats, Floats] | None  # the leading test's sizes, observed and expected
    is_saturated: bool
    impossible: str


def conclude(report: Assessment, evidence: Evidence) -> str:
    if report.verdict == "untested":
        sentences = [
            "The model is saturated, so its fit cannot be tested."
            if evidence.is_saturated
            else "No test of fit applies to these data."
        ]
    elif report.verdict == "no evidence":
        sentences = [_of_fit(report, evidence), _of_size(report), _of_dissent(report, evidence)]
    else:
        sentences = [_of_fit(report, evidence), _of_size(report)]
        sentences += [*_faults(report, evidence).values(), _of_worst_group(report, evidence)]
    sentences.append(evidence.impossible)
    if report.auc and report.roc and report.roc.tpr.size > 2:  # or all have the same score
        is_apparent = evidence.fitted > (0 if report.model else 1)
        sentences.append(_of_discrimination(report, report.auc, is_apparent))
    return " ".join(filter(None, sentences))


def _of_fit(report: Assessment, evidence: Evidence) -> str:
    lead = report.tests[evidence.tests[0]]
    is_bound = math.isnan(getattr(lead, "mc_se", 0)) and lead.pvalue <= report.pvalue
    pvalue = pvalue_text(report.pvalue, evidence.log_pvalue)
    if float(pvalue) <= report.alpha < report.pvalue:
        pvalue = _beside(report.pvalue, report.alpha, digits=4)
    names = " and ".join(TEST_NAMES[name] for name in evidence.tests)
    names += " combined" * (len(evidence.tests) > 1)
    finding = {
        "no evidence": "no evidence of poor fit",
        "slight": "evidence of slight misfit",
        "poor": "evidence of poor fit",
    }[report.verdict]
    return (
        f"There is {finding} at the {100 * report.alpha:g}% level "
        f"({names}, p {'<=' if is_bound else '='} {pvalue})."
    )


def _of_size(report: Assessment) -> str:
    size, tolerance = report.misfit, report.options["tolerance"]
    if size is None or not math.isfinite(size.high):
        return ""
    value, low, high = (
        _beside(100 * share, 100 * tolerance) + "%" for share in (size.value, size.low, size.high)
    )
    if report.verdict == "no evidence":
        return f"The data allow a typical error in the odds of up to {high}."
    if report.verdict == "slight":
        relation = "is within"
    else:
        relation = "exceeds" if size.low > tolerance else "may exceed"
    figure = f"could be up to {high}"
    if size.value:
        figure = f"is {value} ({100 * size.confidence_level:g}% CI {low} to {high})"
    return (
        f"The typical error in the odds {figure}, "
        f"which {relation} the tolerance of {100 * tolerance:g}%."
    )


def _faults(report: Assessment, evidence: Evidence) -> dict[str, str]:
    """A sentence for the level and for the slope, if its interval excludes the ideal."""
    faults: dict[str, str] = {}
    if report.calibration is None:
        return faults
    ratio, slope = report.calibration.oe_ratio, report.calibration.slope
    if ratio.low > 1 or ratio.high < 1:
        faults["O/E"] = (
            f"Predicted risks are too {'low' if ratio.value > 1 else 'high'} overall: "
            f"{against(report.events, evidence.expected)} (O/E {_beside(ratio.value, 1, 3)})."
        )
    if evidence.fitted < 2 and (slope.low > 1 or slope.high < 1):
        how = "Predicted risks are too spread out"
        if slope.value < 0 or (report.auc and report.auc.high < 0.5):
            how = "The calibration line has the wrong slope"
        elif slope.value > 1:
            how = "Predicted risks are not spread out enough"
        faults["the calibration slope"] = f"{how} (slope {_beside(slope.value, 1, 3)})."
    return faults


def _of_dissent(report: Assessment, evidence: Evidence) -> str:
    """Own up to any figure on the page that seems to say otherwise."""
    tests = [name for name, test in report.tests.items() if test.pvalue <= report.alpha]
    names = [*(f"the {TEST_NAMES[name]}" for name in tests), *_faults(report, evidence)]
    if not names:
        return ""
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return (
        f"Taken alone, {listed} would suggest misfit, but among several checks that can "
        "happen by chance."
    )


def _of_worst_group(report: Assessment, evidence: Evidence) -> str:
    if evidence.table is None or evidence.table[0].size < 2:
        return ""
    sizes, observed, expected = evidence.table
    with np.errstate(all="ignore"):
        worst = np.nanargmax((observed - expected) ** 2 / (expected * (1 - expected / sizes)))
    size, events, mean = (line[worst] for line in evidence.table)
    is_against = (events > mean) != (report.events > evidence.expected)
    aside = ", against that trend," * bool(is_against and "O/E" in _faults(report, evidence))
    subjects = f"{size:,.0f} subject{'s' * int(size != 1)}"
    subjects = f"a weight of {count_text(size)}" if report.design else subjects
    return (
        f"The worst group{aside} has {subjects} at a mean risk of "
        f"{_beside(100 * mean / size, 100, 3)}%, and {against(events, mean)}."
    )


def _of_discrimination(report: Assessment, auc: Estimate, is_apparent: bool) -> str:
    """Graded by the limits as they are printed, so that rounding cannot cross a grade's edge."""
    name = "apparent AUC" if is_apparent else "AUC"
    if report.auc_corrected:
        name, auc = "optimism-corrected AUC", report.auc_corrected
    value, low, high = (round(figure, 4) for figure in (auc.value, auc.low, auc.high))
    figures = f"({name} {value:.4f}, {100 * auc.confidence_level:g}% CI {low:.4f} to {high:.4f})"
    if high < 0.5 and not report.auc_corrected:
        return f"The scores run the wrong way {figures}; check which label is the event."
    if "auc_corrected" in report.omitted:
        return f"Discrimination is not graded, as it may be optimistic {figures}."
    least, grade, most = (_GRADES.index(auc_label(figure)) for figure in (low, value, high))
    if most - least > 1:
        return f"Discrimination is too uncertain to grade {figures}."
    if least == 0:
        return f"Discrimination may be no better than chance {figures}."
    other = f", but could be {_GRADES[least + most - grade]}" * (most > least)
    return f"Discrimination is {_GRADES[grade]}{other} {figures}."


def against(events: float, expected: float) -> str:
    noun = "event" if events == 1 else "events"
    return f"{count_text(events)} {noun} against {_beside(expected, events, 3)} expected"


def _beside(value: float, edge: float, digits: int = 2) -> str:
    """A figure with enough digits to lie on the same side of `edge` as the value does."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        digits = len(f"{abs(value):.0f}")
    while digits < 17 and np.sign(float(f"{value:.{digits}g}") - edge) != np.sign(value - edge):
        digits += 1
    return f"{value:,.{digits}g}"
