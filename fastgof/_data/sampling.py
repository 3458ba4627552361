"""How rows were sampled: their weights, clusters and strata, as numbers for the engine."""

from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._errors import InputError
from fastgof._kernels.jit import Floats, Ints

DESIGN_OPTIONS = ("sampling_weights", "cluster", "strata", "fpc")
LABELLED = ("cluster", "strata")  # the others name numbers
LEAST_CLUSTERS = 5
NO_UNITS: Ints = np.empty(0, np.int64)
NOT_DESIGN_BASED = "assumes independent subjects of equal weight, so not this sampling design"
DESIGN_BASED = (
    "use hosmer_lemeshow, calibration, auc_interval or, for a model's terms, wald_test, which "
    "allow for it"
)


def not_design_based(purpose: str) -> InputError:
    return InputError(f"{purpose} {NOT_DESIGN_BASED}; {DESIGN_BASED}", code="not_design_based")


class Strata(NamedTuple):
    """The whole design. A *unit* is a cluster or, where subjects were drawn singly, a stratum."""

    of_unit: Ints
    sizes: Floats  # how many clusters, or single subjects, were drawn from each
    fractions: Floats  # what share of its population those are; 0 if that was not given
    is_clustered: bool

    @property
    def df(self) -> float:
        return float(self.sizes.sum() - np.count_nonzero(self.sizes))


class Sampling(NamedTuple):
    """The design behind some rows. Rows in shards carry `units` and `each` themselves."""

    strata: Strata
    units: Ints = NO_UNITS  # each row's; empty if there is only one
    each: Floats = NO_FLOATS  # the weight of each of a row's subjects; empty for 1
    is_whole: bool = True  # or else the samples are subpopulations

    @classmethod
    def of_replicates(
        cls, bounds: Ints, *, weights: Floats = NO_FLOATS, clusters: Ints | None = None
    ) -> "Sampling":
        """For samples with a row per subject, each drawn by itself, with clusters from 0 on."""
        sizes, width = np.diff(bounds), 1 if clusters is None else int(clusters.max()) + 1
        units = np.repeat(width * np.arange(sizes.size), sizes)
        if clusters is not None:
            units += clusters
            sizes = (np.bincount(units, minlength=width * sizes.size) > 0).reshape(-1, width).sum(1)
        of_unit = np.arange(sizes.size).repeat(width)
        strata = Strata(of_unit, sizes * 1.0, np.zeros(sizes.size), clusters is not None)
        return cls(strata, units, weights)

    def twice(self) -> "Sampling":
        """For rows of counts laid out as all their events, then all the rest."""
        return self._replace(units=np.tile(self.units, 2), each=np.tile(self.each, 2))


def check_same_design(first: Sampling | None, *others: Sampling | None) -> None:
    def parts(sampling: Sampling | None) -> list[Any]:
        return [*sampling.strata, sampling.units] if sampling else []

    for other in others:
        if len(parts(first)) != len(parts(other)) or not all(
            map(np.array_equal, parts(first), parts(other))
        ):
            raise ValueError("the models do not have the same sampling design; fit them with one")
