"""DeLong's paired comparison of AUCs."""

import itertools
import math
from typing import Any, Unpack

import numpy as np

from fastgof._data.covariates import named_columns
from fastgof._data.options import normal_quantile
from fastgof._data.sample import Sample, read_samples
from fastgof._kernels.concordance import area
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.logistic import add_products
from fastgof._kernels.placements import delong_terms, share_beaten
from fastgof._kernels.threads import chunks, run
from fastgof._measures.auc_interval import FEW, auc_limits
from fastgof._measures.ordering import place
from fastgof._measures.scored import DataOptions, Scored, as_scored, check_options
from fastgof._measures.tails import chi2_fields, z_fields
from fastgof._model.adapters import as_model
from fastgof._model.nested import check_same_data, is_nested
from fastgof._results import Estimate, HypothesisTest, data_frame, result, text_table


@result
class AucComparison(HypothesisTest):
    """The result of `compare_auc`: a `HypothesisTest` that all the AUCs are equal.

    For two scores the statistic is the z of the first less the second; for more, a chi-square.

    Attributes
    ----------
    names : tuple of str
    aucs : tuple of Estimate
    cov : ndarray
        The covariance of the AUCs.
    difference : Estimate
        The first AUC less the second.
    table : DataFrame
        Every pair's difference, with its interval and its own unadjusted p-value.

    Examples
    --------
    >>> fg.compare_auc([10, 25, 40], [[1, 2, 3], [1, 3, 2]], trials=[50] * 3).difference
    0.1333 (95% CI 0.0... to 0.2...)
    """

    names: tuple[str, ...]
    aucs: tuple[Estimate, ...]
    cov: Matrix
    difference: Estimate

    @property
    def table(self) -> Any:
        values, level = np.array([auc.value for auc in self.aucs]), self.difference.confidence_level
        rows = []
        for a, b in itertools.combinations(range(values.size), 2):
            gap = _difference(values, self.cov, a, b, level)
            pvalue = math.nan if math.isnan(self.pvalue) else z_fields(_z(gap))["pvalue"]
            rows.append(
                (self.names[a], self.names[b], gap.value, gap.se, gap.low, gap.high, pvalue)
            )
        names = "first", "second", "difference", "se", "low", "high", "pvalue"
        return data_frame(dict(zip(names, zip(*rows, strict=True), strict=True)))

    def __str__(self) -> str:
        lines = [text_table({"score": self.names, "AUC": [str(auc) for auc in self.aucs]})]
        lines += [f"Difference {self.difference}"] * (len(self.names) == 2)
        return "\n".join([*lines, self.summary()])


def compare_auc(
    y: Any, scores: Any = None, *, confidence_level: float = 0.95, **data: Unpack[DataOptions]
) -> AucComparison:
    """Test whether two or more scores for the same subjects discriminate equally well.

    It is not valid for nested models fitted to these same outcomes: use `likelihood_ratio_test`.

    Parameters
    ----------
    y : array-like
        The outcomes; or, alone, a list of fitted models.
    scores : list, dict or data frame of columns
    confidence_level : float
    **data
        As in `hosmer_lemeshow`. With ``missing="drop"``, only rows with every score are kept.

    Returns
    -------
    AucComparison

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(500) < 0.3
    >>> scores = {"new": y + rng.normal(size=500), "old": y + rng.normal(0, 3, 500)}
    >>> fg.compare_auc(y, scores).pvalue < 0.01
    True
    """
    z = normal_quantile(confidence_level)
    samples, invalid = (
        _from_models(y, data) if scores is None else (_from_columns(y, scores, data), "")
    )
    if len(samples) < 2:
        raise ValueError("compare_auc needs two or more scores")
    Scored(samples[0]).require_both_outcomes()
    n, events = samples[0].totals()
    if min(events, n - events) < FEW and not invalid:
        invalid = f"With under {FEW} events, or non-events, the normal approximation is not valid."
    values, cov = _covariance(samples, events, n - events)
    se = np.sqrt(cov.diagonal())
    lows, highs = auc_limits(values, (values - z * se, values + z * se), events, n - events, z)
    aucs = tuple(
        Estimate(value=value, se=error, low=low, high=high, confidence_level=confidence_level)
        for value, error, low, high in np.transpose([values, se, lows, highs]).tolist()
    )
    difference = _difference(values, cov, 0, 1, confidence_level)
    if len(samples) == 2 or np.isnan(cov).any():
        fields = z_fields(_z(difference), invalid)
    else:
        fields = chi2_fields(*_all_equal(values, cov), invalid)
    return AucComparison(
        name="DeLong test",
        names=tuple(sample.name for sample in samples),
        aucs=aucs,
        cov=cov,
        difference=difference,
        _of_fit=False,
        **fields,
    )


