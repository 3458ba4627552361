"""A model that was fitted to more rows than memory holds, and reads them again for each measure."""

from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._data.outcomes import NO_BYTES, Outcomes
from fastgof._engine.large import ShardedStack
from fastgof._engine.shards import Shard
from fastgof._kernels.jit import Floats
from fastgof._kernels.scan import Totals
from fastgof._model.aliases import aliases
from fastgof._model.estimates import log_ways
from fastgof._model.fits import own_rate_loglik
from fastgof._model.indirect import IndirectFit
from fastgof._model.problem import Problem
from fastgof._model.shard_fits import ShardFit, needs_rows


class Holding(NamedTuple):
    """How a model's shards hold its rows, and what ends any temporary files."""

    size: int
    has_trials: bool  # then a shard has each row's events, and after those each row's non-events
    has_frequencies: bool
    cleanup: ExitStack


class ShardedRows(CheckedRows):
    """Stands for rows that only their `stack` can reach."""

    def __init__(self, stack: ShardedStack, dropped: int) -> None:
        self.stack, self.name, self.threads = stack, "the model's fitted", stack.threads
        self.outcomes = Outcomes(NO_BYTES, NO_FLOATS, NO_FLOATS, NO_FLOATS, dropped=dropped)
        self.sampling = None
        self._scan = Totals(*np.ravel(stack.totals()).tolist())

    def __getattr__(self, name: str) -> Any:
        if name in ("y", "weights", "scores", "_rows"):
            raise needs_rows()
        raise AttributeError(name)

    def totals(self) -> tuple[float, float]:
        return self.scan.n, self.scan.events

    def impossible_note(self) -> str:
        count = self.scan.impossible
        return f"The model calls the outcome of {count:,.0f} rows impossible." if count else ""


class StreamedFit(IndirectFit):
    _fits: ShardFit  # type: ignore[assignment]
    _holding: Holding

    @property
    def _problem(self) -> Problem:
        raise needs_rows()

    @property
    def _outline(self) -> Problem:
        return self._fits.outline

    @cached_property
    def _stack(self) -> ShardedStack:
        return self._fits.stack(self._holding.size, self._holding.cleanup)

    def _checked_rows(self, threads: int | None) -> CheckedRows:
        return ShardedRows(self._stack, self.dropped)

    @cached_property
    def _loglik_saturated(self) -> float:
        return self._over_counts(own_rate_loglik) if self._holding.has_trials else 0.0

    @property
    def loglik_binomial(self) -> float:
        if not self._holding.has_trials:
            return self.loglik
        if self._holding.has_frequencies:
            raise needs_rows("the full likelihood of trials with frequencies")
        return self.loglik + self._over_counts(log_ways)

    def _over_counts(self, function: Any) -> float:
        return float(self._fits.shards.total(partial(_sum_over_counts, function)))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has all that it takes to print and predict, but not the rows."""
        _ = self.null_deviance, aliases(self._fits)
        state = {name: value for name, value in vars(self).items() if name != "_stack"}
        return state | {"_holding": self._holding._replace(cleanup=ExitStack())}


def _sum_over_counts(function: Any, rows: Shard) -> Floats:
    events, others = rows["weights"].reshape(2, -1)
    total: Floats = function(events, events + others).sum()
    return total
