"""The results of statsmodels' `Logit`, `Probit` and binomial `GLM` or independence `GEE`."""

import re
import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastgof._data.covariates import column_named, named_columns
from fastgof._data.formula.terms import TermColumns, layout_in
from fastgof._data.sampling import LEAST_CLUSTERS
from fastgof._errors import listed
from fastgof._model.encoder import Encoder
from fastgof._model.fitted import LogisticFit
from fastgof._model.foreign.adopt import as_given, at_maximum
from fastgof._model.links import LINK_NAMES
from fastgof._model.unfitted import read_model

# A quoted name, or a bare one that is not a function, an attribute or a keyword argument.
_VARIABLE = re.compile(r"""Q\(["'](.+?)["']\)|`(.+?)`|(?<![\w.'"])(\w+)\b(?!\(|\s*=(?!=))""")
_OBSERVED = "observed information"


def from_statsmodels(results: Any, threads: int | None) -> LogisticFit:
    source = results.model
    link = _link_of(source)
    _check_data(source)
    ones = np.flatnonzero((source.exog == 1).all(axis=0))[:1].tolist()
    others = [c for c in range(source.exog.shape[1]) if c not in ones]
    columns = {source.exog_names[c]: source.exog[:, c] for c in others}
    if len(columns) < len(others):
        raise ValueError("the statsmodels result has two columns with one name; rename one")
    cluster = _clusters(results)
    y, counts = _outcomes(source, cluster is not None)
    offset = getattr(source, "offset", None)
    unfitted = read_model(
        y,
        columns,
        intercept=bool(ones),
        link=link,
        offset=offset,
        threads=threads,
        cluster=cluster,
        **counts,
    )
    order, penalty, covariance = ones + others, _penalty(results), _covariance_kind(results)
    if link != "logit" and not covariance and cluster is None and _is_from_hessian(results):
        covariance = _OBSERVED
    coef = np.asarray(results.params, np.float64)[order]
    model = as_given(unfitted, coef, penalty or "its solver stopped early; raise maxiter")
    if not penalty:
        cov = np.asarray(results.cov_params())[np.ix_(order, order)] if covariance else None
        model = at_maximum(unfitted, model, lambda *_: True, cov)
    # Robust errors on weighted rows are how statsmodels' users allow for sampling weights.
    weighted = any(column is not None for column in counts.values())
    name = source.endog_names
    return replace(
        model,
        covariance=covariance,
        _independent=covariance in (None, _OBSERVED)
        or (str(covariance).startswith("HC") and not weighted),
        _encoder=_Formula(source, others) if hasattr(source, "formula") and others else None,
        _sources={**model._sources, "outcome": name if isinstance(name, str) else ""},
        **_input_rows(source),
    )


def _link_of(source: Any) -> str:
    kind = link = type(source).__name__
    if kind in ("GLM", "GEE"):
        family, link = type(source.family).__name__, type(source.family.link).__name__
        kind, link = f"{family} {kind} with a {link} link", link * (family == "Binomial")
    if link.lower() not in LINK_NAMES:
        raise ValueError(
            f"the statsmodels result must be from a binary model with one of the links "
            f"{listed(LINK_NAMES)}, not a {kind}; use the functions that take (y, p)"
        )
    return link.lower()


def _clusters(results: Any) -> Any:
    """The labels that its covariance allows for, if they make a design."""
    source, groups = results.model, None
    if type(source).__name__ == "GEE":
        if (kind := type(source.cov_struct).__name__) != "Independence":
            raise ValueError(
                f"a GEE with {kind} correlation does not maximise any likelihood of its rows; pass "
                "(y, p) with cluster=, or fit it with Independence"
            )
        return np.asarray(source.groups)
    if getattr(results, "cov_type", "") == "cluster":
        groups = np.squeeze(results.cov_kwds["groups"])
    if groups is None or groups.ndim > 1 or len(set(groups.tolist())) < LEAST_CLUSTERS:
        return None
    return np.asarray(groups)


def _is_from_hessian(results: Any) -> bool:
    """Only a GLM uses the expected information: when it is fitted by IRLS, or is asked to."""
    return getattr(results, "method", "") != "IRLS" and results.cov_type.lower() != "eim"


def _check_data(source: Any) -> None:
    if source.exog is None:
        raise ValueError("the statsmodels result has had its data removed")
    names = source.endog_names
    levels = re.fullmatch(r"(.+)\[(.+)\]\n\1\[(.+)\]", "\n".join(map(str, np.atleast_1d(names))))
    if levels and np.all(getattr(source, "n_trials", 1) == 1):
        outcome, first, second = levels.groups()
        raise ValueError(
            f"statsmodels took the first level of {outcome}, {first}, as the event, and not "
            f"{second}; fit it again to a column of numbers, with 1 for the event and 0 otherwise"
        )


