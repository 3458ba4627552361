"""Hosmer-Lemeshow under a sampling design: its statistic, with a Rao-Scott correction."""

from typing import Any, NamedTuple

import numpy as np

from fastgof._engine.groups import Groups
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import Drawn, Piece, drawn_in, variance
from fastgof._kernels.influence import residuals, slots_of, sum_variances
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix
from fastgof._kernels.rules import WEIGHTED
from fastgof._kernels.variance import Influence
from fastgof._measures.design import (
    LEAST_OF_USUAL,
    FTest,
    implied_variance,
    rao_scott_columns,
    too_few_clusters,
    weight_effect,
)
from fastgof._measures.measure import Columns, Effect, Reason
from fastgof._measures.origin import fitted_terms
from fastgof._measures.reasons import CLASSES, one_class

MOST_GROUPS = 100
_ADEQUATE = 3 - 1e-9  # sampled subjects of each outcome that a group must expect

TOO_SPARSE = Reason(
    "too few groups",
    "only {formed:.0f} group{plural} of probabilities would expect 3 sampled subjects of each "
    "outcome, which leaves no test on {origin} data",
    ("use calibration",),
    Effect.RESULT,
)


class DesignHl(NamedTuple):
    test: FTest
    formed: Ints
    fitted: Ints
    information: Floats  # the groups' E(1 - E/N), over the statistic's design effect
    cubes: Floats  # as `Spread` has them
    variance: Floats
    sd: Matrix  # of each group's events
    drawn: Drawn

    def columns(self) -> Columns:
        return self.test._asdict() | {"formed": self.formed, "fitted": self.fitted}

    def reasons(self) -> dict[Reason, Any]:
        return {
            CLASSES: self.variance == 0,
            **one_class(self.drawn.hits, self.drawn.others),
            TOO_SPARSE: self.formed <= np.maximum(self.fitted, 1),
            **too_few_clusters(self.drawn),
        }


class Merged(NamedTuple):
    """Groups that are joined until they are not sparse. Each sample has as many, some empty."""

    members: Cube  # 1 where a joined group holds an original one
    lines: Cube  # sizes, observed events, expected events and cuts


@once
def merged_groups(stack: Stack, count: int, rule: int) -> Merged:
    groups, drawn = stack.groups(count, rule), drawn_in(stack)
    at = groups.spans[:, :1] + np.arange(count)
    lines = np.where(at < groups.spans[:, 1:], groups.lines.take(at, axis=1, mode="clip"), 0.0)
    # Expected counts of sampled subjects, by the typical weight of each outcome.
    expected = np.array([lines[2].T, (lines[0] - lines[2]).T])
    expected /= np.array(drawn.typical_weights)[:, None]
    labels, closed, so_far = np.empty(at.shape), np.zeros(stack.count), np.zeros((2, stack.count))
    for j in range(count):
        labels[:, j], so_far = closed, so_far + expected[:, j]
        is_full = (so_far >= _ADEQUATE).all(axis=0)
        closed, so_far = closed + is_full, so_far * ~is_full
    labels = np.minimum(labels, np.maximum(closed - 1, 0)[:, None])  # a remainder joins the last
    members = (labels[:, None] == np.arange(count)[:, None]) * 1.0
    sums = np.einsum("sgj,lsj->lsg", members, lines[:3])
    return Merged(members, np.stack([*sums, (members * lines[3][:, None]).max(axis=2)]))


