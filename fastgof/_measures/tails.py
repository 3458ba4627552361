"""Tail probabilities of arrays, each with its logarithm, which is accurate however small."""

from typing import Any

import numpy as np
from scipy.special import betaln, chdtrc, chndtr, fdtrc, gammaln, log_ndtr, xlogy

from fastgof._kernels.jit import Floats, kernel
from fastgof._measures.measure import Columns, tested

Tail = tuple[Floats, Floats]

_LEAST_BY_SUBTRACTION = 1e-4


def chi2_tail(statistic: Any, df: Any) -> Tail:
    """P(chi-square > statistic), which is NaN on no degrees of freedom."""
    pvalue = chdtrc(df, statistic)
    if np.count_nonzero(pvalue > 1e-290) == pvalue.size:
        return pvalue, np.log(pvalue)
    pvalue = chdtrc(np.where(df, df, np.nan), np.maximum(np.atleast_1d(statistic), 0))
    if not np.count_nonzero(tiny := pvalue < 1e-290):
        return pvalue, np.log(pvalue)
    log_pvalue = np.log(np.where(tiny, 1, pvalue))
    a, x = ((values * np.ones(tiny.shape))[tiny] / 2 for values in (df, statistic))
    logs = a * np.log(x) - x - gammaln(a) - np.log(_continued_fractions(a, x))
    log_pvalue[tiny] = np.where(x < np.inf, logs, -np.inf)
    return pvalue, log_pvalue


@kernel
def _continued_fractions(a: Floats, x: Floats) -> Floats:
    """Legendre's, for the incomplete gamma function. It converges quickly in the far tail."""
    wholes = np.empty(a.size)
    for i in range(a.size):
        fraction = 0.0
        for depth in range(20, 0, -1):
            fraction = depth * (a[i] - depth) / (x[i] - a[i] + 2 * depth + 1 + fraction)
        wholes[i] = x[i] - a[i] + 1 + fraction
    return wholes


def noncentral_tail(statistic: Floats, df: Floats, noncentrality: Floats) -> Tail:
    """As `chi2_tail`, for a noncentral chi-square."""
    is_quick = np.maximum(statistic, noncentrality) < 1e4  # for SciPy, whose series grow long
    pvalue = (1 - chndtr(statistic * is_quick, df, noncentrality * is_quick)) * is_quick
    log_pvalue = np.log(np.maximum(pvalue, _LEAST_BY_SUBTRACTION))
    if (far := ~(pvalue > _LEAST_BY_SUBTRACTION)).any():
        log_pvalue[far] = _log_mixture(statistic[far], df[far], noncentrality[far])
        pvalue[far] = np.exp(log_pvalue[far])
    if (central := noncentrality == 0).any():
        pvalue[central], log_pvalue[central] = chi2_tail(statistic[central], df[central])
    return pvalue, log_pvalue


def _log_mixture(statistic: Floats, df: Floats, noncentrality: Floats) -> Floats:
    """The noncentral tail as a Poisson mixture of central ones."""
    is_normal = statistic > 1e12  # its square root is, by now
    mean = noncentrality[:, None] / 2
    # The terms that matter lie around one index, and vary so smoothly that a few hundred will do.
    peak = np.nan_to_num(np.maximum(mean, np.sqrt(mean * (statistic * ~is_normal)[:, None] / 2)))
    reach, stride = 9 * np.sqrt(peak) + 12, 1 + np.sqrt(peak) // 8
    first = np.maximum(0, np.floor(peak - reach))
    j = first + stride * np.arange(((peak + reach - first) / stride).max())
    used, terms = j < peak + reach, np.full(j.shape, -np.inf)
    own = np.nonzero(used)[0]
    terms[used] = chi2_tail(statistic[own], df[own] + 2 * j[used])[1]
    terms += xlogy(j, mean) - mean - gammaln(j + 1) + np.log(stride)
    log_pvalue = np.minimum(0.0, np.logaddexp.reduce(terms, axis=1))
    by_root = log_ndtr(np.sqrt(noncentrality + df - 1) - np.sqrt(statistic))
    tail: Floats = np.where(is_normal, by_root, log_pvalue)
    return tail


def f_tail(statistic: Any, df: Any, denominator: Any) -> Tail:
    pvalue = fdtrc(df, denominator, np.maximum(statistic, 0))
    # Far out, the incomplete beta function's series is as good as geometric.
    a, b, odds = denominator / 2, df / 2, df * statistic / denominator
    first = -a * np.log1p(odds) - b * np.log1p(1 / odds) - np.log(a) - betaln(a, b)
    far = first - np.log1p(-(a + b) / (a + 1) / (1 + odds))
    return pvalue, np.where(pvalue < 1e-290, far, np.log(pvalue))


def chi2_columns(statistic: Any, df: Any) -> Columns:
    return tested(statistic, df, chi2_tail(statistic, df))


def z_columns(z: Any) -> Columns:
    """For a two-sided normal test."""
    return tested(z, None, chi2_tail(z * z, 1))
