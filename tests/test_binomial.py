import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom

from fastgof._measures.binomial import binomial_tail
from fastgof._measures.curves import rate_limits


@pytest.mark.parametrize("n", [1, 7, 300, 20_000])
@pytest.mark.parametrize("rate", [0, 1e-9, 0.02, 0.5, 0.97, 1])
def test_the_pvalue_is_twice_the_smaller_tail_however_small(n, rate):
    events = np.unique(np.r_[np.linspace(0, n, 12).round(), round(n * rate)])
    terms = binom.logpmf(np.arange(n + 1), n, rate)
    tails = [min(logsumexp(terms[: k + 1]), logsumexp(terms[k:])) for k in events.astype(int)]
    expected = np.minimum(np.log(2) + np.array(tails), 0)
    pvalue, log_pvalue = binomial_tail(events, np.full(events.size, n), np.array([n * rate]))
    assert log_pvalue == pytest.approx(expected, rel=2e-6, abs=1e-9)
    assert pvalue == pytest.approx(np.exp(expected), rel=1e-7, abs=1e-280)


def test_it_rejects_where_the_exact_interval_excludes_the_rate():
    events, n = np.arange(201.0), np.full(201, 200.0)
    low, high = rate_limits(events, n, 0.95)
    assert ((binomial_tail(events, n, 0.1 * n)[0] <= 0.05) == ((low > 0.1) | (high < 0.1))).all()
