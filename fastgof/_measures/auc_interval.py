"""Confidence intervals for the AUC."""

import math
from typing import Any, Unpack

import numpy as np
from scipy.special import expit, logit, ndtr, stdtrit

from fastgof._data.limits import MAX_RESAMPLES
from fastgof._data.options import check_choice, check_whole, normal_quantile, seed_from
from fastgof._data.sampling import NO_UNITS
from fastgof._engine.large import LargeStack
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import drawn_in, variance
from fastgof._kernels.influence import about_class_means
from fastgof._kernels.jit import Floats, kernel
from fastgof._kernels.placements import Moments, rank_moments
from fastgof._measures.auc_bootstrap import by_cluster, by_outcome, whole_clusters
from fastgof._measures.design import Error, t_reach, too_few_clusters, working_df
from fastgof._measures.measure import (
    Figures,
    Interval,
    Need,
)
from fastgof._measures.reasons import one_class
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._results import Estimate

FEW = 30  # events or non-events; with fewer, a normal interval covers far too seldom
# The rarer class times 1 - AUC. With less, a sample often lacks the subjects who make the error.
FEW_MISPLACED = 1.5


def auc_interval(
    y: Any,
    score: Any = None,
    *,
    method: str = "logit",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Any = 0,
    **data: Unpack[DataOptions],
) -> Estimate:
    """The AUC with its standard error and confidence interval.

    With under 30 events or non-events, or hardly any out of order, a sample says too little of
    its own error. The interval then takes in Newcombe's score interval, and `note` says so.

    Parameters
    ----------
    y, score : array-like
        Outcomes and scores on any scale; or one fitted model.
    method : {"logit", "delong", "bootstrap"}
        DeLong's variance on the log-odds scale, with Welch's degrees of freedom; the symmetric
        interval that pROC gives, never widened, which is too narrow for strong scores; or
        percentiles of resamples drawn within each outcome, or of whole clusters. Under a sampling
        design, its variance takes the place of DeLong's.
    confidence_level : float
    n_resamples : int
    rng : int or Generator
    **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> fg.auc_interval([10, 25, 40], [1, 2, 3], trials=[50, 50, 50])
    0.7667 (95% CI 0.68... to 0.83...)
    """
    check_choice("method", method, ("logit", "delong", "bootstrap"))
    measure = Auc(confidence_level=confidence_level)
    scored = as_scored(y, score, name="score", designs=True, **data)
    sampling = scored.stack.sampling
    if method == "bootstrap":
        _ = scored.blocks  # which the resamples need too
    found, notes = scored.find(measure), []
    fields = found.estimate_fields(confidence_level)
    if method == "delong":
        reach = fields["se"] * float(
            t_reach(1.0, found.figures["df"] if sampling else np.inf, confidence_level)
        )
        low, high = np.clip([fields["value"] - reach, fields["value"] + reach], 0, 1).tolist()
        return Estimate(**fields | {"low": low, "high": high})
    if method == "bootstrap":
        count, seed = check_whole("n_resamples", n_resamples, 2, MAX_RESAMPLES), seed_from(rng)
        tail = (1 - confidence_level) / 2
        if sampling is None:
            resampled = by_outcome(scored, count, seed)
        else:
            codes, clusters = whole_clusters(scored.rows, sampling)
            resampled = by_cluster(scored.rows, codes, clusters, count, seed)
            # Percentiles of few clusters are too narrow, as z is where t is due.
            tail = ndtr(stdtrit(clusters - 1, tail) * math.sqrt(clusters / (clusters - 1)))
        if (lost := np.isnan(resampled)).any():
            notes.append(f"{lost.sum():,} of {count:,} resamples had only one class.")
            resampled = resampled[~lost]
        low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
        if found.figures["is_thin"]:
            low, high = min(low, fields["low"]), max(high, fields["high"])
        fields |= {"se": float(resampled.std(ddof=1)), "low": low, "high": high}
    if found.figures["is_thin"]:
        notes.append(
            "The interval is widened to a score interval, as the data are too thin for it."
        )
    fields["note"] = " ".join(notes)
    return Estimate(**fields)


