"""The reasons that several measures give for withholding figures."""

from typing import Any

import numpy as np

from fastgof._kernels.scan import Totals
from fastgof._measures.measure import Effect, Reason

_ONE_CLASS = (
    "y has only one class ({} rows are events), and this measure compares events with non-events"
)
NO_EVENTS = Reason("no events", _ONE_CLASS.format("no"), (), Effect.RESULT, True)
ONLY_EVENTS = Reason("no non-events", _ONE_CLASS.format("all"), (), Effect.RESULT, True)
CLASSES = Reason(
    "the scores are all 0 or 1",
    "p holds only 0 and 1, so these are predicted classes",
    ("pass predicted probabilities",),
    Effect.RESULT,
)
NOTHING_ADDED = Reason(
    "nothing to test",
    "the model already spans the columns that this test adds, so nothing can be tested",
)


def one_class(events: Any, others: Any) -> dict[Reason, Any]:
    return {NO_EVENTS: events == 0, ONLY_EVENTS: others == 0}


def too_few_expected(totals: Totals, least: int, among: Any = True) -> dict[Reason, Any]:
    reason = Reason(
        f"under {least} of an outcome expected",
        f"this test needs {least} expected events and non-events",
        ("use hosmer_lemeshow",),
    )
    rarer = np.minimum(totals.expected, totals.n - totals.expected)
    return {reason: among & (rarer < least - 1e-6)}
