"""A fitted model whose large factors are codes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # its parts load when first used

from fastgof._data.covariates import Covariates
from fastgof._data.limits import MAX_COLUMNS
from fastgof._engine.stack import once
from fastgof._errors import InputError, Row
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.threads import chunks
from fastgof._model.conditioning import independent, standard_basis
from fastgof._model.estimates import frozen
from fastgof._model.fits import Fits, WholeFit
from fastgof._model.fitted import LogisticFit
from fastgof._model.indirect import IndirectFit
from fastgof._model.level_fit import LevelSolution, maximum_with_levels
from fastgof._model.maximum import maximum
from fastgof._model.prediction import contrast_sides, new_coded
from fastgof._model.problem import Problem
from fastgof._model.solve import Solution, Solutions
from fastgof._model.unfitted import UnfittedModel

_CELLS_AT_ONCE = 1 << 22


def fit_coded(unfitted: UnfittedModel) -> LogisticFit:
    is_sampled = unfitted.fields.get("_sampling") is not None  # whose covariance needs the columns
    if not is_sampled and (found := maximum_with_levels(unfitted.problem, unfitted.covariates)):
        fits = CodedFits(unfitted, found)
        return CodedFit(unfitted.fields | {"_fits": fits, "_found": found})
    return unfitted.model(*_expanded(unfitted), None)


def _expanded(unfitted: UnfittedModel) -> tuple[Problem, Solution]:
    """The same model, fitted with a column for each level."""
    covariates = unfitted.covariates.expanded()
    centre, basis = standard_basis(covariates, unfitted.fields["intercept"])
    problem = replace(unfitted.problem, columns=covariates.columns, centre=centre, basis=basis)
    problem = independent(problem, covariates)
    return problem, maximum(problem, covariates.names)


class CodedFits(WholeFit):
    """Likelihoods and counts come from the codes. For the rest, the levels become columns."""

    def __init__(self, unfitted: UnfittedModel, found: LevelSolution) -> None:
        self.unfitted, self.found = unfitted, found
        self.plain = WholeFit(
            unfitted.problem, Solutions.of_nothing(1), unfitted.fields["intercept"]
        )
        self.bounds, self.intercept = self.plain.bounds, self.plain.intercept
        self.count, self.rank, self.made = 1, found.beta.size, {}

    @once
    def expanded(self) -> tuple[Problem, Solution]:
        return _expanded(self.unfitted)

    def __getattr__(self, name: str) -> Any:
        if name not in ("problem", "solutions", "beta"):
            raise AttributeError(name)
        self.problem, solution = self.expanded()
        self.solutions, self.beta = Solutions.of(solution), solution.beta[None]
        return getattr(self, name)

    @property
    def link(self) -> int:
        return self.plain.link

    @property
    def loglik(self) -> Floats:
        return np.array([self.found.loglik])

    def totals(self) -> tuple[Floats, Floats]:
        return self.plain.totals()

    def null(self, constant: bool) -> Solutions:
        return self.plain.null(constant)

    def with_threads(self, threads: int | None) -> WholeFit:
        return self

    @once
    def cells(self) -> Fits:
        plain, coded = self.plain.problem, self.found.problem
        codes = [factor.codes for factor in self.unfitted.covariates.coded]
        columns = np.vstack([plain.columns, *codes, *[plain.offset] * (plain.offset.size > 0)])
        nothing = np.zeros(len(columns)), np.empty((0, len(columns) + 1))
        eta = coded.linear_predictor(self.found.beta)
        rows = replace(plain, columns=columns, centre=nothing[0], basis=nothing[1], offset=eta)
        return WholeFit(rows, Solutions.of_nothing(1), False).patterns()


class CodedFit(IndirectFit):
    _fits: CodedFits
    _found: LevelSolution

    @property
    def _problem(self) -> Problem:
        return self._fits.expanded()[0]

    @property
    def _solution(self) -> Solution:
        return self._fits.expanded()[1]

    @property
    def _outline(self) -> Problem:
        return self._fits.plain.problem

    @cached_property
    def _to_terms(self) -> Matrix:
        return replace(self)._to_terms

    def _of_terms(self, values: Any) -> Any:
        return np.where(self._found.estimated, values, np.nan)[..., int(not self.intercept) :]

    @cached_property
    def coef(self) -> Floats:
        return frozen(self._of_terms(self._found.coef))

    @cached_property
    def se(self) -> Floats:
        root, diagonal = self._found.root, self._found.diagonal
        return frozen(self._of_terms(np.hypot(np.hypot.reduce(root, initial=0.0), diagonal**0.5)))

    @cached_property
    def cov(self) -> Matrix:
        root = self._of_terms(self._found.root)
        cov = root.T @ root
        cov.flat[:: len(cov) + 1] += self._of_terms(self._found.diagonal)
        return frozen(cov)

    @cached_property
    def linear_predictor(self) -> Floats:
        return frozen(self._found.problem.linear_predictor(self._found.beta))

    def _predictors(self, data: Any, offset: Any) -> tuple[Floats, Callable[[], Floats]]:
        if data is None:
            covariates = self._fits.unfitted.covariates
            return self.linear_predictor, lambda: self._errors(_as_sparse(covariates))
        covariates, shift = new_coded(self, data, offset)
        rows = _as_sparse(covariates)
        return self._values(rows, shift), lambda: self._errors(rows)

    def _contrasts(
        self, first: Mapping[str, Any], second: Mapping[str, Any], at: Mapping[str, Any]
    ) -> tuple[Floats, Floats, Callable[[], Matrix]]:
        (a, a_offset), (b, b_offset) = contrast_sides(self, first, second, at, coded=True)
        rows = _as_sparse(a) - _as_sparse(b)
        values = self._values(rows, a_offset - b_offset)
        return values, self._errors(rows), lambda: replace(self)._contrasts(first, second, at)[2]()

    def _values(self, rows: Any, offset: Floats) -> Floats:
        relation = self._found.relation
        if (broken := np.abs(rows @ relation) > 1e-6 * (1 + abs(rows) @ np.abs(relation))).any():
            raise InputError(
                Row(int(broken.argmax())),
                " needs a coefficient that the fitted data could not determine; see `aliased`",
                code="not_estimable",
            )
        return np.asarray(rows @ self._found.coef + (offset if offset.size else 0.0))

    def _errors(self, rows: Any) -> Floats:
        root, variances = self._found.root.T.copy(), rows.power(2) @ self._found.diagonal
        for part in chunks(variances.size, _CELLS_AT_ONCE // (1 + root.shape[1])):
            variances[part] += np.square(rows[part] @ root).sum(axis=1)
        return np.asarray(np.sqrt(variances))

    @property
    def _listed(self) -> list[str]:
        """Millions of covariances would take gigabytes as Python's numbers."""
        return [name for name in super()._listed if name != "cov" or self.rank <= MAX_COLUMNS]


def _as_sparse(covariates: Covariates) -> Any:
    """The rows of the design, which start with a 1 for the intercept."""
    (plain, places), rows = covariates.places(), covariates.columns.shape[1]
    values = [np.ones(rows), *covariates.columns, *(f.codes >= 0 for f in covariates.coded)]
    columns = [np.full(rows, at) for at in (0, *plain + 1)]
    columns += [at[f.codes] + 1 for f, at in zip(covariates.coded, places, strict=True)]
    entries = np.array(values).T.ravel(), np.array(columns).T.ravel()
    starts = np.arange(rows + 1) * len(values)
    return scipy.sparse.csr_array((*entries, starts), (rows, len(covariates.terms) + 1))
