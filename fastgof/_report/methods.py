"""What a report says of its methods."""

from collections.abc import Container, Mapping
from typing import Any

_READING = (
    "A large p-value is an absence of evidence, not proof of fit. Misfit is the typical error in "
    "the odds, beyond chance. Where there is evidence of it, it is slight if its whole interval is "
    "under the tolerance, and otherwise the fit is poor."
)
_VERDICT = (
    "The verdict rests on one p-value: Pearson's test where it is valid, and otherwise "
    "Hosmer-Lemeshow's; on validation data, combined by Simes' rule with a test of the calibration "
    f"line. One risk for all subjects gets the exact binomial test. {_READING}"
)
_HL = (
    "The Hosmer-Lemeshow test compares observed with expected events in groups of rising risk, "
    "keeping tied risks together. It has a degree of freedom for each group, less one each for a "
    "level and a slope fitted to these outcomes. Where an expected count is under 5, its p-value "
    "is by default simulated."
)
_OE = "O/E is observed over expected events, ideally 1, with an exact binomial interval."
_AUC = (
    "The AUC is the chance that an event has a higher score than a non-event, ties counting a "
    "half. Its interval uses DeLong's variance on the log-odds scale."
)
_SLOPE = (
    "The calibration slope comes from a logistic fit to the predicted log-odds. Under 1, the risks "
    "are too spread out; over 1, not spread out enough."
)
_ICI = "ICI is the mean distance from the predicted risk to a lowess curve of span 2/3."
_INDEPENDENT = (
    "Rows were taken as independent subjects of equal weight. If they were sampled unequally, or "
    "share patients, sites or strata, say so with sampling_weights, cluster or strata: p-values "
    "and intervals are not valid otherwise."
)
_DESIGN_BASED = [
    "Every p-value and interval is design-based: its variance comes from totals of influence "
    "values by cluster within strata, with t or F distributions. A model's coefficients use the "
    "jackknife. Counts are totals of the weights.",
    "The verdict rests on one p-value: the Hosmer-Lemeshow statistic of weighted groups, joined "
    "where sparse, with a Rao-Scott correction of fastgof's own construction; on validation data, "
    f"combined by Simes' rule with a like test of the calibration line. {_READING}",
]
_BY_COLUMN = {
    "oe_ratio": _OE,
    "auc": _AUC,
    "slope": _SLOPE,
    "ici": _ICI,
    "ks": "KS is the widest gap between the scores' distributions among events and non-events.",
    "average_precision": "Average precision is the area under the precision-recall steps.",
    "jeffreys_pvalue": "Jeffreys' test is one-sided, against a mean risk that is too low.",
}
_ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "bh": "Benjamini and Hochberg's false discovery rate",
}


def assessment_methods(has_design: bool) -> list[str]:
    distances = f"{_ICI} E50, E90 and Emax are its median, 90th percentile and maximum."
    if has_design:
        return [*_DESIGN_BASED, f"{_SLOPE} {distances}"]
    asides = (
        "Paul's groups and Nattino, Pennell and Lemeshow's large-sample test are shown at the "
        "sizes that they are meant for, but decide nothing."
    )
    return [_VERDICT, _HL, f"{_OE} {_AUC} {_SLOPE}", f"{distances} {asides}", _INDEPENDENT]


def batch_methods(columns: Container[str], options: Mapping[str, Any]) -> list[str]:
    paragraphs = [_VERDICT] * ("verdict" in columns)
    paragraphs += [_HL] * ("verdict" in columns or "hl_pvalue" in columns)
    measures = [text for name, text in _BY_COLUMN.items() if name in columns]
    if "design_df" in columns:
        measures = [text for text in measures if text not in (_OE, _AUC)]
        paragraphs = [*_DESIGN_BASED[: 1 + bool(paragraphs)], " ".join(measures)]
    else:
        paragraphs += [" ".join(measures), _INDEPENDENT]
    if options.get("formula"):
        paragraphs.append(
            "Each model is judged on the rows that it was fitted to, so its AUC is apparent, and "
            "fitting draws its O/E and slope to 1."
        )
    if method := _ADJUSTMENTS.get(options.get("adjust", "")):
        paragraphs.append(
            f"P-values are adjusted by {method} across the segments of each score, and the "
            "adjusted p-value decides the verdict. Intervals are not adjusted."
            + " Each level of totals is measured on its own rows, and adjusted apart."
            * bool(options.get("totals"))
        )
    return [paragraph for paragraph in paragraphs if paragraph]
