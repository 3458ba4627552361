"""`assess`: choosing the measures that apply, by the usual rules, and running them."""

import math
from collections.abc import Callable
from typing import Any, Unpack

from fastgof._data.options import check_share
from fastgof._errors import InputError, Option
from fastgof._measures.auc_interval import auc_interval
from fastgof._measures.calibration import calibration
from fastgof._measures.group_choice import PAUL_RANGE, check_groups, paul_groups
from fastgof._measures.hl import Hl
from fastgof._measures.hosmer_lemeshow import hosmer_lemeshow
from fastgof._measures.large_sample import from_plain_test
from fastgof._measures.nested_tests import likelihood_ratio_test
from fastgof._measures.pattern_tests import deviance_test, patterns_of, pearson_test
from fastgof._measures.roc import thin_roc
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._report.assessment import Assessment
from fastgof._report.conclusion import conclude

FEW_PATTERNS = 6
_SUBJECTS_PER_PATTERN = 4  # with fewer, patterns are surely sparse and need not be counted


class _Findings:
    """What was measured, and why the rest was not. One measure's failure loses no other."""

    def __init__(self) -> None:
        self.found: dict[str, Any] = {}
        self.omitted: dict[str, str] = {}

    def measure(self, name: str, compute: Callable[[], Any], unless: str = "") -> None:
        if not unless:
            try:
                outcome = compute()
            except ValueError as error:
                unless = str(error)
            else:
                if not math.isnan(getattr(outcome, "pvalue", 0)):
                    self.found[name] = outcome
                    self.omitted.pop(name, None)
                    return
                unless = outcome._why
        self.omitted[name] = (unless[0].lower() + unless[1:]).rstrip(".")


def assess(
    y: Any,
    p: Any = None,
    *,
    alpha: float = 0.05,
    groups: int | str = 10,
    rule: str = "r",
    sample: str | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> Assessment:
    """Does this model fit? Every measure that applies, why the others don't, and a conclusion.

    Pearson's and the deviance test are used where covariate patterns are few and well filled, and
    Hosmer-Lemeshow where there are more than six. Paul's groups are added for 1000 to 25,000
    subjects. Above that, the large-sample test and the size of the errors lead.

    Parameters
    ----------
    y, p : array-like
        Outcomes and predicted probabilities; or one fitted model.
    alpha : float
        The level of the conclusion.
    groups, rule, sample, method, **data
        As in `hosmer_lemeshow`.
    confidence_level : float

    Returns
    -------
    Assessment

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> x = rng.normal(size=800)
    >>> fg.assess(fg.fit(rng.logistic(size=800) < x + x**2, x)).conclusion
    'There is evidence of poor fit at the 5% level (Hosmer-Lemeshow test, p = ...'
    """
    check_share("alpha", alpha)
    check_share("confidence_level", confidence_level)
    Hl(groups=check_groups(groups, least=3), rule=rule, sample=sample, method=method)
    scored = as_scored(y, p, **data)
    scored.rows.check_probabilities()
    if method == "bootstrap" and scored.model is None:
        raise InputError(
            Option("method", "bootstrap"), " refits a model, so it needs one in place of (y, p)"
        )
    origin, reason = scored.origin(sample)
    options = {"groups": groups, "rule": rule, "sample": sample, "method": method}
    findings, model = _Findings(), scored.model
    saturated = _test_fit(findings, scored, options, confidence_level)
    findings.measure("auc", lambda: auc_interval(scored, confidence_level=confidence_level))
    findings.measure(
        "calibration", lambda: calibration(scored, sample=sample, confidence_level=confidence_level)
    )
    if model is not None:
        findings.measure("likelihood_ratio", lambda: likelihood_ratio_test(model))
    if model is not None and not model.penalty:
        findings.found |= {"aic": model.aic, "bic": model.bic}
    else:
        findings.omitted["aic"] = "they need a model fitted by maximum likelihood"
    evidence = findings.found | {"impossible": scored.rows.impossible_note()}
    n, events = scored.rows.totals()
    lead, conclusion = conclude(evidence, (n, events), origin, saturated, alpha)
    auc = findings.found.get("auc")
    return Assessment(
        conclusion=conclusion,
        lead=lead,
        alpha=alpha,
        n=int(n),
        events=int(events),
        dropped=scored.rows.outcomes.dropped,
        sample=origin,
        sample_reason=reason,
        model=model,
        omitted=findings.omitted,
        options=options | {"alpha": alpha, "confidence_level": confidence_level},
        _roc=thin_roc(scored, auc.value) if auc else None,
        **findings.found,
    )


def _test_fit(findings: _Findings, scored: Scored, options: dict[str, Any], level: float) -> bool:
    """Run the tests of fit that apply. Returns whether the model is saturated."""
    model, (n, events), scores = scored.model, scored.rows.totals(), scored.blocks.scores
    patterns = scores.size
    sparse = patterns > max(n / _SUBJECTS_PER_PATTERN, 100)
    if not sparse:
        patterns = patterns_of(scored.stack).problem.rows
    developed = scored.origin(options["sample"])[0] == "development"
    saturated = model is not None and developed and patterns == model.rank
    no_patterns = "the patterns are too sparse for chi-square" if sparse else ""
    no_groups = ""
    if patterns <= FEW_PATTERNS:
        no_groups = f"it needs more than {FEW_PATTERNS} covariate patterns, not {patterns}"
    if saturated:
        no_patterns = no_groups = "a saturated model fits every covariate pattern exactly"

    sample = options["sample"]
    findings.measure("pearson", lambda: pearson_test(scored, sample=sample), no_patterns)
    findings.measure("deviance", lambda: deviance_test(scored, sample=sample), no_patterns)
    findings.measure("hosmer_lemeshow", lambda: hosmer_lemeshow(scored, **options), no_groups)
    if not no_groups and "hosmer_lemeshow" not in findings.found:
        # One score can fill all the quantiles, while the others still spread over fixed steps.
        options = options | {"rule": "fixed"}
        findings.measure("hosmer_lemeshow", lambda: hosmer_lemeshow(scored, **options))
    plain, paul = findings.found.get("hosmer_lemeshow"), paul_groups(int(n), int(events))
    if plain is not None and n > PAUL_RANGE[1]:
        findings.measure("large_sample", lambda: from_plain_test(plain, None, "one-sided", level))
    elif plain is not None and n >= PAUL_RANGE[0] and options["groups"] not in ("paul", paul):
        regrouped: dict[str, Any] = options | {"groups": "paul"}
        findings.measure("hosmer_lemeshow_paul", lambda: hosmer_lemeshow(scored, **regrouped))
    return saturated
