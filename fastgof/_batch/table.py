"""The table that users see, filled in as the measures finish."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastgof._batch.adjust import adjusted
from fastgof._batch.naming import LEVEL
from fastgof._batch.plan import Plan
from fastgof._batch.segment_keys import Segments
from fastgof._data.columns import Mask
from fastgof._data.keys import as_array
from fastgof._kernels.jit import Ints
from fastgof._kernels.scan import Totals
from fastgof._measures.design import DesignSummary
from fastgof._measures.measure import Columns, Figures, Measure, Reason
from fastgof._measures.verdict import Verdict


def lines_of(totals: Totals, found: Iterable[tuple[str, Measure, Figures]]) -> Columns:
    """Some segments' lines of the table for one score, from each measure's name and figures."""
    columns: Columns = {"n": totals.n, "events": totals.events}
    statuses: dict[str, Mask] = {}
    for name, measure, figures in found:
        columns |= {
            _heading(name, key): figures.columns[key]
            for key in measure.shown
            if key in figures.columns
        }
        for reason, applies in figures.reasons.items():
            text = _status(measure, reason)
            statuses[text] = statuses.get(text, False) | applies
    status = np.full(totals.n.size, "ok", object)
    if statuses:
        patterns, which = np.unique(np.array([*statuses.values()]).T, axis=0, return_inverse=True)
        texts = ["; ".join(np.array([*statuses])[pattern]) or "ok" for pattern in patterns]
        status = np.array(texts, object)[which.ravel()]
    return columns | {"status": status}


def _heading(name: str, figure: str) -> str:
    if name in ("verdict", "design"):  # their figures speak for the whole line
        return figure
    return name if figure == "value" else f"{name}_{figure}"


def _status(measure: Measure, reason: Reason) -> str:
    return reason.brief if reason.stands_alone else f"no {measure.label}: {reason.brief}"


class Results:
    """A line for each segment and score. Until it is filled in, a line has no subjects."""

    def __init__(self, segments: Segments, plan: Plan) -> None:
        self.segments, self.plan = segments, plan
        self.shape = segments.held.size, len(plan.scores)
        total = np.float64 if "sampling_weights" in plan.design else np.int64
        counts = DesignSummary.shown[:-1] if plan.design else ()
        self.columns: Columns = {
            **{name: np.zeros(self.shape, total) for name in ("n", "events")},
            **{name: np.zeros(self.shape, np.int64) for name in counts},
            "status": np.empty(self.shape, object),
        }
        self.columns["status"].fill("no subjects")

    def add(self, numbers: Ints, score: int, lines: Columns) -> None:
        for heading, values in lines.items():
            self._column(heading, values.dtype == object)[numbers, score] = values

    def _column(self, heading: str, is_text: bool = False) -> Any:
        if heading not in self.columns:
            self.columns[heading] = np.full(self.shape, None if is_text else np.nan)
        return self.columns[heading]

    def table(self) -> Any:
        import pandas as pd

        plan, (segments, scores) = self.plan, self.shape
        columns: dict[str, Any] = {name: self.columns[name] for name in ("n", "events")}
        columns["dropped"] = self.segments.dropped.repeat(scores)
        for name, measure in plan.chosen().items():
            for figure in measure.shown:
                heading = _heading(name, figure)
                columns[heading] = self._column(heading)
                if figure == "pvalue":  # each score's segments are one family of tests
                    families = [adjusted(family, plan.adjust) for family in columns[heading].T]
                    columns[f"{heading}_adjusted"] = np.transpose(families)
            if isinstance(measure, Verdict):
                columns[name] = measure.decide(columns["pvalue_adjusted"], columns["misfit_high"])
        columns |= {heading: self._column(heading) for heading in plan.estimates}
        columns["status"] = self.columns["status"]
        columns = {"score": list(plan.scores) * segments} | {
            k: v.ravel() for k, v in columns.items()
        }
        keys = {
            f"by_{name}" if name in (*columns, LEVEL) else name: as_array(labels).repeat(scores)
            for name, labels in zip(plan.by, self.segments.keys, strict=True)
        }
        return pd.DataFrame(keys | columns, copy=False)
