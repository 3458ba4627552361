"""DeLong's paired comparison of AUCs."""

import itertools
import math
from typing import Any, NamedTuple, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows, read_rows
from fastgof._data.covariates import named_columns
from fastgof._data.options import normal_quantile
from fastgof._data.sampling import check_same_design
from fastgof._engine.design_summary import design_of
from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.placements import Moments, class_squares
from fastgof._kernels.threads import run
from fastgof._measures.auc_interval import (
    FEW,
    Auc,
    area_of,
    delong_variance,
    design_error,
    moments_of,
)
from fastgof._measures.design import Error, t_reach, too_few_clusters, wald_columns
from fastgof._measures.measure import (
    Columns,
    Figures,
    Interval,
    Need,
    Reason,
    estimated,
    finish_all,
    sums_of,
)
from fastgof._measures.reasons import one_class
from fastgof._measures.scored import DataOptions, Scored, as_scored, check_options
from fastgof._measures.tails import chi2_columns, z_columns
from fastgof._model.adapters import as_model
from fastgof._model.nested import check_same_data, is_nested
from fastgof._results import Estimate, HypothesisTest, data_frame, result, text_table

_THIN = Reason(
    f"under {FEW} of an outcome",
    f"with under {FEW} events, or non-events, the normal approximation is not valid",
)
_NESTED = Reason(
    "nested", "the models are nested and fitted to these data", ("use likelihood_ratio_test",)
)


