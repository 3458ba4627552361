"""The links other than the logit: how a linear predictor becomes a probability."""

import math

from fastgof._kernels.jit import OutFloats, kernel

LOGIT, PROBIT, CLOGLOG, LOGLOG = range(4)
# Added to a link, this asks for the observed information in place of the expected, which is what
# makes Newton's method converge quickly. Under the logit the two are equal.
OBSERVED = 4

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_FAR = 35.0  # standard deviations, beyond which the normal tail nears underflow


@kernel
def link_terms(link: int, eta: float) -> tuple[float, float, float, float, float]:
    """log p and log q, then s/p, s/q and s'/s, where q = 1 - p and s = dp/d eta.

    Each stays accurate far into the tails. Log-log is cloglog's mirror image; probit is its own.
    """
    is_probit = link & ~OBSERVED == PROBIT
    mirrored = eta < 0 if is_probit else link & ~OBSERVED == LOGLOG
    x = -eta if mirrored else eta
    if is_probit:
        log_s, q, bend = -x * x / 2 - _LOG_ROOT_TWO_PI, math.erfc(x / math.sqrt(2)) / 2, -x
        s = math.exp(log_s)
        over_q = s / q if x < _FAR else x + 1 / (x + 2 / (x + 3 / (x + 4 / x)))
        log_p, log_q, over_p = math.log1p(-q), log_s - math.log(over_q), s / (1 - q)
    else:
        over_q = math.exp(-700.0 if x < -700 else 300.0 if x > 300 else x)
        p, q = -math.expm1(-over_q), math.exp(-over_q)
        log_p = x if x < -700 else math.log(p) if p < 0.5 else math.log1p(-q)
        log_q, over_p, bend = -over_q, over_q * q / p, 1 - over_q
    if mirrored:
        return log_q, log_p, over_q, over_p, -bend
    return log_p, log_q, over_p, over_q, bend


@kernel
def to_log_odds(link: int, eta: OutFloats) -> None:
    """Replace linear predictors by the log-odds of their probabilities."""
    for i in range(eta.size if link & ~OBSERVED else 0):
        terms = link_terms(link, eta[i])
        eta[i] = terms[0] - terms[1]
