"""The ROC curve."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from fastgof._data.columns import as_floats
from fastgof._engine.large import ShardedStack
from fastgof._engine.ordering import Blocks
from fastgof._kernels.concordance import area, partial_area, thin_blocks, trace_roc
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.rules import TIE
from fastgof._kernels.threads import chunks, run
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._results import Result, data_frame, result

_THIN_POINTS = 2000


@result
class RocCurve(Result):
    """The result of `roc_curve`: a point for each distinct score, from (0, 0) to (1, 1).

    Attributes
    ----------
    thresholds : ndarray
        Descending. Scores at or above a threshold are called events; the first calls none.
    fpr, tpr : ndarray
        The false and true positive rates: 1 - specificity, and sensitivity.
    auc, n, events : float
    dropped : int
    youden : dict
    table : DataFrame

    Examples
    --------
    >>> fg.roc_curve([0, 1, 0, 1], [1, 2, 3, 4]).tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    """

    thresholds: Floats
    fpr: Floats
    tpr: Floats
    auc: float
    n: float
    events: float
    dropped: int
    _precision: np.dtype[Any]

    @property
    def table(self) -> Any:
        return data_frame({"threshold": self.thresholds, "fpr": self.fpr, "tpr": self.tpr})

    @property
    def youden(self) -> dict[str, float]:
        """The threshold with the largest sensitivity + specificity (the highest, if several)."""
        gains = self.tpr - self.fpr
        best = (gains >= gains.max() - 1e-14).argmax()
        point = self.thresholds[best], self.tpr[best], 1 - self.fpr[best]
        return dict(
            zip(("threshold", "sensitivity", "specificity"), map(float, point), strict=True)
        )

    def at(self, thresholds: Any) -> Any:
        """A table of what follows from calling scores at or above each threshold events.

        It has `sensitivity`, `specificity`, the predictive values `ppv` and `npv`, `net_benefit`,
        and `net_benefit_all` for calling everyone. Net benefit reads the threshold as a risk.
        A threshold is rounded as the scores were, so 0.7 equals a float32 score of 0.7, and scores
        within 1e-12 of it, relatively, are tied with it.

        Examples
        --------
        >>> curve = fg.roc_curve([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9])
        >>> curve.at([0.25])[["sensitivity", "ppv", "net_benefit"]].round(3)
           sensitivity   ppv  net_benefit
        0          1.0  0.75        0.444
        """
        return data_frame(self._decisions(as_floats("thresholds", np.atleast_1d(thresholds))))

    def _decisions(self, cuts: Floats) -> dict[str, Floats]:
        if np.isnan(cuts).any():
            raise ValueError("thresholds must not be missing")
        ascending = self.thresholds[:0:-1]
        points = ascending.size - np.searchsorted(ascending, _lowest_tied(cuts, self._precision))
        tpr, fpr, rate = self.tpr[points], self.fpr[points], self.events / self.n
        with np.errstate(invalid="ignore", divide="ignore"):
            harm = np.where((cuts >= 0) & (cuts < 1), cuts / (1 - cuts), np.nan) * (1 - rate)
            return {
                "threshold": cuts,
                "sensitivity": tpr,
                "specificity": 1 - fpr,
                "ppv": rate * tpr / (rate * tpr + (1 - rate) * fpr),
                "npv": (1 - rate) * (1 - fpr) / ((1 - rate) * (1 - fpr) + rate * (1 - tpr)),
                "net_benefit": rate * tpr - harm * fpr,
                "net_benefit_all": rate - harm,
            }

    def partial_auc(
        self,
        *,
        fpr: tuple[float, float] | None = None,
        tpr: tuple[float, float] | None = None,
        standardize: bool = False,
    ) -> float:
        """The area over a range of false positive rates, or beside a range of true positive rates.

        `standardize` puts it on McClish's scale, where chance is 0.5 and perfection 1.

        Examples
        --------
        >>> fg.roc_curve([0, 1, 0, 1], [1, 2, 3, 4]).partial_auc(fpr=(0, 0.5))
        0.25
        """
        ranges = [span for span in (fpr, tpr) if span is not None]
        if np.shape(ranges) != (1, 2):
            raise ValueError("give one range: fpr=(low, high) or tpr=(low, high)")
        rises, runs = np.diff(self.tpr), np.diff(self.fpr)
        if fpr is not None:
            steps, span = (rises[::-1].copy(), (rises + runs)[::-1].copy()), fpr
        elif tpr is not None:  # the same, with the outcomes and the order reversed
            steps, span = (runs, rises + runs), (1 - tpr[1], 1 - tpr[0])
        return area_between(steps, (1.0, 1.0), span, standardize)

    def __str__(self) -> str:
        return f"ROC curve of {self.fpr.size:,} points, AUC {self.auc:.4f}"


def roc_curve(
    y: Any,
    score: Any = None,
    **data: Unpack[DataOptions],
) -> RocCurve:
    """Sensitivity against 1 - specificity at every threshold.

    Parameters
    ----------
    y, score, **data
        As in `auc`.

    Returns
    -------
    RocCurve

    Examples
    --------
    >>> fg.roc_curve([0, 1, 0, 1], [1, 2, 3, 4])
    ROC curve of 5 points, AUC 0.7500
    """
    scored = as_scored(y, score, fractional=True, name="score", **data)
    scored.require_both_outcomes()
    blocks = scored.blocks
    return _trace(scored, blocks, area(blocks.events, blocks.trials, 0.0))


def thin_roc(scored: Scored, auc: float) -> RocCurve:
    """At most about 2,000 of the curve's points, evenly spread along it."""
    thin = partial(_thinned, *scored.rows.totals(), scored.rows.threads)
    if isinstance(scored.stack, ShardedStack):
        runs = scored.stack.ranking().by_slot(lambda _, blocks: thin(blocks))
        return _trace(scored, thin(Blocks.joined(runs)), auc)
    return _trace(scored, thin(scored.blocks), auc)


