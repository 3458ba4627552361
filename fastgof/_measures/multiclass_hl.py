"""Fagerland and Hosmer's tests for nominal and ordered classes."""

import math
from typing import Any, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.classes import ClassRows
from fastgof._data.limits import MAX_CELLS, MAX_TESTED_CLASSES
from fastgof._data.options import check_choice, check_whole, seed_from
from fastgof._engine.large import stack_of
from fastgof._errors import InputError, Option, listed
from fastgof._kernels.jit import Floats, IntMatrix, Matrix
from fastgof._kernels.rules import ADEQUATE_COUNT, RULES, groups_of
from fastgof._measures.class_origin import fitted_class_terms
from fastgof._measures.class_tables import fitted_directions, pearson, simulated_pvalue
from fastgof._measures.classified import ClassOptions, as_classified
from fastgof._measures.hl import TOO_FEW_GROUPS
from fastgof._measures.hosmer_lemeshow import method_lines
from fastgof._measures.measure import Figures
from fastgof._measures.tails import chi2_columns
from fastgof._results import Result, data_frame, pvalue_phrase, result, text_table, verdict

_TOO_FEW = TOO_FEW_GROUPS._replace(remedy=("try more groups, or ", Option("rule", "stata")))


@result
class MulticlassHL(Result):
    """The result of `multinomial_hl_test` and `ordinal_hl_test`.

    Attributes
    ----------
    name : str
    statistic, df, pvalue, log_pvalue, pvalue_chi2, method, mc_se, sample, sample_reason, rule
        As in `HosmerLemeshow`.
    classes : tuple
        Without any that is never predicted and never occurs.
    observed, expected : ndarray
        Subjects, with a row for each group and a column for each of the `classes`.
    cuts : ndarray
        The score at which each group ends.
    table : DataFrame
    dropped : int
    note : str

    Examples
    --------
    >>> P = [[0.6, 0.3, 0.1]] * 3 + [[0.2, 0.3, 0.5]] * 3
    >>> counts = [55, 30, 15, 20, 35, 45]
    >>> fg.ordinal_hl_test([1, 2, 3] * 2, P, frequencies=counts, rule="stata").observed
    array([[55, 30, 15],
           [20, 35, 45]])
    """

    name: str
    statistic: float
    df: int
    pvalue: float
    pvalue_chi2: float
    log_pvalue: float
    method: str
    mc_se: float
    sample: str
    sample_reason: str
    rule: str
    classes: tuple[Any, ...]
    observed: IntMatrix
    expected: Matrix
    cuts: Floats
    dropped: int
    note: str

    @property
    def groups(self) -> int:
        """The number of groups that were formed."""
        return self.cuts.size

    @property
    def table(self) -> Any:
        return data_frame(self._columns(), index=range(1, self.groups + 1)).rename_axis("group")

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {"up_to": self.cuts, "n": self.observed.sum(axis=1)}
        for k, label in enumerate(self.classes):
            columns[f"observed_{label}"] = self.observed[:, k]
            columns[f"expected_{label}"] = self.expected[:, k]
        return columns

    def summary(self, alpha: float = 0.05) -> str:
        """The test in a few lines, without its table."""
        lines = [
            f"{self.name}, {self.groups:,} groups: C = {self.statistic:.3f}, df = {self.df}, "
            f"{pvalue_phrase(self)} ({verdict(self.pvalue, alpha)})",
            *method_lines(self),
        ]
        return "\n".join(lines)

    def __str__(self) -> str:
        cells = {"group": [str(group + 1) for group in range(self.groups)]}
        for key, column in self._columns().items():
            spec = ".4g" if key == "up_to" else ",d" if column.dtype.kind == "i" else ",.2f"
            cells[key.replace("_", " ", 1)] = [format(value, spec) for value in column.tolist()]
        dropped = f"\nRows dropped for missing values: {self.dropped:,}." if self.dropped else ""
        return f"{self.summary()}{dropped}\n\n{text_table(cells, most=20)}"


def multinomial_hl_test(
    y: Any,
    P: Any = None,
    *,
    reference: Any = None,
    groups: int = 10,
    rule: str = "r",
    sample: str | None = None,
    method: str = "auto",
    rng: Any = None,
    **data: Unpack[ClassOptions],
) -> MulticlassHL:
    """Test whether each class occurs as often as predicted, in groups of 1 - P(reference class).

    With G groups and K classes it has G(K - 1) degrees of freedom, or (G - 2)(K - 1) on the data
    that a multinomial model was fitted to.

    Parameters
    ----------
    y, P : array-like
        Outcomes, and a column of probabilities for each class: in sorted order, unless the
        columns or `classes` name them. `P` may be a fitted scikit-learn classifier or statsmodels
        result, with `X`. Or pass a statsmodels ``MNLogit`` result alone.
    reference : optional
        The reference class, on which the answer depends. By default the first, as in R.
    groups, rule, sample, rng
        As in `hosmer_lemeshow`.
    method : {"auto", "chi2", "simulate"}
        "auto" simulates the table if any expected count is under 5.
    **data
        `X`, the covariates for a model; `classes`, the label of each column; and `frequencies`,
        `missing` and `threads`, as in `fit`.

    Returns
    -------
    MulticlassHL

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> P = rng.dirichlet([4, 4, 4], 1000)
    >>> y = np.array(["bus", "car", "train"])[rng.multinomial(1, P).argmax(axis=1)]
    >>> test = fg.multinomial_hl_test(y, P)
    >>> test.sample, test.df, test.pvalue > 0.05
    ('validation', 20, True)
    """
    rows, fit = _read(y, P, False, data)
    if (base := 0 if reference is None else rows.place_of(reference)) < 0:
        classes = listed(map(repr, rows.classes))
        raise InputError(Option("reference"), f" must be one of {classes}", code="classes")
    return _test(rows, fit, base, groups, rule, sample, method, rng)


