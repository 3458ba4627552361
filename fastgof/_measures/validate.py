"""Internal validation: how a model's figures would fall on new subjects from the same source."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.limits import MAX_RESAMPLES
from fastgof._data.options import check_choice, check_whole, seed_from
from fastgof._data.sampling import Sampling
from fastgof._engine.stack import SmallStack
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Bytes, Floats, Matrix
from fastgof._kernels.links import LOGIT
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.threads import chunks, run, thread_count
from fastgof._measures.auc_interval import area_of, moments_of
from fastgof._measures.recalibration import Brier, Intercept, Slope
from fastgof._measures.scored import as_scored
from fastgof._model.adapters import as_model
from fastgof._model.estimates import probabilities
from fastgof._model.firth import FIRTH
from fastgof._model.fitted import LogisticFit
from fastgof._model.refitting import STACK_CELLS
from fastgof._model.retraining import Trained, Trainer
from fastgof._results import Result, data_frame, result, text_table

INDEXES = ("auc", "brier", "intercept", "slope")
MOST_LOST = 0.1  # of the resamples; with more gone, the rest cannot speak for them
_WIDEST = 16.0  # log-odds whose probabilities still hold them to nine digits


@result
class Validation(Result):
    """The result of `validate`.

    Attributes
    ----------
    apparent, optimism, corrected, mc_se : dict
        Each has `auc`, `brier`, and the calibration line's `intercept` and `slope`. `corrected` is
        `apparent` less `optimism`, and `mc_se` is its Monte Carlo error.
    table : DataFrame
        The first three, as columns.
    method : str
    n_resamples : int
        The number of models built.
    separated, failed : int
        Resamples with no finite or no unique estimate, which count; and with no model at all.
    note : str

    Examples
    --------
    >>> model = fg.fit([2, 5, 4, 8], [0, 1, 2, 3], trials=[10] * 4)
    >>> list(fg.validate(model).table)
    ['apparent', 'optimism', 'corrected']
    """

    apparent: dict[str, float]
    optimism: dict[str, float]
    corrected: dict[str, float]
    mc_se: dict[str, float]
    method: str
    n_resamples: int
    separated: int
    failed: int
    note: str

    def _columns(self) -> dict[str, list[float]]:
        names = "apparent", "optimism", "corrected"
        return {name: list(getattr(self, name).values()) for name in names}

    @property
    def table(self) -> Any:
        return data_frame(self._columns(), list(INDEXES)).rename_axis("index")

    def __str__(self) -> str:
        how = "the bootstrap" if self.method == "bootstrap" else "cross-validation"
        cells = {name: [f"{v:z.4f}" for v in values] for name, values in self._columns().items()}
        lines = [
            f"Validation by {how}, {self.n_resamples:,} fits",
            text_table({"index": INDEXES} | cells),
        ]
        return "\n".join(lines + [self.note] * bool(self.note))


def validate(
    model: Any,
    *,
    method: str = "bootstrap",
    n_resamples: int = 200,
    folds: int = 10,
    cluster: Any = None,
    rng: Any = 0,
    threads: int | None = None,
) -> Validation:
    """Correct a model's AUC, Brier score and calibration line for having been fitted to its data.

    The model is built again from each resample, with its formula's knots, cuts and summaries.
    Choices made before `fit`, such as which columns to keep, are not repeated, nor corrected for.

    Parameters
    ----------
    model
        Fitted by maximum likelihood, or with Firth's penalty.
    method : {"bootstrap", "cv"}
        Harrell's: subtract the mean fall from a resample to the original data. Or repeated
        cross-validation, which is the safer with under five events for each coefficient.
    n_resamples : int
        How many models to build. Cross-validation rounds it up to whole rounds of `folds`.
    folds : int
    cluster : array-like, optional
        Labels of clusters, such as patients or hospitals, which are then drawn or held out whole.
        A model's own design needs no option: resamples keep its weights, clusters and strata.
    rng : int or Generator
    threads : int, optional
        Results depend neither on this nor on the order of the rows.

    Returns
    -------
    Validation

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 8))
    >>> fg.validate(fg.fit(rng.logistic(size=200) < X[:, 0], X))
    Validation by the bootstrap, 200 fits
    index      apparent  optimism  corrected
    auc          0.7321    0.04...     0.6...
    brier        0.2078   -0.0...     0.22...
    intercept    0.0000   ...
    slope        1.0000    0.2...     0.7...
    """
    check_choice("method", method, ("bootstrap", "cv"))
    count = check_whole("n_resamples", n_resamples, 2, MAX_RESAMPLES)
    folds, model = check_whole("folds", folds, 2, 1000), as_model(model)
    thread_count(threads)
    sampling = model._sampling
    if cluster is not None:
        sampling = as_scored(model, None, designs=True, cluster=cluster).rows.outcomes.sampling
    elif sampling is None:
        model._require_independent("validate without cluster=")
    return validation_of(
        model,
        count,
        seed_from(rng),
        folds=folds * (method == "cv"),
        sampling=sampling,
        threads=threads,
    )


class _Round(NamedTuple):
    """What some resamples give."""

    estimates: Matrix  # a line for each resample or round of folds: the indexes, corrected
    separated: int
    failures: list[str]


def validation_of(
    model: LogisticFit,
    count: int,
    seed: np.uint64,
    *,
    folds: int = 0,
    sampling: Sampling | None = None,
    threads: int | None = None,
) -> Validation:
    """By the bootstrap if there are no `folds`. `sampling` is that of the fitted rows."""
    check_repeatable(model)
    trainer = Trainer(model, sampling)
    cells, problem = trainer.cells, model._problem
    apparent = _indexes(cells.y, cells.sizes, trainer.own_log_odds[None])[0]
    if folds:
        rarer = int(np.bincount(cells.y, cells.subjects).min())
        units = rarer if cells.clusters is None else int(cells.clusters.max()) + 1
        if folds > units:
            what = "subjects with the rarer outcome" if cells.clusters is None else "clusters"
            raise InputError(Option("folds", folds), f" is more than the {units} {what}")
        count = -(-count // folds) * folds
    size = STACK_CELLS // (cells.y.size * (problem.rank + 4))

    def of_part(part: slice) -> _Round:
        def stream(first: int) -> np.random.Generator:
            return np.random.default_rng([int(seed), first])

        if folds:
            return _cross_validate(trainer, cells.folds(stream(part.start), folds))
        if trainer.relearns or trainer.is_firth:
            counts = np.vstack([cells.resamples(stream(s), 1) for s in range(count)[part]])
        else:
            counts = cells.resamples(stream(part.start), part.stop - part.start)
        return _bootstrap(trainer, counts, apparent)

    # A formula holds the GIL, and changes the process's warning filters as it goes.
    workers = 1 if trainer.relearns else problem.threads if threads is None else threads
    rounds = run(of_part, chunks(count, folds or max(1, min(size, 50))), workers)
    failures = Counter(why for found in rounds for why in found.failures)
    separated, failed = sum(found.separated for found in rounds), failures.total()
    corrected, error = _means(np.concatenate([found.estimates for found in rounds]))
    notes = []
    if separated:
        notes.append(
            f"In {separated:,} of {count:,} fits a term separated the outcomes or had no data; "
            "they count, with its coefficient kept finite."
        )
    if failed:
        why = f"{failed:,} of {count:,} resamples gave no model ({failures.most_common(1)[0][0]})"
        if failed > MOST_LOST * count:
            corrected, error = np.full((2, len(INDEXES)), np.nan)
        notes.append(why + (": too many to correct by." if np.isnan(corrected).all() else "."))
    if model._encoder:
        notes.append("The columns that the other library made were taken as given.")
    figures = {
        "apparent": apparent,
        "optimism": apparent - corrected,
        "corrected": corrected,
        "mc_se": error,
    }
    return Validation(
        **{name: dict(zip(INDEXES, v.tolist(), strict=True)) for name, v in figures.items()},
        method="cv" if folds else "bootstrap",
        n_resamples=count,
        separated=separated,
        failed=failed,
        note=" ".join(notes),
    )


def check_repeatable(model: LogisticFit) -> None:
    if model.penalty != FIRTH:
        model._require_unpenalised("the correction for optimism")
    if model._encoder and model._encoder.reads_outcome:
        raise InputError(
            "a step of the pipeline learns from the outcome, and cannot be repeated here; "
            "cross-validate the whole pipeline, and assess its held-out predictions",
            code="not_repeatable",
        )
    if model._formula and model._formula.sample:
        from fastgof._data.formula.relearning import check_carries

        check_carries(model._formula)


def _bootstrap(trainer: Trainer, counts: Matrix, apparent: Floats) -> _Round:
    trained, cells, model = trainer.train(counts), trainer.cells, trainer.model
    # Such a fit makes its own sample's line ideal, so that need not be fitted.
    is_ideal = model.intercept and not (model.penalty or model._problem.offset.size)
    is_ideal &= model._problem.link == LOGIT
    training = _indexes(cells.y, counts, trained.log_odds, with_line=not is_ideal)
    training[:, 2:] = np.where(np.isnan(training[:, 2:]), apparent[2:], training[:, 2:])
    return _round(apparent - training + _indexes(cells.y, cells.sizes, trained.log_odds), trained)


def _cross_validate(trainer: Trainer, held: Matrix) -> _Round:
    """Pairs are compared within folds, as two folds' models need not agree on the level."""
    y, trained = trainer.cells.y, trainer.train(trainer.cells.sizes - held)
    log_odds, held = np.nan_to_num(trained.log_odds), held * ~np.isnan(trained.log_odds)
    found = _indexes(np.tile(y, len(held)), held.ravel(), log_odds.reshape(1, -1))
    pairs = (held * y).sum(axis=1) * (held * (1 - y)).sum(axis=1)
    aucs = _indexes(y, held, log_odds, with_line=False)[:, 0]
    found[0, 0] = np.nansum(aucs * pairs) / pairs.sum() if pairs.any() else np.nan
    return _round(found, trained)