@once
def design_hl(stack: Stack, count: int, rule: int, sample: str | None) -> DesignHl:
    groups, drawn = stack.groups(count, rule), drawn_in(stack)
    members, (sizes, observed, expected, _) = merged_groups(stack, count, rule)
    fitted = fitted_terms(stack, sample, ((observed - expected).sum(axis=1), groups.variance))
    tables, is_fitted = groups.tables, bool(fitted.any())

    def influence(piece: Piece) -> Influence:
        return slots_of(piece.rows, tables), residuals(piece.rows, is_fitted)

    # A finite population has residuals too, even under a true model.
    cov = variance(stack, influence, count + is_fitted, finite=False).cov
    spreads = np.where(sizes > 0, expected * (1 - expected / sizes), 0)
    scales = np.where(spreads > 0, spreads**-0.5, 0)
    terms = (_beyond_fit(stack, groups, members, fitted) if is_fitted else members) * scales[
        ..., None
    ]
    cov, formed = terms @ cov @ terms.swapaxes(1, 2), np.count_nonzero(sizes, axis=1)
    misses = (observed - expected) * scales
    squares = np.square(misses).sum(axis=1)
    usual = np.nansum(weight_effect(drawn, (expected / sizes).T), axis=0)
    implied = implied_variance(
        stack, lambda rows: (slots_of(rows, tables), np.ones((rows[0].size, 1))), count
    )
    implied = np.einsum("sgj,sj,sg->s", members, implied, scales**2)
    least = np.maximum(LEAST_OF_USUAL * usual, implied) * (formed - fitted) / formed
    test = rao_scott_columns(squares, cov, formed - (fitted > 0), drawn.df, least)
    effect = test.pop("trace") / test["df"]
    # The misfit may lie along a direction that varies more than most, as clusters' levels do.
    along = misses * np.sqrt(_noise_in_expected(drawn, sizes, observed, expected))
    cubes = (np.einsum("sg,sgh,sh->s", along, cov, along) / effect - squares) / effect
    information = spreads.sum(axis=1) / effect
    sd = np.sqrt(cov.diagonal(axis1=1, axis2=2).clip(0) * spreads)
    return DesignHl(FTest(**test), formed, fitted, information, cubes, groups.variance, sd, drawn)


def _noise_in_expected(drawn: Drawn, sizes: Matrix, observed: Matrix, expected: Matrix) -> Matrix:
    """By what factor a group's O/E varies more than its O - E implies, since E was sampled too."""
    (hit, other), risk, rate = drawn.typical_weights, (expected / sizes).T, (observed / sizes).T
    both = hit * (1 - rate) ** 2 / (1 - risk) + other * rate**2 / risk
    return np.asarray(np.nan_to_num(both / weight_effect(drawn, risk), nan=1.0, posinf=1.0).T)


def _beyond_fit(stack: Stack, groups: Groups, members: Cube, fitted: Ints) -> Cube:
    """Each group's indicator less its regression on what was fitted: a level, or a line.

    It is given as a mixture of the original groups' indicators and, last, the log-odds.
    """
    by_group = members @ stack.add_up(sum_variances, groups.tables, members.shape[1])
    total, first, second = by_group.sum(axis=1).T[..., None]
    centre = first / total
    slopes = (by_group[..., 1] - centre * by_group[..., 0]) / (second - centre * first)
    slopes = np.where(fitted[:, None] == 2, slopes, 0)
    levels = np.where(fitted[:, None] > 0, by_group[..., 0] / total - slopes * centre, 0)
    return np.concatenate([members - levels[..., None], -slopes[..., None]], axis=2)


def group_means(stack: Stack, count: int, of_residuals: bool) -> tuple[Matrix, Floats, Any]:
    """For a stack of one: the groups' lines, their means of y or of y - p, and those's variance."""
    groups = stack.groups(count, WEIGHTED)
    (sizes, observed, expected, _), tables = groups.only(), groups.tables
    means = (observed - of_residuals * expected) / sizes

    def influence(piece: Piece) -> Influence:
        slots, (y, _, p, _) = slots_of(piece.rows, tables), piece.rows
        return slots, ((y - p if of_residuals else y) - means.take(slots))[:, None]

    found = variance(stack, influence, sizes.size)
    return groups.only(), means, found._replace(cov=found.cov / np.outer(sizes, sizes))
