import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.cases import Case
from benchmarks.rivals import needs

NAME = "scikit-learn"
SOLVERS = ("lbfgs", "newton-cholesky", "newton-cg")  # the others are several times slower


def auc(case):
    return lambda: metrics.roc_auc_score(case.y, case.p, sample_weight=case.weights)


assess = auc  # the AUC alone, against the whole assessment


def partial_auc(case):
    return lambda: metrics.roc_auc_score(case.y, case.p, max_fpr=0.2)


def average_precision(case):
    return lambda: metrics.average_precision_score(case.y, case.p)


def multiclass_auc(case):
    return lambda: metrics.roc_auc_score(*case.classes, multi_class="ovo")


def one_vs_rest_auc(case):
    return lambda: metrics.roc_auc_score(*case.classes, multi_class="ovr")


def roc_curve(case):
    return lambda: metrics.roc_curve(case.y, case.p, drop_intermediate=False)[1][-3:]


def calibration(case):
    """Only the parts that it has: a grouped curve, an isotonic curve, and the two scores."""

    def call():
        calibration_curve(case.y, case.p, n_bins=10, strategy="quantile")
        IsotonicRegression().fit(case.p, case.y)
        return metrics.brier_score_loss(case.y, case.p), metrics.log_loss(case.y, case.p)

    return call


def _unpenalised(solver):
    none = {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"C": 1e12}
    return LogisticRegression(solver=solver, **none)


def fit(case, solver):
    """At its default tolerance, which is looser than ours, and without standard errors."""
    y, X = case.regression
    estimator = _unpenalised(solver)
    return lambda: estimator.fit(X, y, sample_weight=case.weights).coef_[0]


def validate(case, solver):
    """Harrell's correction. A fit's line on its own sample is known, so it is not fitted."""
    (y, X), estimator, line = case.regression, _unpenalised(solver), _unpenalised(solver)

    def scores(y, eta):
        return [metrics.roc_auc_score(y, eta), np.mean((y - expit(eta)) ** 2)]

    def fall(rows):
        eta = estimator.fit(X[rows], y[rows]).decision_function(X)
        line.fit(eta[:, None], y)
        test = [*scores(y, eta), line.intercept_[0], line.coef_[0, 0]]
        return np.subtract([*scores(y[rows], eta[rows]), 0, 1], test)

    def call():
        apparent = [*scores(y, estimator.fit(X, y).decision_function(X)), 0, 1]
        resamples = np.random.default_rng(0).integers(y.size, size=(200, y.size))
        return apparent - np.mean([fall(rows) for rows in resamples], axis=0)

    return call


def _fit_table(data):
    """The clinic's log-likelihood. The other solvers do not converge on unscaled columns."""
    numbers, labels = ["age", "bmi", "dose"], ["sex", "ward"]
    if isinstance(data, pd.DataFrame):
        X = pd.get_dummies(data[numbers + labels], drop_first=True).to_numpy(np.float64)
    else:
        X = data[numbers + labels].to_dummies(labels, drop_first=True).to_numpy()
    y = data["y"].to_numpy()
    eta = _unpenalised("newton-cholesky").fit(X, y).decision_function(X)
    return y @ eta - np.logaddexp(0, eta).sum()


def fit_clinic(case):
    needs(case.terms == Case.terms)
    return lambda: _fit_table(case.clinic[1])


def fit_parquet(case):
    return lambda: _fit_table(pl.read_parquet(case.clinic_file("parquet")))


def fit_csv(case):
    return lambda: _fit_table(pl.read_csv(case.clinic_file("csv")))


def predict_clinic(case):
    data = case.clinic[1]
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), ["sex", "ward"]),
        ("passthrough", ["age", "bmi", "dose"]),
    )
    estimator = _unpenalised("newton-cholesky").set_params(tol=1e-10)
    pipeline = make_pipeline(encoder, estimator).fit(data, data["y"])
    return lambda: pipeline.predict_proba(data)[:3, 1]


def predict(case):
    model, estimator = case.model, LogisticRegression()
    estimator.classes_, estimator.coef_, estimator.intercept_ = (
        np.arange(2),
        model.coef[None, 1:],
        model.coef[:1],
    )
    return lambda: estimator.predict_proba(case.regression[1])[:3, 1]
