"""The result of `simulate`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from fastgof._data.options import check_whole
from fastgof._results import Reportable, data_frame, result, text_table
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.replicate import Replicate
from fastgof._simulation.tally import Tally

_LABELS = ["scenario", "n", "test", "groups", "rule"]
_Z = float(ndtri(0.975))


@result
class Study(Reportable):
    """The result of `simulate`.

    Attributes
    ----------
    table : DataFrame
        A row for each scenario, n, test, groups, rule and alpha. ``rejection_rate`` is the share
        with p <= alpha among the ``replications - failed`` replicates that gave a p-value, with
        its standard error ``mc_se`` and Wilson's 95% interval, ``low`` to ``high``.
    failures : DataFrame
        How many replicates failed, by ``cause``.
    statistics : DataFrame
        Each replicate's ``statistic``, ``df`` and ``pvalue``, if run with ``keep=True``.
    scenarios : list of dict
        The settings of each scenario.
    replications : int
    seed : int
        Pass it as `rng` to repeat the study.

    Examples
    --------
    >>> study = fg.simulate("strong_quadratic", n=500, replications=100, rng=1)
    >>> study.table[["n", "groups", "rejection_rate", "failed"]]
         n groups  rejection_rate  failed
    0  500     10             1.0       0
    """

    scenarios: list[dict[str, Any]]
    replications: int
    seed: int
    _experiments: list[Experiment]  # without their tests, which might not pickle
    _test_labels: list[tuple[str, int | str | None, str | None]]
    _tallies: list[Tally]

    @property
    def table(self) -> Any:
        rows = list(self._rates())
        return _frame(rows, list(rows[0]))

    @property
    def failures(self) -> Any:
        return _frame(list(self._failures()), [*_LABELS, "cause", "count"])

    @property
    def statistics(self) -> Any:
        if not self._experiments[0].keep:
            raise ValueError("the statistics were not kept; run simulate(..., keep=True)")
        labels = _frame([labels for labels, _, _, _ in self._tests()], _LABELS)
        table = labels.take(np.repeat(np.arange(len(labels)), self.replications))
        values = np.concatenate([np.concatenate(t.kept().swapaxes(0, 1)) for t in self._tallies])
        return table.reset_index(drop=True).assign(
            replicate=np.tile(np.arange(self.replications), len(labels)),
            **dict(zip(["statistic", "df", "pvalue"], values.T, strict=True)),
        )

    def replicate(
        self, index: int, *, scenario: str | None = None, n: int | None = None
    ) -> Replicate:
        """Draw one replicate again. Give `scenario` and `n` where the study has several."""
        index = check_whole("index", index, 0, self.replications - 1)
        found = [
            c for c in self._experiments if scenario in (None, c.scenario) and n in (None, c.n)
        ]
        if len(found) != 1:
            names = list(dict.fromkeys(experiment.scenario for experiment in self._experiments))
            sizes = list(dict.fromkeys(experiment.n for experiment in self._experiments))
            raise ValueError(f"choose one scenario= from {names} and one n= from {sizes}")
        return found[0].replicate(index)

    def to_dict(self) -> dict[str, Any]:
        """The settings, the table and the failures, as plain Python."""
        return super().to_dict() | {"table": [*self._rates()], "failures": [*self._failures()]}

    def __str__(self) -> str:
        rows = list(self._rates())
        shown = [key for key in _LABELS if key != "rule" or {r[key] for r in rows} - {"r", None}]
        columns = {key: [_text(row[key]) for row in rows] for key in [*shown, "alpha"]}
        columns |= {k: [f"{row[k]:.4f}" for row in rows] for k in ("rejection_rate", "mc_se")}
        columns["failed"] = [_text(row["failed"]) for row in rows]
        heading = f"Simulation study: {self.replications:,} replications, seed {self.seed}"
        parts = [heading, text_table(columns, most=len(rows))]
        if failures := list(self._failures()):
            causes = {
                key: [_text(row[key]) for row in failures] for key in [*shown, "count", "cause"]
            }
            parts += ["Failed replicates, which the rates leave out:", text_table(causes, most=30)]
        return "\n\n".join(parts)

    def _tests(self) -> Iterator[tuple[dict[str, Any], Experiment, Tally, int]]:
        for experiment, tally in zip(self._experiments, self._tallies, strict=True):
            for at, test in enumerate(self._test_labels):
                values = [experiment.scenario, experiment.n, *test]
                yield dict(zip(_LABELS, values, strict=True)), experiment, tally, at

    def _rates(self) -> Iterator[dict[str, Any]]:
        for labels, experiment, tally, at in self._tests():
            failed = tally.failures[at].total()
            for alpha, rejections in zip(
                experiment.alphas, tally.rejections[at].tolist(), strict=True
            ):
                rate = _proportion(rejections, tally.done - failed)
                yield {
                    **labels,
                    "alpha": alpha,
                    **rate,
                    "replications": tally.done,
                    "failed": failed,
                }

    def _failures(self) -> Iterator[dict[str, Any]]:
        for labels, _, tally, at in self._tests():
            for cause, count in sorted(tally.failures[at].items()):
                yield {**labels, "cause": cause, "count": count}


def _proportion(hits: int, trials: int) -> dict[str, float]:
    if not trials:
        return dict.fromkeys(["rejection_rate", "mc_se", "low", "high"], math.nan)
    rate = hits / trials
    middle = (hits + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(hits * (1 - rate) + _Z**2 / 4) / (trials + _Z**2)
    return {
        "rejection_rate": rate,
        "mc_se": math.sqrt(rate * (1 - rate) / trials),
        "low": middle - reach if hits else 0.0,
        "high": middle + reach if hits < trials else 1.0,
    }


def _frame(rows: list[dict[str, Any]], keys: list[str]) -> Any:
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in keys}
    columns["groups"] = np.array(columns["groups"], object)  # whole numbers, "paul" or None
    return data_frame(columns)


def _text(value: object) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