def ordinal_hl_test(
    y: Any,
    P: Any = None,
    *,
    groups: int = 10,
    rule: str = "r",
    sample: str | None = None,
    method: str = "auto",
    rng: Any = None,
    **data: Unpack[ClassOptions],
) -> MulticlassHL:
    """Test whether ordered classes occur as often as predicted, in groups of the expected class.

    With G groups and K classes it has G(K - 1) degrees of freedom, less K on the data that a
    proportional-odds model was fitted to.

    Parameters
    ----------
    y, P, groups, rule, sample, method, rng, **data
        As in `multinomial_hl_test`, but a statsmodels result is an ``OrderedModel``'s. The classes
        are in the order of `classes`, of an ordered categorical, or of their numbers.

    Returns
    -------
    MulticlassHL

    Examples
    --------
    >>> P = [[0.6, 0.3, 0.1]] * 3 + [[0.2, 0.3, 0.5]] * 3
    >>> grades, counts = ["low", "mid", "high"], [55, 30, 15, 20, 35, 45]
    >>> fg.ordinal_hl_test(grades * 2, P, classes=grades, frequencies=counts, rule="stata").df
    4
    """
    rows, fit = _read(y, P, True, data)
    return _test(rows, fit, None, groups, rule, sample, method, rng)


def _read(y: Any, P: Any, ordered: bool, data: ClassOptions) -> tuple[ClassRows, Any]:
    rows, fit = as_classified(y, P, ordered, **data)
    rows.check_probabilities()
    if ((rows.lines == 0) | (rows.lines == 1)).all():
        raise ValueError("P holds only 0 and 1, so these are predicted classes; pass probabilities")
    return rows.without_idle_classes(), fit


def _test(
    rows: ClassRows,
    fit: Any,
    base: int | None,  # the reference class; ordered classes have none
    groups: int,
    rule: str,
    sample: str | None,
    method: str,
    rng: Any,
) -> MulticlassHL:
    count, ordinal, seed = len(rows.classes), base is None, seed_from(0 if rng is None else rng)
    check_choice("rule", rule, RULES)
    check_choice("method", method, ("auto", "chi2", "simulate"))
    check_whole("the number of classes", count, 2, MAX_TESTED_CLASSES)
    groups = check_whole("groups", groups, 2, MAX_CELLS // count)
    score = rows.mean_rank() if base is None else 1 - rows.lines[base]
    observed, expected, cuts = _tabulate(rows, score, groups, rule)
    terms, why = fitted_class_terms(rows, fit, ordinal, sample)
    origin = "development" if terms else "validation"
    first = np.argsort(np.arange(count) != (base or 0), kind="stable")
    fitted = fitted_directions(expected[:, first], ordinal, slopes=terms == 2) if terms else None
    df = cuts.size * (count - 1) - (0 if fitted is None else fitted.shape[2])
    with np.errstate(all="ignore"):
        columns = chi2_columns(pearson(observed, expected)[None], np.array([df]))
    too_few = np.array([cuts.size <= max(terms, 1)])
    found = (
        Figures(columns | {"formed": np.array([cuts.size])}, {_TOO_FEW: too_few})
        .only(origin=origin, plural="s" * (cuts.size > 1))
        .figures
    )
    if method == "auto":
        method = "simulate" if expected.min() < ADEQUATE_COUNT else "chi2"
    pvalue, log_pvalue, error = found["pvalue"], found["log_pvalue"], 0.0
    if method == "simulate":
        pvalue, error = simulated_pvalue(observed[:, first], expected[:, first], fitted, seed)
        log_pvalue = math.log(pvalue) if pvalue else -math.inf
    notes = [f"Only {cuts.size:,} of {groups:,} groups have any subjects."] * (cuts.size < groups)
    notes += ["A class occurred where its probability was 0."] * (found["statistic"] == math.inf)
    return MulticlassHL(
        name=f"{'Ordinal' if ordinal else 'Multinomial'} Hosmer-Lemeshow test",
        statistic=found["statistic"],
        df=df,
        pvalue=pvalue,
        pvalue_chi2=found["pvalue_asymptotic"],
        log_pvalue=log_pvalue,
        method=method,
        mc_se=error,
        sample=origin,
        sample_reason=why,
        rule=rule,
        classes=rows.classes,
        observed=observed.astype(np.int64),
        expected=expected,
        cuts=1 + (count - 1) * cuts if ordinal else cuts,
        dropped=rows.outcomes.dropped if fit is None else _dropped_by(fit),
        note=" ".join(notes),
    )


def _dropped_by(fit: Any) -> int:
    return len(getattr(fit.model.data, "missing_row_idx", ()))


def _tabulate(rows: ClassRows, score: Floats, groups: int, rule: str) -> tuple[Any, Any, Floats]:
    """The observed and expected tables, and where each group ends."""
    weights, count = rows.outcomes.weights, len(rows.classes)
    scored = CheckedRows.of_rows(np.zeros(score.size, np.uint8), weights, score, rows.threads)
    cuts = stack_of(scored).groups(groups, RULES.index(rule)).only()[3].copy()
    places = groups_of(score, cuts[:-1])
    cells = places * count + rows.codes
    observed = np.bincount(cells, weights if weights.size else None, cuts.size * count)
    expected = [np.bincount(places, p * weights if weights.size else p) for p in rows.lines]
    return observed.reshape(-1, count), np.transpose(expected), cuts
