"""The one checked input of every measure: 0/1 outcomes, optional frequencies, and scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgof._data.columns import (
    NO_FLOATS,
    as_column,
    as_floats,
    check_aligned,
    check_index,
    index_of,
    is_missing,
    is_pandas,
    missing_error,
)
from fastgof._data.design_columns import DesignColumns, read_sampled
from fastgof._data.labels import LabelError
from fastgof._data.outcomes import Outcomes, read_outcomes, refuse_plain_weights
from fastgof._errors import InputError, Row
from fastgof._kernels.jit import Bytes, Floats, Ints
from fastgof._kernels.scan import Totals, has_missing, total_rows, weighted_totals
from fastgof._kernels.stacks import Rows
from fastgof._kernels.threads import add_up, span, thread_count

_FEW_ROWS = 1 << 14  # up to here, Python's overhead outweighs a pass


class CheckedRows:
    """Rows for the kernels. A row of events and trials becomes two: its events, then the rest.

    Outcomes and weights are checked. Reading the scores takes a pass, so they are checked by
    `check_scores` or `check_probabilities`, which a kernel that watches for bad scores may skip.
    """

    precision: np.dtype[Any] = NO_FLOATS.dtype  # of the scores as they were given

    def __init__(self, outcomes: Outcomes, scores: Floats, name: str, threads: int | None) -> None:
        self.outcomes, self.name, self.threads = outcomes, name, threads
        self.y, self.weights, self.scores = outcomes.y, outcomes.weights, scores
        self._rows, self.sampling = scores.size, outcomes.sampling
        self._scan: Totals | None = None
        if outcomes.trials.size:
            self.y = np.repeat(np.array([1, 0], np.uint8), scores.size)
            self.weights = np.concatenate([outcomes.events, outcomes.trials - outcomes.events])
            self.scores = np.concatenate([scores, scores])
            self.sampling = self.sampling and self.sampling.twice()

    @classmethod
    def of_rows(cls, y: Bytes, weights: Floats, p: Floats, threads: int | None) -> "CheckedRows":
        """For rows that we made ourselves, so that the outcomes and weights need no check."""
        return cls(Outcomes(y, weights, NO_FLOATS, NO_FLOATS), p, "p", threads)

    def sampled(self, design: Mapping[str, Any]) -> "CheckedRows":
        """The same rows, with a design whose columns go with the rows as they were first given."""
        check_aligned({"the model's data": range(self._rows + self.outcomes.dropped), **design})
        for name, column in design.items():
            check_index(self.outcomes.index, index_of(column), f"the outcome and {name}")
        columns = DesignColumns(design, self.threads)
        for name, gaps in columns.gaps.items():
            if (gaps := self.outcomes.take(gaps)).any():
                row = Row(self.input_row(gaps.argmax()))
                raise InputError(
                    f"{name} is missing in ", row, ", which was fitted", code="missing"
                )
        outcomes = columns.applied_to(self.outcomes)
        return CheckedRows(outcomes, self.scores[: self._rows], self.name, self.threads)

    def part(self, rows: slice) -> tuple[Bytes, Floats, Floats]:
        return self.y[rows], self.weights[rows], self.scores[rows]

    def rows_within(self, bounds: Ints) -> Rows:
        return self.y, self.weights, self.scores, bounds

    def totals(self) -> tuple[float, float]:
        """The number of subjects, and of events."""
        if 0 < self.weights.size <= _FEW_ROWS:
            return weighted_totals(self.y, self.weights)
        if self.weights.size:
            n, events = add_up(
                lambda part: np.array(weighted_totals(*self.part(part)[:2])),
                self.y.size,
                self.threads,
            ).tolist()
            return n, events
        return float(self.y.size), float(np.count_nonzero(self.y))

    @property
    def scan(self) -> Totals:
        if self._scan is None:
            sums = add_up(
                lambda part: total_rows(self.rows_within(span(part))), self.y.size, self.threads
            )
            self._scan, self._sums = Totals(*sums.ravel().tolist()), sums
        return self._scan

    @property
    def scan_columns(self) -> Totals:
        """The same, as the record of a stack of one."""
        _ = self.scan
        return Totals(*self._sums)

    def input_row(self, row: int | np.intp) -> int:
        return self.outcomes.input_row(int(row) % self._rows)

    def clusters(self, labels: Any) -> tuple[Ints, list[Any]]:
        """A code for each row, from a column of labels, and the label behind each code."""
        import pandas as pd

        rows = self._rows + self.outcomes.dropped
        check_aligned({"y": range(rows), "the grouping column": labels})
        check_index(self.outcomes.index, index_of(labels), "the outcome and the grouping column")
        column = labels if is_pandas(labels) else as_column("the grouping column", labels)
        codes, names = pd.factorize(column, sort=True)
        codes = self.outcomes.take(codes).astype(np.int64, copy=False)
        if codes.min() < 0:
            row = self.input_row(codes.argmin())
            raise InputError(
                "the grouping column is missing in ",
                Row(row),
                "; give every row a label",
                code="missing",
            )
        present = np.bincount(codes, minlength=len(names)) > 0
        codes = (present.cumsum() - 1)[codes]
        return np.tile(codes, self.y.size // self._rows), names[present].tolist()

    def check_scores(self) -> None:
        is_quick = self._scan is None and self.y.size <= _FEW_ROWS
        if has_missing(self.scores) if is_quick else self.scan.missing:
            raise missing_error(self.name, np.isnan(self.scores[: self._rows]))

    def check_range(self) -> None:
        self.check_scores()
        if self.scan.outside:
            row = ((self.scores < 0) | (self.scores > 1)).argmax()
            percent = self.scores.min() >= 0 and self.scores.max() <= 100
            raise InputError(
                f"{self.name} must hold probabilities from 0 to 1, but ",
                Row(self.input_row(row)),
                f" is {float(self.scores[row])}; "
                + ("divide percentages by 100, and " if percent else "")
                + "turn log-odds into probabilities with scipy.special.expit",
                code="not_probabilities",
            )

    def check_probabilities(self) -> None:
        self.check_range()
        if self.scan.variance == 0:
            raise ValueError(
                f"{self.name} holds only 0 and 1, so these are predicted classes; pass predicted "
                "probabilities, such as predict_proba(X)[:, 1]"
            )

    @property
    def is_scanned(self) -> bool:
        return self._scan is not None

    def impossible_note(self) -> str:
        """Name the first outcome that its probability ruled out, if there is one."""
        if not self.scan.impossible:
            return ""
        ruled_out = self.scores == 1 - self.y
        row = (ruled_out & (self.weights > 0) if self.weights.size else ruled_out).argmax()
        what = "an event at probability 0" if self.y[row] else "a non-event at probability 1"
        more = f", and {self.scan.impossible - 1:,.0f} more like it" * (self.scan.impossible > 1)
        return f"Row {self.input_row(row)} has {what}{more}, which the model calls impossible."


def read_rows(
    y: Any,
    scores: Mapping[str, Any],
    *,
    trials: Any = None,
    frequencies: Any = None,
    weights: Any = None,
    event: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    fractional: bool = False,
    outcome: str = "y",
    **design: Any,
) -> list[CheckedRows]:
    """A sample for each named column of scores, all on the same rows. `outcome` names `y`."""
    if threads is not None:
        thread_count(threads)
    if not fractional:
        refuse_plain_weights(weights)
    counts = {"trials": trials, "frequencies": frequencies, "weights": weights, **design}
    check_aligned({outcome: y, **scores, **counts})
    given, columns, gaps = {}, {}, {}
    for name, values in scores.items():
        given[name] = as_column(name, values)
        columns[name] = as_floats(name, given[name], threads)
        if missing == "drop":
            gaps[name] = np.isnan(columns[name])
    try:
        outcomes = (read_sampled if design else read_outcomes)(
            y,
            gaps,
            event=event,
            missing=missing,
            threads=threads,
            name=outcome,
            **counts,
        )
    except LabelError as error:
        name, p = next(iter(columns.items()))
        if np.isin(p[~np.isnan(p)], (0, 1)).all():
            raise LabelError(
                *error.args,
                f". As {name} holds only 0 and 1, the arguments may be swapped: the "
                "outcome comes first",
            ) from None
        raise
    samples = []
    for name, p in columns.items():
        samples.append(sample := CheckedRows(outcomes, outcomes.take(p), name, threads))
        sample.precision = _precision(scores[name], given[name])
    return samples


def _precision(values: Any, array: np.ndarray) -> np.dtype[Any]:
    """The type that a column's numbers had, even if missing values made objects of them."""
    if array.dtype.kind != "O":
        return array.dtype
    kinds = set(map(type, array[~is_missing(array)]))
    kind = kinds.pop() if kinds in ({np.float16}, {np.float32}, {int}) else np.float64
    return np.dtype(getattr(getattr(values, "dtype", None), "numpy_dtype", kind))
