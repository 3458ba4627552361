"""Fitting a model with large factors: their separation and aliasing, and the terms' own order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS, Mask
from fastgof._data.covariates import Covariates
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.newton import CONVERGED
from fastgof._model.aliases import aliases
from fastgof._model.conditioning import independent, own_columns
from fastgof._model.fits import WholeFit
from fastgof._model.levels import LevelProblem, solve_levels
from fastgof._model.links import LINKS
from fastgof._model.problem import Problem
from fastgof._model.separation import SeparationError, separating_alone
from fastgof._model.solve import Solutions


class LevelSolution(NamedTuple):
    """Its arrays have an entry for the intercept, if only a 0, and then for each term."""

    problem: LevelProblem
    beta: Floats
    loglik: float
    coef: Floats  # 0 where it is not `estimated`
    estimated: Mask
    root: Matrix  # R, and d, such that the covariance is R'R + diag(d)
    diagonal: Floats
    relation: Floats  # a mixture of all that made terms aliased, which new rows must keep at 0


class _Terms(NamedTuple):
    """Where the coefficients of a `LevelProblem` go among the terms."""

    columns: Ints  # the intercept, then the plain columns
    levels: Ints
    total: int

    def restate(self, lines: Matrix, to_columns: Matrix) -> Matrix:
        k, found = len(to_columns), np.zeros((len(lines), self.total))
        found[:, self.columns], found[:, self.levels] = lines[:, :k] @ to_columns, lines[:, k:]
        return found


def maximum_with_levels(plain: Problem, covariates: Covariates) -> LevelSolution | None:
    """`plain` has all but the coded columns. None if Newton's method fails, for no clear reason."""
    problem, terms, events, trials = _pose(plain, covariates)
    problem, terms, kept = _only(problem, terms, trials > 0)
    problem, terms, relation, sound = _independent(problem, terms, covariates)
    start = _start(problem, events[kept][sound], trials[kept][sound])
    status, beta, heading = solve_levels(problem, start)
    if status != CONVERGED:
        _check_separation(problem, terms, covariates, heading)
        return None
    sums, to_columns = problem.sums(beta), problem.plain.to_terms()
    (root, own), k = sums.covariance(), problem.plain.rank
    estimated, diagonal = np.zeros(terms.total, np.bool_), np.zeros(terms.total)
    estimated[terms.columns[own_columns(problem.plain.basis)]] = estimated[terms.levels] = True
    diagonal[terms.levels] = own[k:]
    for factor, at in zip(covariates.coded, covariates.places()[1], strict=True):
        seen = np.bincount(factor.codes + 1, plain.trials, len(factor.names) + 1)[1:]
        relation[at + 1] += seen == 0
    coef, root = terms.restate(beta[None], to_columns)[0], terms.restate(root, to_columns)
    return LevelSolution(problem, beta, sums.loglik, coef, estimated, root, diagonal, relation)


def _pose(plain: Problem, covariates: Covariates) -> tuple[LevelProblem, _Terms, Floats, Floats]:
    """Also each level's events and trials, none of which may be all of one outcome."""
    columns, places = covariates.places()
    by_size = sorted(zip(covariates.coded, places, strict=True), key=lambda pair: len(pair[1]))
    codes, totals, alone, first = np.empty((len(by_size), plain.rows), np.int64), [], [], 0
    for line, (factor, _) in zip(codes, by_size, strict=True):
        np.add(factor.codes, 1, out=line, dtype=np.int64)
        names = np.array([factor.reference, *factor.names], object)
        hits = np.bincount(line, plain.events, names.size)
        size = np.bincount(line, plain.trials if plain.counts.size else None, names.size)
        alone += names[(size > 0) & ((hits == 0) | (hits == size))].tolist()
        totals.append(np.array([hits, size])[:, 1:])
        if first:
            line += first * (line > 0)
        first += len(factor.names)
    if alone:
        raise SeparationError(tuple(alone), of_levels=True)
    terms = _Terms(
        np.r_[0, columns + 1],
        np.concatenate([at for _, at in by_size]) + 1,
        len(covariates.terms) + 1,
    )
    events, trials = np.concatenate(totals, axis=1)
    return LevelProblem(plain, codes, first - len(by_size[-1][1]), first), terms, events, trials