@result
class AucComparison(HypothesisTest):
    """The result of `compare_auc`: a `HypothesisTest` that all the AUCs are equal.

    For two scores the statistic is the z of the first less the second; for more, a chi-square.
    Under a sampling design it is an F.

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
    _pairs: Columns

    @property
    def table(self) -> Any:
        first, second = zip(*itertools.combinations(self.names, 2), strict=True)
        figures = {key: self._pairs[key] for key in ("se", "low", "high", "pvalue")}
        return data_frame(
            {"first": first, "second": second, "difference": self._pairs["value"]} | figures
        )

    def __str__(self) -> str:
        lines = [text_table({"score": self.names, "AUC": [str(auc) for auc in self.aucs]})]
        lines += [f"Difference {self.difference}"] * (len(self.names) == 2)
        return "\n".join([*lines, super().__str__()])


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
    paired = AucDifference(confidence_level=confidence_level)
    samples, nested = (
        _from_models(y, data) if scores is None else (_from_columns(y, scores, data), False)
    )
    if len(samples) < 2:
        raise ValueError("compare_auc needs two or more scores")
    stacks: list[Any] = [Scored(sample).stack for sample in samples]
    Scored(samples[0]).require_both_outcomes()
    run(lambda stack: stack.wins(), stacks, samples[0].threads)  # which orders each one too
    own = [Auc(confidence_level=confidence_level).on(stack).only() for stack in stacks]
    design = design_of(stacks[0])
    aucs = tuple(
        Estimate(**found._replace(design=design).estimate_fields(confidence_level)) for found in own
    )
    by_pair = []
    for first, second in itertools.combinations(stacks, 2):
        first.rival = second
        by_pair.append(sums_of([paired], first))
    (pairs,) = finish_all([paired], by_pair)
    reasons = {_NESTED: np.array([nested]), _THIN: np.array([_THIN in pairs.reasons])}
    columns = Figures(pairs.columns, {_NESTED: np.full(len(by_pair), nested)}).columns
    leading = {key: column[:1] for key, column in columns.items()}
    difference = Estimate(**Figures(leading).only().estimate_fields(confidence_level))
    cov, symbol = _covariance(aucs, columns["se"]), "z"
    if len(samples) > 2 and not np.isnan(cov).any():
        statistic, df = _all_equal(np.array([auc.value for auc in aucs]), cov)
        with np.errstate(all="ignore"):
            leading, symbol = chi2_columns(np.array([statistic]), np.array([df])), "chi2"
            if design:
                leading = wald_columns(
                    np.array([statistic]), df, columns["df_denominator"].min(keepdims=True)
                )
    return AucComparison(
        name="Design-based test of AUCs" if design else "DeLong test",
        names=tuple(sample.name for sample in samples),
        aucs=aucs,
        cov=cov,
        difference=difference,
        _pairs=columns,
        _symbol=symbol,
        _of_fit=False,
        **Figures(leading, reasons).only()._replace(design=design).test_fields(),
    )


class _Sums(NamedTuple):
    own: Moments
    rival: Moments
    variance: Floats


class AucDifference(Interval):
    """A score's AUC less its rival's."""

    label = "AUC test"
    needs = Need.RIVAL
    shown = (*Interval.shown, "pvalue", "log_pvalue")

    def sums(self, stack: Stack) -> _Sums:
        own, rival = moments_of(stack), moments_of(stack.rival)
        lead = own.wins - rival.wins
        squares = stack.add_up_leads(class_squares, lead / own.hits, lead / own.others)
        return _Sums(own, rival, delong_variance(own, *squares))

    def finish(self, sums: _Sums) -> Figures:
        gap, se = area_of(sums.own) - area_of(sums.rival), np.sqrt(sums.variance)
        # Scores that rank the subjects alike differ by 0 with no error, which is no evidence.
        columns = z_columns(np.where((gap == 0) & (se == 0), 0, gap / se))
        columns |= estimated(gap, se, normal_quantile(self.confidence_level))
        hits, others = sums.own.hits, sums.own.others
        return Figures(columns, one_class(hits, others) | {_THIN: np.minimum(hits, others) < FEW})

    def design_sums(self, stack: Stack) -> tuple[Floats, Error]:
        error = design_error(stack, "leads")
        return area_of(moments_of(stack)) - area_of(moments_of(stack.rival)), error

    def design_finish(self, sums: tuple[Floats, Error]) -> Figures:
        gap, (se, df, drawn) = sums
        squared = np.where((gap == 0) & (se == 0), 0, gap / se) ** 2
        columns = wald_columns(squared, 1, df)
        columns |= estimated(gap, se, t_reach(1.0, df, self.confidence_level))
        reasons = one_class(drawn.hits, drawn.others) | too_few_clusters(drawn)
        return Figures(columns, reasons | {_THIN: np.minimum(drawn.hits, drawn.others) < FEW})


def _from_columns(y: Any, scores: Any, data: DataOptions) -> list[CheckedRows]:
    check_options(data)
    named = named_columns(scores)
    if named is None:
        if not isinstance(scores, list | tuple | np.ndarray):
            raise ValueError("scores must be a list, dict or data frame of columns")
        by_column = isinstance(scores, np.ndarray) and scores.shape[:1] == np.shape(y)[:1]
        named = {f"score {i}": s for i, s in enumerate(scores.T if by_column else scores, 1)}  # type: ignore[union-attr]
    return read_rows(y, named, **data) if named else []


def _from_models(models: Any, data: DataOptions) -> tuple[list[CheckedRows], bool]:
    if not isinstance(models, list | tuple):
        raise ValueError("pass the outcomes and a list of scores, or one list of fitted models")
    fits, nested = [as_model(model) for model in models], False
    for a, b in itertools.permutations(fits, 2):
        check_same_data(a, b)
        nested |= as_scored(b, None, fractional=True).origin(None)[
            0
        ] == "development" and is_nested(a, b)
    samples = [as_scored(model, None, designs=True, **data).rows for model in fits]
    check_same_design(*(sample.sampling for sample in samples))
    for i, (model, sample) in enumerate(zip(fits, samples, strict=True), 1):
        sample.name = model.formula or f"model {i}"
    return samples, nested


def _covariance(aucs: tuple[Estimate, ...], pair_errors: Floats) -> Matrix:
    variances, of_gaps = np.square([auc.se for auc in aucs]), np.zeros((len(aucs), len(aucs)))
    of_gaps[np.triu_indices(len(aucs), 1)] = np.square(pair_errors)
    return np.asarray((variances + variances[:, None] - of_gaps - of_gaps.T) / 2)


def _all_equal(values: Floats, cov: Matrix) -> tuple[float, int]:
    steps = np.diff(np.eye(values.size), axis=0)
    variances, directions = np.linalg.eigh(steps @ cov @ steps.T)
    real, gaps = variances > 1e-12 * cov.max(), steps @ values @ directions
    if np.abs(gaps[~real]).max(initial=0) > 1e-6:  # a difference with no error at all
        return math.inf, values.size - 1
    return float((gaps[real] ** 2 / variances[real]).sum()), max(1, int(real.sum()))
