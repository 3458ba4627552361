"""The outcome in any layout: a row per subject, events with trials, or frequency weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import NO_FLOATS, Mask, as_floats, index_of, missing_error
from fastgof._data.labels import as_binary, check_event
from fastgof._data.limits import MAX_TOTAL_WEIGHT
from fastgof._data.options import check_choice
from fastgof._data.sampling import Sampling
from fastgof._errors import InputError, Option, Row
from fastgof._kernels.jit import Bytes, Floats, Ints
from fastgof._kernels.scan import scan_counts
from fastgof._kernels.threads import add_up

NO_BYTES: Bytes = np.empty(0, np.uint8)
MISSING_POLICIES = ("raise", "drop")


@dataclass(slots=True)
class Outcomes:
    """Checked outcomes: `y` with optional `weights`, or else `events` and `trials`.

    Whatever is absent is empty. Any weights are already multiplied into `events` and `trials`.
    """

    y: Bytes
    weights: Floats
    events: Floats
    trials: Floats
    kept: Ints | None = None  # the positions of these rows in the input, if some were dropped
    dropped: int = 0
    index: Any = None  # the input's pandas index, if any, which later columns must match
    repeats: Floats | None = None  # the weights that went into `events` and `trials`, if any
    sampling: Sampling | None = None  # its weights too are already in the counts

    def take(self, values: NDArray[Any]) -> NDArray[Any]:
        """The entries of an input column that go with these rows."""
        return values if self.kept is None else values[self.kept]

    def input_row(self, row: int) -> int:
        return int(row if self.kept is None else self.kept[row])


def refuse_plain_weights(weights: Any) -> None:
    """The data cannot say which kind they are, and the wrong guess rejects perfect models."""
    if weights is not None:
        raise InputError(
            Option("weights"),
            " can mean two things, which give different answers here. Say which:\n  ",
            Option("frequencies"),
            " if a weight of 20 is twenty identical subjects\n  ",
            Option("sampling_weights"),
            " if it is one subject drawn in twenty, as by downsampling or in a survey",
            code="weights",
        )


def read_outcomes(
    y: Any,
    companions: Mapping[str, Mask],
    *,
    trials: Any,
    frequencies: Any,
    event: Any,
    missing: str,
    threads: int | None,
    weights: Any = None,
    name: str = "y",
) -> Outcomes:
    """Check aligned columns. `companions` marks the missing values of the caller's own columns.

    `weights` are of no stated kind, for the measures to which the kind makes no difference.
    """
    check_choice("missing", missing, MISSING_POLICIES)
    check_event(event, trials is not None)
    gaps = dict(companions)
    binary, subjects = NO_BYTES, 1.0
    if trials is None:
        binary, absent = as_binary(name, y, event, threads)
        if absent is not None:
            gaps[name] = absent
    outcomes = Outcomes(binary, NO_FLOATS, NO_FLOATS, NO_FLOATS)
    if weights is not None and frequencies is not None:
        raise InputError("give ", Option("frequencies"), " or ", Option("weights"), ", not both")
    if weights is not None:
        outcomes.weights, subjects = read_counts("weights", weights, True, gaps, threads)
    if frequencies is not None:
        outcomes.weights, subjects = read_counts("frequencies", frequencies, False, gaps, threads)
    if trials is not None:
        outcomes.events, _ = read_counts(name, y, False, gaps, threads)
        outcomes.trials, subjects = read_counts("trials", trials, False, gaps, threads)
        if (excess := outcomes.events > outcomes.trials).any():
            row = int(excess.argmax())
            raise InputError(
                f"{name} counts events, so it cannot exceed trials, but ",
                Row(row),
                f" has {outcomes.events[row]:g} in {outcomes.trials[row]:g}",
                code="counts",
            )
    if gaps:
        outcomes = _without_gaps(outcomes, gaps, missing)
    outcomes.index = index_of(y)
    if trials is not None and outcomes.weights.size:
        outcomes.repeats, outcomes.weights = outcomes.weights.copy(), NO_FLOATS
        outcomes.events = outcomes.events * outcomes.repeats
        outcomes.trials = outcomes.trials * outcomes.repeats
    counts = outcomes.weights if trials is None else outcomes.trials
    if counts.size:
        changed = outcomes.dropped or outcomes.repeats is not None
        check_total(scan_counts(counts)[0] if changed else subjects)
    return outcomes


def read_counts(
    name: str, values: Any, fractional: bool, gaps: dict[str, Mask], threads: int | None
) -> tuple[Floats, float]:
    """Checked counts and their total. Any that are missing are marked in `gaps`."""
    counts = as_floats(name, values, threads)
    sums = add_up(lambda part: np.array(scan_counts(counts[part])), counts.size, threads)
    total, invalid, fractions = sums.tolist()
    if not invalid and (fractional or not fractions):
        return counts, total
    if (bad := (counts < 0) | np.isinf(counts)).any():
        row = int(bad.argmax())
        rule = f"{name} must be finite and not negative, but "
        raise InputError(rule, Row(row), f" is {counts[row]:g}", code="counts")
    if not fractional and (bad := counts > np.floor(counts)).any():
        row = int(bad.argmax())
        rule = f"{name} must count subjects in whole numbers, but "
        hint = ("; if rows were sampled, use ", Option("sampling_weights"))
        remedy = hint if name == "frequencies" else ()
        raise InputError(rule, Row(row), f" is {float(counts[row])}", *remedy, code="counts")
    gaps[name] = np.isnan(counts)
    return counts, total


def _without_gaps(outcomes: Outcomes, gaps: Mapping[str, Mask], missing: str) -> Outcomes:
    found = {name: mask for name, mask in gaps.items() if mask.any()}
    if not found:
        return outcomes
    if missing == "raise":
        raise missing_error(*next(iter(found.items())))
    incomplete = np.logical_or.reduce(list(found.values()))
    kept = np.flatnonzero(~incomplete)
    if not kept.size:
        raise ValueError(f"no rows are left: each has a missing value in {' or '.join(found)}")

    def take(column: NDArray[Any]) -> NDArray[Any]:
        return column[kept] if column.size else column

    columns = take(outcomes.y), take(outcomes.weights), take(outcomes.events), take(outcomes.trials)
    return Outcomes(*columns, kept, incomplete.size - kept.size)


def check_total(subjects: float) -> None:
    if subjects < 1e-100:
        raise ValueError("there are no subjects: the weights or trials are all 0, or next to it")
    if subjects > MAX_TOTAL_WEIGHT:
        raise ValueError(f"the weights or trials total {subjects:.3g}; the limit is 2**53 (9e15)")
