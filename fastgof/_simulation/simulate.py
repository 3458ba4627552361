"""`simulate`: the size and power of goodness-of-fit tests."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fastgof._data.limits import MAX_REPLICATIONS
from fastgof._data.options import check_whole
from fastgof._kernels.threads import thread_count
from fastgof._simulation.checkpoint import Checkpoint
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.interrupts import remembered_interrupts
from fastgof._simulation.plan import fresh_seed, make_plan, read_seed
from fastgof._simulation.schedule import (
    Workers,
    check_executor,
    progress_bar,
    run_batches,
    workers_for,
)
from fastgof._simulation.study import Study, null_cells
from fastgof._simulation.tally import Tally


def simulate(
    scenarios: Any,
    *,
    n: Any = None,
    vary: Mapping[str, Any] | None = None,
    groups: Any = 10,
    rule: Any = "r",
    tests: Any = ("hosmer_lemeshow",),
    measures: Any = (),
    null: Mapping[str, Any] | None = None,
    replications: int = 10_000,
    alpha: Any = 0.05,
    rng: Any = None,
    keep: bool = False,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Measure how often tests reject and how estimates behave, for every combination of settings.

    Each data set is drawn and fitted once, and shared by all the tests. One seed gives one table,
    however the work is spread, interrupted or resumed.

    Parameters
    ----------
    scenarios : Scenario or str, or a list or dict of them
        Text names a scenario of `Scenario.named`. A dict's keys label the table.
    n : int or list of int
        Sample sizes. It may be left out for a scenario that has your own rows.
    vary : dict, optional
        The values to try for parameters or settings of the scenarios, such as
        ``{"b": [0, 0.1], "event_rate": [0.05, 0.3]}``. Each key is a column of the tables. A dict
        in place of a list labels its values.
    groups, rule : optional
        As in `hosmer_lemeshow`, or lists. They apply to each test that has such an option.
        Paul's rule may here go past the limit on groups.
    tests : str or function, or a list or dict of them
        "hosmer_lemeshow" is the textbook chi-square test, and "hosmer_lemeshow_auto" the library's
        default method. Any other test goes by its function's name, such as "stukel_test", with any
        options: "stukel_test(method='lr')". With "_textbook" after its name, a test gives its
        asymptotic p-value where it would decline. A function of your own takes a model, ``(y, p)``,
        or a `Replicate` if it names its argument ``replicate``. It returns a p-value, or an object
        with one as ``pvalue``; a ValueError from it counts as a failed replicate. It is also given
        any of `groups`, `rule`, `sample`, `rng`, `sampling_weights` and `cluster` that it names.
        A dict's keys label the tests.
    measures : str or function, or a list or dict of them
        Estimates for `Study.estimates` to sum up, such as "auc", "slope", "oe_ratio" or "misfit". A
        function of your own returns a number, or an object or dict with a ``value`` and any of
        ``se``, ``low``, ``high`` and ``true_value``.
    null : dict, optional
        Where the model is right, such as ``{"b": 0}``. See `Study.size_adjusted`.
    replications : int
        For each scenario and n.
    alpha : float or list of float
    rng : int or Generator, optional
    keep : bool
        Keep every replicate's statistic and p-value, as `Study.statistics`.
    threads : int, optional
        Defaults to as many as are of use, but to one where functions of your own are called.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to run, in place of threads. It is left open.
    checkpoint : path, optional
        Save progress there every few seconds, and resume from it if it exists. Asking for more
        replications extends a finished study.
    progress : bool, optional
        Show a progress bar. By default, on terminals and in notebooks.

    Returns
    -------
    Study

    Examples
    --------
    >>> curved = fg.Scenario({"x": "uniform(-3, 3)"}, truth="x + 0.1*x**2", model="x")
    >>> study = fg.simulate(curved, n=[500, 5000], replications=1000, rng=1)
    >>> study.table.rejection_rate.round(1).tolist()
    [0.2, 1.0]
    """
    replications = check_whole("replications", replications, 1, MAX_REPLICATIONS)
    seed = read_seed(rng)
    check_executor(executor)
    asked = {"tests": tests, "measures": measures, "groups": groups, "rule": rule, "alpha": alpha}
    plan = make_plan(scenarios, n=n, vary=vary, keep=keep, **asked)
    threads = plan.default_threads() if threads is None else thread_count(threads)
    labels, description, empty = plan.labels(), plan.describe(), Tally.empty(plan.layout)
    tallies = [empty] * len(labels)
    store = None if checkpoint is None else Checkpoint(checkpoint, description, plan.layout)
    if store:
        seed = store.restore(tallies, seed, replications)
    chosen = fresh_seed() if seed is None else seed
    experiments = plan.experiments(chosen)
    if store and store.has_old_rules:
        _clear_mended(experiments, labels, tallies)
    nulls = None if null is None else null_cells(labels, tallies, null)

    def save(*, now: bool) -> None:
        if store and (now or store.is_due):
            store.save(tallies, chosen)

    with remembered_interrupts() as check_interrupts:

        def after_batch() -> None:
            check_interrupts()
            save(now=False)

        save(now=True)  # a file that cannot be written should fail before the work does
        try:
            with workers_for(executor, threads) as workers:
                _fill(experiments, tallies, replications, workers, progress, after_batch)
        finally:
            save(now=True)
    return Study(
        scenarios=description["scenarios"],
        replications=replications,
        seed=chosen,
        _experiments=[replace(experiment, procedures=()) for experiment in experiments],
        _labels=labels,
        _procedures=[(item.name, item.groups, item.rule) for item in plan.procedures],
        _tallies=tallies,
        _nulls=nulls,
    )


def _clear_mended(experiments: list[Experiment], labels: list[Any], tallies: list[Tally]) -> None:
    for at, (experiment, cell) in enumerate(zip(experiments, labels, strict=True)):
        if experiment.was_mended and tallies[at].done:
            tallies[at] = Tally.empty(experiment.layout)
            warnings.warn(
                f"checkpoint: {cell['scenario']!r} at n = {experiment.n:,} is run again, as "
                "one of its tests has been corrected since fastgof 0.1.0; see CHANGELOG.md",
                stacklevel=3,
            )


def _fill(
    experiments: list[Experiment],
    tallies: list[Tally],
    replications: int,
    workers: Workers,
    progress: bool | None,
    after_batch: Callable[[], None],
) -> None:
    done = [tally.done for tally in tallies]
    rows_done = sum(
        experiment.n * count for experiment, count in zip(experiments, done, strict=True)
    )
    with progress_bar(
        replications * sum(experiment.n for experiment in experiments), rows_done, progress
    ) as advance:
        for position, batch in run_batches(experiments, done, replications, workers):
            tallies[position] += batch
            advance(batch.done * experiments[position].n)
            after_batch()
