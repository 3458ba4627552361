"""One replicate, step by step: for tests written in Python, very large n, and for inspection."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fastgof._errors import InputError
from fastgof._kernels.jit import Bytes, Floats
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.replicates import replicate_seed
from fastgof._model.estimates import probabilities
from fastgof._model.fitted import LogisticFit
from fastgof._model.solve import solve
from fastgof._results import data_frame
from fastgof._simulation.population import Draw, Population

# Why a replicate has no fit, by the code of the error.
CAUSES = {
    "one_outcome": "only one outcome",
    "separation": "separation",
    "undefined": "undefined arithmetic in the scenario",
}

T = TypeVar("T")


def _cached(method: Callable[[Any], T]) -> "cached_property[T]":
    """Python 3.11 locks a cached property across all instances, so threads would take turns."""
    cached = cached_property(method)
    vars(cached)["lock"] = nullcontext()
    return cached


class Replicate:
    """One simulated data set and its fit, as `Study.replicate` returns it.

    Attributes
    ----------
    data : DataFrame
        The covariates, each row's true probability as ``true_p``, and the outcome as ``y``.
    y : ndarray
        The outcomes.
    X : DataFrame
        The working model's columns, without the intercept.
    model : LogisticFit
        The working model, fitted to these rows or, in a validation scenario, to a separate sample.
        Asking for it raises the error, if any, that made the replicate fail.
    p : ndarray
        The probabilities that were tested.
    sample : {"development", "validation"}
    design : dict
        The ``sampling_weights`` and ``cluster`` of the rows, if any, as options for a test.
    parameters : dict
        The values of the scenario's parameters.

    Examples
    --------
    >>> study = fg.simulate("null", n=200, replications=50, rng=1, keep=True)
    >>> data = study.replicate(7).data
    >>> test = fg.hosmer_lemeshow(fg.fit("y ~ x", data))
    >>> bool(np.isclose(test.statistic, study.statistics.statistic[7]))
    True
    """

    def __init__(self, population: Population, n: int, cell_seed: int, index: int) -> None:
        self._population, self._n = population, n
        self._seed, self._training_seed = (
            int(replicate_seed(np.uint64(cell_seed), index, training)) for training in (False, True)
        )
        self.sample, self.parameters = population.sample, dict(population.scope.parameters)

    @_cached
    def data(self) -> Any:
        return self._population.data(self._n, self._seed)

    @property
    def X(self) -> Any:
        return data_frame(dict(zip(self._population.names, self._draw.columns, strict=True)))

    @property
    def design(self) -> dict[str, Any]:
        return dict(self._draw.design)

    @_cached
    def y(self) -> Bytes:
        return _outcomes(self._draw)

    @_cached
    def p(self) -> Floats:
        population = self._population
        if not population.is_validation:
            return self.model.fitted
        problem, beta = population.model.problem(self._draw, self.y), population.model.start.beta
        if population.coefficients is None:
            trained, beta = self.model._problem, self.model._solution.beta
            problem = replace(problem, centre=trained.centre, basis=trained.basis)
        p = probabilities(problem.log_odds(beta), 1)
        p.flags.writeable = False  # every test shares it
        return p

    @_cached
    def model(self) -> LogisticFit:
        population = self._population
        if population.coefficients is not None:
            raise ValueError("the scenario fixes its coefficients, so nothing is fitted; use p")
        if population.is_validation:
            draw = population.draw(population.training_n or self._n, self._training_seed)
            return _fit(population, draw, _outcomes(draw))
        return _fit(population, self._draw, self.y)

    @_cached
    def _draw(self) -> Draw:
        return self._population.draw(self._n, self._seed)

    def __repr__(self) -> str:
        return f"<Replicate of {self._draw.outcome.size:,} rows: see data, y, X, p and model>"


def _outcomes(draw: Draw) -> Bytes:
    if not all(np.isfinite(part).all() for part in (draw.columns, draw.offset, draw.outcome)):
        raise InputError(CAUSES["undefined"], code="undefined")
    y = draw.outcome.astype(np.uint8)
    y.flags.writeable = False
    return y


def _fit(population: Population, draw: Draw, y: Bytes) -> LogisticFit:
    """Start from the scenario's limit, with no checks. Only where that fails is `fit` needed."""
    if np.count_nonzero(y) in (0, y.size):
        raise InputError(CAUSES["one_outcome"], code="one_outcome")
    if draw.design:
        return population.fit(draw)
    problem = population.model.problem(draw, y)
    solution = solve(problem, population.model.start.beta)
    if solution.status != CONVERGED:
        return population.fit(draw)
    return LogisticFit(
        terms=population.terms,
        intercept=population.has_intercept,
        _problem=problem,
        _solution=solution,
    )
