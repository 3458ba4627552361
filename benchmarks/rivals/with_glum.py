from glum import GeneralizedLinearRegressor

from benchmarks.rivals import needs

NAME = "glum"


def fit_factor(case):
    """From a categorical column, which glum also keeps as codes, with plain standard errors."""
    data = case.with_factor
    y, X = data["y"].to_numpy(), data.drop(columns="y")

    def job():
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True).fit(X, y)
        errors = model.std_errors(X, y, robust=False, dispersion=1)
        return errors[1 : case.columns + 1], model.coef_[: case.columns]

    return lambda: job()[1]


def fit_link(case):
    """Without standard errors."""
    needs(case.link == "cloglog")
    y, X = case.regression
    model = GeneralizedLinearRegressor(family="binomial", link=case.link, alpha=0)
    return lambda: model.fit(X, y).coef_
