"""How a scenario's rows are sampled: in clusters, or with only some of the non-events."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import Mask
from fastgof._data.limits import MAX_SIMULATED_CELLS
from fastgof._data.options import check_whole
from fastgof._data.sampling import Sampling
from fastgof._kernels.interpreter import Op
from fastgof._kernels.jit import Floats, Ints
from fastgof._simulation.distributions import bernoulli
from fastgof._simulation.expression import Scope
from fastgof._simulation.program import Register

OPTIONS = ("sampling_weights", "frequencies", "cluster")  # which tell a function of the design


class Design(NamedTuple):
    downsample: int
    cluster_size: int | None
    icc: float
    ignore_design: bool

    @classmethod
    def of(cls, scenario: Any) -> "Design":
        size, icc, ignore = scenario.cluster_size, scenario.icc, scenario.ignore_design
        if not (isinstance(icc, Real) and 0 <= float(icc) <= 1):
            raise ValueError(f"icc must be a number from 0 to 1, not {icc!r}")
        if icc and size is None:
            raise ValueError("icc goes with cluster_size")
        if not isinstance(ignore, bool | np.bool_):
            raise ValueError(f"ignore_design must be true or false, not {ignore!r}")
        return cls(
            check_whole("downsample", scenario.downsample, 1, MAX_SIMULATED_CELLS),
            None if size is None else check_whole("cluster_size", size, 1, MAX_SIMULATED_CELLS),
            float(icc),
            bool(ignore),
        )

    @property
    def drops_rows(self) -> bool:
        return self.downsample > 1

    @property
    def is_allowed_for(self) -> bool:
        """Whether the tests are the design-based ones."""
        return bool(self.drops_rows or self.cluster_size) and not self.ignore_design

    def settings(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        plain = Design(1, None, 0.0, False)
        return {key: value for key, value in self._asdict().items() if value != getattr(plain, key)}

    def outcome(self, scope: Scope, probability: Register) -> Register:
        """An event is a latent normal below a threshold, so `probability` stays marginal."""
        if self.cluster_size is None:
            return bernoulli(scope, probability)
        assembler = scope.assembler
        uniform = scope.substitute(
            "normal_cdf(a*intercept + b*own)",
            a=assembler.constant(math.sqrt(self.icc)),
            b=assembler.constant(math.sqrt(1 - self.icc)),
            intercept=scope.draw_for_cluster(),
            own=assembler.draw(Op.NORMAL),
        )
        return assembler.apply(Op.BERNOULLI, uniform, probability)

    def sample(self, y: Floats, seed: int) -> tuple[Mask | slice, dict[str, Any]]:
        """Which rows are kept, and their weights and clusters under the names of `OPTIONS`."""
        kept: Mask | slice = slice(None)
        columns: dict[str, Any] = {}
        if self.drops_rows:
            lots = np.random.default_rng([seed, 1]).random(y.size)
            kept = (y != 0) | (lots * self.downsample < 1)
            columns["sampling_weights"] = np.where(y[kept] == 0, float(self.downsample), 1.0)
        if self.cluster_size:
            columns["cluster"] = (np.arange(y.size) // self.cluster_size)[kept]
        return kept, columns

    def options(self, columns: dict[str, Any]) -> dict[str, Any]:
        """What the fit and the tests are told."""
        if not self.ignore_design:
            return columns
        return {"frequencies": columns["sampling_weights"]} if self.drops_rows else {}

    def sampling_of(self, bounds: Ints) -> Sampling | None:
        """For a stack of replicates that keep all their rows."""
        if not (self.is_allowed_for and self.cluster_size):
            return None
        clusters = np.tile(np.arange(bounds[1]) // self.cluster_size, bounds.size - 1)
        return Sampling.of_replicates(bounds, clusters=clusters)
