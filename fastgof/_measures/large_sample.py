"""Hosmer-Lemeshow where the sample is so large that the plain test rejects any real model."""

import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy.special import chdtri, chndtr, chndtrinc, ndtri

from fastgof._data.options import check_choice, check_share
from fastgof._engine.stack import Stack
from fastgof._measures.group_choice import Grouped
from fastgof._measures.hl import Hl, HlSums
from fastgof._measures.hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow
from fastgof._measures.measure import Columns, Figures, Measure, tested
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._measures.tails import noncentral_tail
from fastgof._results import Estimate, HypothesisTest, result

INTERVALS = ("one-sided", "central", "symmetric")
_BLIND = "Epsilon shrinks with the event rate, so this test can miss large errors in rare events."


@result
class LargeSampleTest(HypothesisTest):
    """The result of `large_sample_test`: a `HypothesisTest`, with these as well.

    Attributes
    ----------
    epsilon : Estimate
        The size of the misfit, which does not grow with n. It has no standard error.
    epsilon0 : float
        The largest misfit that counts as acceptable.
    mc_se : float
        As in `HosmerLemeshow` where the p-value is the plain test's, and otherwise 0.
    sample : str

    Examples
    --------
    >>> test = fg.large_sample_test([1010, 5000, 8980], [0.1, 0.5, 0.9], trials=[10_000] * 3,
    ...                             rule="stata")
    >>> test.epsilon.value < test.epsilon0
    True
    """

    epsilon: Estimate
    epsilon0: float
    mc_se: float
    sample: str

    def summary(self, alpha: float | None = 0.05) -> str:
        first, *rest = super().summary(alpha).split("\n")
        size = f"Epsilon = {self.epsilon}; the test allows {self.epsilon0:.4g}."
        return "\n".join([first, size, _BLIND, *rest])


