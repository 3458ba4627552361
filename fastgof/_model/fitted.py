"""A fitted logistic model: its predictions, intervals and printed page."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from fastgof._data.options import check_choice, normal_quantile
from fastgof._errors import InputError, Option, listed
from fastgof._kernels.jit import Floats, Matrix
from fastgof._model.estimates import Estimates, probabilities
from fastgof._model.firth import FIRTH
from fastgof._model.jackknife import Errors
from fastgof._model.layout import odds_ratio_rows
from fastgof._model.links import LINKS, require_logit
from fastgof._model.prediction import contrast_rows, new_predictors
from fastgof._model.profile import profile_deviance, profile_reach
from fastgof._results import (
    Estimate,
    count_text,
    data_frame,
    float_frame,
    plain,
    result,
    text_table,
)


@result
class LogisticFit(Estimates):
    """A fitted logistic model, as `fit` returns it.

    Attributes
    ----------
    link : str
    terms : tuple of str
        The names of the coefficients.
    coef, se, cov : ndarray
        Estimates, standard errors and their covariance; NaN for a term in `aliased`.
    aliased : tuple of str
        Terms that earlier terms determine. They add nothing and are left out of `rank`.
    fitted, linear_predictor : ndarray
        Each row's probability and, under the logit, log-odds. Equal rows get identical values.
    n, events, rank, dropped : int
        Subjects, events, estimated coefficients, and rows dropped for missing values.
    loglik, loglik_null, aic, bic : float
        Per subject, so the same for every layout of the data. The null model keeps the offset.
    loglik_binomial : float
        SAS's full log-likelihood, with the binomial coefficients of the rows as given.
    penalty : str or None
        Why this is not a maximum-likelihood fit, if it is not. `aic` and `bic` are then NaN, and
        so are the standard errors, except under Firth's penalty.
    covariance : str or None
        The kind of `cov`, such as "cluster", if another library's model brought its own.
    deviance, null_deviance : float
        For the rows as given, as R prints them.
    design : SamplingDesign or None
        With one, `se` and `cov` are the sandwich's, `n` and `events` total the weights, `aic` and
        `bic` are NaN, and likelihoods and deviances are for weights that average 1.
    table : DataFrame
        The coefficient table. Under a design, `t`, `pvalue` and all intervals come from the
        jackknife's `se_corrected` and `df`; `pvalue_asymptotic` is from `se` and the design's df.

    Examples
    --------
    >>> model = fg.fit([2, 5, 4, 8], [0, 1, 2, 3], trials=[10, 10, 10, 10])
    >>> model.terms, model.coef.round(2), round(model.aic, 4)
    (('Intercept', 'x1'), array([-1.23,  0.74]), 53.3034)
    """

    @property
    def table(self) -> Any:
        return data_frame(self._coefficients(), index=list(self.terms)).rename_axis("term")

    @np.errstate(divide="ignore", invalid="ignore")  # a census has no error
    def _coefficients(self) -> dict[str, Floats]:
        columns, z = {"coef": self.coef, "se": self.se}, self.coef / self.se
        if not self._sampling:
            return columns | {"z": z, "pvalue": 2 * ndtr(-abs(z))}
        se, df = self._coef_errors
        t, textbook = self.coef / se, 2 * stdtr(self._sampling.strata.df, -abs(z))
        corrected = {"se_corrected": se, "t": t, "df": df, "pvalue": 2 * stdtr(df, -abs(t))}
        return columns | corrected | {"pvalue_asymptotic": textbook}

    def predict(
        self,
        data: Any = None,
        *,
        offset: Any = None,
        interval: bool = False,
        confidence_level: float = 0.95,
    ) -> Any:
        """Probabilities for new rows, or for the rows that were fitted.

        Parameters
        ----------
        data : array-like, data frame or dict, optional
            Covariates like those of the fit. In a dict, a single value stands for every row.
        offset : array-like or str, optional
            Needed if the fit had one, unless that was a column of the data.
        interval : bool
            Return a table of `probability`, `low`, `high`, `log_odds` and its `se`. Under another
            link, `linear_predictor` takes the place of `log_odds`.
        confidence_level : float

        Examples
        --------
        >>> model = fg.fit("e/n ~ dose", {"e": [2, 5, 4, 8], "n": [10] * 4, "dose": [0, 1, 2, 3]})
        >>> model.predict({"dose": [1.5]}, interval=True).round(3)
           probability    low   high  log_odds     se
        0        0.471  0.312  0.635    -0.117  0.343
        """
        if data is None and offset is not None:
            raise InputError(Option("offset"), " goes with new data; pass that too")
        (eta, errors), rows = self._predictors(data, offset), self._outline
        if not interval:
            return probabilities(eta, rows.threads, rows.link, overwrite=eta.flags.writeable)
        se, z = errors(), normal_quantile(confidence_level)
        reach = z * se
        if self._jackknife:
            new = self._problem if data is None else new_predictors(self, data, offset)[1]()
            reach = self._jackknife.of_predictions(lambda roots: new.variances(roots[0])).reach(z)
        lines = np.stack([eta, eta - reach, eta + reach, eta, se])
        lines[:3] = probabilities(lines[:3].ravel(), rows.threads, rows.link).reshape(3, -1)
        lines[1:3, np.isnan(reach)] = np.nan  # which the kernel's exponential does not pass on
        scale = "linear_predictor" if rows.link else "log_odds"
        return float_frame(("probability", "low", "high", scale, "se"), lines)

    def confidence_intervals(self, *, method: str = "wald", confidence_level: float = 0.95) -> Any:
        """A table of `coef`, `low` and `high`, by the "wald" or the "profile" likelihood method.

        Examples
        --------
        >>> model = fg.fit([2, 5, 4, 8], {"dose": [0, 1, 2, 3]}, trials=[10] * 4)
        >>> model.confidence_intervals(method="profile").loc["dose"].round(2).tolist()
        [0.74, 0.15, 1.44]
        """
        low, high = self._limits(
            self.coef, self._coef_errors, lambda: self._to_terms, method, confidence_level
        )
        columns = {"coef": self.coef, "low": low, "high": high}
        return data_frame(columns, list(self.terms)).rename_axis("term")

    def odds_ratios(self, *, method: str = "wald", confidence_level: float = 0.95) -> Any:
        """A table of `odds_ratio`, `low`, `high` and `pvalue`, without the intercept.

        A factor's reference level has a row, with a ratio of 1. A spline or `poly` has one empty
        row, as its coefficients mean nothing alone: see `contrast` and `term_tests`. The "profile"
        method gives likelihood-ratio p-values, which agree with its intervals.

        Examples
        --------
        >>> model = fg.fit("e/n ~ ward", {"e": [12, 25], "n": [80, 80], "ward": ["east", "west"]})
        >>> model.odds_ratios().round(3)
                                odds_ratio    low   high  pvalue
        term
        ward[east] (reference)       1.000    NaN    NaN     NaN
        ward[T.west]                 2.576  1.187  5.589   0.017
        """
        self._require_odds_ratios()
        rows, places = odds_ratio_rows(self), {name: j for j, name in enumerate(self.terms)}
        lines = np.full((4, len(rows)), np.nan)
        lines[0] = list(rows.values())
        estimated = np.isinf(lines[0])
        at = [places[name] for name, value in rows.items() if value == math.inf]
        coef, terms = self.coef[at], functools.cache(lambda: self._to_terms[:, at])
        errors = Errors(*(line[at] for line in self._coef_errors))
        limits = self._limits(coef, errors, terms, method, confidence_level)
        pvalues = self._coefficients()["pvalue"][at]
        for j in np.flatnonzero(pvalues >= 0) if method == "profile" else ():
            best, term = self._maximum or self._solution, terms()[:, j]
            deviance = profile_deviance(self._problem, best, term, self.penalty == FIRTH)
            pvalues[j] = chdtrc(1, deviance(-float(best.beta @ term)))
        lines[:, estimated] = coef, *limits, pvalues
        with np.errstate(over="ignore"):
            lines[:3] = np.exp(lines[:3])
        table = float_frame(("odds_ratio", "low", "high", "pvalue"), lines)
        return table.set_axis(list(rows)).rename_axis("term")

    def contrast(
        self,
        first: Mapping[str, Any],
        second: Mapping[str, Any],
        *,
        at: Mapping[str, Any] | None = None,
        method: str = "wald",
        confidence_level: float = 0.95,
    ) -> Any:
        """The odds ratio of one setting of some variables against another.

        Parameters
        ----------
        first, second : dict
            Values of the same variables.
        at : dict, optional
            Values of the variables that interact with them.
        method : {"wald", "profile"}
        confidence_level : float

        Returns
        -------
        Estimate or DataFrame
            `se` is that of the log odds ratio. A list of values anywhere gives a row for each,
            and a column named for its variable: `age`, or `age_against` for the second side.

        Examples
        --------
        >>> data = {"e": [3, 6, 5, 14], "n": [20] * 4, "drug": [0, 0, 1, 1], "age": [40, 60] * 2}
        >>> fg.fit("e/n ~ drug * age", data).contrast({"drug": 1}, {"drug": 0}, at={"age": 60})
        5.444 (95% CI 1.408 to 21.05)
        """
        self._require_odds_ratios()
        eta, se, terms = self._contrasts(first, second, at or {})
        limits = self._limits(eta, self._errors_of(se, terms), terms, method, confidence_level)
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([eta, *limits])
        if any(np.ndim(value) for side in (first, second, at or {}) for value in side.values()):
            figures = {"odds_ratio": ratio, "low": low, "high": high, "se": se}
            settings = {name: value for name, value in first.items() if np.ndim(value)}
            settings |= {f"{name}_against": v for name, v in second.items() if np.ndim(v)}
            labels = {
                name + "_" * (name in figures): list(value) if np.ndim(value) else value
                for name, value in {**settings, **(at or {})}.items()
            }
            return data_frame(labels | figures)
        value, error, low, high = (float(values[0]) for values in (ratio, se, low, high))
        return Estimate(
            value=value, se=error, low=low, high=high, confidence_level=confidence_level
        )

    def _require_odds_ratios(self) -> None:
        require_logit(self._outline.link, "an odds ratio", "confidence_intervals or predict")

    def _predictors(self, data: Any, offset: Any) -> tuple[Floats, Callable[[], Floats]]:
        """Each row's linear predictor, and what gives their standard errors."""
        if data is None:
            eta = self._problem.linear_predictor(self._solution.beta)
            return eta, lambda: np.sqrt(self._problem.variances(self._covariance_root))
        eta, rows = new_predictors(self, data, offset)
        return eta, lambda: np.sqrt(rows().variances(self._covariance_root))

    def _contrasts(
        self, first: Mapping[str, Any], second: Mapping[str, Any], at: Mapping[str, Any]
    ) -> tuple[Floats, Floats, Callable[[], Matrix]]:
        """Log odds ratios, their standard errors, and their `terms` for `_limits`."""
        rows = contrast_rows(self, first, second, at)
        se = np.sqrt(rows.variances(self._covariance_root))
        return rows.log_odds(self._solution.beta), se, lambda: rows.working_columns(slice(None))

    def _limits(
        self, values: Floats, errors: Errors, terms: Callable[[], Matrix], method: str, level: float
    ) -> Matrix:
        """Low and high limits of `values`, which vary as `beta @ terms()` does."""
        check_choice("method", method, ("wald", "profile"))
        z = normal_quantile(level)
        reaches = np.outer([-1, 1], errors.reach(z) if self._sampling else z * errors.se)
        for j in np.flatnonzero(errors.se > 0) if method == "profile" else ():
            self._require_independent("a profile interval")
            best, term = self._maximum or self._solution, terms()[:, j]
            search = self._problem, best, term, self.penalty == FIRTH
            reaches[:, j] = [profile_reach(*search, side) for side in (-z, z)]
            reaches[:, j] += (best.beta - self._solution.beta) @ term
        return np.asarray(values + reaches)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the values for each row, as plain Python."""
        return super().to_dict() | {name: plain(getattr(self, name)) for name in self._listed}

    @property
    def _listed(self) -> list[str]:
        names = "formula link n events rank coef se cov aliased loglik loglik_null aic bic deviance"
        return [*names.split(), "null_deviance", "design"]

    def table_cells(self) -> dict[str, list[str]]:
        """The coefficient table as columns of text."""
        specs = {"coef": ".6g", "se": ".4g", "z": ".2f", "t": ".2f", "pvalue": ".4g"}
        specs |= {"se_corrected": ".4g", "df": ",.1f"}

        def text(name: str, value: float) -> str:
            if name == "pvalue" and value == 0:
                return "<1e-300"
            return "-" if math.isnan(value) else format(value, specs[name])

        return {"term": list(self.terms)} | {
            name: [text(name, value) for value in values]
            for name, values in self._coefficients().items()
            if name in specs
        }

    def summary_lines(self) -> list[str]:
        """What is printed under the table."""
        criteria = f", AIC {self.aic:.4f}, BIC {self.bic:.4f}"
        lines = [
            f"log-likelihood {self.loglik:.4f}"
            + (f"; not its maximum: {self.penalty}" if self.penalty else criteria),
            f"deviance {self.deviance:.4f}, null deviance {self.null_deviance:.4f}",
        ]
        if self.design:  # its likelihood only served to find the estimates
            lines = [
                str(self.design),
                *[f"Not at the maximum: {self.penalty}"] * bool(self.penalty),
            ]
        if self._jackknife:
            lines.append("Tests and intervals use se_corrected, the jackknife's, and t on its df")
            if np.isnan(self._coef_errors.se).sum() > len(self.aliased):
                lines.append("Terms that rest on a single cluster have no test")
        if self.covariance:
            lines.append(f"Covariance: {self.covariance}")
        if self.aliased:
            lines.append(f"Aliased with earlier terms, so left out: {listed(self.aliased)}")
        return lines

    def __str__(self) -> str:
        title = f"{LINKS[self._outline.link].title} model" + (
            f": {self.formula}" if self.formula else ""
        )
        subjects = subjects_text(self.n, self.events, self.dropped)
        table = text_table(self.table_cells(), most=len(self.terms))
        return "\n".join([title, subjects, "", table, "", *self.summary_lines()])


def subjects_text(n: float, events: float, dropped: int) -> str:
    text = f"{count_text(n)} subjects, {count_text(events)} events ({100 * events / n:.3g}%)"
    return text + (f"; rows dropped for missing values: {dropped:,}" if dropped else "")
