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


def fit_link(case):
    y, X = _arrays(case)
    if case.link == "probit":
        return lambda: sm.Probit(y, X, check_rank=False).fit(disp=0).params[1:]
    family = sm.families.Binomial(sm.families.links.CLogLog())
    return lambda: sm.GLM(y, X, family).fit().params[1:]


def predict(case):
    fitted, X = _fitted(case), case.regression[1]
    if case.container == "numpy":  # the column of ones is given to it
        return lambda: fitted.predict(fitted.model.exog)[:3]
    return lambda: fitted.predict(np.c_[np.ones(case.rows), X.to_numpy()])[:3]


def term_tests(case):
    """It has no such table of likelihood ratios, so this refits without each column."""
    (y, X), fitted = _arrays(case), _fitted(case)

    def without(column):
        start, rest = np.delete(fitted.params, column), np.delete(X, column, axis=1)
        return sm.Logit(y, rest, check_rank=False).fit(start, disp=0).llf

    return lambda: [2 * (fitted.llf - without(c)) for c in range(1, X.shape[1])]


def _clinic(case):
    return smf.logit(*case.clinic).fit(disp=0)


def fit_clinic(case):
    needs(case.container != "polars")
    return lambda: _clinic(case).llf


def predict_clinic(case):
    needs(case.container != "polars")
    fitted = _clinic(case)
    return lambda: fitted.predict(case.clinic[1]).to_numpy()[:3]


def wald_terms(case):
    fitted = _clinic(case)
    return lambda: sorted(fitted.wald_test_terms(scalar=True).table["statistic"][1:])