def large_sample_test(
    y: Any,
    p: Any = None,
    *,
    groups: int = 10,
    rule: str = "r",
    sample: str | None = None,
    epsilon0: float | None = None,
    interval: str = "one-sided",
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> LargeSampleTest:
    """Nattino, Pennell and Lemeshow's test of whether the misfit is more than acceptable.

    One `epsilon0` passes large errors in rare events, and fails trifling ones in common events.
    `assess` has a measure that means the same at any rate.

    Parameters
    ----------
    y, p, groups, rule, sample, **data
        As in `hosmer_lemeshow`.
    epsilon0 : float, optional
        The acceptable misfit. By default, one that the plain test would just detect, on average,
        in a million subjects. With 0 this is the plain test.
    interval : {"one-sided", "central", "symmetric"}
        The kind of interval for `epsilon`.
    confidence_level : float

    Returns
    -------
    LargeSampleTest

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> p = rng.uniform(0.1, 0.9, 200_000)
    >>> fg.large_sample_test(rng.random(p.size) < p + 0.02, p).pvalue < 0.001
    True
    """
    check_choice("interval", interval, INTERVALS)
    check_share("confidence_level", confidence_level)
    test = LargeSample(groups=groups, rule=rule, sample=sample, epsilon0=epsilon0)
    plain = hosmer_lemeshow(as_scored(y, p, **data), groups=groups, rule=rule, sample=sample)
    return from_plain_test(plain, test, interval, confidence_level)


def acceptable_misfit(df: Any) -> Any:
    """The epsilon that a chi-square test would just detect, on average, in a million subjects."""
    distinct, which = np.unique(df, return_inverse=True) if np.size(df) > 1 else (df, ...)
    return np.sqrt((chdtri(distinct, 0.05) - distinct) / 1e6)[which]


@dataclass(frozen=True, kw_only=True)
class LargeSample(Grouped):
    label = "large-sample test"
    shown = (*Measure.shown, "epsilon")
    sample: str | None = None
    epsilon0: float | None = None

    def __post_init__(self) -> None:
        if self.epsilon0 is not None and not 0 <= self.epsilon0 <= 1:
            raise ValueError(f"epsilon0 must be from 0 to 1, not {self.epsilon0!r}")
        _ = self.plain

    @property
    def plain(self) -> Hl:
        return Hl(groups=self.groups, rule=self.rule, sample=self.sample)

    def sums(self, stack: Stack) -> HlSums:
        return self.plain.sums(stack)

    def finish(self, sums: HlSums) -> Figures:
        return Figures(self.beyond(self.plain.finish(sums).columns), Hl.reasons(sums))

    def beyond(self, plain: Columns) -> Columns:
        """The test's columns, from those of the plain test."""
        statistic, df, n = plain["statistic"], plain["df"], plain["n"]
        allowed = acceptable_misfit(df) if self.epsilon0 is None else np.full(n.size, self.epsilon0)
        columns = tested(statistic, df, noncentral_tail(statistic, df, n * allowed**2))
        # Allowing some misfit cannot make the data more surprising than allowing none.
        is_plain = (plain["is_drawn"] > 0) & (plain["pvalue"] > columns["pvalue"])
        for key in ("pvalue", "log_pvalue"):
            columns[key] = np.where(is_plain, plain[key], columns[key])
        epsilon = np.sqrt(np.maximum(statistic - df, 0) / n)
        return columns | {"epsilon": epsilon, "epsilon0": allowed, "is_plain": is_plain}


def from_plain_test(
    plain: HosmerLemeshow,
    test: LargeSample | None = None,
    interval: str = "one-sided",
    level: float = 0.95,
) -> LargeSampleTest:
    n = int(plain.sizes.sum())
    given = {key: getattr(plain, key) for key in ("statistic", "df", "pvalue", "log_pvalue")}
    given |= {"n": n, "is_drawn": plain.method != "chi2"}
    with np.errstate(all="ignore"):
        columns = (test or LargeSample()).beyond(
            {k: np.array([v], float) for k, v in given.items()}
        )
    found = Figures(columns).only()
    limits = _noncentrality_limits(plain.statistic, plain.df, interval, level)
    value, low, high = found.figures["epsilon"], *(math.sqrt(limit / n) for limit in limits)
    sparse = "The groups are sparse, so the p-value is the plain test's. "
    return LargeSampleTest(
        name="Large-sample Hosmer-Lemeshow test",
        epsilon=Estimate(value=value, se=math.nan, low=low, high=high, confidence_level=level),
        epsilon0=found.figures["epsilon0"],
        mc_se=plain.mc_se if found.figures["is_plain"] else 0.0,
        sample=plain.sample,
        _symbol="C",
        **found.test_fields() | {"note": (sparse * found.figures["is_plain"] + plain.note).strip()},
    )


def _noncentrality_limits(
    statistic: float, df: float, interval: str, level: float
) -> tuple[float, float]:
    root = math.sqrt(statistic)

    def where_cdf_is(share: float) -> float:
        if statistic > 1e7:  # the square root is normal by now, and the series are slow
            return max(0.0, math.sqrt(statistic - df + 1) - float(ndtri(share))) ** 2
        return float(chndtrinc(statistic, df, share)) if chndtr(statistic, df, 0) > share else 0.0

    if interval == "one-sided":
        return where_cdf_is(level), math.inf
    if interval == "central" or statistic > 1e7:
        return where_cdf_is((1 + level) / 2), where_cdf_is((1 - level) / 2)
    from scipy.optimize import brentq

    def excess(centre: float) -> float:
        """The chance of a root nearer to `centre` than the observed one, less the level."""
        near, far = sorted((root, max(0.0, 2 * centre - root)))
        return float(chndtr(far**2, df, centre**2) - chndtr(near**2, df, centre**2)) - level

    low = brentq(excess, 0, root) if excess(0) > 0 else 0.0
    return low**2, brentq(excess, root, root + 10 + df) ** 2