def _only(problem: LevelProblem, terms: _Terms, kept: Mask) -> tuple[LevelProblem, _Terms, Mask]:
    return problem.without(~kept), terms._replace(levels=terms.levels[kept]), kept


def _independent(
    problem: LevelProblem, terms: _Terms, covariates: Covariates
) -> tuple[LevelProblem, _Terms, Floats, Mask]:
    """Drop each term that earlier ones explain. Also gives a relation, and the levels kept."""
    whole = problem.plain
    plain = independent(whole, covariates)
    sums = problem.with_plain(plain.unweighted).sums(np.zeros(plain.rank + problem.levels))
    null, lost = sums.null_space(), np.zeros(terms.total, np.bool_)
    own = terms.columns[own_columns(plain.basis)]
    sizes = np.sqrt(np.r_[sums.rest.diagonal(), sums.diagonal])
    order = np.argsort(places := np.r_[own, terms.levels])
    lost[places[order][_last_in_each((null * sizes)[:, order])]] = True
    among_plain = aliases(WholeFit(plain, Solutions.starting_at(np.zeros((1, plain.rank))), True))
    centred = among_plain.relations.copy()
    centred[:, 0] -= centred[:, 1:] @ plain.centre
    centred /= np.where(among_plain.spreads > 0, among_plain.spreads, 1)[:, None]
    mixing = np.random.default_rng(0).uniform(1, 2, len(null) + len(centred))
    relation = terms.restate(mixing[None, : len(null)] @ null, plain.to_terms())[0]
    relation *= np.sqrt(plain.totals[0])
    relation[terms.columns] += mixing[len(null) :] @ centred
    if lost[own].any():
        basis = whole.basis[~lost[terms.columns[own_columns(whole.basis)]]]
        basis = basis[~np.isin(own_columns(basis), among_plain.lost)]
        plain = independent(replace(whole, basis=basis), covariates)
    problem, terms, kept = _only(problem.with_plain(plain), terms, ~lost[terms.levels])
    return problem, terms, relation, kept


def _last_in_each(relations: Matrix) -> list[int]:
    """The columns to drop: by elimination, the last that each relation involves."""
    found = []
    while len(relations):
        sizes = np.abs(relations)
        relations = relations / sizes.max(axis=1, keepdims=True)
        last = int(np.flatnonzero((np.abs(relations) > 1e-6).any(axis=0))[-1])
        pivot = int(np.abs(relations[:, last]).argmax())
        others = np.delete(relations, pivot, axis=0)
        shares = others[:, last] / relations[pivot, last]
        relations = others[:, :last] - np.outer(shares, relations[pivot, :last])
        found.append(last)
    return found


def _start(problem: LevelProblem, events: Floats, trials: Floats) -> Floats:
    """Each of the largest factor's levels at its own rate, drawn a little towards that of all."""
    plain, own = problem.plain, slice(problem.others, None)
    (n, hits), beta = plain.totals, np.zeros(plain.rank + problem.levels)
    events = np.r_[hits - events[own].sum(), events[own]] + hits / n
    rates = LINKS[plain.link].of(events / (np.r_[n - trials[own].sum(), trials[own]] + 1))
    rates -= plain.offset.mean() if plain.offset.size else 0.0
    if plain.rank and not plain.basis[0, 1:].any():
        beta[0] = rates[0]
        rates -= rates[0]
    beta[plain.rank + problem.others :] = rates[1:]
    return beta


def _check_separation(
    problem: LevelProblem, terms: _Terms, covariates: Covariates, heading: Floats
) -> None:
    """Raise if the search was heading where no row gets a worse fit."""
    plain = problem.plain
    if alone := separating_alone(plain, True):
        raise SeparationError(tuple(covariates.names[c] for c in alone))
    eta = problem.with_plain(replace(plain, offset=NO_FLOATS)).linear_predictor(heading)
    wrong = np.maximum(-eta * (plain.events > 0), eta * (plain.events < plain.trials))
    if wrong.max() < 1e-6 * np.abs(eta).max():
        reach = np.maximum(covariates.high - plain.centre, plain.centre - covariates.low)
        moves = np.abs(terms.restate(heading[None], plain.basis * np.r_[0, reach])[0, 1:])
        raise SeparationError(tuple(np.array(covariates.terms, object)[moves > 1e-4 * moves.max()]))
