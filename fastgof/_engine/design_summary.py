"""What a result says of its sampling design."""

from typing import Any

import numpy as np

from fastgof._data.sampling import LEAST_CLUSTERS, NO_UNITS
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import Piece, drawn_in, variance
from fastgof._kernels.variance import Influence
from fastgof._results import SamplingDesign


@once
def design_columns(stack: Stack) -> dict[str, Any]:
    """The fields of a `SamplingDesign`, for each sample."""
    drawn = drawn_in(stack)
    n, rate = drawn.weight, drawn.hit_weight / drawn.weight
    effective = n * n / (drawn.hit_squares + drawn.other_squares)  # Kish's
    if stack.sampling and stack.sampling.strata.is_clustered:

        def influence(piece: Piece) -> Influence:
            y, _, _, bounds = piece.rows
            return NO_UNITS, (y - (rate if rate.size == 1 else rate.repeat(np.diff(bounds))))[
                :, None
            ]

        alone = drawn.hit_squares * (1 - rate) ** 2 + drawn.other_squares * rate**2
        with np.errstate(all="ignore"):
            together = variance(stack, influence, 1, finite=False).cov[:, 0, 0]
            effective = effective / np.fmax(together / alone, 1)
        effective = np.where(drawn.clusters < LEAST_CLUSTERS, np.nan, effective)
    counts = {"rows": drawn.hits + drawn.others, "clusters": drawn.clusters}
    counts |= {"strata": drawn.strata, "df": drawn.df}
    return {k: v.astype(np.int64) for k, v in counts.items()} | {"effective_size": effective}


def design_of(stack: Stack) -> SamplingDesign | None:
    """For a stack of one."""
    if stack.sampling is None:
        return None
    return SamplingDesign(**{key: column.item() for key, column in design_columns(stack).items()})
