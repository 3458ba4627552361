"""scikit-learn's `LogisticRegression`: alone, at the end of a `Pipeline`, or chosen by a search."""

import copy
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri, expit

from fastgof._data.columns import as_column, check_aligned, is_missing
from fastgof._data.covariates import check_width, column_named, named_columns
from fastgof._kernels.jit import Floats
from fastgof._model.encoder import Encoder
from fastgof._model.fitted import LogisticFit
from fastgof._model.foreign.adopt import as_given, at_maximum
from fastgof._model.unfitted import read_model

_NO_PENALTY = 1e-8  # scikit-learn's strength, from here down
_CHANCE = 1e-3  # at most, that other rows lie so near to the maximum as to pass for the model's own
_OTHER_ROWS = "it was fitted to other data or weights, or stopped early and needs a lower tol"


def steps_of(estimator: Any) -> list[Any]:
    """What a prediction passes through: any transformers, and then the classifier."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if hasattr(estimator, "named_steps"):
        return [inner for _, step in estimator.steps for inner in steps_of(step)]
    idle = estimator is None or isinstance(estimator, str) or hasattr(estimator, "fit_resample")
    return [] if idle else [estimator]


def from_sklearn(
    steps: list[Any], y: Any, X: Any, columns: dict[str, Any], threads: int | None
) -> LogisticFit:
    *transformers, estimator = steps
    if len(getattr(estimator, "classes_", ())) != 2:
        raise ValueError("the estimator must be fitted, to an outcome with two classes")
    check_aligned({"y": y, "X": X, **columns})
    _check_labels(y, estimator.classes_)
    named = named_columns(X)
    expected = list(getattr(steps[0], "feature_names_in_", named or ()))
    if named is not None and not transformers and list(named) != expected:
        raise ValueError(f"X must have the columns that the estimator was fitted to: {expected}")
    pipeline = _Pipeline(transformers, X) if transformers else None
    features = pipeline.transform(X) if pipeline else _table(X)
    unfitted = read_model(
        y,
        pipeline.columns(features) if pipeline else _dense(X),
        event=estimator.classes_.tolist()[1],
        intercept=estimator.fit_intercept,
        **columns,
        threads=threads,
    )
    intercept = np.ravel(estimator.intercept_)[: int(estimator.fit_intercept)]
    coef = np.r_[intercept, _dense(estimator.coef_)[0]].astype(np.float64)
    if coef.size == unfitted.problem.rank:
        coef *= _log_odds_scale(estimator, features)
    penalty = _penalty(estimator)
    model = replace(as_given(unfitted, coef, penalty or _OTHER_ROWS), _encoder=pipeline)
    if penalty:
        return model

    def is_own(shortfall: float, rank: int) -> bool:
        """On other rows, the shortfall is at least a chi-square on `rank` degrees of freedom."""
        return bool(shortfall < chdtri(rank, 1 - _CHANCE) or _gradient(model) <= estimator.tol)

    try:
        return at_maximum(unfitted, model, is_own)
    except ValueError:  # a few held-out rows are often separated
        return replace(model, penalty="these rows have no maximum, as they are separated or wild")


def _check_labels(y: Any, classes: Any) -> None:
    labels = as_column("y", y)
    strange = ~np.isin(labels[~is_missing(labels)], classes)
    if strange.any():
        label = labels[~is_missing(labels)][strange][:1].tolist()[0]
        raise ValueError(f"y holds {label!r}, but the estimator's classes are {classes.tolist()}")


def _log_odds_scale(estimator: Any, features: Any) -> int:
    """1, or 2 where a binary fit was "multinomial", which stores half of each coefficient."""
    decision, p = estimator.decision_function(features), estimator.predict_proba(features)[:, 1]
    error, scale = min((np.abs(expit(scale * decision) - p).max(), scale) for scale in (1, 2))
    if error > 1e-5:
        raise ValueError(
            "the estimator's probabilities do not follow from its coefficients; pass them to the "
            "functions that take (y, p)"
        )
    return scale


def _gradient(model: LogisticFit) -> float:
    """The largest slope of the mean loss, which scikit-learn's solvers bring below `tol`."""
    problem = model._problem
    residuals = problem.events - problem.trials * model.fitted
    slopes: Floats = np.r_[residuals.sum() * model.intercept, problem.columns @ residuals]
    return float(np.abs(slopes).max() / model.n)


def _penalty(estimator: Any) -> str | None:
    if estimator.class_weight is not None:
        return "scikit-learn's class weights"
    # Its strength is alpha from version 1.10, and 1 / C before; a search stores it with a "_".
    for name, power in (("alpha_", 1), ("C_", -1), ("C", -1), ("alpha", 1)):
        value = getattr(estimator, name, "absent")
        if not isinstance(value, str):
            if float(np.ravel(value)[0]) ** power <= _NO_PENALTY:
                return None
            break
    unpenalised = getattr(estimator, "penalty", "l2") in (None, "none")
    return None if unpenalised else "scikit-learn's regularisation"


def _dense(matrix: Any) -> Any:
    if not hasattr(type(matrix), "toarray"):
        return matrix
    check_width(matrix.shape[1])
    return matrix.toarray()


def _table(X: Any) -> Any:
    """scikit-learn takes any of our containers but a dict."""
    if not isinstance(X, dict):
        return X
    import pandas as pd

    return pd.DataFrame(X)


class _Pipeline(Encoder):
    """The transformers before the classifier."""

    def __init__(self, transformers: list[Any], X: Any) -> None:
        self.transformers = copy.deepcopy(transformers)  # the user may fit theirs again
        self.inputs = list(getattr(transformers[0], "feature_names_in_", ()))
        self.variables = named_columns(X) or {}
        if isinstance(X, np.ndarray | list) and np.ndim(X) == 2:
            self.variables = {f"x{c + 1}": column for c, column in enumerate(np.asarray(X).T)}
        steps = [s for step in transformers for s in (step, *step.get_params().values())]
        self.reads_outcome = any(
            hasattr(s, "get_support") or hasattr(s, "target_type") for s in steps
        )
        self.names = None
        with suppress(AttributeError, ValueError):  # not every transformer names its columns
            names = self.inputs or list(self.variables) or None
            for step in transformers:
                names = list(step.get_feature_names_out(names))
            self.names = list(map(str, names or ()))

    def term_variables(self) -> list[set[str]]:
        return [set(self.variables)]

    def transform(self, data: Any) -> Any:
        if (named := named_columns(data)) and self.inputs:
            if isinstance(data, dict) or list(named) != self.inputs:
                data = _table({name: column_named(named, name) for name in self.inputs})
        elif isinstance(data, dict):
            data = _table({name: column_named(data, name) for name in self.variables}).to_numpy()
        for step in self.transformers:
            data = step.transform(data)
        return data

    def columns(self, features: Any) -> Any:
        matrix = np.asarray(_dense(features), np.float64)
        if self.names and len(set(self.names)) == matrix.shape[1]:
            return dict(zip(self.names, matrix.T, strict=True))
        return matrix

    def encode(self, data: Any) -> Any:
        return self.columns(self.transform(data))
