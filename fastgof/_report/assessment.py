"""The result of `assess`, and its page of text."""

import textwrap
from typing import Any

from fastgof._measures.calibration import Calibration
from fastgof._measures.hosmer_lemeshow import HosmerLemeshow
from fastgof._measures.large_sample import LargeSampleTest
from fastgof._measures.pattern_tests import PatternTest
from fastgof._measures.roc import RocCurve
from fastgof._model.fitted import LogisticFit, subjects_text
from fastgof._results import (
    Estimate,
    HypothesisTest,
    Reportable,
    SamplingDesign,
    data_frame,
    result,
    text_table,
)

TEST_NAMES = {
    "pearson": "Pearson test",
    "deviance": "deviance test",
    "hosmer_lemeshow": "Hosmer-Lemeshow test",
    "hosmer_lemeshow_paul": "Hosmer-Lemeshow test with Paul's groups",
    "unreliability": "calibration-line test",
    "binomial": "exact binomial test",
    "large_sample": "large-sample test",
}
NAMES = TEST_NAMES | {
    "likelihood_ratio": "likelihood-ratio test",
    "auc": "AUC",
    "auc_corrected": "corrected AUC",
    "calibration": "calibration",
    "aic": "AIC and BIC",
}
_WIDTH = 100


@result
class Assessment(Reportable):
    """The result of `assess`. A measure that does not apply is None.

    Attributes
    ----------
    verdict : str
        "no evidence" if `pvalue` is above `alpha`; else "slight" if all of `misfit`'s interval is
        under the tolerance, and "poor" if not. Or "untested".
    pvalue : float
        Of the `lead` test, combined by Simes' rule with `unreliability` or `binomial` if either is
        there. NaN if untested.
    misfit : Estimate or None
        The typical error in the odds, as a share. It has no standard error.
    conclusion : str
        All that in plain words.
    lead : str or None
        The name of the first test that `pvalue` rests on.
    pearson, deviance, hosmer_lemeshow, hosmer_lemeshow_paul, unreliability, binomial, large_sample
        The tests of fit.
    auc, auc_corrected : Estimate
        On these rows; and less its optimism, for a model's own data where that could show.
    roc : RocCurve
        Thinned to at most about 2,000 points; `roc_curve` gives them all.
    calibration : Calibration
    model : LogisticFit
    likelihood_ratio : HypothesisTest
        Of the model against the intercept alone.
    aic, bic : float
    omitted : dict
        Why each measure that was left out was left out.
    table : DataFrame
        The main figures, a row each.
    sample, sample_reason : str
    n, events, dropped : int
    design : SamplingDesign or None
        With one, `n` and `events` are totals of the weights.
    alpha : float
    options : dict

    Examples
    --------
    >>> report = fg.assess(fg.fit([20, 50, 40, 80], [0, 1, 2, 3], trials=[100] * 4))
    >>> report.lead, report.omitted["hosmer_lemeshow"]
    ('pearson', 'it needs more than 6 covariate patterns, not 4')
    """

    verdict: str
    pvalue: float
    misfit: Estimate | None
    conclusion: str
    lead: str | None
    alpha: float
    n: float
    events: float
    dropped: int
    sample: str
    sample_reason: str
    model: LogisticFit | None
    likelihood_ratio: HypothesisTest | None = None
    aic: float | None = None
    bic: float | None = None
    large_sample: LargeSampleTest | None = None
    pearson: PatternTest | None = None
    deviance: PatternTest | None = None
    hosmer_lemeshow: HosmerLemeshow | None = None
    hosmer_lemeshow_paul: HosmerLemeshow | None = None
    unreliability: HypothesisTest | None = None
    binomial: HypothesisTest | None = None
    auc: Estimate | None = None
    auc_corrected: Estimate | None = None
    calibration: Calibration | None = None
    design: SamplingDesign | None = None
    omitted: dict[str, str]
    options: dict[str, Any]
    _about: dict[str, Any]  # the names of the score, the outcome and the source, if known
    _roc: RocCurve | None = None

    @property
    def roc(self) -> RocCurve | None:
        return self._roc

    @property
    def tests(self) -> dict[str, Any]:
        """The tests of fit that apply, by name."""
        return {name: test for name in TEST_NAMES if (test := getattr(self, name))}

    @property
    def table(self) -> Any:
        rows: dict[str, dict[str, Any]] = {}
        if self.misfit:
            rows["misfit"] = self.misfit.to_dict() | {"pvalue": self.pvalue}
        for name, test in {**self.tests, "likelihood_ratio": self.likelihood_ratio}.items():
            if test:
                rows[name] = {"value": test.statistic, "df": test.df, "pvalue": test.pvalue}
        figures = {
            "n": self.n,
            "events": self.events,
            "auc": self.auc,
            "auc_corrected": self.auc_corrected,
            "aic": self.aic,
            "bic": self.bic,
        }
        figures["epsilon"] = self.large_sample.epsilon if self.large_sample else None
        names = "oe_ratio in_the_large intercept slope brier log_loss ici e50 e90 emax"
        figures |= {name: getattr(self.calibration, name, None) for name in names.split()}
        for name, figure in figures.items():
            if figure is not None:
                rows[name] = figure.to_dict() if isinstance(figure, Estimate) else {"value": figure}
        keys = "value", "se", "low", "high", "df", "pvalue"
        columns = {key: [row.get(key) for row in rows.values()] for key in keys}
        table = data_frame(columns, list(rows)).astype(float)
        table = table if self.design else table.astype({"df": "Int64"})
        return table.rename_axis("measure")

    def figures(self) -> dict[str, str]:
        """Discrimination and calibration as text, by name."""
        lines = {}
        name = "AUC, apparent" if self.model and self.sample == "development" else "AUC"
        for label, auc in {name: self.auc, "AUC, corrected": self.auc_corrected}.items():
            if auc:
                interval = f"{100 * auc.confidence_level:g}% CI {auc.low:.4f} to {auc.high:.4f}"
                lines[label] = f"{auc.value:.4f} ({interval})"
        return lines | (self.calibration.lines() if self.calibration else {})

    def omissions(self) -> list[str]:
        """Why measures were left out, with those that share a reason together."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.omitted.items():
            by_reason.setdefault(reason, []).append(NAMES[name])
        return [sentence(f"{', '.join(names)}: {why}.") for why, names in by_reason.items()]

    def __str__(self) -> str:
        head = str(self.model or subjects_text(self.n, self.events, self.dropped))
        head += f"\n{self.design}" if self.design and str(self.design) not in head else ""
        parts = [head + (f"\n{self.likelihood_ratio.summary()}" if self.likelihood_ratio else "")]
        tests = [test.summary(None) for test in self.tests.values()]  # the conclusion reads them
        # Notes that several tests share are given once.
        parts.append("\n".join(dict.fromkeys("\n".join(tests).split("\n"))))
        if self.hosmer_lemeshow:
            parts.append(text_table(self.hosmer_lemeshow.table_cells(), most=20))
        figures = "\n".join(f"{name:26}{text}" for name, text in self.figures().items())
        parts.append(figures)
        if self.omitted:
            fold = textwrap.TextWrapper(_WIDTH, initial_indent="- ", subsequent_indent="  ").fill
            parts.append("\n".join(["Left out:", *map(fold, self.omissions())]))
        parts.append(textwrap.fill(f"Conclusion: {self.conclusion}", _WIDTH))
        return "\n\n".join(filter(None, parts))


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