def _thinned(n: float, hits: float, threads: int | None, blocks: Blocks) -> Blocks:
    if blocks.scores.size <= _THIN_POINTS:
        return blocks
    steps = _THIN_POINTS / 4  # along each axis

    def thin(part: slice) -> Matrix:
        return thin_blocks(blocks.within(part), steps / hits, steps / (n - hits)).copy()

    return Blocks(*np.concatenate(run(thin, chunks(blocks.scores.size), threads)).T.copy())


def _trace(scored: Scored, blocks: Blocks, auc: float) -> RocCurve:
    thresholds, fpr, tpr = curve = np.empty((3, blocks.scores.size + 1))
    hits, others = trace_roc(*blocks, curve)
    dropped = scored.rows.outcomes.dropped
    return RocCurve(
        thresholds=thresholds,
        fpr=fpr,
        tpr=tpr,
        auc=auc,
        n=hits + others,
        events=hits,
        dropped=dropped,
        _precision=scored.rows.precision,
    )


def _lowest_tied(cuts: Floats, precision: np.dtype[Any]) -> Floats:
    """The lowest score, of those held in `precision`, that counts as equal to each cut."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if precision.kind != "f":  # whole numbers have no noise, however large, but a cut may
            nearest = cuts.round()
            return np.where(np.abs(cuts - nearest) <= TIE * np.abs(cuts), nearest, cuts)
        rounded = cuts.astype(precision).astype(np.float64)
        in_range = np.isfinite(rounded) & (rounded != 0)
        return np.where(in_range, rounded, cuts) * (1 - TIE * np.sign(cuts))


def area_between(
    blocks: tuple[Floats, Floats],
    totals: tuple[float, float],
    span: tuple[float, float],
    standardize: bool,
) -> float:
    """The partial AUC of ascending events and trials, whose `totals` are events and non-events."""
    low, high = span
    if not 0 <= low < high <= 1:
        raise ValueError("the range of rates must rise, within 0 to 1")
    under = partial_area(*blocks, totals, high) - (partial_area(*blocks, totals, low) if low else 0)
    chance = (high**2 - low**2) / 2
    return (1 + (under - chance) / (high - low - chance)) / 2 if standardize else under
