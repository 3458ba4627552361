"""How far the scores lie from the outcomes, or from their smooth curve, on average."""

from dataclasses import dataclass

import numpy as np

from fastgof._engine.large import ShardedStack
from fastgof._engine.smoothing import total_distance
from fastgof._engine.stack import Stack
from fastgof._engine.variance import drawn_in
from fastgof._kernels.jit import Floats
from fastgof._kernels.losses import total_log_losses
from fastgof._kernels.lowess import total_distances
from fastgof._measures.measure import Figures, Measure


@dataclass(frozen=True, kw_only=True)
class _Mean(Measure):
    """Its sums are a total, and the number of subjects."""

    shown = ("value",)

    def finish(self, sums: tuple[Floats, Floats]) -> Figures:
        return Figures({"value": sums[0] / sums[1]})


class LogLoss(_Mean):
    label = "log loss"

    def sums(self, stack: Stack) -> tuple[Floats, Floats]:
        return stack.add_up(total_log_losses), stack.totals().n


class Ici(_Mean):
    label = "ICI"

    def sums(self, stack: Stack) -> tuple[Floats, Floats]:
        if isinstance(stack, ShardedStack):
            return np.array([total_distance(stack.ranking())]), stack.totals().n
        return total_distances(stack.blocks()), stack.totals().n

    def design_sums(self, stack: Stack) -> tuple[Floats, Floats]:
        """The curve's windows count subjects, so the weights are made to average 1."""
        scales = drawn_in(stack).to_subjects
        subjects = scales * stack.totals().n
        if isinstance(stack, ShardedStack):
            shards = stack.shards.transform(
                lambda rows: (
                    rows | {"weights": rows["weights"] * scales} if "each" in rows else rows
                )
            )
            return self.sums(
                ShardedStack(shards, stack.size, stack.room, stack.threads, stack.cleanup)
            )
        scores, events, trials, bounds = stack.blocks()
        scales = scales.repeat(np.diff(bounds))
        return total_distances((scores, events * scales, trials * scales, bounds)), subjects
