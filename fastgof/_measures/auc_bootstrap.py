"""Resamples of the AUC. The scores are ranked once; a resample only counts."""

from collections.abc import Callable

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.sampling import Sampling
from fastgof._errors import InputError, Option
from fastgof._kernels.concordance import area
from fastgof._kernels.jit import Floats, Ints
from fastgof._kernels.placements import resample_classes, resample_clusters
from fastgof._kernels.threads import chunks, run
from fastgof._measures.scored import Scored

SUBJECTS_PER_BLOCK = 20  # beyond this, drawing each block's count beats drawing subjects
_DRAWS_PER_TASK = 1 << 23


def by_outcome(scored: Scored, count: int, seed: np.uint64) -> Floats:
    """Resample events and non-events apart, so that each resample has as many of both."""
    _, events, trials = scored.blocks
    others, (n, hits) = trials - events, scored.rows.totals()
    if n > min(SUBJECTS_PER_BLOCK * trials.size, 2**31):

        def draw_counts(start: int, out: Floats) -> None:
            for i in range(out.size):
                rng = np.random.default_rng([int(seed), start + i])
                a, b = (rng.multinomial(int(c.sum()), c / c.sum()) for c in (events, others))
                out[i] = area(a.astype(np.float64), (a + b).astype(np.float64), 0.0)

        return _resamples(draw_counts, count, 100 * trials.size, scored.rows.threads)
    few, many = np.array((events, others) if 2 * hits < n else (others, events), np.int64)
    through = few.cumsum()
    ranks = np.repeat(through - few, many), np.repeat(through, many)

    def draw_subjects(start: int, out: Floats) -> None:
        resample_classes(int(through[-1]), *ranks, seed, start, out)

    wins = _resamples(draw_subjects, count, int(n), scored.rows.threads)
    return 1 - wins if 2 * hits < n else wins


def whole_clusters(sample: CheckedRows, sampling: Sampling) -> tuple[Ints, int]:
    """Each row's number among the clusters that have subjects, and how many those are."""
    strata = sampling.strata
    if not strata.is_clustered or strata.sizes.size > 1 or strata.fractions.any():
        raise InputError(
            Option("method", "bootstrap"),
            " allows only for clusters with no strata or fpc; the default allows for any design",
            code="not_design_based",
        )
    filled = np.bincount(sampling.units, sample.weights if sample.weights.size else None) > 0
    return (filled.cumsum() - 1).clip(0)[sampling.units], int(filled.sum())


def by_cluster(
    sample: CheckedRows, codes: Ints, clusters: int, count: int, seed: np.uint64
) -> Floats:
    sample.check_scores()
    ascending = sample.scores.argsort(kind="stable")  # so that each resample reads memory in order
    scores = sample.scores[ascending]
    places = np.r_[0, (scores[1:] != scores[:-1]).cumsum()]
    weights = sample.weights[ascending] if sample.weights.size else sample.weights
    rows = sample.y[ascending], weights, places, codes[ascending]

    def draw(start: int, out: Floats) -> None:
        resample_clusters(rows, clusters, seed, start, out)

    return _resamples(draw, count, 4 * sample.y.size, sample.threads)


def _resamples(
    draw: Callable[[int, Floats], None], count: int, cost: int, threads: int | None
) -> Floats:
    values = np.empty(count)
    parts = chunks(count, max(1, min(_DRAWS_PER_TASK // cost, count // 4)))
    run(lambda part: draw(part.start, values[part]), parts, threads)
    return values