def _round(estimates: Matrix, trained: Trained) -> _Round:
    return _Round(estimates, int(trained.is_held.sum()), trained.failures)


def _indexes(y: Bytes, counts: Floats, log_odds: Matrix, with_line: bool = True) -> Matrix:
    """For each model's line of `log_odds`, on counts of the cells; NaN where either is lacking."""
    found = np.full((len(log_odds), len(INDEXES)), np.nan)
    is_used = (counts > 0) & ~np.isnan(log_odds[:, :1])
    used = slice(None) if is_used.all() else np.flatnonzero(is_used)
    sizes = np.count_nonzero(is_used, axis=1)
    if not (filled := np.flatnonzero(sizes)).size:
        return found
    columns: list[Any] = [
        np.broadcast_to(a, log_odds.shape).ravel()[used] for a in (y, counts, log_odds)
    ]
    y, weights, eta = columns
    weights, bounds = (
        NO_FLOATS if (weights == 1).all() else weights,
        np.r_[0, sizes[filled].cumsum()],
    )
    stack = SmallStack((y, weights, probabilities(eta, 1), bounds))
    with np.errstate(all="ignore"):
        found[filled, 1] = Brier().on(stack).columns["value"]
        # An overfit model's probabilities round to 0 and 1, so the rest is found in miniature.
        scale = np.maximum(np.maximum.reduceat(np.abs(eta), bounds[:-1]) / _WIDEST, 1)
        if scale.max() > 1:
            shrunk = probabilities(eta / scale.repeat(sizes[filled]), 1)
            stack = SmallStack((y, weights, shrunk, bounds))
        found[filled, 0] = area_of(moments_of(stack))
        if with_line:
            intercept, slope = Intercept().sums(stack), Slope().sums(stack)
            line = np.c_[intercept.value, slope.value / scale]
            found[filled, 2:] = np.where((slope.status == CONVERGED)[:, None], line, np.nan)
    return found


def _means(estimates: Matrix) -> tuple[Floats, Floats]:
    """Of each index, with its error, over the lines that have it, if enough do."""
    counts = np.count_nonzero(~np.isnan(estimates), axis=0)
    with np.errstate(all="ignore"):
        means = np.nansum(estimates, axis=0) / counts
        means[counts < (1 - MOST_LOST) * len(estimates)] = np.nan
        squares = np.nansum((estimates - means) ** 2, axis=0)
        return means, np.sqrt(squares / (counts - 1) / counts) + 0 * means
