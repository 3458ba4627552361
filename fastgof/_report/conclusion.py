"""An assessment's findings in plain words."""

import math
from typing import Any

import numpy as np

from fastgof._measures.auc import auc_label
from fastgof._measures.group_choice import PAUL_RANGE
from fastgof._measures.large_sample import acceptable_misfit
from fastgof._measures.tails import noncentral_tail
from fastgof._report.assessment import TEST_NAMES
from fastgof._results import Estimate, pvalue_phrase

_PRECEDENCE = ("large_sample", "pearson", "hosmer_lemeshow_paul", "hosmer_lemeshow")


def conclude(
    found: dict[str, Any], totals: tuple[float, float], origin: str, saturated: bool, alpha: float
) -> tuple[str | None, str]:
    """The leading test and the conclusion. One test decides, not the smallest of several p."""
    lead = next((name for name in _PRECEDENCE if name in found), None)
    if lead == "large_sample" and found[lead].pvalue > alpha and (pearson := found.get("pearson")):
        # Misfit among patterns can cancel out in groups of risk. Hold it to the same tolerance.
        statistic, df = np.array([[pearson.statistic], [pearson.df]], float)
        with np.errstate(all="ignore"):
            beyond = noncentral_tail(statistic, df, totals[0] * acceptable_misfit(df) ** 2)[0]
        if beyond[0] <= alpha:
            lead = "pearson"
    if lead is not None:
        sentences = _of_fit(found, lead, alpha)
    elif saturated:
        sentences = ["The model is saturated, so its fit cannot be tested."]
    else:
        sentences = ["No test of fit applies to these data."]
    if totals[0] > PAUL_RANGE[1] and lead is not None:
        sentences += _of_size(found, lead, *totals)
    if origin == "validation" and "calibration" in found:
        sentences += _of_calibration(found["calibration"])
    sentences.append(found["impossible"])
    if "auc" in found:
        sentences.append(_of_discrimination(found["auc"]))
    return lead, " ".join(filter(None, sentences))


def _of_fit(found: dict[str, Any], lead: str, alpha: float) -> list[str]:
    def cite(name: str) -> str:
        return f"{TEST_NAMES[name]}, {pvalue_phrase(found[name])}"

    level = f"at the {100 * alpha:g}% level"
    if found[lead].pvalue <= alpha:
        return [f"There is evidence of poor fit {level} ({cite(lead)})."]
    sentences = [f"There is no evidence of poor fit {level} ({cite(lead)})."]
    plain = found.get("hosmer_lemeshow")
    if plain is None or plain.pvalue > alpha:
        return sentences
    if lead == "large_sample":
        return [*sentences, "The plain test detects some misfit, which may be too small to matter."]
    both = f"{cite(lead)}; but {cite('hosmer_lemeshow')}"
    return [f"The evidence of poor fit is mixed {level} ({both})."]


def _of_size(found: dict[str, Any], lead: str, n: float, events: float) -> list[str]:
    """In a large sample, how big the misfit is matters more than whether there is any."""
    if lead == "pearson":
        excess = max(0.0, found[lead].statistic - found[lead].df) / n
        points = 100 * math.sqrt(excess * events / n * (1 - events / n))
        return [
            f"Beyond chance, event rates in the covariate patterns miss the predictions by roughly "
            f"{points:.2g} percentage points."
        ]
    if "calibration" not in found:
        return []
    mean, most = 100 * found["calibration"].ici, 100 * found["calibration"].e90
    return [
        f"The calibration curve lies {mean:.2g} percentage points from the predictions on average, "
        f"and within {most:.2g} for nine subjects in ten."
    ]


def _of_calibration(measures: Any) -> list[str]:
    sentences = []
    ratio, slope = measures.oe_ratio, measures.slope
    if ratio.low > 1 or ratio.high < 1:
        way = "low" if ratio.value > 1 else "high"
        sentences.append(f"Predicted risks are too {way} overall (O/E {ratio.value:.4g}).")
    if slope.low > 1 or 0 <= slope.high < 1:
        way = "modest" if slope.value > 1 else "extreme"
        sentences.append(f"Predicted risks are too {way} (slope {slope.value:.4g}).")
    return sentences


def _of_discrimination(auc: Estimate) -> str:
    if auc.high < 0.5:
        return (
            f"The scores run the wrong way (AUC {auc.value:.3f}); check which label is the event."
        )
    word = auc_label(auc.value)
    return (
        f"Discrimination is {word.replace('none', 'no better than chance')} (AUC {auc.value:.3f})."
    )