def _from_columns(y: Any, scores: Any, data: DataOptions) -> list[Sample]:
    check_options(data)
    named = named_columns(scores)
    if named is None:
        if not isinstance(scores, list | tuple | np.ndarray):
            raise ValueError("scores must be a list, dict or data frame of columns")
        by_column = isinstance(scores, np.ndarray) and scores.shape[:1] == np.shape(y)[:1]
        named = {f"score {i}": s for i, s in enumerate(scores.T if by_column else scores, 1)}  # type: ignore[union-attr]
    return read_samples(y, named, **data) if named else []


def _from_models(models: Any, data: DataOptions) -> tuple[list[Sample], str]:
    if not isinstance(models, list | tuple):
        raise ValueError("pass the outcomes and a list of scores, or one list of fitted models")
    fits, invalid = [as_model(model) for model in models], ""
    for a, b in itertools.permutations(fits, 2):
        check_same_data(a, b)
        if as_scored(b, None).origin(None)[0] == "development" and is_nested(a, b):
            invalid = "The models are nested and fitted to these data; use likelihood_ratio_test."
    samples = [as_scored(model, None, **data).sample for model in fits]
    for i, (model, sample) in enumerate(zip(fits, samples, strict=True), 1):
        sample.name = model.formula or f"model {i}"
    return samples, invalid


def _covariance(samples: list[Sample], events: float, others: float) -> tuple[Floats, Matrix]:
    count, rows = len(samples), samples[0].y.size
    scales = np.array([(c * (c - 1)) ** -0.5 if c > 1 else np.nan for c in (others, events)])
    terms = np.empty((count, rows))

    def fill(which: int) -> float:
        sample, shares = samples[which], np.empty(2 * rows)
        of_row, hits, trials = place(sample)
        auc = area(hits, trials, 0.0)
        share_beaten(hits, trials, shares)
        for part in chunks(rows):
            y, weights, _ = sample.part(part)
            delong_terms((y, weights, of_row[part]), shares, auc, scales, terms[which, part])
        return auc

    values, lower = np.array(run(fill, range(count), samples[0].threads)), np.zeros((count, count))
    add_products(terms, terms, rows, lower)
    return values, lower + np.tril(lower, -1).T


def _difference(values: Floats, cov: Matrix, a: int, b: int, level: float) -> Estimate:
    gap, se = float(values[a] - values[b]), math.sqrt(abs(cov[a, a] + cov[b, b] - 2 * cov[a, b]))
    reach = normal_quantile(level) * se
    return Estimate(value=gap, se=se, low=gap - reach, high=gap + reach, confidence_level=level)


def _z(difference: Estimate) -> float:
    """Scores that rank the subjects alike differ by 0 with no error, which is no evidence."""
    if difference.se == 0:
        return math.copysign(math.inf, difference.value) if difference.value else 0.0
    return difference.value / difference.se


def _all_equal(values: Floats, cov: Matrix) -> tuple[float, int]:
    steps = np.diff(np.eye(values.size), axis=0)
    variances, directions = np.linalg.eigh(steps @ cov @ steps.T)
    real, gaps = variances > 1e-12 * cov.max(), steps @ values @ directions
    if np.abs(gaps[~real]).max(initial=0) > 1e-6:  # a difference with no error at all
        return math.inf, values.size - 1
    return float((gaps[real] ** 2 / variances[real]).sum()), max(1, int(real.sum()))
