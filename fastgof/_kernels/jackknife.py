"""The passes over a fit's rows that its jackknife needs. Each takes the rows within `bounds`."""

import numpy as np

from fastgof._kernels.instructions import prefetch
from fastgof._kernels.jit import Cube, Floats, Ints, Matrix, OutFloats, OutMatrix, inline, kernel
from fastgof._kernels.links import link_terms
from fastgof._kernels.logistic import (
    BLOCK,
    Design,
    Response,
    combine,
    load_block,
    new_scratch,
    odds_and_chances,
    weigh_block,
)

_AHEAD = 16  # rows


@inline
def _fetch_ahead(table: Matrix, units: Ints, row: int) -> None:
    """Clusters' lines lie far apart."""
    if row + _AHEAD < units.size and table.size:
        start = units[row + _AHEAD] * table.shape[1]
        prefetch(table, start)
        prefetch(table, start + table.shape[1] // 2)
        prefetch(table, start + table.shape[1] - 1)


@kernel
def row_terms(
    design: Design, response: Response, beta: Matrix, bounds: Ints, lines: OutMatrix
) -> None:
    """Write each row's score, its information, and that times the link's p'' / p'."""
    z, link = new_scratch(beta.shape[1] + 1), design[3]
    for s in range(len(beta)):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            eta = z[-1][: min(BLOCK, bounds[s + 1] - first)]
            scores, information, bends = lines[0][first:], lines[1][first:], lines[2][first:]
            load_block(design, first, eta.size, z)
            combine(z, beta[s], response[2][first:], eta)
            weigh_block(link, response, first, eta, scores, information)
            for i in range(eta.size if link else 0):
                bends[i] = information[i] * link_terms(link, eta[i])[4]
            for i in range(0 if link else eta.size):
                _, p, q = odds_and_chances(eta[i])
                bends[i] = information[i] * (q - p)


@kernel(reorder=True)
def add_rows_by_unit(
    design: Design, factors: Floats, units: Ints, steps: Matrix, bounds: Ints, totals: OutMatrix
) -> None:
    """Add each row x, times its factor and any product x . steps[unit], to totals[unit].

    Without `units`, a row's unit is its sample.
    """
    k = totals.shape[1]
    z = new_scratch(k)
    for s in range(bounds.size - 1):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            count, own = min(BLOCK, bounds[s + 1] - first), factors[first:]
            load_block(design, first, count, z)
            for a in range(0 if units.size else k):
                total = 0.0
                for i in range(count):
                    total += own[i] * z[a, i]
                totals[s, a] += total
            for i in range(count if units.size else 0):
                _fetch_ahead(totals, units, first + i)
                _fetch_ahead(steps, units, first + i)
                unit, product = np.uint64(units[first + i]), 0.0 if steps.size else 1.0
                for a in range(k if steps.size else 0):
                    product += steps[unit, a] * z[a, i]
                product *= own[i]
                for a in range(k):
                    totals[unit, a] += product * z[a, i]


@kernel
def _project(z: Matrix, direction: Floats, out: OutFloats) -> None:
    """Each row's product with a direction. Four columns at a time spare loads and stores."""
    last = direction.size - 1
    for i in range(out.size):
        out[i] = 0.0
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        e, f = direction[a], direction[b] * (b > a)
        g, h = direction[c] * (c > b), direction[d] * (d > c)
        for i in range(out.size if (e != 0) | (f != 0) | (g != 0) | (h != 0) else 0):
            out[i] += (e * z[a, i] + f * z[b, i]) + (g * z[c, i] + h * z[d, i])


@kernel
def row_lengths(design: Design, directions: Cube, bounds: Ints, lengths: OutFloats) -> None:
    """Write |D x|^2 for each row x, where D holds its sample's `directions`."""
    z = new_scratch(directions.shape[2] + 1)
    for s in range(len(directions)):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            part, own = z[-1][: min(BLOCK, bounds[s + 1] - first)], lengths[first:]
            load_block(design, first, part.size, z)
            for i in range(part.size):
                own[i] = 0.0
            for j in range(directions.shape[1]):
                _project(z, directions[s, j], part)
                for i in range(part.size):
                    own[i] += part[i] * part[i]


@kernel
def add_shares(
    design: Design,
    directions: Cube,
    factors: Floats,
    units: Ints,
    is_squared: bool,
    bounds: Ints,
    shares: OutMatrix,
) -> None:
    """For each direction d, add a row's factor times (d . x)^2, or its square, to shares[unit].

    If there is one column of shares, the directions' terms are added up first.
    """
    width = shares.shape[1]
    z, terms = new_scratch(directions.shape[2] + 1), new_scratch(width)
    for s in range(len(directions)):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            part = z[-1][: min(BLOCK, bounds[s + 1] - first)]
            load_block(design, first, part.size, z)
            for j in range(directions.shape[1]):
                _project(z, directions[s, j], part)
                line = terms[min(j, width - 1)]
                for i in range(part.size):
                    line[i] = part[i] * part[i] + (line[i] if j >= width else 0.0)
            for i in range(part.size):
                _fetch_ahead(shares, units, first + i)
                unit, factor = np.uint64(units[first + i] if units.size else s), factors[first + i]
                for j in range(width):
                    shares[unit, j] += factor * terms[j, i] * (terms[j, i] if is_squared else 1.0)
