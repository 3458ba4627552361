"""An outcome of several classes, matched to a column of probabilities for each."""

from collections.abc import Sequence
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import as_floats, as_numbers, check_aligned, is_pandas, to_numpy
from fastgof._data.covariates import named_columns
from fastgof._data.formula.variables import as_series
from fastgof._data.labels import meaning
from fastgof._data.limits import MAX_CLASSES
from fastgof._data.outcomes import Outcomes, read_outcomes
from fastgof._errors import InputError, Option, Row, listed
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.scan import transpose
from fastgof._kernels.threads import chunks, run, thread_count

_ROUNDING = 0.005  # of each probability, as if it were printed to two places


class ClassRows(NamedTuple):
    classes: tuple[Any, ...]
    codes: NDArray[np.int16]  # each row's place among the classes
    lines: Matrix  # a line of scores for each class
    outcomes: Outcomes  # for its frequencies, and the rows that it dropped
    threads: int | None

    def place_of(self, label: Any) -> int:
        """-1 if it is not a class."""
        return -1 if np.ndim(label) else _places([label], self.classes)[0]

    def mean_rank(self) -> Floats:
        """The expected class, from 0 for the first to 1 for the last. Equal rows get equal bits."""
        total = sum(rank * line for rank, line in enumerate(self.lines))
        return np.asarray(np.minimum(total / (len(self.lines) - 1), 1.0))

    def without_idle_classes(self) -> "ClassRows":
        """Those that are never predicted and never occur, which must add no degrees of freedom."""
        if (live := np.asarray(self.lines.any(axis=1))).all():
            return self
        live[self.codes] = True
        classes, places = tuple(compress(self.classes, live)), live.cumsum(dtype=np.int16) - 1
        return self._replace(classes=classes, codes=places[self.codes], lines=self.lines[live])

    def check_probabilities(self) -> None:
        slack = _ROUNDING * min(len(self.lines), 10) + 1e-9
        wrong = ((self.lines < 0) | (self.lines > 1)).any(axis=0)
        if wrong.any() or (wrong := np.abs(self.lines.sum(axis=0) - 1) > slack).any():
            row = int(wrong.argmax())
            raise InputError(
                "P must hold each class's probability, from 0 to 1 and adding up to 1, but ",
                Row(self.outcomes.input_row(row)),
                f" has {listed(map('{:.6g}'.format, self.lines[:, row]))}",
                code="not_probabilities",
            )


