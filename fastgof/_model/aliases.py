"""What follows from a fit's aliased columns, which it had to leave out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastgof._data.columns import Mask
from fastgof._engine.stack import once
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._model.conditioning import mean_products, own_columns
from fastgof._model.fits import Fits


class Aliases(NamedTuple):
    """Terms are counted from the intercept, whether or not the model has one."""

    lost: Ints
    relations: Matrix  # for each, a mixture of 1 and the centred columns that was 0 in every row
    spreads: Floats


@once
def aliases(fit: Fits) -> Aliases:
    """Of a stack of one, or of one that has none."""
    basis, k = fit.outline.basis, fit.rank
    lost = np.setdiff1d(np.arange(1, basis.shape[1]), own_columns(basis))
    alone = 1.0 * (lost[:, None] == np.arange(basis.shape[1]))
    if not lost.size:
        return Aliases(lost, alone, np.empty(0))
    wider = fit.varied(replace(fit.outline.unweighted, basis=np.r_[basis, alone]))
    moments = mean_products(wider.sums_at(np.zeros((1, k + lost.size)))[0], fit.totals()[0][0])
    explained = np.linalg.solve(moments[:k, :k], moments[:k, k:])
    return Aliases(lost, alone - explained.T @ basis, np.sqrt(moments.diagonal()[k:]))


def confounded(fit: Fits) -> Mask:
    """The terms that are aliased, or whose coefficients have taken up the effect of one that is."""
    (lost, relations, spreads), model = aliases(fit), fit.outline
    found = np.zeros(model.basis.shape[1], np.bool_)
    if lost.size:
        kept, centre = own_columns(model.basis), model.centre
        shares = np.zeros(relations.shape)
        shares[:, kept] = relations[:, kept] / model.basis[np.arange(fit.rank), kept]
        shares[:, 0] = relations[:, 0] - relations[:, 1:] @ centre
        sizes = spreads + 1e-6 * np.abs(relations[:, 1:]) @ np.abs(centre)
        found |= (np.abs(shares) > 1e-6 * sizes[:, None]).any(axis=0)
        found[lost] = True
    return found
