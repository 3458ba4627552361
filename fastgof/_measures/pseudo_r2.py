"""Stand-ins for R-squared."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from fastgof._engine.stack import Stack
from fastgof._kernels.elementary import log
from fastgof._kernels.jit import Ints, Matrix, kernel
from fastgof._kernels.links import LOGIT
from fastgof._kernels.logistic import Design, Response, predict_log_odds
from fastgof._kernels.stacks import Field, Rows, sample_of, store
from fastgof._measures.measure import Figures, Measure, Need
from fastgof._measures.reasons import one_class
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._model.fits import own_rate_loglik
from fastgof._model.links import LINKS
from fastgof._results import Result, result


@result
class PseudoR2(Result):
    """The result of `pseudo_r2`. Each is per subject, so the same for every layout of the data.

    Attributes
    ----------
    mcfadden, mcfadden_adjusted, cox_snell, nagelkerke, aldrich_nelson, veall_zimmermann : float
        From the log-likelihoods. The adjusted form needs a maximum-likelihood model.
    efron, tjur, mckelvey_zavoina : float
        From the squared errors, the two classes' mean probabilities, and the log-odds' variance.

    Examples
    --------
    >>> round(fg.pseudo_r2([0, 0, 1, 1], [0.2, 0.4, 0.6, 0.8]).tjur, 3)
    0.4
    """

    mcfadden: float
    mcfadden_adjusted: float
    cox_snell: float
    nagelkerke: float
    aldrich_nelson: float
    veall_zimmermann: float
    efron: float
    tjur: float
    mckelvey_zavoina: float

    def __str__(self) -> str:
        return "\n".join(f"{name:18}{value:8.4f}" for name, value in self.to_dict().items())


def pseudo_r2(y: Any, p: Any = None, **data: Unpack[DataOptions]) -> PseudoR2:
    """Stand-ins for R-squared. They measure how much is explained, not whether a model fits.

    Parameters
    ----------
    y, p, **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    PseudoR2

    Examples
    --------
    >>> round(fg.pseudo_r2(fg.fit([2, 5, 4, 8], [0, 1, 2, 3], trials=[10] * 4)).mcfadden, 3)
    0.109
    """
    scored = as_scored(y, p, fractional=True, **data)
    figures, model = scored.find(PseudoR2s()).figures, scored.model
    if model and model.penalty:
        figures["mcfadden_adjusted"] = math.nan
    if model and math.isnan(figures["mckelvey_zavoina"]):  # a p rounds to 1, but not its log-odds
        spread = np.cov(model.linear_predictor, aweights=model._problem.trials, bias=True)
        figures["mckelvey_zavoina"] = float(_explained(spread, model._fits.link))
    return PseudoR2(**figures)


class _RowSums(NamedTuple):
    loglik: Field  # of the outcomes that were possible
    of_events: Field  # the sum of p over events
    first: Field  # of the log-odds, which is NaN if any p is 0 or 1
    second: Field  # of their square


@dataclass(frozen=True, kw_only=True)
class PseudoR2s(Measure):
    label = "pseudo-R2"
    takes_scalars = True
    needs = Need.PROBABILITIES | Need.FIT_IF_ANY
    shown = tuple(PseudoR2.__annotations__)

    def sums(self, stack: Stack) -> tuple[Any, ...]:
        totals, fits = stack.totals(), stack.fits
        null = (
            fits.null(fits.intercept).loglik if fits else own_rate_loglik(totals.events, totals.n)
        )
        rank = np.full(stack.count, fits.rank if fits else np.nan)
        rows, link = _RowSums(*stack.add_up(_sum_rows)), fits.link if fits else LOGIT
        moments = fits.add_up(_sum_predictors, fits.beta) if link else (rows.first, rows.second)
        latent = _explained(moments[1] / totals.n - (moments[0] / totals.n) ** 2, link)
        return totals, rows, null, rank, latent

    def finish(self, sums: tuple[Any, ...]) -> Figures:
        totals, rows, null, rank, latent = sums
        n, events, loglik = (
            totals.n,
            totals.events,
            np.where(totals.impossible, -np.inf, rows.loglik),
        )
        gain = 2 * (loglik - null)
        cox_snell, aldrich_nelson = -np.expm1(-gain / n), gain / (gain + n)
        columns = {
            "mcfadden": 1 - loglik / null,
            "mcfadden_adjusted": 1 - (loglik - rank) / null,
            "cox_snell": cox_snell,
            "nagelkerke": cox_snell / -np.expm1(2 * null / n),
            "aldrich_nelson": aldrich_nelson,
            "veall_zimmermann": aldrich_nelson * (1 - n / (2 * null)),
            "efron": 1 - totals.squares / (events * (1 - events / n)),
            "tjur": rows.of_events / events - (totals.expected - rows.of_events) / (n - events),
            "mckelvey_zavoina": latent,
        }
        both = (events % n) / (events % n)  # NaN with one class
        columns = {key: column * both for key, column in columns.items()}
        return Figures(columns, one_class(events, n - events))


def _explained(spread: Any, link: int) -> Any:
    return spread / (spread + LINKS[link].latent_variance)


@kernel(reorder=True)
def _sum_predictors(design: Design, response: Response, bounds: Ints, beta: Matrix) -> Matrix:
    """Lines of each sample's sum of the linear predictor, and of its square."""
    (_, counts, offset), records = response, np.zeros((2, len(beta)))
    for s in range(len(beta)):
        eta = np.empty(bounds[s + 1] - bounds[s])
        predict_log_odds((*design[:3], LOGIT), offset, beta[s], bounds[s], eta)
        for i in range(eta.size):
            weighted = eta[i] * (counts[1, bounds[s] + i] if counts.size else 1.0)
            records[0, s] += weighted
            records[1, s] += weighted * eta[i]
    return records


@kernel(reorder=True)
def _sum_rows(rows: Rows) -> Matrix:
    records = np.empty((4, rows[3].size - 1))
    for s in range(records.shape[1]):
        y, weights, p = sample_of(rows, s)
        loglik = of_events = first = second = 0.0
        for i in range(p.size):
            weight, log_p, log_q = weights[i] if weights.size else 1.0, log(p[i]), log(1 - p[i])
            eta = log_p - log_q if (p[i] > 0) & (p[i] < 1) else np.nan if weight else 0.0
            loglik += weight * (log_p if y[i] else log_q)
            of_events += weight * y[i] * p[i]
            first, second = first + weight * eta, second + weight * eta * eta
        store(records, s, _RowSums(loglik, of_events, first, second))
    return records
