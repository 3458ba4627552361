"""What every result has in common: it prints well, pickles, and turns into plain Python."""

import functools
import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True)
def result(cls: type[T]) -> type[T]:
    """Make a result class: frozen, built by keyword, and shown by its `__str__`."""
    return dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


@result
class Result:
    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain numbers, text, lists and dicts."""
        names = [field.name for field in fields(self) if not field.name.startswith("_")]
        return {name: plain(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self.to_dict().items())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


@result
class Reportable(Result):
    def to_html(self, path: str | Path | None = None, *, title: str | None = None) -> str:
        """A self-contained report, also written to `path` if that is given. See `to_html`."""
        write = import_module("fastgof").to_html  # reports are a higher layer
        return str(write(self, path, title=title))


@result
class SamplingDesign(Result):
    """How a result's subjects were sampled. A result has one as `design`, if they were.

    Attributes
    ----------
    rows, clusters, strata : int
        Subjects in the sample, whatever their sampling weights. Without clusters, each is one.
    df : int
        The design's degrees of freedom: clusters less strata.
    effective_size : float
        Kish's, from the weights, over the factor by which clusters raise the event rate's variance.

    Examples
    --------
    >>> fg.auc_interval([0, 1] * 4, range(8), sampling_weights=[3, 1] * 4).design
    Design-based: 8 rows, 8 clusters, 1 stratum, design df 7, effective size 6
    """

    rows: int
    clusters: int
    strata: int
    df: int
    effective_size: float

    def __str__(self) -> str:
        strata = "1 stratum" if self.strata == 1 else f"{self.strata:,} strata"
        return (
            f"Design-based: {self.rows:,} rows, {self.clusters:,} clusters, {strata}, "
            f"design df {self.df:,}, effective size {self.effective_size:,.0f}"
        )


@result
class Estimate(Result):
    """A value with its standard error and confidence interval.

    Attributes
    ----------
    value, se, low, high : float
    confidence_level : float
    note : str
        Anything that the reader should know, such as why a figure is NaN.
    design : SamplingDesign or None

    Examples
    --------
    >>> fg.Estimate(value=0.68, se=0.027, low=0.63, high=0.74)
    0.68 (95% CI 0.63 to 0.74)
    """

    value: float
    se: float
    low: float
    high: float
    confidence_level: float = 0.95
    note: str = ""
    design: SamplingDesign | None = None

    def __str__(self) -> str:
        high = "upwards" if self.high == math.inf else f"to {self.high:.4g}"
        interval = f"{100 * self.confidence_level:g}% CI {self.low:.4g} {high}"
        return f"{self.value:.4g} ({interval})" + (f"\n{self.note}" if self.note else "")


@result
class HypothesisTest(Result):
    """The result of a test.

    Attributes
    ----------
    name : str
    statistic : float
        A chi-square on `df` degrees of freedom or, where `df` is None, on the test's own scale.
        Under a sampling design it is an F on `df` and `df_denominator`, which may be fractional.
    df, df_denominator : int, float or None
    pvalue, log_pvalue : float
        NaN where the test is not valid for these data; `note` then says why, and what to use.
    pvalue_asymptotic : float
        The textbook p-value, valid or not.
    note : str
    design : SamplingDesign or None

    Examples
    --------
    >>> fg.likelihood_ratio_test(fg.fit([188, 816], [0, 1], trials=[1356, 4019]))
    Likelihood-ratio test: chi2 = 29.1207, df = 1, p = 6.801e-08
    """

    name: str
    statistic: float
    df: float | None
    pvalue: float
    log_pvalue: float
    pvalue_asymptotic: float
    note: str = ""
    df_denominator: float | None = None
    design: SamplingDesign | None = None
    _why: str = ""  # the note without its remedy, if there is no p-value
    _cause: str = ""  # the same as an error's code
    _symbol: str = "chi2"
    _of_fit: bool = True

    def summary(self, alpha: float | None = 0.05) -> str:
        """The test in a line, read at `alpha` unless that is None, then any note."""
        symbol = self._symbol if self.df_denominator is None else "F"
        text = f"{self.name}: {symbol} = {self.statistic:.4f}"
        text += "" if self.df is None else f", df = {df_text(self)}"
        if math.isnan(self.pvalue):
            text += ", no p-value"
        else:
            text += f", {pvalue_phrase(self)}"
            text += f" ({verdict(self.pvalue, alpha)})" if self._of_fit and alpha else ""
        return text + (f"\n{self.note}" if self.note else "")

    def __str__(self) -> str:
        return self.summary() + (f"\n{self.design}" if self.design else "")


def as_count(total: float) -> float:
    """A number of subjects as an int, unless sampling weights have made it fractional."""
    return round(total) if math.isclose(total, round(total), rel_tol=1e-12) else float(total)


def count_text(total: float) -> str:
    return f"{total:,.0f}" if total >= 100 else f"{total:.3g}"


def plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def pvalue_text(pvalue: float, log_pvalue: float = -math.inf) -> str:
    """A p-value to four digits, taken from its logarithm where it is too small for a float."""
    if pvalue == 0 and math.isfinite(log_pvalue):
        exponent, fraction = divmod(log_pvalue / math.log(10), 1)
        return f"{10**fraction:.3g}e{exponent:.0f}"
    return f"{pvalue:.4g}"


def df_text(test: Any) -> str:
    if getattr(test, "df_denominator", None) is None:
        return f"{test.df:,}"
    return f"{round(test.df, 2):g} and {round(test.df_denominator, 1):,.10g}"


def pvalue_phrase(test: Any) -> str:
    """With = or, for a bound, which has no Monte Carlo error, with <=."""
    relation = "<=" if math.isnan(getattr(test, "mc_se", 0)) else "="
    return f"p {relation} {pvalue_text(test.pvalue, test.log_pvalue)}"


def verdict(pvalue: float, alpha: float = 0.05) -> str:
    """A large p-value does not show that a model fits, so this never says that it does."""
    if math.isnan(pvalue):
        return "no test"
    return "evidence of poor fit" if pvalue <= alpha else "no evidence of poor fit"


def text_table(columns: Mapping[str, Sequence[str]], most: int = 60) -> str:
    """Columns of text side by side, the first flush left. Beyond `most` rows, the middle is cut."""
    rows = [tuple(columns), *zip(*columns.values(), strict=True)]
    if len(rows) > most + 1:
        rows = [*rows[: most // 2 + 1], ("...",) * len(columns), *rows[-most // 2 :]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'>' if i else '<'}{width}}}" for i, width in enumerate(widths))
    return "\n".join(layout.format(*row).rstrip() for row in rows)


def float_frame(names: tuple[str, ...], lines: Any) -> Any:
    """A table that takes over a matrix, a line per column. Much quicker than `data_frame`."""
    import pandas as pd

    return pd.DataFrame(lines.T, columns=_headings(names).view(), copy=False)


@functools.cache
def _headings(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


def data_frame(columns: Mapping[str, Any], index: Any = None, *, copy: bool = True) -> Any:
    """A pandas table. pandas is slow to import, so that waits until a table is asked for."""
    import pandas as pd

    return pd.DataFrame(dict(columns), index=index, copy=copy)
