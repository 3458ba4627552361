import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.rivals import needs

NAME = "statsmodels"


def _arrays(case):
    y, X = case.regression
    return y.astype(float), sm.add_constant(np.asarray(X, np.float64))


def _fitted(case):
    return sm.Logit(*_arrays(case), check_rank=False).fit(case.model.coef, disp=0)


def fit(case):
    needs(not case.weighted)
    if case.container != "numpy":  # then taking in the frame is part of the job
        return lambda: sm.Logit(*_arrays(case), check_rank=False).fit(disp=0).params[1:]
    y, X = _arrays(case)
    return lambda: sm.Logit(y, X, check_rank=False).fit(disp=0).params[1:]


assess_model = fit  # the fit alone, against the whole assessment


def clustered_fit(case):
    y, X = _arrays(case)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": case.clusters}}
    return lambda: sm.Logit(y, X, check_rank=False).fit(disp=0, **robust).bse


def fit_formula(case):
    formula, data = case.formula
    return lambda: smf.logit(formula, data).fit(disp=0).params[1:]


def predict_interval(case):
    fitted = _fitted(case)
    return lambda: fitted.get_prediction(fitted.model.exog).conf_int()[:3, 0]


def wald_test(case):
    fitted, slopes = _fitted(case), np.eye(case.columns + 1)[1:]
    return lambda: fitted.wald_test(slopes, scalar=True).statistic


def influence(case):
    fitted = _fitted(case)
    return lambda: fitted.get_influence().cooks_distance[0][:3]
