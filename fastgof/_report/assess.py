"""`assess`: choosing the measures that apply, by the usual rules, and running them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fastgof._errors import InputError, Option
from fastgof._measures.auc_interval import auc_interval
from fastgof._measures.calibration import calibration
from fastgof._measures.counts import OeTest
from fastgof._measures.group_choice import PAUL_RANGE, check_groups, paul_groups
from fastgof._measures.hosmer_lemeshow import hosmer_lemeshow, refittable
from fastgof._measures.large_sample import from_plain_test
from fastgof._measures.measure import Finding
from fastgof._measures.nested_tests import likelihood_ratio_test
from fastgof._measures.optimism import corrected_auc, could_show
from fastgof._measures.origin import fitted_terms
from fastgof._measures.pattern_sums import pattern_sums, patterns_of, surely_sparse
from fastgof._measures.pattern_tests import SATURATED, Pearson, deviance_test, pattern_result
from fastgof._measures.recalibration import Unreliability
from fastgof._measures.roc import thin_roc
from fastgof._measures.scored import DataOptions, Scored, as_scored, check_options
from fastgof._measures.verdict import Verdict
from fastgof._model.adapters import as_model, is_statsmodels
from fastgof._model.external import score_table
from fastgof._model.fitted import LogisticFit
from fastgof._report.assessment import Assessment
from fastgof._report.conclusion import Evidence, conclude
from fastgof._results import Estimate, HypothesisTest, as_count

FEW_PATTERNS = 6
_NOT_DESIGN_BASED = "they assume independent subjects of equal weight"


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
    outcome: Any = None,
    offset: Any = None,
    alpha: float = 0.05,
    tolerance: float = 0.05,
    groups: int | str = 10,
    rule: str = "r",
    sample: str | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> Assessment:
    """Does this model fit? Every measure that applies, why the others don't, and a conclusion.

    The verdict rests on Pearson's test where it is valid, and otherwise on Hosmer-Lemeshow's. On
    validation data a test of the calibration line joins it. Paul's groups and the large-sample test
    are shown at the sizes that they are meant for, but decide nothing.

    Parameters
    ----------
    y, p : array-like
        Outcomes and predicted probabilities; or one fitted model, whose AUC is corrected for
        optimism where that could show; or a model and a table of new data, to validate it on.
    outcome, offset : str or array-like, optional
        Of the new data, unless they are in the columns that the fit had. The same goes for
        `trials`, `frequencies` and `event`.
    alpha : float
        The level of the verdict.
    tolerance : float
        The typical error in the odds, as a share, under which a misfit is only slight.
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
    options = {"groups": groups, "rule": rule, "sample": sample, "method": method}
    levels = {"alpha": alpha, "tolerance": tolerance, "confidence_level": confidence_level}
    check_groups(groups, least=3)
    Verdict.with_any_of(options | levels)  # to check them before any work
    scored, is_external = _read(y, p, outcome, offset, data)
    if is_external:
        options["sample"] = sample = sample or "validation"
    measure = Verdict.with_any_of(options | levels)
    scored.rows.check_probabilities()
    if method == "bootstrap":
        scored = refittable(scored, sample, None)
    scored.sort()
    verdict, findings, model = scored.find(measure), _Findings(), scored.model
    findings.measure("auc", lambda: auc_interval(scored, confidence_level=confidence_level))
    findings.measure(
        "calibration", lambda: calibration(scored, sample=sample, confidence_level=confidence_level)
    )
    _test_fit(findings, scored, verdict, options, confidence_level)
    design = scored.design
    if model is not None:
        unless = "the model was fitted without this design" * bool(design and not model.design)
        findings.measure("likelihood_ratio", lambda: likelihood_ratio_test(model), unless)
    if design:
        findings.omitted["aic"] = _NOT_DESIGN_BASED
    elif model is not None and not model.penalty:
        findings.found |= {"aic": model.aic, "bic": model.bic}
    else:
        findings.omitted["aic"] = "they need a model fitted to these rows by maximum likelihood"
    figures, auc = verdict.figures, findings.found.get("auc")
    (n, events), (origin, reason) = scored.rows.totals(), scored.origin(sample)
    evidence = _evidence(scored, verdict, findings.found, sample)
    if is_external and origin == "validation":
        reason = "the model was fitted to other data"
    if model and auc and evidence.fitted and could_show(model, scored, auc.value):
        findings.measure("auc_corrected", lambda: corrected_auc(model, scored, auc))
    size = {key.removeprefix("misfit_"): figures[key] for key in ("misfit_low", "misfit_high")}
    misfit = Estimate(
        value=figures["misfit"], se=math.nan, confidence_level=confidence_level, **size
    )
    report = Assessment(
        verdict=figures["verdict"],
        pvalue=figures["pvalue"],
        misfit=misfit if evidence.tests else None,
        conclusion="",
        lead=next(iter(evidence.tests), None),
        alpha=alpha,
        n=as_count(n),
        events=as_count(events),
        design=design,
        dropped=scored.rows.outcomes.dropped,
        sample=origin,
        sample_reason=reason,
        model=model,
        omitted=findings.omitted,
        options=options | levels,
        _about={"score": _name_of(p), "outcome": _name_of(y)},
        _roc=thin_roc(scored, auc.value) if auc else None,
        **findings.found,
    )
    return replace(report, conclusion=conclude(report, evidence))


