"""The count of events against the number expected: exactly, and by Jeffreys' test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from fastgof._engine.stack import Stack
from fastgof._kernels.scan import Totals
from fastgof._measures.binomial import binomial_tail
from fastgof._measures.design_calibration import ResidualTest, residual_test
from fastgof._measures.measure import Figures, Measure, tested


@dataclass(frozen=True, kw_only=True)
class _OfTotals(Measure):
    def sums(self, stack: Stack) -> Totals:
        return stack.totals()


class Expected(_OfTotals):
    label = "expected events"
    shown = ("value",)

    def finish(self, sums: Totals) -> Figures:
        return Figures({"value": sums.expected})


class OeTest(_OfTotals):
    label = "O/E test"
    shown = ("pvalue", "log_pvalue")

    def finish(self, sums: Totals) -> Figures:
        tail = binomial_tail(sums.events, sums.n, sums.expected)
        return Figures(tested(sums.events / sums.expected, None, tail))

    def design_sums(self, stack: Stack) -> ResidualTest:
        return residual_test(stack, None)

    def design_finish(self, sums: ResidualTest) -> Figures:
        return Figures(sums.test._asdict(), sums.reasons())


class Jeffreys(_OfTotals):
    """One-sided, against risks that are too low: the chance of a true rate under the mean risk."""

    label = "Jeffreys test"
    shown = ("pvalue",)

    def finish(self, sums: Totals) -> Figures:
        rate = np.clip(sums.expected / sums.n, 0, 1)
        pvalue = betainc(sums.events + 0.5, sums.n - sums.events + 0.5, rate)
        return Figures(tested(sums.events, None, (pvalue, np.log(pvalue))))