def _outcomes(source: Any, is_clustered: bool) -> tuple[Any, dict[str, Any]]:
    """The outcome, and the trials and frequencies that go with it."""
    trials = weights = np.ones(len(source.endog))
    if type(source).__name__ == "GLM":  # Logit stores weights that it is given, but ignores them
        trials, weights = source.n_trials * source.var_weights, source.freq_weights
    elif getattr(source, "groups", None) is not None and source.weights is not None:
        weights = np.asarray(source.weights, np.float64)
    binary = np.all(getattr(source, "n_trials", 1) == 1) and np.isin(source.endog, (0, 1)).all()
    if binary and is_clustered:  # the two kinds of weight then have the same variance
        weights = trials * weights
        return source.endog, {"sampling_weights": None if (weights == 1).all() else weights}
    events = source.endog * trials
    counts = np.array([events, trials, weights])
    if np.abs(counts - counts.round()).max() > 1e-6:
        raise ValueError(
            "the statsmodels result's outcomes or weights are not whole numbers of subjects, so "
            "its tests would not be valid; for a share of trials, fit with var_weights=trials, "
            "and otherwise use the functions that take (y, p)"
        )
    events, trials, weights = counts.round()
    if binary:
        events, weights = source.endog, trials * weights
    return events, {
        "trials": None if binary else trials,
        "frequencies": None if (weights == 1).all() else weights,
    }


def _penalty(results: Any) -> str | None:
    if getattr(results, "constraints", None) is not None:
        return "statsmodels' constraints"
    by_class = any(word in type(results).__name__ for word in ("L1", "Regularized"))
    refitted = getattr(results, "regularized", False) and not np.all(results.params)
    return "statsmodels' regularisation" if by_class or refitted else None


def _covariance_kind(results: Any) -> str | None:
    """None if the covariance is the inverse of the information."""
    kind = getattr(results, "cov_type", "nonrobust")
    if kind.lower() not in ("nonrobust", "eim", "oim", "naive"):
        return str(kind.upper() if kind.lower().startswith("hc") else kind)
    scale = getattr(results, "scale", 1)
    return None if scale == 1 else f"dispersion {scale:.4g}"


def _input_rows(source: Any) -> dict[str, Any]:
    """Where the fitted rows were in the user's table, before any were dropped."""
    dropped = list(getattr(source.data, "missing_row_idx", ()))
    if not dropped:
        return {"_index": source.data.row_labels}
    kept = np.delete(np.arange(len(source.endog) + len(dropped)), dropped)
    index = getattr(getattr(source.data, "frame", None), "index", None)
    return {"dropped": len(dropped), "_kept": kept, "_index": index}


class _Formula(Encoder):
    """A statsmodels formula, which patsy or formulaic has encoded."""

    def __init__(self, source: Any, positions: list[int]) -> None:
        self.data, self.positions = source.data, positions  # a spec pickles only inside `data`
        self.names = [source.exog_names[c] for c in positions]
        self.kept = _input_rows(source).get("_kept")

    @property
    def spec(self) -> Any:
        return getattr(self.data, "model_spec", None) or self.data.design_info

    @property
    def layout(self) -> tuple[TermColumns, ...]:
        own = set(self.names)  # a column of ones has become the intercept
        return tuple(term for term in layout_in(self.spec) if own.issuperset(term.columns))

    @cached_property
    def variables(self) -> dict[str, Any]:  # type: ignore[override]
        used, table = set().union(*self._names_by_term), named_columns(self.data.frame) or {}
        return {name: values for name, values in table.items() if name in used}

    @cached_property
    def _names_by_term(self) -> list[set[str]]:
        terms = getattr(self.spec, "term_names", None) or map(str, self.spec.terms)
        return [{"".join(found) for found in _VARIABLE.findall(term)} for term in terms]

    def term_variables(self) -> list[set[str]]:
        return [names & self.variables.keys() for names in self._names_by_term]

    def encode(self, data: Any) -> Any:
        import pandas as pd

        named = named_columns(data)
        if named is None or (self.variables.keys() - named and set(self.names) <= set(named)):
            return data  # the model's own columns
        frame = pd.DataFrame({name: column_named(named, name) for name in self.variables})
        if term := self._term_across_rows:
            raise ValueError(
                f"the term {term} depends on all the rows together, or the data have changed "
                "since the fit; refit with center(), standardize() or a column computed beforehand"
            )
        return dict(zip(self.names, self._matrix(frame).T, strict=True))

    @cached_property
    def _term_across_rows(self) -> str:
        """A column whose lowest or highest row gives another value when it is encoded alone."""
        import pandas as pd

        frame = pd.DataFrame(self.variables)
        frame = frame if self.kept is None else frame.iloc[self.kept]
        for name, fitted in zip(self.names, self.data.exog.T[self.positions], strict=True):
            if "(" in re.sub(r"\bC\(\w+(, .*?)?\)\[|\[.*?\]", "", name):
                for row in (fitted.argmin(), fitted.argmax()):
                    try:
                        alone = self._matrix(frame.iloc[[row]])[0, self.names.index(name)]
                    except ValueError:
                        return str(name)
                    if not np.isclose(alone, fitted[row], rtol=1e-7, atol=1e-9 * np.ptp(fitted)):
                        return str(name)
        return ""

    def _matrix(self, frame: Any) -> Any:
        try:
            if hasattr(self.spec, "get_model_matrix"):
                from formulaic.errors import DataMismatchWarning

                with warnings.catch_warnings():
                    warnings.simplefilter("error", DataMismatchWarning)  # an unknown level
                    matrix = self.spec.get_model_matrix(
                        frame, context={"np": np}, na_action="raise"
                    )
            else:
                from patsy import build_design_matrices

                (matrix,) = build_design_matrices([self.spec], frame, NA_action="raise")
        except Exception as error:  # a formula runs the user's own code
            cause = str(error).partition("\n")[0]
            raise ValueError(f"cannot apply the model's formula to these data: {cause}") from error
        return np.asarray(matrix, np.float64)[:, self.positions]
