"""Stata's test of fit for survey data."""

from typing import Any, Unpack

import numpy as np

from fastgof._engine.variance import drawn_in
from fastgof._measures.design import f_columns, too_few_clusters
from fastgof._measures.design_hl import group_means
from fastgof._measures.measure import Effect, Figures, Reason
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._results import HypothesisTest

_UNRELIABLE = Reason(
    "not valid",
    "this test rejects up to 99% of right models, so it serves only to compare with Stata",
    ("use hosmer_lemeshow",),
)


def archer_lemeshow_test(y: Any, p: Any = None, **data: Unpack[DataOptions]) -> HypothesisTest:
    """The F test of mean residuals in weighted tenths, as Stata's ``estat gof`` after ``svy``.

    A group with few events has almost no estimated variance, so the test rejects far too often.
    Its `pvalue` is therefore NaN, and Stata's figure is `pvalue_asymptotic`.

    Parameters
    ----------
    y, p, **data
        As in `hosmer_lemeshow`, which is the test to use.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> p = rng.uniform(0.1, 0.9, 1000)
    >>> test = fg.archer_lemeshow_test(rng.random(1000) < p, p, cluster=np.arange(1000) % 50)
    >>> test.df, test.df_denominator
    (9, 41.0)
    """
    scored = as_scored(y, p, designs=True, **data)
    scored.rows.check_probabilities()
    if not scored.stack.sampling:  # subjects drawn singly are a design too
        scored = Scored(scored.rows.sampled({}))
    drawn = drawn_in(scored.stack)
    Figures(
        {}, {r._replace(effect=Effect.RESULT): at for r, at in too_few_clusters(drawn).items()}
    ).only()
    df = drawn.df
    groups = np.minimum(df, 10)
    _, means, found = group_means(scored.stack, int(groups[0]), of_residuals=True)
    scales = np.where(found.se[0] > 0, found.se[0], np.inf)
    z, correlations = means / scales, found.cov[0] / np.outer(scales, scales)
    wald = z @ np.linalg.pinv(correlations, hermitian=True) @ z
    with np.errstate(all="ignore"):
        columns = f_columns(wald * (df - groups + 2) / (df * groups), groups - 1, df - groups + 2)
    finding = Figures(columns, {_UNRELIABLE: np.array([True])}).only()
    fields = finding._replace(design=scored.design).test_fields()
    return HypothesisTest(name="Archer-Lemeshow test", **fields)
