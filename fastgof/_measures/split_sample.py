"""The split into development and validation sets, for samples too large for Paul's rule."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._data.limits import MAX_TOTAL_WEIGHT
from fastgof._data.options import check_whole, seed_from
from fastgof._measures.group_choice import PAUL_RANGE
from fastgof._measures.hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow
from fastgof._measures.large_sample import LargeSampleTest, from_plain_test
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.estimates import probabilities
from fastgof._model.fitted import LogisticFit
from fastgof._model.maximum import maximum, pose
from fastgof._results import Result, result


@result
class SplitSample(Result):
    """The result of `split_sample`.

    Attributes
    ----------
    model : LogisticFit
        The model refitted to the development set.
    development, validation : HosmerLemeshow
        Its test there, with Paul's groups, and on the other subjects.
    validation_large_sample : LargeSampleTest

    Examples
    --------
    >>> model = fg.fit([4000, 9000, 12_000, 16_000], [0, 1, 2, 3], trials=[20_000] * 4)
    >>> fg.split_sample(model, rng=0).model.n
    25000
    """

    model: LogisticFit
    development: HosmerLemeshow
    validation: HosmerLemeshow
    validation_large_sample: LargeSampleTest

    def __str__(self) -> str:
        return (
            f"Development set, {self.model.n:,} subjects\n{self.development.summary()}\n\n"
            f"Validation set, {self.validation.sizes.sum():,} subjects\n"
            f"{self.validation.summary()}\n{self.validation_large_sample}\n"
            "A large validation set also detects the refitted coefficients' own sampling error."
        )


def split_sample(
    model: Any, *, development: int = PAUL_RANGE[1], groups: int = 10, rng: Any = 0
) -> SplitSample:
    """Refit a model to a random development set, then test it there and on the other subjects.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    development : int
        The number of subjects to refit to.
    groups : int
        For the validation set.
    rng : int or Generator

    Returns
    -------
    SplitSample

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=3000)
    >>> split = fg.split_sample(fg.fit(rng.logistic(size=3000) < x, x), development=2000)
    >>> split.development.groups, split.validation.df
    (34, 10)
    """
    fitted = maximum_likelihood(model, "split_sample")
    problem, size = fitted._problem, check_whole("development", development, 2, MAX_TOTAL_WEIGHT)
    if size >= fitted.n:
        raise ValueError(
            f"development={size:,} leaves none of the {fitted.n:,} subjects to validate on; "
            "pass a smaller number"
        )
    subjects = np.random.default_rng(seed_from(rng)).choice(fitted.n, size, replace=False)
    cells = np.concatenate([problem.events, problem.trials - problem.events])
    drawn = np.bincount(np.searchsorted(cells.cumsum(), subjects, "right"), minlength=cells.size)
    hits, others = drawn.reshape(2, -1).astype(np.float64)
    rows = np.flatnonzero(hits + others)
    offset = problem.offset[rows] if problem.offset.size else problem.offset
    response = problem.y[:0], np.stack([hits[rows], (hits + others)[rows]]), offset
    smaller = pose(
        problem.columns[:, rows], fitted.intercept, response, problem.threads, problem.link
    )
    solution = maximum(smaller, fitted.terms[fitted.intercept :])
    refitted = replace(
        fitted, _problem=smaller, _solution=solution, _kept=None, _index=None, _repeats=None
    )
    everyone = replace(smaller, columns=problem.columns, offset=problem.offset)
    held_out = hosmer_lemeshow(
        problem.events - hits,
        probabilities(everyone.log_odds(solution.beta), problem.threads),
        trials=problem.trials - hits - others,
        groups=groups,
        sample="validation",
        threads=problem.threads,
    )
    return SplitSample(
        model=refitted,
        development=hosmer_lemeshow(refitted, groups="paul"),
        validation=held_out,
        validation_large_sample=from_plain_test(held_out),
    )