def _read(y: Any, p: Any, outcome: Any, offset: Any, data: DataOptions) -> tuple[Scored, bool]:
    """The sample, and whether it is new data for a model."""
    if p is None or not (isinstance(y, LogisticFit) or is_statsmodels(y)):
        if outcome is not None or offset is not None:
            name = "offset" if outcome is None else "outcome"
            raise InputError(Option(name), " goes with new data: assess(model, new_data)")
        return as_scored(y, p, designs=True, **data), False
    check_options(data)
    model = as_model(y, threads=data.get("threads"))
    y, p, options = score_table(model, p, outcome, offset, data)
    scored = as_scored(y, p, designs=True, **options)
    if np.allclose(scored.rows.totals(), (model.n, model.events), rtol=1e-12, atol=0):
        own = as_scored(model, None, designs=True, threads=data.get("threads"))
        if np.allclose(scored.stack.totals(), own.stack.totals(), rtol=1e-10, atol=0):
            own = own if model.design or not scored.design else scored
            return own, False  # the rows that it was fitted to are no validation
    return scored, True


def _name_of(column: Any) -> str | None:
    """A series' name. A frame may have a whole column called that."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _test_fit(
    findings: _Findings, scored: Scored, verdict: Finding, options: dict[str, Any], level: float
) -> None:
    """Run the tests that the verdict rests on, and the others that apply."""
    stack, (n, events), sample = scored.stack, scored.rows.totals(), options["sample"]
    table_test, line_test = verdict.figures["table_test"], verdict.figures["line_test"]
    no_patterns = no_groups = ""
    if stack.sampling:
        no_patterns = _NOT_DESIGN_BASED
        no_groups = "a saturated model fits its data exactly" * (verdict.reason is SATURATED)
    elif surely_sparse(stack).item():
        no_patterns = "the patterns are too sparse for chi-square"
    elif verdict.reason is SATURATED:
        no_patterns = no_groups = "a saturated model fits every covariate pattern exactly"
    elif (patterns := int(pattern_sums(stack).patterns.item())) == 1:
        no_patterns = no_groups = "every subject has the same predicted risk"
    elif patterns <= FEW_PATTERNS and table_test in ("pearson", None):
        no_groups = f"it needs more than {FEW_PATTERNS} covariate patterns, not {patterns}"
    pearson = Pearson(sample=sample)
    findings.measure("pearson", lambda: pattern_result("Pearson", pearson, scored), no_patterns)
    findings.measure("deviance", lambda: deviance_test(scored, sample=sample), no_patterns)
    if table_test == "fixed":
        options = options | {"rule": "fixed"}
    findings.measure("hosmer_lemeshow", lambda: hosmer_lemeshow(scored, **options), no_groups)
    if line_test == "unreliability":
        found = scored.find(Unreliability(sample=sample)).test_fields()
        findings.found[line_test] = HypothesisTest(name="Calibration-line test", **found)
    elif line_test == "binomial":
        found = scored.find(OeTest()).test_fields()
        findings.found[line_test] = HypothesisTest(
            name="Exact binomial test", _symbol="O/E", **found
        )
    if stack.sampling:
        return
    plain, paul = findings.found.get("hosmer_lemeshow"), paul_groups(int(n), int(events))
    if plain is not None and n > PAUL_RANGE[1]:
        findings.measure("large_sample", lambda: from_plain_test(plain, None, "one-sided", level))
    elif plain is not None and n >= PAUL_RANGE[0] and options["groups"] not in ("paul", paul):
        regrouped: dict[str, Any] = options | {"groups": "paul"}
        findings.measure("hosmer_lemeshow_paul", lambda: hosmer_lemeshow(scored, **regrouped))


def _evidence(
    scored: Scored, verdict: Finding, found: dict[str, Any], sample: str | None
) -> Evidence:
    stack, table = scored.stack, None
    tests = [verdict.figures["table_test"], verdict.figures["line_test"]]
    if tests[0] == "pearson":
        patterns = patterns_of(stack)
        events, trials = patterns.problem.counts
        table = trials, events, trials * patterns.probabilities()
    elif tests[0]:
        tests[0], plain = "hosmer_lemeshow", found["hosmer_lemeshow"]
        table = plain.sizes, plain.observed, plain.expected
    return Evidence(
        tests=tuple(filter(None, tests)),
        log_pvalue=verdict.figures["log_pvalue"],
        fitted=int(fitted_terms(stack, sample)[0]),
        expected=stack.totals().expected.item(),
        table=table,
        is_saturated=verdict.reason is SATURATED,
        impossible=scored.rows.impossible_note(),
    )
