"""Reading and checking `sampling_weights`, `cluster`, `strata` and `fpc`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import NO_FLOATS, Mask, as_column, is_factor, is_pandas
from fastgof._data.outcomes import NO_BYTES, Outcomes, check_total, read_counts, read_outcomes
from fastgof._data.sampling import (
    DESIGN_OPTIONS,
    LABELLED,
    LEAST_CLUSTERS,
    NO_UNITS,
    Sampling,
    Strata,
)
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats, Ints
from fastgof._kernels.scan import mark_codes
from fastgof._kernels.threads import chunks, run


def design_among(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the design's options that were given."""
    return {key: options[key] for key in DESIGN_OPTIONS if options.get(key) is not None}


def read_sampled(y: Any, companions: Mapping[str, Mask], **options: Any) -> Outcomes:
    """As `read_outcomes`, but with any of the design's options too."""
    design = design_among(options)
    others = {key: value for key, value in options.items() if key not in DESIGN_OPTIONS}
    if not design:
        return read_outcomes(y, companions, **others)
    if "sampling_weights" in design and options.get("weights") is not None:
        raise InputError("give ", Option("sampling_weights"), " or ", Option("weights"), " alone")
    columns = DesignColumns(design, options["threads"])
    return columns.applied_to(read_outcomes(y, {**companions, **columns.gaps}, **others))


class DesignColumns:
    """The design's columns as numbers, with the `gaps` in them."""

    def __init__(self, given: Mapping[str, Any], threads: int | None) -> None:
        self.threads = threads
        self.gaps: dict[str, Mask] = {}
        self.columns: dict[str, NDArray[Any]] = {}
        self.labels: dict[str, Sequence[Any]] = {}
        for name, values in given.items():
            if name in LABELLED:
                self.columns[name], self.labels[name] = _numbered(name, values, self.gaps)
            else:
                self.columns[name] = read_counts(name, values, True, self.gaps, threads)[0]

    def applied_to(self, outcomes: Outcomes) -> Outcomes:
        """The outcomes with their design, and with its weights multiplied into their counts."""
        columns = {name: outcomes.take(column) for name, column in self.columns.items()}
        each = columns.get("sampling_weights", NO_FLOATS)
        subjects = subjects_of(outcomes, each, self.threads)
        units, of_unit = self._units(columns)
        if "cluster" in columns:  # which need only be marked, and that is quicker than counting
            drawn: NDArray[Any] = np.zeros(of_unit.size, np.uint8)
            is_filled = (subjects > 0).view(np.uint8) if subjects.size else NO_BYTES
            parts = chunks(units.size)
            run(lambda at: mark_codes(units[at], is_filled[at], drawn), parts, self.threads)
        elif units.size:
            drawn = np.bincount(units, subjects if subjects.size else None, of_unit.size)
        else:
            drawn = np.array([subjects.sum() if subjects.size else outcomes.y.size])
        populations = None
        if "fpc" in columns:
            fpc = columns["fpc"]
            populations = of_unit[units] if units.size else np.zeros(fpc.size, np.int64), fpc
        names = self.labels.get("strata")
        strata = strata_of(of_unit, drawn, "cluster" in columns, populations, names)
        return replace(weighed(outcomes, each), sampling=Sampling(strata, units, each))

    def _units(self, columns: Mapping[str, NDArray[Any]]) -> tuple[Ints, Ints]:
        """Each row's unit, and each unit's stratum. Cluster labels are read within strata."""
        counts = {name: len(labels) for name, labels in self.labels.items()}
        if "cluster" not in columns:
            return columns.get("strata", NO_UNITS), np.arange(counts.get("strata", 1))
        if "strata" not in columns:
            return columns["cluster"], np.zeros(counts["cluster"], np.int64)
        both = columns["strata"] * counts["cluster"] + columns["cluster"]
        units, pairs = _numbered("cluster", both, {})
        return units, np.asarray(pairs) // counts["cluster"]


