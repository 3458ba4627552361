"""`assess_batch`: a row of measures for each segment and score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from fastgof._batch.model_columns import ModelColumns
from fastgof._batch.model_source import opened, settled
from fastgof._batch.plan import MEMORY_PER_TASK, Plan, choose_measures, column_names, memory_bytes
from fastgof._batch.segments import Progress, measure_on_cluster, measure_source
from fastgof._batch.totals import table_of
from fastgof._data.design_columns import design_among
from fastgof._data.files import FileSource, is_path
from fastgof._data.files.file import FileOptions
from fastgof._data.frames import frame_source, is_dask
from fastgof._data.outcomes import refuse_plain_weights
from fastgof._data.periods import binnings
from fastgof._engine.cluster import active_client
from fastgof._errors import InputError, Option
from fastgof._kernels.threads import thread_count


def assess_batch(
    source: Any,
    *,
    outcome: str | None = None,
    scores: str | Sequence[str] | None = None,
    formula: str | None = None,
    link: str = "logit",
    by: str | Sequence[str] | None = None,
    totals: bool = False,
    measures: str | Sequence[str] | None = None,
    adjust: str = "holm",
    alpha: float = 0.05,
    tolerance: float = 0.05,
    confidence_level: float = 0.95,
    groups: int | str = 10,
    rule: str = "r",
    sample: str | None = None,
    method: str = "auto",
    trials: str | None = None,
    frequencies: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    fpc: str | None = None,
    event: Any = None,
    missing: str = "raise",
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
    threads: int | None = None,
    weights: None = None,
) -> Any:
    """Assess one or more scores, or fit and assess a model, in every segment of any table.

    Each row of the result is what `assess`, `calibration`, `auc_interval`, `hosmer_lemeshow` and
    `compare_auc` give on that segment's rows. A figure that a segment is too thin for is NaN, and
    `status` says why.

    Parameters
    ----------
    source : frame, dict of columns, path, or list of paths
        A pandas, polars or Dask frame, or any Arrow table or stream; or CSV, TSV (also gzipped),
        Parquet, Feather, Excel, Stata, SAS or SPSS files. A path may be a glob, a folder of Parquet
        files, or "-" for standard input.
    outcome : str
    scores : str or list of str
        Columns of predicted probabilities. For the AUC alone they may be on any scale.
    formula, link : str
        In place of those two: fit this model to each segment, as `fit` would. The table gains
        ``coef_<term>`` and ``se_<term>``, and `measures` may name any test of a model. Levels,
        knots and centres come from all the rows, so a term means the same in every segment.
    by : str or list of str, optional
        The columns that define segments. Rows with a missing key form a segment of their own.
        "day:month" bins the dates in the column "day" by month, in their own time zone. The
        periods are day, week (from Monday), month, quarter and year.
    totals : bool
        Add rows for each leading subset of `by`, and for all. `total_level` then says how many of
        the last keys a row pools, and is 0 for a segment.
    measures : list of str, optional
        By default "verdict", "oe_ratio", "auc", "slope", "brier", "hl" and "auc_diff", which is
        each score's AUC less the first score's. Also "intercept", "in_the_large", "unreliability",
        "pseudo_r2", "log_loss", "ici", "ks", "average_precision", "jeffreys", and any test that
        takes ``(y, p)``, by its function's name. "oe_ratio" brings `expected` and `oe_pvalue`.
    adjust : {"holm", "bonferroni", "bh", "none"}
        How p-values are adjusted across the segments of each score. "bh" is Benjamini and
        Hochberg's false discovery rate.
    alpha, tolerance : float
        As in `assess`. The adjusted p-value decides the verdict.
    confidence_level : float
    groups, rule, sample, method
        As in `hosmer_lemeshow`, for each segment.
    trials, frequencies : str, optional
        Columns of trials, or of frequencies.
    sampling_weights, cluster, strata, fpc : str, optional
        Columns, as in `fit`. Each segment is then a subpopulation of the one design, `n` and
        `events` total the weights, and the table gains `rows`, `clusters`, `design_df` and
        `effective_size`.
    event : optional
        The outcome's label for an event, unless it is 0/1 or boolean.
    missing : {"raise", "drop"}
        "drop" leaves out the rows that lack the outcome or any score, and counts them.
    delimiter, decimal, encoding, sheet : str, optional
        For files that do not show these themselves.
    memory_limit : int or str, optional
        Working memory, in bytes or as "2GB". Rows beyond it go to a temporary file, and results
        stay exact. By default half of the machine's; on a Dask cluster, 512MB for each task.
    progress : bool, optional
        Show rows read on standard error. By default, on a terminal, once a run has taken a while.
    threads : int, optional
        By default every core; on a Dask cluster, one for each task.
    weights
        Refused, as in `fit`.

    Returns
    -------
    DataFrame
        A row for each segment and score, in order of key: the `by` columns, `score`, `n`, `events`,
        `dropped`, the measures and `status`. Its `attrs` hold the options, row counts and `notes`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"ward": rng.choice(["A", "B"], 2000), "risk": rng.random(2000)})
    >>> data["died"] = rng.random(2000) < data["risk"]
    >>> table = fg.assess_batch(data, outcome="died", scores="risk", by="ward")
    >>> table[["ward", "n", "auc", "pvalue", "verdict"]].round(2)
      ward     n   auc  pvalue      verdict
    0    A   957  0.83    0.59  no evidence
    1    B  1043  0.84    0.97  no evidence
    """
    refuse_plain_weights(weights)
    on_cluster = is_dask(source) and active_client() is not None
    options = FileOptions(delimiter, decimal, encoding, sheet)
    files = FileSource(source, options, thread_count(threads)) if is_path(source) else None
    if files is None and options != FileOptions():
        given = next(name for name, value in asdict(options).items() if value is not None)
        raise InputError(Option(given), " is for files, not for frames", code="option")
    rows, names, model = files or frame_source(source), column_names("scores", scores), None
    if formula is not None and outcome is None and not names:
        data = {"trials": trials, "frequencies": frequencies, "event": event}
        keys = [
            part for key in column_names("by", by) for part in (key, str(key).partition(":")[0])
        ]
        model = ModelColumns.of(rows, formula, keys, data)
        outcome, names, trials = model.formula.outcome, (formula,), model.formula.trials_or(trials)
    elif formula is not None or outcome is None or link != "logit":
        raise InputError(
            *("give ", Option("outcome"), " and ", Option("scores"), ", or else "),
            *(Option("formula"), " and any ", Option("link")),
            code="option",
        )
    plan = Plan(
        outcome=outcome,
        scores=names,
        by=column_names("by", by),
        totals=bool(totals),
        trials=trials,
        frequencies=frequencies,
        event=event,
        missing=missing,
        measures=choose_measures(measures, len(names)),
        groups=groups,
        rule=rule,
        sample=sample,
        method=method,
        adjust=adjust,
        alpha=alpha,
        tolerance=tolerance,
        confidence_level=confidence_level,
        memory_limit=memory_bytes(
            MEMORY_PER_TASK if on_cluster and memory_limit is None else memory_limit
        ),
        threads=1 if on_cluster and threads is None else threads,
        design=design_among(
            {"sampling_weights": sampling_weights, "cluster": cluster, "strata": strata, "fpc": fpc}
        ),
        link=link,
        model=model,
    )
    if periods := binnings(plan.by, lambda: rows.names([outcome, *names[bool(model) :]])):
        plan = replace(plan, binnings=periods)
    notes: list[str] = []
    if model:
        rows = rows if on_cluster else opened(rows, plan)
        plan = settled(rows, plan, notes)
    if on_cluster:
        results = measure_on_cluster(source, plan, notes)
    else:
        with _progress(progress) as advance:
            results = measure_source(rows, plan, notes, advance)
    segments, table = results[0].segments, table_of(results)
    table.attrs = {
        "source": [str(path) for path in files.paths] if files else type(source).__name__,
        "options": plan.options,
        "segments": int(segments.read.size),
        "rows": int(segments.read.sum()),
        "dropped": int(segments.dropped.sum()),
        "notes": list(dict.fromkeys(notes)),
    }
    return table


@contextmanager
def _progress(show: bool | None) -> Iterator[Progress]:
    from tqdm import tqdm

    hide, delay = (None, 2) if show is None else (not show, 0)
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=hide, delay=delay) as bar:
        yield bar.update
