"""The Hosmer-Lemeshow test's public call and its result. `hl` has its rules."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fastgof._engine.stack import SmallStack
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats
from fastgof._measures.design_hl import merged_groups
from fastgof._measures.group_choice import PAUL_RANGE, tabulate_by
from fastgof._measures.hl import Hl
from fastgof._measures.origin import origin_words
from fastgof._measures.parametric_bootstrap import bootstrap_notes
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._model.adapters import maximum_likelihood
from fastgof._results import (
    Result,
    SamplingDesign,
    data_frame,
    df_text,
    pvalue_phrase,
    result,
    text_table,
    verdict,
)

_LAYOUT = {
    "up_to": ("p up to", ".4g"),
    "n": ("n", ",d"),
    "observed": ("events", ",d"),
    "expected": ("expected", ",.2f"),
    "observed_0": ("non-events", ",d"),
    "expected_0": ("expected ", ",.2f"),
}


@result
class HosmerLemeshow(Result):
    """The result of `hosmer_lemeshow`.

    Attributes
    ----------
    statistic, pvalue, log_pvalue : float
    df, df_denominator : int, float or None
        Under a sampling design the statistic is an F, and both are fractional.
    pvalue_chi2 : float
        The textbook p-value, whatever the method.
    method : str
        How `pvalue` was found.
    mc_se : float
        The Monte Carlo error of `pvalue`: 0 for chi-square, and NaN where `pvalue` is an upper
        bound because it lies below what simulation can resolve.
    sample, sample_reason : str
        "development" or "validation", and why.
    sizes, observed, expected, cuts : ndarray
        For each group: subjects, events, the sum of p, and the score at which it ends.
    labels : tuple of str or None
        The groups' names, in place of `cuts`, if they come from `by`.
    table : DataFrame
        Observed and expected counts of both outcomes.
    rule, note : str
    dropped : int
        Rows left out for missing values.
    design : SamplingDesign or None

    Examples
    --------
    >>> test = fg.hosmer_lemeshow([9, 22, 28, 41], [0.2, 0.4, 0.6, 0.8], trials=[50] * 4, groups=4)
    >>> test.df, test.observed
    (2, array([ 9, 22, 28, 41]))
    """

    statistic: float
    df: float
    pvalue: float
    pvalue_chi2: float
    log_pvalue: float
    method: str
    mc_se: float
    sample: str
    sample_reason: str
    rule: str
    sizes: NDArray[Any]
    observed: NDArray[Any]
    expected: Floats
    cuts: Floats
    labels: tuple[str, ...] | None
    dropped: int
    note: str
    df_denominator: float | None = None
    design: SamplingDesign | None = None
    _sd: Floats | None = None  # of each group's events, if not binomial

    @property
    def groups(self) -> int:
        """The number of groups that were formed."""
        return self.sizes.size

    @property
    def table(self) -> Any:
        return data_frame(self._columns(), index=self._names()).rename_axis("group")

    def _names(self) -> list[Any]:
        return list(self.labels or range(1, self.groups + 1))

    def _columns(self) -> dict[str, np.ndarray]:
        return ({} if self.labels else {"up_to": self.cuts}) | {
            "n": self.sizes,
            "observed": self.observed,
            "expected": self.expected,
            "observed_0": self.sizes - self.observed,
            "expected_0": self.sizes - self.expected,
        }

    def summary(self, alpha: float | None = 0.05) -> str:
        """The test in a few lines, without its table."""
        kind = "fixed " if self.rule == "fixed" else ""
        lines = [
            f"Hosmer-Lemeshow test, {self.groups:,} {kind}groups: "
            f"{'F' if self.design else 'C'} = {self.statistic:.3f}, "
            f"df = {df_text(self)}, {pvalue_phrase(self)}"
            + (f" ({verdict(self.pvalue, alpha)})" if alpha else ""),
            *method_lines(self),
        ]
        return "\n".join(lines)

    def table_cells(self) -> dict[str, list[str]]:
        """The table as columns of text."""
        cells = {"group": list(map(str, self._names()))}
        for key, column in self._columns().items():
            heading, spec = _LAYOUT[key]
            if self.design and key != "up_to":  # weighted totals, on any scale
                spec = ",.1f" if self.sizes.min() >= 10 else ".4g"
            cells[heading] = [format(value, spec) for value in column.tolist()]
        return cells

    def __str__(self) -> str:
        dropped = f"\nRows dropped for missing values: {self.dropped:,}." if self.dropped else ""
        design = f"\n{self.design}" if self.design else ""
        return f"{self.summary()}{design}{dropped}\n\n{text_table(self.table_cells(), most=20)}"


def method_lines(test: Any) -> list[str]:
    """What a test took its data to be, how it found its p-value, and any note."""
    lines = [f"{test.sample.capitalize()} data: {test.sample_reason}."]
    if test.method in ("simulate", "bootstrap"):
        how = "simulated" if test.method == "simulate" else "bootstrapped"
        error = f"{how} (error {test.mc_se:.1g})" if test.mc_se >= 0 else "a bound"
        lines.append(f"The p-value is {error}; chi-square gives {test.pvalue_chi2:.4g}.")
    return [*lines, test.note] if test.note else lines


def hosmer_lemeshow(
    y: Any,
    p: Any = None,
    *,
    groups: int | str = 10,
    rule: str = "r",
    by: Any = None,
    sample: str | None = None,
    method: str = "auto",
    n_resamples: int = 1999,
    rng: Any = None,
    **data: Unpack[DataOptions],
) -> HosmerLemeshow:
    """Test whether events occur as often as predicted, in groups of rising probability.

    Parameters
    ----------
    y, p : array-like
        Outcomes and predicted probabilities; or one fitted model.
    groups : int or "paul"
        How many groups to aim for; see `paul_groups`. Tied scores always stay in one group.
    rule : {"r", "sas", "stata", "fixed"}
        Group as R's ``hoslem.test``, SAS's ``LACKFIT`` or Stata's ``estat gof`` does, or cut at
        equal steps of probability.
    by : array-like, optional
        Group by this column instead: by its labels or, if it has more than `groups` distinct
        numbers, at their quantiles. Development data then lose one degree of freedom, not two.
    sample : {"development", "validation"}, optional
        Whether `p` was fitted to these outcomes, which costs two degrees of freedom. By default it
        is taken to be if it comes from a model, or matches the outcomes' level and slope as a fit
        would. Matching the level alone costs one.
    method : {"auto", "chi2", "simulate", "bootstrap"}
        "auto" uses chi-square if every expected count is at least 5, and otherwise simulates the
        table, since chi-square is then far too ready to reject. "bootstrap" takes a model: it
        redraws the outcomes from it, refits and regroups, `n_resamples` times.
    n_resamples : int
    rng : int or Generator, optional
        Seeds the simulation. By default one input always gives one answer.
    **data
        `trials`, `frequencies`, `sampling_weights`, `cluster`, `strata`, `fpc`, `event`, `missing`
        and `threads`, as in `fit`. Under a sampling design, weighted groups are joined until they
        are not sparse, and the statistic gets a Rao-Scott correction.

    Returns
    -------
    HosmerLemeshow

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> p = rng.uniform(0.1, 0.9, 1000)
    >>> test = fg.hosmer_lemeshow(rng.random(1000) < p, p)
    >>> test.sample, test.df, test.pvalue > 0.05
    ('validation', 10, True)
    """
    test = Hl(
        groups=groups, rule=rule, sample=sample, method=method, n_resamples=n_resamples, rng=rng
    )
    scored, labels, notes = as_scored(y, p, designs=by is None, **data), None, []
    if scored.stack.sampling:
        return _design_based(scored, test)
    stack, rows = scored.stack, scored.rows
    if method == "bootstrap":
        scored = refittable(scored, sample, by)
        stack = scored.stack
    if by is None:
        if groups == "paul" or isinstance(stack, SmallStack):
            rows.check_probabilities()
        table = test.groups_of(stack)
    else:
        table, _, labels = tabulate_by(scored, by, test.groups)
    if rows.is_scanned:  # a large sample is, only if it has a score that calls for that
        rows.check_probabilities()
    with np.errstate(all="ignore"):
        sums = test.sums(stack) if by is None else test.sums_of_table(stack, table, by_risk=False)
        figures = test.alone(sums)
    sizes, observed, expected, cuts = table.only()
    origin, reason = origin_words(stack, sample, sums.fitted[0])
    found = figures.only(origin=origin, plural="s" * (len(sizes) > 1)).figures
    if groups == "paul" and not PAUL_RANGE[0] <= found["n"] <= PAUL_RANGE[1]:
        notes.append(
            f"Paul's rule is meant for n from 1,000 to 25,000, and n is {found['n']:,.0f}."
        )
    if groups == "paul":
        notes.append("So many groups can miss risks that are too high, as events then vary less.")
    if by is not None and origin == "development":
        notes.append(
            "If the model uses that column, this is conservative: see generalized_hl_test."
        )
    if found["formed"] < found["wanted"]:
        notes.append(
            f"Only {found['formed']:,.0f} of {found['wanted']:,} groups have any subjects."
        )
    if method == "bootstrap":
        notes += bootstrap_notes(sums.drawn, test.n_resamples)
    return HosmerLemeshow(
        statistic=found["statistic"],
        df=int(found["df"]),
        pvalue=found["pvalue"],
        pvalue_chi2=found["pvalue_asymptotic"],
        log_pvalue=found["log_pvalue"],
        method=method if method != "auto" else "simulate" if found["is_drawn"] else "chi2",
        mc_se=sums.drawn.mc_se.item(),
        sample=origin,
        sample_reason=reason,
        rule=rule,
        sizes=sizes.astype(np.int64),
        observed=observed.astype(np.int64),
        expected=expected,
        cuts=cuts,
        labels=labels,
        dropped=rows.outcomes.dropped,
        note=" ".join([*notes, rows.impossible_note() if rows.is_scanned else ""]).strip(),
    )


def _design_based(scored: Scored, test: Hl) -> HosmerLemeshow:
    stack, rows, grouping = scored.stack, scored.rows, test.design_grouping()
    if isinstance(stack, SmallStack):
        rows.check_probabilities()
    stack.groups(*grouping)  # which scans a large sample only if a score calls for that
    if rows.is_scanned:
        rows.check_probabilities()
    with np.errstate(all="ignore"):
        sums = test.design_sums(stack)
    origin, reason = origin_words(stack, test.sample, sums.fitted[0])
    formed = int(sums.formed[0])
    finding = test.design_finish(sums).only(origin=origin, plural="s" * (formed > 1))
    sizes, observed, expected, cuts = merged_groups(stack, *grouping).lines[:, 0, :formed]
    notes = [finding.note, rows.impossible_note() if rows.is_scanned else ""]
    if formed < grouping[0]:
        notes.append(f"Ties or sparse counts leave {formed} of {grouping[0]} groups.")
    shown = "statistic", "df", "df_denominator", "pvalue", "log_pvalue"
    return HosmerLemeshow(
        **{key: finding.figures[key] for key in shown},
        pvalue_chi2=np.nan,
        method="design",
        mc_se=0.0,
        sample=origin,
        sample_reason=reason,
        rule="fixed" if test.rule == "fixed" else "stata",
        sizes=sizes,
        observed=observed,
        expected=expected,
        cuts=cuts,
        labels=None,
        dropped=rows.outcomes.dropped,
        note=" ".join(filter(None, notes)),
        design=scored.design,
        _sd=sums.sd[0, :formed],
    )


def refittable(scored: Scored, sample: str | None, by: Any) -> Scored:
    bootstrap = Option("method", "bootstrap")
    if by is not None:
        raise InputError(
            bootstrap, " regroups by probability, so it does not go with ", Option("by")
        )
    if scored.model is None or scored.origin(sample)[0] != "development":
        raise InputError(
            bootstrap,
            " refits a model to its own data, so pass the fitted model; for bare probabilities or "
            "validation data use ",
            Option("method", "simulate"),
            code="needs_a_model",
        )
    return as_scored(
        maximum_likelihood(scored.model, "the bootstrap"), None, threads=scored.rows.threads
    )