def subjects_of(outcomes: Outcomes, each: Floats, threads: int | None = 1) -> NDArray[Any]:
    """How many subjects of the sample each row holds; empty for one. A weight of 0 is none."""
    counts = outcomes.trials if outcomes.trials.size else outcomes.weights
    if not each.size or min(run(lambda part: each[part].min(), chunks(each.size), threads)) > 0:
        return counts
    return counts * (each > 0) if counts.size else each > 0


def weighed(outcomes: Outcomes, each: Floats) -> Outcomes:
    if not each.size:
        return outcomes
    if outcomes.trials.size:
        return replace(outcomes, events=outcomes.events * each, trials=outcomes.trials * each)
    return replace(outcomes, weights=outcomes.weights * each if outcomes.weights.size else each)


def with_mean_weight_of_one(outcomes: Outcomes) -> tuple[Outcomes, float]:
    """Rescaled copies, as a fit's tolerances need; and what the mean sampling weight was."""
    if not (sampling := outcomes.sampling) or not sampling.each.size:
        return outcomes, 1.0
    counts, drawn = outcomes.trials if outcomes.trials.size else outcomes.weights, sampling.each > 0
    mean = float(counts.sum() / (counts[drawn] / sampling.each[drawn]).sum())
    return rescaled(outcomes, 1 / mean), mean


def rescaled(outcomes: Outcomes, factor: float) -> Outcomes:
    if not outcomes.sampling or not outcomes.sampling.each.size:
        return outcomes
    counts: Any = {key: getattr(outcomes, key) * factor for key in ("weights", "events", "trials")}
    each = outcomes.sampling.each * factor
    return replace(outcomes, **counts, sampling=outcomes.sampling._replace(each=each))


def strata_of(
    of_unit: Ints,
    subjects: NDArray[Any],
    is_clustered: bool,
    populations: tuple[Ints, Floats] | None,
    names: Sequence[Any] | None,
) -> Strata:
    """From each unit's stratum and subjects. `populations` pairs strata with values of `fpc`."""

    def place(stratum: Any) -> str:
        return "the sample" if names is None else f"stratum {names[int(stratum)]}"

    sizes = np.bincount(of_unit, subjects > 0 if is_clustered else subjects).astype(np.float64)
    check_total(sizes.sum())
    kind = "cluster" if is_clustered else "subject"
    if is_clustered and sizes.sum() < LEAST_CLUSTERS:
        raise InputError(
            Option("cluster"),
            f" needs at least {LEAST_CLUSTERS} labels with subjects, but has {sizes.sum():.0f}",
            code="too_few_clusters",
        )
    if (lonely := sizes == 1).any():
        remedy = (
            ("; merge it with a similar one in ", Option("strata")) if names is not None else ()
        )
        why = f"{place(lonely.argmax())} has only one {kind}, so its variance is unknown"
        raise InputError(why, *remedy, code="lonely_stratum")
    population = np.full(sizes.size, np.inf)
    if populations is not None:
        at, values = populations
        population[at] = values
        rule = f" is the number of {kind}s in each stratum's population, but "
        if (varies := population[at] != values).any():
            fault = f"it varies within {place(at[varies.argmax()])}"
            raise InputError(Option("fpc"), rule, fault, code="fpc")
        if (short := population < sizes).any():
            h = short.argmax()
            fault = f"it is {population[h]:g} in {place(h)}, which has {sizes[h]:,.0f}"
            raise InputError(Option("fpc"), rule, fault, code="fpc")
    return Strata(of_unit, sizes, sizes / np.maximum(population, 1), is_clustered)


def _numbered(name: str, labels: Any, gaps: dict[str, Mask]) -> tuple[Ints, Sequence[Any]]:
    """A code for each row, and the label behind each code. Some codes may go unused."""
    column = labels if is_pandas(labels) and is_factor(labels) else as_column(name, labels)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.dtype != np.uint64:
        low, high = int(column.min()), int(column.max())
        if high - low <= column.size // 4:  # as good as codes already, so they need no hashing
            return np.subtract(column, low, dtype=np.int64), range(low, high + 1)
    import pandas as pd

    try:
        codes, names = pd.factorize(column)
    except TypeError as error:
        raise ValueError(f"{name} must hold one plain label in each row: {error}") from None
    gaps[name] = codes < 0
    return codes.astype(np.int64, copy=False), names
