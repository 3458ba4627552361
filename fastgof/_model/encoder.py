"""How another library turns a user's variables into its model's columns."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from fastgof._data.columns import as_column, is_factor
from fastgof._data.formula.terms import TermColumns
from fastgof._data.formula.variables import Seen


class Encoder(ABC):
    variables: dict[str, Any]  # the columns that the model was given, by name
    reads_outcome = False  # whether it learnt from the outcomes, as a choice of columns does

    @abstractmethod
    def encode(self, data: Any) -> Any:
        """The model's columns for new rows, without the intercept."""

    @abstractmethod
    def term_variables(self) -> list[set[str]]:
        """The sets of variables that may interact."""

    @property
    def layout(self) -> tuple[TermColumns, ...]:
        """The terms, if it has a formula."""
        return ()

    @cached_property
    def seen(self) -> dict[str, Seen]:
        import pandas as pd

        seen = {}
        for name, values in self.variables.items():
            series = pd.Series(as_column(name, values)).dropna().infer_objects()
            numeric = series.dtype.kind in "iuf" and not is_factor(values)
            seen[name] = Seen.of(series if numeric else series.astype("category"))
        return seen
