"""Checks a study's settings, and lays out its experiments."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from fastgof._data.limits import MAX_STUDY_ROWS
from fastgof._data.options import check_choice, check_share, seed_from
from fastgof._kernels.rules import RULES
from fastgof._kernels.threads import thread_count
from fastgof._measures.group_choice import check_groups
from fastgof._simulation.covariates import blame
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.procedures import Procedure, make_procedures
from fastgof._simulation.scenario import Scenario
from fastgof._simulation.tally import Tally

T = TypeVar("T")


@dataclass(frozen=True)
class StudyPlan:
    """Each scenario under its name, with its sample sizes; and what is done to every replicate."""

    scenarios: dict[str, tuple[Scenario, list[int]]]
    procedures: tuple[Procedure, ...]
    alphas: tuple[float, ...]
    keep: bool

    def default_threads(self) -> int:
        """All the cores, unless the threads would share a user's function."""
        own_sampler = any(
            s._population.covariates.calls_user_code for s, _ in self.scenarios.values()
        )
        own_test = any(procedure.measure is None for procedure in self.procedures)
        return 1 if own_sampler or own_test else thread_count(None)

    def experiments(self, seed: int) -> list[Experiment]:
        shared = self.procedures, self.alphas, self.keep
        return [
            Experiment(name, scenario._population, n, scenario._seed(seed, n), *shared)
            for name, (scenario, sizes) in self.scenarios.items()
            for n in sizes
        ]

    def empty_tallies(self) -> list[Tally]:
        count = sum(len(sizes) for _, sizes in self.scenarios.values())
        shape = len(self.procedures), len(self.alphas)
        return [Tally.empty(*shape, keep=self.keep) for _ in range(count)]

    def describe(self) -> dict[str, Any]:
        """What makes two studies the same one, for a checkpoint."""
        return {
            "scenarios": [
                {**scenario.to_dict(), "name": name, "n": sizes}
                for name, (scenario, sizes) in self.scenarios.items()
            ],
            "tests": [procedure.describe() for procedure in self.procedures],
            "alpha": self.alphas,
            "keep": self.keep,
        }


def make_plan(
    scenarios: Any, *, n: Any, groups: Any, rule: Any, tests: Any, alpha: Any, keep: bool
) -> StudyPlan:
    counts, rules = _each("groups", groups, check_groups), _each("rule", rule, _check_rule)
    alphas = _each("alpha", alpha, lambda value: check_share("alpha", value))
    listed = tests if isinstance(tests, Mapping) and tests else _listed("tests", tests)
    named = _by_name(scenarios)
    sizes = 1 if n is None else len(_listed("n", n))
    rows = len(named) * sizes * len(listed) * len(counts) * len(rules) * len(alphas)
    if rows > MAX_STUDY_ROWS:
        raise ValueError(
            f"the grid has {rows:,} rows and the limit is {MAX_STUDY_ROWS:,}; split it"
        )
    procedures = make_procedures(listed, counts, rules)
    planned = {}
    for name, scenario in named.items():
        with blame(f"scenario {name!r}"):
            planned[name] = scenario, _sizes(scenario, n)
            _check_applicable(scenario, procedures)
            _ = scenario._population.model  # fitted once, here, rather than by every worker
    return StudyPlan(planned, procedures, tuple(alphas), bool(keep))


def read_seed(rng: Any) -> int | None:
    """A whole number stays as it is, so that a study can report a seed that repeats it."""
    if rng is None:
        return None
    seed = int(seed_from(rng))
    return int(rng) if isinstance(rng, Integral) else seed >> 11


def fresh_seed() -> int:
    return secrets.randbits(53)  # which survives a trip through JSON


def _listed(key: str, values: Any) -> list[Any]:
    many = not isinstance(values, str | Mapping) and np.iterable(values)
    if many and hasattr(values, "__len__") and len(values) > MAX_STUDY_ROWS:
        raise ValueError(f"{key} has over {MAX_STUDY_ROWS:,} values; split the study")
    listed = list(values) if many else [values]
    if not listed:
        raise ValueError(f"{key} is empty; give at least one value")
    return listed


def _each(key: str, values: Any, check: Callable[[Any], T]) -> list[T]:
    return list(dict.fromkeys(map(check, _listed(key, values))))


def _check_rule(rule: Any) -> str:
    check_choice("rule", rule, RULES)
    return str(rule)


def _by_name(scenarios: Any) -> dict[str, Scenario]:
    is_dict = isinstance(scenarios, Mapping) and scenarios
    pairs = scenarios.items() if is_dict else [(None, s) for s in _listed("scenarios", scenarios)]
    named: dict[str, Scenario] = {}
    for label, given in pairs:
        scenario = Scenario.named(given) if isinstance(given, str) else given
        if not isinstance(scenario, Scenario):
            raise ValueError(f"scenarios must be Scenario objects or names, not {given!r:.60}")
        name = str(label if is_dict else scenario.name or scenario.truth)
        if name in named:
            raise ValueError(f"scenarios: two are called {name!r}; give each its own name")
        named[name] = scenario
    return named


def _sizes(scenario: Scenario, n: Any) -> list[int]:
    own_rows = scenario._population.covariates.source.shape[1]
    if n is None and not own_rows:
        raise ValueError("n is needed: give a sample size, or a list of them")
    return _each("n", own_rows if n is None else n, lambda size: scenario._check_size("n", size))


def _check_applicable(scenario: Scenario, procedures: tuple[Procedure, ...]) -> None:
    for procedure in procedures:
        if scenario.sample == "validation" and procedure.needs_model:
            raise ValueError(
                f"tests: {procedure.name} needs a model fitted to the rows that it tests, so it "
                "does not apply to a validation sample; put it in a study of its own"
            )
