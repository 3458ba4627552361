"""The result of `simulate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._data.options import check_whole
from fastgof._errors import listed
from fastgof._results import Reportable, result, text_table
from fastgof._simulation import rates
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.replicate import Replicate
from fastgof._simulation.tables import (
    GROUPING,
    check_keys,
    frame_of,
    label,
    select,
    text_of,
    wide_cells,
    widen,
)
from fastgof._simulation.tally import MEASURE_FIELDS, MOST_PAIRED_TESTS, TEST_FIELDS, Tally

Row = dict[str, Any]

_MOST_PRINTED_ROWS = 30  # of a long table; beyond it, the wide one is printed
_RATE_COLUMNS = ["alpha", "rejection_rate", "mc_se", "low", "high"]
_ENDING = ["replications", "failed", "note"]


@result
class Study(Reportable):
    """The result of `simulate`.

    Attributes
    ----------
    table : DataFrame
        A row for each scenario, varied factor, n, test, groups, rule and alpha. ``rejection_rate``
        is the share with p <= alpha among the ``replications - failed`` replicates that gave a
        p-value, with its standard error ``mc_se`` and Wilson's 95% interval, ``low`` to ``high``.
        Where under half gave one it is NaN, and ``note`` says why.
    estimates : DataFrame
        A row for each of the `measures` in each cell: the ``mean`` with its ``mc_se``, the ``sd``,
        and the mean of the standard errors, ``mean_se``. Where the ``true_value`` is known, also
        ``bias``, ``rmse`` and the intervals' ``coverage``.
    failures : DataFrame
        How many replicates failed, by ``cause``.
    statistics, values : DataFrame
        With ``keep=True``, each replicate's results from the tests, and from the measures.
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
    _experiments: list[Experiment]  # without their procedures, which might not pickle
    _labels: list[Row]  # of each experiment
    _procedures: list[tuple[str, int | str | None, str | None]]  # each one's name, groups and rule
    _tallies: list[Tally]
    _nulls: list[int] | None = None  # the experiment that each one's size is taken from

    @property
    def table(self) -> Any:
        adjusted = ["adjusted_rate", "adjusted_se"] * bool(self._nulls)
        keys = [*self._keys("test"), *_RATE_COLUMNS, *adjusted, *_ENDING]
        return frame_of([*self._rates()], keys)

    @property
    def estimates(self) -> Any:
        rows = [*self._estimates()]
        if not rows:
            raise ValueError('the study has no measures; run simulate(..., measures=["auc"])')
        return frame_of(rows, rows[0])

    @property
    def failures(self) -> Any:
        return frame_of([*self._failures()], [*self._keys("test"), "cause", "count"])

    @property
    def statistics(self) -> Any:
        return self._kept("test", TEST_FIELDS)

    @property
    def values(self) -> Any:
        return self._kept("measure", MEASURE_FIELDS)

    def wide(
        self, value: str = "rejection_rate", *, columns: str | Sequence[str] = (), **only: Any
    ) -> Any:
        """The table for a paper: a column for each test, and a row for each cell.

        Parameters
        ----------
        value : str
            What to show: a column of `table`, or of `estimates` such as "bias" or "coverage".
        columns : str or list of str
            The factors that go across. By default, the tests or measures.
        **only
            Keep one level of a factor, or a list of them.

        Examples
        --------
        >>> study = fg.simulate("strong_quadratic", n=[500, 900], replications=100, rng=1)
        >>> study.wide()
        test  hosmer_lemeshow
        n
        500               1.0
        900               1.0
        """
        table, factors = self._with(value)
        name = "test" if "test" in table else "measure"
        across = check_keys("columns", columns or name, factors)
        return widen(select(table, only), factors, across, value)

    def size_adjusted(self, **null: Any) -> "Study":
        """The same study, with ``adjusted_rate`` and its error ``adjusted_se`` in its table.

        Each test is given the cutoff at which it rejects just alpha of the null cell that is like
        this one in all else, so that a test gains no power by rejecting too often. The cutoff comes
        from a histogram of p-values, in steps of 6% near 0.05. ``adjusted_se`` allows for its
        error, and errs high where cells share random numbers.

        Parameters
        ----------
        **null
            Where the model is right, such as ``b=0`` or ``scenario="null"``.

        Examples
        --------
        >>> study = fg.simulate(["null", "strong_quadratic"], n=500, replications=200, rng=1)
        >>> study.size_adjusted(scenario="null").table.adjusted_rate.round(2).tolist()
        [0.05, 1.0]
        """
        return replace(self, _nulls=null_cells(self._labels, self._tallies, null))

    def difference(self, first: str | Row, second: str | Row) -> Any:
        """One test's rejection rate less another's, on the same data sets, with its error.

        Parameters
        ----------
        first, second : str or dict
            The name of a test, or any of its ``test``, ``groups`` and ``rule``, such as
            ``{"groups": "paul"}``. Tests are paired where the rest of these agree.

        Examples
        --------
        >>> tests = ["link_test", "hosmer_lemeshow"]
        >>> study = fg.simulate("slight_quadratic", n=5000, tests=tests, replications=500, rng=1)
        >>> bool(study.difference(*tests).low[0] > 0)
        True
        """
        layout, rows = self._experiments[0].layout, []
        if layout.tests > MOST_PAIRED_TESTS:
            raise ValueError(f"tests are paired only in a study of up to {MOST_PAIRED_TESTS}")
        _require_detail(self._tallies)
        pairs = _paired([*self._named("test").values()], first, second)
        for cell, tally in zip(self._labels, self._tallies, strict=True):
            assert tally.pairs is not None
            for i, j, names in pairs:
                for alpha, counts in zip(layout.alphas, tally.pairs, strict=True):
                    figures = rates.paired_difference(counts, i, j, tally.done)
                    rows.append({**cell, **names, "alpha": alpha, **figures})
        return frame_of(rows, rows[0])

    def replicate(self, index: int, **cell: Any) -> Replicate:
        """Draw one replicate again. Give `scenario`, `n` and any factor that has several levels."""
        index = check_whole("index", index, 0, self.replications - 1)
        check_keys("replicate", cell, [*self._labels[0]])
        found = [
            experiment
            for experiment, labels in zip(self._experiments, self._labels, strict=True)
            if all(value in (None, labels[key]) for key, value in cell.items())
        ]
        if len(found) != 1:
            choices = [f"one {key}= from {_levels(self._labels, key)}" for key in self._labels[0]]
            raise ValueError(f"choose {' and '.join(choices)}")
        return found[0].replicate(index)

    def to_dict(self) -> dict[str, Any]:
        """The settings and the tables, as plain Python."""
        tables = {"table": self._rates(), "estimates": self._estimates()}
        tables["failures"] = self._failures()
        return super().to_dict() | {name: list(rows) for name, rows in tables.items()}

    def __str__(self) -> str:
        rows, estimates, failures = [*self._rates()], [*self._estimates()], [*self._failures()]
        parts = [f"Simulation study: {self.replications:,} replications, seed {self.seed}"]
        adjusted = ["adjusted_rate"] * bool(self._nulls)
        if len(rows) > _MOST_PRINTED_ROWS:
            for value in ["rejection_rate", *adjusted]:
                cells = wide_cells(self.wide(value), ".4f")
                parts += [f"{value}:", text_table(cells, most=len(rows))]
        elif rows:
            figures = ["rejection_rate", "mc_se", *adjusted]
            parts.append(self._text(rows, "test", ["alpha", *figures, "failed"], figures))
        if any(row["note"] for row in rows + estimates):
            parts.append("A dash marks where over half of the replicates failed.")
        if estimates:
            figures = ["mean", "sd", "true_value", "bias", "coverage"]
            parts.append(self._text(estimates, "measure", [*figures, "failed"], figures))
        if failures:
            causes = self._text(failures, "test", ["count", "cause"], most=_MOST_PRINTED_ROWS)
            parts += ["Failed replicates, which the rates leave out:", causes]
        return "\n\n".join(parts)

    def _text(
        self, rows: list[Row], name: str, keys: list[str], figures: Any = (), most: int = 0
    ) -> str:
        plain: dict[str, set[Any]] = {"rule": {"r", None}, "groups": {None}}  # which need no column
        shown = [k for k in self._keys(name) if {row[k] for row in rows} - plain.get(k, set())]
        cells = {key: [text_of(row[key]) for row in rows] for key in [*shown, *keys]}
        cells |= {k: [f"{row[k]:.4f}".replace("nan", "-") for row in rows] for k in figures}
        return text_table(cells, most=most or len(rows))

    def _with(self, value: str) -> tuple[Any, list[str]]:
        """The table that has this figure, and the factors that tell its rows apart."""
        layout = self._experiments[0].layout
        found = [(self.table, [*self._keys("test"), "alpha"])] if layout.tests else []
        found += [(self.estimates, self._keys("measure"))] if layout.measures else []
        if value.startswith("adjusted") and not self._nulls:
            raise ValueError("name the null cell first, as in study.size_adjusted(b=0)")
        known = [k for table, factors in found for k in table if k not in [*factors, "note"]]
        check_keys("value", value, known)
        return next((table, factors) for table, factors in found if value in table)

    def _keys(self, name: str) -> list[str]:
        return [*self._labels[0], name, *GROUPING]

    def _named(self, name: str) -> dict[int, Row]:
        """The labels of each "test", or of each "measure", by its place among the procedures."""
        tests = self._experiments[0].layout.tests
        places = range(tests) if name == "test" else range(tests, len(self._procedures))
        keys = name, *GROUPING
        return {at: dict(zip(keys, self._procedures[at], strict=True)) for at in places}

    def _each(self, name: str) -> Iterator[tuple[Row, int, int]]:
        """The labels of each test or measure in each experiment, with the places of both."""
        named = self._named(name)
        for cell, labels in enumerate(self._labels):
            for at, own in named.items():
                yield labels | own, cell, at

    def _ending(self, tally: Tally, at: int, what: str) -> Row:
        note = rates.remnant_note(tally.failures[at], tally.done, what)
        return dict(zip(_ENDING, (tally.done, tally.failures[at].total(), note), strict=True))

    def _rates(self) -> Iterator[Row]:
        for labels, cell, at in self._each("test"):
            tally, alphas = self._tallies[cell], self._experiments[cell].layout.alphas
            ending = self._ending(tally, at, "a p-value")
            for alpha, hits in zip(alphas, tally.rejections[at].tolist(), strict=True):
                row = labels | {"alpha": alpha}
                row |= rates.rejection_rate(hits, tally.done - ending["failed"], tally.done)
                if self._nulls:
                    row |= rates.adjusted_rate(tally, self._tallies[self._nulls[cell]], at, alpha)
                yield row | ending

    def _estimates(self) -> Iterator[Row]:
        for labels, cell, at in self._each("measure"):
            tally = self._tallies[cell]
            figures = rates.summary(tally.estimates[at - len(tally.rejections)], tally.done)
            yield labels | figures | self._ending(tally, at, "a value")

    def _failures(self) -> Iterator[Row]:
        for cell, tally in zip(self._labels, self._tallies, strict=True):
            for own, failures in zip(self._procedures, tally.failures, strict=True):
                labels = cell | dict(zip(("test", *GROUPING), own, strict=True))
                for cause, count in sorted(failures.items()):
                    yield labels | {"cause": cause, "count": count}

    def _kept(self, name: str, fields: tuple[str, ...]) -> Any:
        layout = self._experiments[0].layout
        if not layout.keep:
            raise ValueError("the replicates were not kept; run simulate(..., keep=True)")
        labels = frame_of([row for row, _, _ in self._each(name)], self._keys(name))
        table = labels.take(np.repeat(np.arange(len(labels)), self.replications))
        parts = [layout.split(tally.kept())[name == "measure"] for tally in self._tallies]
        return table.reset_index(drop=True).assign(
            replicate=np.tile(np.arange(self.replications), len(labels)),
            **dict(zip(fields, np.concatenate(parts).reshape(-1, len(fields)).T, strict=True)),
        )