class Auc(Interval):
    label = "AUC"
    needs = Need.SCORES

    def sums(self, stack: Stack) -> Moments:
        return moments_of(stack)

    def finish(self, sums: Moments) -> Figures:
        se = np.sqrt(delong_variance(sums, sums.hit_squares, sums.other_squares))
        low, high = self.limits(sums, se, _welch_df(sums))
        columns = {"value": area_of(sums), "se": se, "low": low, "high": high}
        return Figures(columns | {"is_thin": _is_thin(sums)}, one_class(sums.hits, sums.others))

    def design_sums(self, stack: Stack) -> tuple[Moments, Error]:
        error = design_error(stack, "wins")
        return moments_of(stack), error

    def design_finish(self, sums: tuple[Moments, Error]) -> Figures:
        moments, (se, df, drawn) = sums
        (hits, others), auc = drawn.effective, area_of(moments)
        effective = moments._replace(hits=hits, others=others, wins=auc * hits * others)
        low, high = self.limits(effective, se, df)
        columns = {"value": auc, "se": se, "low": low, "high": high, "df": df}
        reasons = one_class(drawn.hits, drawn.others) | too_few_clusters(drawn)
        return Figures(columns | {"is_thin": _is_thin(effective)}, reasons)

    def limits(self, sums: Moments, se: Floats, df: Floats) -> tuple[Floats, Floats]:
        """Student's limits on the log-odds scale, widened where the data are thin."""
        auc = area_of(sums)
        reach = -stdtrit(df, (1 - self.confidence_level) / 2) * se / (auc * (1 - auc))
        low, high = np.where(se > 0, expit(logit(auc) + np.array([-reach, reach])), auc)
        if np.count_nonzero(thin := _is_thin(sums)):
            z = normal_quantile(self.confidence_level)
            low = np.where(thin, np.fmin(low, _score_limit(auc, sums.hits, sums.others, z)), low)
            highest = 1 - _score_limit(1 - auc, sums.hits, sums.others, z)
            high = np.where(thin, np.fmax(high, highest), high)
        return low, high


@once
def moments_of(stack: Stack) -> Moments:
    return stack.in_order(rank_moments, Moments, _then)


def design_error(stack: Stack, of: str) -> Error:
    """Of the AUC, from the rows' "wins"; or of its gap to the rival's, from their "leads"."""
    if isinstance(stack, LargeStack):
        stack.wins()  # whose sort then serves the moments too
    own, drawn = moments_of(stack), drawn_in(stack)
    wins = own.wins - (moments_of(stack.rival).wins if of == "leads" else 0)
    means = wins / own.hits, wins / own.others
    found = variance(
        stack, lambda piece: (NO_UNITS, about_class_means(piece.rows, *means)), 1, of=of
    )
    se = found.se[:, 0] / (own.hits * own.others)
    return Error(se, working_df(drawn, found.supports[:, 0]), drawn)


def area_of(moments: Moments) -> Floats:
    return np.asarray(np.minimum(moments.wins / (moments.hits * moments.others), 1))


def delong_variance(moments: Moments, hit_squares: Floats, other_squares: Floats) -> Floats:
    """From sums of squares of wins, or of their differences. It needs two of each outcome."""
    hits, others = moments.hits, moments.others
    variance = hit_squares * hits / (hits - 1) + other_squares * others / (others - 1)
    return np.where((hits > 1) & (others > 1), variance / (hits * others) ** 2, np.nan)


def _then(below: Moments, above: Moments) -> Moments:
    across = above.hits * below.others
    hit_gap = _between(below.hits, below.wins, above.hits, above.wins + across)
    other_gap = _between(below.others, below.wins + across, above.others, above.wins)
    return Moments(*map(sum, zip(below, above, (0, 0, across, hit_gap, other_gap), strict=True)))


def _between(size: float, total: float, other_size: float, other_total: float) -> float:
    """What the gap between two groups' means adds to their joint sum of squares."""
    if not (size and other_size):
        return 0.0
    return (total / size - other_total / other_size) ** 2 * size * other_size / (size + other_size)


def _is_thin(sums: Moments) -> Any:
    rarer, auc = np.minimum(sums.hits, sums.others), area_of(sums)
    return (rarer < FEW) | (rarer * np.minimum(auc, 1 - auc) < FEW_MISPLACED)


def _welch_df(sums: Moments) -> Floats:
    """Of DeLong's variance, which is the sum of one from each outcome."""
    hits, others = sums.hits - 1, sums.others - 1
    share = 1 / (
        1 + sums.other_squares * sums.others * hits / (sums.hit_squares * sums.hits * others)
    )
    return np.asarray(1 / (share**2 / hits + (1 - share) ** 2 / others))


@kernel
def _score_limit(auc: Floats, events: Floats, others: Floats, z: float) -> Floats:
    """The lowest true AUC within z of its own standard errors, by Newcombe's variance."""
    limits = np.empty(auc.size)
    for s in range(auc.size):
        low, step, half = 0.0, auc[s], (events[s] + others[s]) / 2 - 1
        for _ in range(48):
            step = step / 2
            true = low + step
            spread = true * (1 - true) * (1 + half * ((1 - true) / (2 - true) + true / (1 + true)))
            low += step * (
                (auc[s] - true) * (auc[s] - true) * events[s] * others[s] > z * z * spread
            )
        limits[s] = low
    return limits
