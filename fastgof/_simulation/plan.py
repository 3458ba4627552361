"""Checks a study's settings, and lays out its experiments."""

import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from fastgof._data.limits import MAX_STUDY_ROWS
from fastgof._data.options import check_choice, check_share, seed_from
from fastgof._kernels.rules import RULES
from fastgof._kernels.threads import thread_count
from fastgof._measures.group_choice import check_groups
from fastgof._measures.hl import Hl
from fastgof._measures.registry import MEASURES
from fastgof._simulation.covariates import blame
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.procedures import Procedure, make_procedures
from fastgof._simulation.scenario import Scenario
from fastgof._simulation.tally import Layout
from fastgof._simulation.truth import true_values
from fastgof._simulation.variants import (
    Variant,
    by_name,
    count_combinations,
    listed_values,
    make_variants,
    read_levels,
)

T = TypeVar("T")

_RULES = [*dict.fromkeys(r for kind in MEASURES.values() for r in getattr(kind, "rules", RULES))]


@dataclass(frozen=True)
class StudyPlan:
    """Each variant of a scenario with its sample sizes, and what is done to every replicate."""

    variants: list[tuple[Variant, list[int]]]
    procedures: tuple[Procedure, ...]  # the tests, and then the measures
    layout: Layout

    def default_threads(self) -> int:
        """All the cores, unless the threads would share a user's function."""
        own_sampler = any(
            variant.scenario._population.covariates.calls_user_code for variant, _ in self.variants
        )
        own_function = any(procedure.measure is None for procedure in self.procedures)
        return 1 if own_sampler or own_function else thread_count(None)

    def labels(self) -> list[dict[str, Any]]:
        """What tells each experiment from the others."""
        return [
            {"scenario": variant.name, **variant.factors, "n": n}
            for variant, sizes in self.variants
            for n in sizes
        ]

    def experiments(self, seed: int) -> list[Experiment]:
        experiments = []
        for (_, _, scenario), sizes in self.variants:
            population = scenario._population
            shared = self.procedures, true_values(population, self.procedures), self.layout
            experiments += [
                Experiment(population, n, scenario._seed(seed, n), *shared) for n in sizes
            ]
        return experiments

    def describe(self) -> dict[str, Any]:
        """What makes two studies the same one, for a checkpoint."""
        described = [procedure.describe() for procedure in self.procedures]
        tests, measures = described[: self.layout.tests], described[self.layout.tests :]
        return {
            "scenarios": [
                {**scenario.to_dict(), "name": name, "n": sizes}
                | ({"vary": factors} if factors else {})
                for (name, factors, scenario), sizes in self.variants
            ],
            "tests": tests,
            "alpha": self.layout.alphas,
            "keep": self.layout.keep,
        } | ({"measures": measures} if measures else {})


def make_plan(
    scenarios: Any,
    *,
    n: Any,
    vary: Any,
    groups: Any,
    rule: Any,
    tests: Any,
    alpha: Any,
    measures: Any = (),
    keep: bool = False,
) -> StudyPlan:
    counts, rules = _each("groups", groups, check_groups), _each("rule", rule, _check_rule)
    alphas = _each("alpha", alpha, lambda value: check_share("alpha", value))
    tests, measures = _named("tests", tests), _named("measures", measures)
    if not (tests or measures):
        raise ValueError("tests is empty; give at least one test or measure")
    named, levels = by_name(scenarios), read_levels(vary)
    sizes = [n] if n is None else listed_values("n", n)
    rows = math.prod(map(len, (named, sizes, [*tests, *measures], counts, rules, alphas)))
    if (rows := rows * count_combinations(levels)) > MAX_STUDY_ROWS:
        raise ValueError(
            f"the grid has {rows:,} rows and the limit is {MAX_STUDY_ROWS:,}; split it"
        )
    tests = make_procedures("tests", tests, counts, rules)
    measures = make_procedures("measures", measures, counts, rules)
    variants = make_variants(named, levels)
    _check_applicable(variants, tests + measures, rules)
    planned = []
    for variant in variants:
        with blame(variant.title):
            if variant.scenario._population.design.is_allowed_for:
                _check_under_design(tests + measures)
            planned.append((variant, _sizes(variant.scenario, n)))
            _ = variant.scenario._population.model  # fitted once, rather than by every worker
    layout = Layout(len(tests), len(measures), tuple(alphas), bool(keep))
    return StudyPlan(planned, tests + measures, layout)


def read_seed(rng: Any) -> int | None:
    """A whole number stays as it is, so that a study can report a seed that repeats it."""
    if rng is None:
        return None
    seed = int(seed_from(rng))
    return int(rng) if isinstance(rng, Integral) else seed >> 11


def fresh_seed() -> int:
    return secrets.randbits(53)  # which survives a trip through JSON


def _each(key: str, values: Any, check: Callable[[Any], T]) -> list[T]:
    return list(dict.fromkeys(map(check, listed_values(key, values))))


def _named(key: str, given: Any) -> Any:
    if given is None or isinstance(given, Mapping | list | tuple):
        return given or ()
    return listed_values(key, given)


def _check_rule(rule: Any) -> str:
    check_choice("rule", rule, _RULES)
    return str(rule)


def _sizes(scenario: Scenario, n: Any) -> list[int]:
    own_rows = scenario._population.covariates.source.shape[1]
    if n is None and not own_rows:
        raise ValueError("n is needed: give a sample size, or a list of them")
    return _each("n", own_rows if n is None else n, lambda size: scenario._check_size("n", size))


def _check_applicable(
    variants: list[Variant], procedures: tuple[Procedure, ...], rules: list[str]
) -> None:
    used = {procedure.rule for procedure in procedures} - {None}
    if used and (unused := [rule for rule in rules if rule not in used]):
        raise ValueError(f"rule: none of these tests takes {unused[0]!r}")
    for procedure in procedures:
        if procedure.needs_model and all(v.scenario.sample == "validation" for v in variants):
            raise ValueError(
                f"{procedure.role}: {procedure.name} needs a model fitted to the rows that it "
                "tests, so it does not apply to a validation sample"
            )


def _check_under_design(procedures: tuple[Procedure, ...]) -> None:
    for procedure in procedures:
        if isinstance(test := getattr(procedure.measure, "hl", procedure.measure), Hl):
            with blame(procedure.name):
                test.design_grouping()
