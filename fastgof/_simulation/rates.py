"""From a tally's counts and sums to figures, each with its Monte Carlo error."""

import math
from collections import Counter

import numpy as np
from scipy.special import ndtri

from fastgof._simulation.tally import Counts, Sums, Tally

_Z = float(ndtri(0.975))


def is_remnant(usable: int, done: int) -> bool:
    """Whether so many replicates failed that the rest are no fair sample of the scenario."""
    return 2 * usable < done


def remnant_note(failures: Counter[str], done: int, what: str) -> str:
    if not is_remnant(usable := done - failures.total(), done):
        return ""
    cause = max(sorted(failures), key=failures.__getitem__)
    return f"only {usable:,} of {done:,} replicates gave {what}: {cause}"


def rejection_rate(hits: int, trials: int, done: int) -> dict[str, float]:
    """With Wilson's interval."""
    if is_remnant(trials, done):
        return dict.fromkeys(["rejection_rate", "mc_se", "low", "high"], math.nan)
    rate = hits / trials
    middle = (hits + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(hits * (1 - rate) + _Z**2 / 4) / (trials + _Z**2)
    return {
        "rejection_rate": rate,
        "mc_se": math.sqrt(rate * (1 - rate) / trials),
        "low": middle - reach if hits else 0.0,
        "high": middle + reach if hits < trials else 1.0,
    }


def adjusted_rate(tally: Tally, null: Tally, test: int, alpha: float) -> dict[str, float]:
    """The rate at the cutoff that rejects a share `alpha` of the `null` cell's p-values.

    The bin that holds the cutoff is rejected at random, which makes the size exact.
    """
    assert tally.pvalues is not None
    assert null.pvalues is not None
    histograms = null.pvalues[test], tally.pvalues[test]
    null_count, count = (int(bins.sum()) for bins in histograms)
    if is_remnant(min(count, null_count), tally.done):
        return {"adjusted_rate": math.nan, "adjusted_se": math.nan}
    sizes, powers = (np.r_[0, bins.cumsum()] / bins.sum() for bins in histograms)
    # The cutoff is itself an estimate. Its error counts through the slope of power against size.
    blur = math.sqrt(alpha * (1 - alpha) / null_count)
    below, rate, above = np.interp(alpha + blur * np.array([-2, 0, 2]), sizes, powers).tolist()
    error = math.hypot(math.sqrt(rate * (1 - rate) / count), (above - below) / 4)
    return {"adjusted_rate": rate, "adjusted_se": 0.0 if tally is null else error}


def paired_difference(pairs: Counts, first: int, second: int, done: int) -> dict[str, float]:
    """The first test's rate less the second's, in the replicates where both gave a p-value."""
    rejects = len(pairs) // 2
    count, both = int(pairs[first, second]), int(pairs[rejects + first, rejects + second])
    only_first = int(pairs[rejects + first, second]) - both
    only_second = int(pairs[rejects + second, first]) - both
    gap = error = math.nan
    if not is_remnant(count, done):
        gap = (only_first - only_second) / count
        error = math.sqrt(max((only_first + only_second) / count - gap**2, 0) / count)
    limits = {"low": gap - _Z * error, "high": gap + _Z * error}
    return {"difference": gap, "mc_se": error, **limits, "failed": done - count}


def summary(series: dict[str, Sums], done: int) -> dict[str, float]:
    """How a measure's estimates behave."""
    value, se, truth, error, covered = (
        Sums() if is_remnant(series[name].size, done) else series[name]
        for name in ("value", "se", "truth", "error", "covered")
    )
    return {
        "mean": value.mean,
        "mc_se": value.error_of_mean,
        "sd": value.sd,
        "mean_se": se.mean,
        "true_value": truth.mean,
        "bias": error.mean,
        "bias_se": error.error_of_mean,
        "rmse": math.sqrt(error.squares / error.size) if error.size else math.nan,
        "coverage": covered.mean,
        "coverage_se": covered.error_of_mean,
    }
