"""One score or one model from a source, for a full assessment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastgof._batch.model_columns import check_names, formula_for
from fastgof._data.checked_rows import read_rows
from fastgof._data.collect import collect_frame
from fastgof._data.formula.formula import Formula
from fastgof._data.labels import event_among, is_event
from fastgof._data.sampling import DESIGN_OPTIONS, LABELLED
from fastgof._data.source import RowSource, placing_rows
from fastgof._measures.scored import Scored
from fastgof._model.fit import fit
from fastgof._model.fitted import LogisticFit

_NAMING_COLUMNS = ("trials", "frequencies", "offset", *DESIGN_OPTIONS)


def read_scored(source: RowSource, outcome: str, score: str, **options: Any) -> Scored:
    with _reading(source, outcome, [score], [], options) as frame:
        options |= {key: frame[options[key]] for key in _NAMING_COLUMNS if key in options}
        (sample,) = read_rows(frame[outcome], {score: frame[score]}, outcome=outcome, **options)
        sample.check_probabilities()
        return Scored(sample)


def fit_formula(source: RowSource, formula: str | Formula, **options: Any) -> LogisticFit:
    check_names({key: options.get(key) for key in _NAMING_COLUMNS})
    if not isinstance(formula, Formula):
        taken = [options[key] for key in _NAMING_COLUMNS if key in options]
        formula = formula_for(source, formula, taken, options.get("intercept", True))
    numbers = [*formula.variables, *filter(None, [formula.trials])]
    with _reading(source, formula.outcome, numbers, formula.labels, options, formula) as frame:
        return fit(formula, frame, **options)


@contextmanager
def _reading(
    source: RowSource,
    outcome: str,
    numbers: list[str],
    labels: list[str],
    options: dict[str, Any],
    formula: Formula | None = None,
) -> Iterator[Any]:
    """The columns as a frame. Spells `event` as the file does, and places any error in the file."""
    numbers = [outcome, *numbers, *(options[key] for key in _NAMING_COLUMNS if key in options)]
    event, labels = options.get("event"), [*labels, *(options[k] for k in LABELLED if k in options)]
    labels = labels if event is None else [*labels, outcome]
    trials = options.get("trials", formula and formula.trials)
    frame, locate, found = collect_frame(source, numbers, labels, trials, formula)
    if event is not None:
        column, event = found[outcome], event_among(found[outcome], event)
        spellings = (x for x in column.values.tolist() if is_event(x, event, column.typed))
        options["event"] = next(spellings, event)
    with placing_rows(locate):
        yield frame
