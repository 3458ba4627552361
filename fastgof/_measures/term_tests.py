"""A test for each term of a model, so that a factor or a spline is judged as a whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # its parts load when first used

from fastgof._data.options import check_choice
from fastgof._kernels.jit import Matrix
from fastgof._measures.measure import Figures
from fastgof._measures.nested_tests import LikelihoodRatio, Wald, _Reduced, _with_own_covariance
from fastgof._measures.scored import model_stack
from fastgof._model.adapters import as_model
from fastgof._model.fitted import LogisticFit
from fastgof._model.layout import Submodels, layout_of
from fastgof._model.maximum import maximum
from fastgof._model.solve import Solutions
from fastgof._results import data_frame


def term_tests(model: Any, *, method: str | None = None) -> Any:
    """Test each term after all the others, except the interactions that contain it.

    These are the type II tests of R's ``car::Anova``. They do not depend on the order of the terms,
    on reference levels or on centring. For a term in no interaction they are those of ``drop1``.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
        If it has no formula, each column is a term.
    method : {"lr", "wald"}, optional
        By default the likelihood ratio, or Wald's test if the model has a robust covariance.
        Under a sampling design the ratio is Rao and Scott's, and either test is an F.
        Its p-value is `pvalue_asymptotic`, and `pvalue` is corrected by the jackknife.

    Returns
    -------
    DataFrame
        By term: `statistic`, `df`, `pvalue`, `log_pvalue`, and a `note` on any that are missing.

    Examples
    --------
    >>> data = {"e": [3, 6, 9, 5, 14, 12], "n": [20] * 6, "ward": [*"abcabc"], "x": [*"uuuvvv"]}
    >>> fg.term_tests(fg.fit("e/n ~ ward * x", data))[["statistic", "df", "pvalue"]].round(4)
            statistic   df  pvalue
    term
    ward      12.0714  2.0  0.0024
    x          6.4924  1.0  0.0108
    ward:x     1.6264  2.0  0.4434
    """
    check_choice("method", method, (None, "lr", "wald"))
    fitted = as_model(model)
    if method == "wald" or (method is None and fitted.covariance and not fitted._sampling):
        test, fitted = _wald, _with_own_covariance(fitted, "this test")
    else:
        test, fitted = _likelihood_ratio, fitted._at_maximum("this test", designs=True)
    terms, submodels, rows = layout_of(fitted), Submodels(fitted), []
    for term in terms:
        above = [other for other in terms if set(term.factors) < set(other.factors)]
        rows.append(test(fitted, submodels.without(above), submodels.without([*above, term])))
    shown = [*Wald.shown, *["df_denominator", "pvalue_asymptotic"] * bool(fitted._sampling)]
    columns = {key: [row.columns[key].item() for row in rows] for key in shown}
    notes = ["".join(reason.brief for reason in row.reasons) for row in rows]
    table = data_frame(columns, [term.name for term in terms]).astype(float)
    return table.assign(note=notes).rename_axis("term")


def _likelihood_ratio(model: LogisticFit, larger: Matrix, smaller: Matrix) -> Figures:
    inner = _refitted(model, smaller)
    if len(larger) < model.rank:
        model, smaller = _refitted(model, larger), smaller @ larger.T
    inside = _Reduced(Solutions.of(inner._solution), _unshifted(smaller))
    return LikelihoodRatio(inside=inside).on(model_stack(model))


def _wald(model: LogisticFit, larger: Matrix, smaller: Matrix) -> Figures:
    """Without a refit: of the term's estimates, the part that those above it do not explain."""
    if len(larger) < model.rank:
        root = model._covariance_root
        explained = scipy.linalg.null_space(larger).T @ root.T @ root
        smaller = np.r_[smaller, np.linalg.qr(explained.T).Q.T]
    inside = _Reduced(Solutions.of_nothing(1), _unshifted(smaller))
    return Wald(inside=inside).on(model_stack(model))


def _refitted(model: LogisticFit, span: Matrix) -> LogisticFit:
    problem = replace(model._problem, basis=np.ascontiguousarray(span @ model._problem.basis))
    solution = maximum(problem, model.terms[model.intercept :])
    return replace(model, _problem=problem, _solution=solution)


def _unshifted(span: Matrix) -> Matrix:
    """As `embedding` would give it, for two models with one offset."""
    return np.asarray(np.r_[span, np.zeros((1, span.shape[1]))])