def null_cells(labels: list[Row], tallies: list[Tally], null: Any) -> list[int]:
    """For each cell, the place of the one that is like it but for the levels in `null`."""
    if not (isinstance(null, Mapping) and null):
        raise ValueError("null: name the cells whose model is right, such as {'b': 0}")
    for key in check_keys("null", null, [*labels[0]]):
        if null[key] not in (levels := _levels(labels, key)):
            raise ValueError(f"null: {key} is never {null[key]!r}; it is one of {levels}")
    _require_detail(tallies)
    places = {tuple(cell.values()): at for at, cell in enumerate(labels)}
    wanted = [tuple({**cell, **null}.values()) for cell in labels]
    if absent := [cell for cell in wanted if cell not in places]:
        raise ValueError(f"null: the study has no cell {listed([*map(text_of, absent[0])])}")
    return [places[cell] for cell in wanted]


def _require_detail(tallies: list[Tally]) -> None:
    if any(tally.pvalues is None for tally in tallies):
        raise ValueError(
            "this study began in a checkpoint of fastgof 0.1.0, which counted only rejections; "
            "run it again without that file, with its seed as rng"
        )


def _levels(rows: list[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def _paired(tests: list[Row], *sides: str | Row) -> list[tuple[int, int, Row]]:
    """The places of each pair of tests, and its labels."""
    first, second = (side if isinstance(side, Mapping) else {"test": side} for side in sides)
    keys = ["test", *GROUPING]
    free = set(keys) - {*check_keys("difference", [*first, *second], keys)}
    pairs = [
        (i, j, a | {"versus": label(b, [key for key in keys if key == "test" or a[key] != b[key]])})
        for i, a in enumerate(tests)
        for j, b in enumerate(tests)
        if i != j and first.items() <= a.items() and second.items() <= b.items()
        if all(a[key] == b[key] or None in (a[key], b[key]) for key in free)
    ]
    if not pairs:
        known = "; ".join(label(test, keys) for test in tests)
        raise ValueError(f"no two tests match {sides[0]!r} and {sides[1]!r}; the study has {known}")
    return pairs