def read_classes(
    y: Any,
    P: Any,
    names: Sequence[Any] | None,
    *,
    classes: Any,
    ordered: bool,
    frequencies: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> ClassRows:
    """`names` are those of P's columns, if its model has them. `ordered` classes need an order."""
    thread_count(threads)
    table = named_columns(P)
    columns = {f"column {name!r} of P": column for name, column in (table or {}).items()}
    check_aligned({"y": y, **(columns or {"P": P}), "frequencies": frequencies})
    lines = _lines(columns or P, threads)
    if names is None and table and list(table) != list(map(str, range(len(table)))):
        names = list(P) if isinstance(P, dict) or is_pandas(P) else list(table)
    labels = as_series("y", y).astype("category").cat
    codes, declared = labels.codes.to_numpy(), labels.categories.tolist()
    seen = np.bincount(codes + np.intp(1), minlength=len(declared) + 1)[1:] > 0
    if classes is not None:
        classes = _given(classes, len(lines))
    else:
        present = [label for label, is_seen in zip(declared, seen, strict=True) if is_seen]
        classes = _implied(declared, present, names, len(lines))
        classes = _in_order(classes, declared if labels.ordered else None) if ordered else classes
    if names is not None:
        lines = _arranged(lines, names, classes)
    places = np.array([*_places(declared, classes), 0], np.int16)
    if (strange := seen & (places[:-1] < 0)).any():
        raise _unmatched(f"y holds {declared[strange.argmax()]!r:.40}, but P has", classes)
    outcomes = read_outcomes(
        np.zeros(codes.size, np.uint8),
        {"y": codes < 0, "P": np.asarray(np.isnan(lines).any(axis=0))},
        trials=None,
        frequencies=frequencies,
        event=None,
        missing=missing,
        threads=threads,
    )
    lines = lines if outcomes.kept is None else lines.take(outcomes.kept, axis=1)
    return ClassRows(tuple(classes), places.take(outcomes.take(codes)), lines, outcomes, threads)


def _lines(P: Any, threads: int | None) -> Matrix:
    matrix = None if isinstance(P, dict) else as_numbers("P", to_numpy("P", P))
    shape = (len(P),) if matrix is None else matrix.shape[1:]
    if len(shape) != 1 or not 2 <= shape[0] <= MAX_CLASSES:
        raise InputError(
            f"P must have a column for each of 2 to {MAX_CLASSES:,} classes, but its rows have "
            f"shape {shape}; for one column of probabilities use hosmer_lemeshow or auc",
            code="classes",
        )
    if matrix is None:
        return np.array([as_floats(name, column, threads) for name, column in P.items()])
    if matrix.dtype != np.float64 or not matrix.flags.c_contiguous or not matrix.flags.aligned:
        return np.array([as_floats("P", column, threads) for column in matrix.T])
    lines = np.empty(matrix.shape[::-1])
    run(lambda part: transpose(matrix[part], part.start, lines), chunks(len(matrix)), threads)
    return lines


def _places(labels: Sequence[Any], among: Sequence[Any]) -> list[int]:
    """Where each label is, or -1. A column's name is often text, so "1" also names the number 1."""
    exact = {label: at for at, label in enumerate(among)}
    spelled = {meaning(label, True): at for label, at in exact.items()}

    def place(label: Any) -> int:
        at = spelled.get(meaning(label, True), -1)
        return at if at >= 0 and isinstance(label, str) != isinstance(among[at], str) else -1

    return [exact[label] if label in exact else place(label) for label in labels]


def _given(classes: Any, count: int) -> list[Any]:
    given = np.asarray(classes, object)
    if given.shape != (count,) or len(set(given)) < count:
        raise InputError(
            Option("classes"),
            f" must list a different label for each of P's {count} columns, not {classes!r:.80}",
            code="classes",
        )
    return [label.item() if isinstance(label, np.generic) else label for label in given]


def _implied(
    declared: list[Any], present: list[Any], names: Sequence[Any] | None, count: int
) -> list[Any]:
    """The class of each column, where that is beyond doubt."""
    if names is not None:
        places = zip(names, _places(names, declared), strict=True)
        return [declared[at] if at >= 0 else name for name, at in places]
    labels = declared if len(declared) == count else present
    if len(labels) != count:
        raise _unmatched(f"P has {count} columns, but y has {len(labels):,} labels:", labels)
    if len({isinstance(label, str) for label in labels}) > 1 or labels != sorted(labels):
        raise _unmatched(
            "P's columns may be in sorted order, or in that of y's categories:", labels
        )
    return labels


def _in_order(classes: list[Any], categories: list[Any] | None) -> list[Any]:
    if categories and set(classes) <= set(categories):
        return sorted(classes, key=categories.index)
    if all(isinstance(meaning(label, True), Real) for label in classes):
        return sorted(classes, key=lambda label: meaning(label, True))
    raise InputError(
        f"the classes {listed(map(repr, classes))} have no order; make y an ordered categorical, "
        "or list them from lowest to highest with ",
        Option("classes"),
        ", which columns with no names must then follow",
        code="classes",
    )


def _arranged(lines: Matrix, names: Sequence[Any], classes: list[Any]) -> Matrix:
    """The lines in the order of the classes. Names that are not classes at all are ignored."""
    places = _places(classes, names)
    if max(places) < 0 or places == list(range(len(places))):
        return lines
    if sorted(places) != list(range(len(places))):
        raise _unmatched(
            f"P's columns are {listed(map(repr, names))}, but the classes are", classes
        )
    return lines[places]


def _unmatched(start: str, labels: Sequence[Any]) -> InputError:
    return InputError(
        f"{start} {listed(f'{label!r:.30}' for label in labels)}; name each column of P for its "
        "class, or list their classes with ",
        Option("classes"),
        code="classes",
    )
