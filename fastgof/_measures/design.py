"""What the design-based measures share: their reasons and reference distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from fastgof._data.sampling import LEAST_CLUSTERS
from fastgof._engine.design_summary import design_columns
from fastgof._engine.stack import Stack
from fastgof._engine.variance import Drawn, Piece, drawn_in, variance
from fastgof._kernels.jit import Cube, Floats, Matrix
from fastgof._kernels.stacks import Rows
from fastgof._kernels.variance import Influence
from fastgof._measures.measure import Columns, Effect, Figures, Measure, Need, Reason, tested
from fastgof._measures.tails import chi2_tail, f_tail

LEAST_OF_USUAL = 0.5  # of the variance that independent subjects would give
_FAR_TAIL = 0.02
_LOPSIDED, _PLENTY = 3, 10_000  # a ratio of the outcomes' weights; and subjects of the heavier

FEW_CLUSTERS = Reason(
    f"under {LEAST_CLUSTERS} clusters",
    f"a design-based variance needs {LEAST_CLUSTERS} clusters, or subjects, and 2 design df",
    effect=Effect.INFERENCE,
)


class Error(NamedTuple):
    """An estimate's standard error, with its degrees of freedom."""

    se: Floats
    df: Floats
    drawn: Drawn


class FTest(NamedTuple):
    """`f_columns` as a record."""

    statistic: Floats
    df: Floats
    df_denominator: Floats
    pvalue: Floats
    log_pvalue: Floats
    pvalue_asymptotic: Floats


def too_few_clusters(drawn: Drawn) -> dict[Reason, Any]:
    return {FEW_CLUSTERS: (drawn.clusters < LEAST_CLUSTERS) | (drawn.df < 2)}


def f_columns(statistic: Floats, df: Floats, denominator: Floats) -> Columns:
    columns = tested(statistic, df, f_tail(statistic, df, denominator))
    return columns | {"df_denominator": denominator}


def wald_columns(chi_square: Floats, terms: Any, df: Floats) -> Columns:
    """Hotelling's F for a Wald statistic whose covariance has `df` degrees of freedom."""
    left = df - terms + 1
    return f_columns(chi_square * left / (df * terms), terms + 0 * df, left)


def rao_scott_columns(squares: Floats, cov: Cube, rank: Any, df: Floats, least: Floats) -> Columns:
    """The test of a sum of squares of terms with covariance `cov`, which is never inverted.

    Satterthwaite's degrees of freedom are too few when `cov` is estimated, so they are corrected as
    Huynh and Feldt's are. A sample that lacks its few expected events also lacks their variance, so
    that is held above the `least` that is plausible.
    """
    trace = np.trace(cov, axis1=1, axis2=2)
    rough = trace**2 / np.square(cov).sum(axis=(1, 2))
    terms = np.minimum(rank, np.where(rough < df, ((df + 1) * rough - 2) / (df - rough), np.inf))
    trace = np.maximum(trace, least)
    columns = f_columns(squares / trace, terms, terms * df)
    # Far out, F's tail is too light if one direction varies most. That one's own tail is a floor.
    if (far := (columns["pvalue"] < _FAR_TAIL) & (trace > 0)).any():
        largest = np.linalg.eigvalsh(cov[far])[:, -1] * (1 - 1 / df[far])
        floor = np.full(far.size, -np.inf)
        floor[far] = chi2_tail(1 + (squares - trace)[far] / largest.clip(1e-300), 1)[1]
        floor = floor.clip(max=np.log(_FAR_TAIL))
        columns["pvalue"] = np.maximum(columns["pvalue"], np.exp(floor))
        columns["log_pvalue"] = np.maximum(columns["log_pvalue"], floor)
    return columns | {"trace": trace}


def weight_effect(drawn: Drawn, risk: Any) -> Any:
    """The variance of weighted events at a risk, over binomial, if the subjects are independent."""
    hit, other = drawn.typical_weights
    return hit * (1 - risk) + other * risk


def implied_variance(stack: Stack, terms: Callable[[Rows], Influence], width: int) -> Matrix:
    """Where one outcome was downsampled, a floor for the totals of squared residuals times `terms`.

    The rows that make most of the variance are then often missing: heavy non-events at high risk.
    But the events are all there, and under the model they say how many such rows to expect.
    """
    drawn = drawn_in(stack)
    (hit, other), (hits, others) = drawn.typical_weights, drawn.effective
    light, heavy, is_hit = np.minimum(hit, other), np.maximum(hit, other), hit < other
    wanted = (heavy > _LOPSIDED * light) & (np.where(is_hit, others, hits) < _PLENTY)
    if not wanted.any():
        return np.zeros((stack.count, width))

    def influence(piece: Piece) -> Influence:
        (y, _, p, bounds), (slots, values) = piece.rows, terms(piece.rows)
        own, rest, outcome = (line.repeat(np.diff(bounds)) for line in (light, heavy, is_hit))
        miss = np.abs(y - p) * (y == outcome)
        return slots, values * (miss * (own * miss + rest * (1 - miss)))[:, None]

    shares = wanted * (1 - light / heavy)
    return np.asarray(shares[:, None] * variance(stack, influence, width).totals)


def working_df(drawn: Drawn, supports: Floats) -> Floats:
    """Those of one estimate's variance: the design's, unless a few clusters make most of it."""
    return np.asarray(np.fmin(drawn.df, np.maximum(supports, 1)))


def t_reach(se: Any, df: Any, confidence_level: float) -> Floats:
    return np.asarray(-se * stdtrit(df, (1 - confidence_level) / 2))


@dataclass(frozen=True, kw_only=True)
class DesignSummary(Measure):
    """The columns that say how each segment was sampled."""

    label = "design"
    needs = Need.SCORES
    shown = ("rows", "clusters", "design_df", "effective_size")

    def sums(self, stack: Stack) -> tuple[Any, ...]:
        return tuple(design_columns(stack)[name.removeprefix("design_")] for name in self.shown)

    def finish(self, sums: tuple[Any, ...]) -> Figures:
        return Figures(dict(zip(self.shown, sums, strict=True)))
