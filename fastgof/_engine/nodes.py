"""Sums of smooth functions over a sorted sample, from the few nodes that stand for each run."""

from typing import Any

import numpy as np

from fastgof._engine.large import LargeStack
from fastgof._engine.ordering import Blocks
from fastgof._engine.stack import Stack, once
from fastgof._kernels.jit import Matrix
from fastgof._kernels.lowess import NODES, RUN, Lines, nodes_of
from fastgof._kernels.threads import chunks, run

# Over a run this narrow in log-odds, the nodes of a logistic curve this steep err by under 1e-11.
_NARROW, STEEPEST = 0.1, 8.0
_TOP = 1 - 1e-6  # above this, floats are too coarse to place nodes


@once
def with_nodes(stack: Stack, threads: int | None) -> list[tuple[Lines, Matrix]]:
    """Each chunk of the blocks of a stack of one, with its nodes."""
    blocks = Blocks(*stack.blocks()[:3])
    parts = map(blocks.part, chunks(blocks.scores.size))
    return run(lambda part: (part, nodes_of(part)), parts, threads)


def condensed(stack: Stack) -> Blocks | None:
    """Far fewer blocks with the same sums of logistic curves, if a sample is large and sorted.

    They are in no order, and their counts may be negative.
    """
    if not (isinstance(stack, LargeStack) and stack.ordered):
        return None
    blocks = _narrow_runs_as_nodes(stack)
    return blocks if 4 * blocks.scores.size < stack.sample.y.size else None


@once
def _narrow_runs_as_nodes(stack: LargeStack) -> Blocks:
    pieces: list[Any] = []
    for blocks, nodes in with_nodes(stack, stack.sample.threads):
        whole = blocks[0].size // RUN * RUN
        low, high = blocks[0][:whole:RUN], blocks[0][RUN - 1 : whole : RUN]
        is_narrow = (high - low < _NARROW * low * (1 - high)) & (high < _TOP)
        wide = (np.flatnonzero(~is_narrow)[:, None] * RUN + np.arange(RUN)).ravel()
        pieces.append(nodes[:, is_narrow.repeat(NODES)])
        pieces += [[line[rest] for line in blocks] for rest in (wide, slice(whole, None))]
    return Blocks.joined(pieces)
