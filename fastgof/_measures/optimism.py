"""Whether a model's AUC on its own data needs correcting, and how, given its size."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri

from fastgof._data.columns import NO_FLOATS
from fastgof._data.options import seed_from
from fastgof._engine.variance import drawn_in
from fastgof._measures.auc import auc
from fastgof._measures.scored import Scored
from fastgof._measures.validate import check_repeatable, validation_of
from fastgof._model.fitted import LogisticFit
from fastgof._model.problem import NO_COUNTS
from fastgof._results import Estimate

VISIBLE = 0.0025  # half of what shows in the second decimal, as `could_show` is rough
RESAMPLES = 200
MOST_WORK = 1 << 22  # patterns times (columns + 8) squared: about half a second of resamples
_FURTHEST = 2.5  # in log-odds, from an apparent AUC at or next to 1


def could_show(model: LogisticFit, scored: Scored, apparent: float) -> bool:
    """Each slope adds 1/events + 1/non-events to the squared distance between the two outcomes."""
    noise = 1 / model.events + 1 / (model.n - model.events)
    if design := scored.design:
        drawn = drawn_in(scored.stack)
        alone = drawn.weight**2 / (drawn.hit_squares + drawn.other_squares)
        noise = (sum(1 / size for size in drawn.effective) * alone).item() / design.effective_size
    noise *= model.rank - model.intercept
    distance = math.sqrt(2) * ndtri(min(max(apparent, 0.5), 0.99))
    return noise > 0 and noise / max(distance, math.sqrt(noise)) / math.sqrt(4 * math.pi) > VISIBLE


def corrected_auc(model: LogisticFit, scored: Scored, apparent: Estimate) -> Estimate:
    """Raises a ValueError if the fit cannot be repeated.

    The bootstrap corrects too little where events are few for the terms, and leaving one out does
    not. So the interval reaches from both, as far in log-odds as the apparent one does.
    """
    sampling = model._sampling or scored.rows.outcomes.sampling
    if not sampling:
        model._require_independent("the correction for optimism")
    check_repeatable(model)
    value = left_out = math.nan if sampling else _left_out_auc(model, scored)
    reach = min(logit(apparent.value) - logit(apparent.low), _FURTHEST)
    how = "leaving out each subject in one Newton step"
    is_pooled = model._holds_columns and not (
        sampling or (model._formula and model._formula.sample)
    )
    patterns = np.count_nonzero(scored.blocks[2]) if is_pooled else model._outline.rows
    if patterns * (model.rank + 8) ** 2 <= MOST_WORK:
        found = validation_of(
            model, RESAMPLES, seed_from(0), sampling=sampling, threads=scored.rows.threads
        )
        value, how = found.corrected["auc"], f"{RESAMPLES} bootstrap resamples"
        if math.isnan(value):
            raise ValueError(found.note)
        value = min(max(value, 0.0), 1.0)
    elif sampling:
        raise ValueError("under a sampling design it takes many fits, which validate makes")
    elif value < apparent.value:
        # A lone estimate varies more than the apparent one: by half, if all of that is optimism.
        optimism = apparent.value - value
        reach *= 1 + optimism / max(apparent.value - 0.5, optimism) / 2
    left_out = value if sampling else left_out
    low, high = expit(logit(sorted((value, left_out))) + np.array([-reach, reach])).tolist()
    note = f"The AUC is corrected by {how}."
    return replace(
        apparent, value=value, se=math.nan, low=min(low, apparent.low), high=high, note=note
    )


def _left_out_auc(model: LogisticFit, scored: Scored) -> float:
    """Of each subject's linear predictor under a fit without it, which costs about one pass."""
    problem = replace(model._outline, threads=scored.rows.threads)
    eta, outcomes, counts = model.linear_predictor, [problem.y], None
    if problem.counts.size:
        outcomes = [np.full(problem.rows, y, np.uint8) for y in (1, 0)]
        counts = np.r_[problem.events, problem.trials - problem.events]
    given = replace(problem, basis=problem.basis[:0], offset=eta, counts=NO_COUNTS)
    lines = [replace(given, y=y).row_scores(NO_FLOATS) for y in outcomes]
    ordinary = replace(model, _given_root=None) if model.covariance else model
    variances = ordinary._predictors(None, None)[1]() ** 2
    # What a subject does to the level and the scale, it does to its neighbours too.
    weights, own = (
        lines[0][1] * problem.trials,
        eta - problem.offset if problem.offset.size else eta,
    )
    level = model.intercept / weights.sum()
    squares = (own - level * (weights * own).sum()) ** 2
    pull = np.fmax(variances - level - squares / ((weights * squares).sum() or 1), 1e-8)
    scores = [eta - score * pull / np.maximum(1 - w * variances, 1e-3) for score, w in lines]
    area = auc(
        np.concatenate(outcomes),
        np.concatenate(scores),
        frequencies=counts,
        threads=problem.threads,
    )
    # Each tied pair has now come out in the wrong order, though any fit would leave it tied.
    _, events, trials = scored.blocks
    tied = float((events * (trials - events)).sum()) / model.events / (model.n - model.events)
    return min(area + tied / 2, 1.0)
