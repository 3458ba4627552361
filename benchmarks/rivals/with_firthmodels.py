import copy

from firthmodels import FirthLogisticRegression

NAME = "firthmodels"
SOLVERS = ("numba", "numpy")


def fit_firth(case, solver):
    """At its default tolerance, which is looser than ours."""
    y, X = case.regression
    return lambda: FirthLogisticRegression(backend=solver).fit(X, y).coef_


def firth_profile(case, solver):
    y, X = case.regression
    model = FirthLogisticRegression(backend=solver).fit(X, y)
    return lambda: copy.deepcopy(model).conf_int(method="pl")[:-1, 0]  # it would cache them
