"""The size of a misfit: the typical error in the odds, as a share, with its limits."""

from typing import NamedTuple

import numpy as np

from fastgof._data.options import normal_quantile
from fastgof._kernels.jit import Floats, Matrix, kernel
from fastgof._kernels.stacks import Field, Tables, store, table_of
from fastgof._measures.design import t_reach
from fastgof._measures.measure import Columns


class Spread(NamedTuple):
    """Sums over a table's groups, each of which has a variance v = E(1 - E/N)."""

    variance: Field
    cubes: Field  # of standardised residuals, each times its count's skewness


@kernel
def sum_spreads(tables: Tables) -> Matrix:
    records = np.empty((2, len(tables[1])))
    for s in range(records.shape[1]):
        sizes, observed, expected, _ = table_of(tables, s)
        variance = cubes = 0.0
        for j in range(sizes.size):
            rate, miss = expected[j] / sizes[j], observed[j] - expected[j]
            own = expected[j] * (1 - rate)
            if own > 0:
                variance += own
                cubes += miss * (miss / own) * (miss / own) * (1 - 2 * rate)
        store(records, s, Spread(variance, cubes))
    return records


def misfit_columns(
    statistic: Floats, df: Floats, spread: Spread, level: float, design_df: Floats | None = None
) -> Columns:
    """From Pearson's statistic over a table, whose noncentrality is misfit^2 times the variance.

    With h = (df - 1) / 2, the root of a noncentral chi-square less h is close to normal, with
    variance 1 and the root of the noncentrality plus h for its mean.
    """
    z = normal_quantile(level) if design_df is None else t_reach(1.0, design_df, level)
    h = (df - 1) / 2
    size = np.sqrt(np.maximum(statistic - df, 0))
    low = np.sqrt(np.maximum(np.maximum(np.sqrt(np.maximum(statistic - h, 0)) - z, 0) ** 2 - h, 0))
    # A statistic that chance has put below its df must not rule out every misfit.
    high = np.sqrt((np.sqrt(np.maximum(statistic, df) - h) + z) ** 2 - h)
    # Counts vary more than predicted where rare events exceed predictions. That widens the limits,
    # the upper one as in Wilson's interval.
    growth = np.fmax(spread.cubes / statistic**1.5, 0)
    below, above, variance = size - low, high - size, 1 + growth * size
    shift = above**2 * growth / 2
    columns = {
        "misfit": size,
        "misfit_low": np.fmax(size - below * np.sqrt(variance), 0),
        "misfit_high": size + shift + np.sqrt(above**2 * variance + shift**2),
    }
    is_endless = statistic == np.inf
    return {
        key: np.where(is_endless, np.inf, root / np.sqrt(spread.variance))
        for key, root in columns.items()
    }
