"""`vary=`: each scenario under every combination of some settings and parameters."""

import math
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.limits import MAX_STUDY_ROWS
from fastgof._results import plain
from fastgof._simulation.covariates import blame
from fastgof._simulation.expression import suggestion
from fastgof._simulation.scenario import Scenario
from fastgof._simulation.tables import COLUMNS, label

Levels = dict[str, dict[Any, Any]]  # by factor, each value under its label in the table

_SETTINGS = [f.name for f in fields(Scenario) if f.init and f.name not in ("name", "parameters")]
_OF_THE_STUDY = ("n", "groups", "rule", "alpha", "tests")


class Variant(NamedTuple):
    name: str
    factors: dict[str, Any]
    scenario: Scenario

    @property
    def title(self) -> str:
        return f"scenario {self.name!r}, {label(self.factors, self.factors)}".removesuffix(", ")


def listed_values(key: str, values: Any) -> list[Any]:
    many = not isinstance(values, str | Mapping) and np.iterable(values)
    if many and hasattr(values, "__len__") and len(values) > MAX_STUDY_ROWS:
        raise ValueError(f"{key} has over {MAX_STUDY_ROWS:,} values; split the study")
    listed = list(values) if many else [values]
    if not listed:
        raise ValueError(f"{key} is empty; give at least one value")
    return listed


def by_name(scenarios: Any) -> dict[str, Scenario]:
    if isinstance(scenarios, Mapping) and scenarios:
        pairs = [(str(key), given) for key, given in scenarios.items()]
    else:
        pairs = [("", given) for given in listed_values("scenarios", scenarios)]
    named: dict[str, Scenario] = {}
    for key, given in pairs:
        scenario = Scenario.named(given) if isinstance(given, str) else given
        if not isinstance(scenario, Scenario):
            raise ValueError(f"scenarios must be Scenario objects or names, not {given!r:.60}")
        name = key or scenario.name or scenario.truth
        if name in named:
            raise ValueError(f"scenarios: two are called {name!r}; give each its own name")
        named[name] = scenario
    return named


def read_levels(vary: Any) -> Levels:
    if not isinstance(vary, Mapping | None):
        raise ValueError(f"vary must be a dict such as {{'b': [0, 0.1]}}, not {vary!r:.60}")
    return {str(key): _labelled(f"vary: {key}", values) for key, values in (vary or {}).items()}


def count_combinations(levels: Levels) -> int:
    return math.prod(map(len, levels.values()))


def make_variants(named: dict[str, Scenario], levels: Levels) -> list[Variant]:
    variants = []
    for name, scenario in named.items():
        for key in levels:
            _check_factor(key, name, scenario)
        for labels in product(*levels.values()):
            variant = Variant(name, dict(zip(levels, labels, strict=True)), scenario)
            changes = {key: levels[key][level] for key, level in variant.factors.items()}
            with blame(variant.title):
                variants.append(variant._replace(scenario=_changed(scenario, changes)))
    return variants


def _labelled(key: str, values: Any) -> dict[Any, Any]:
    if isinstance(values, Mapping) and values:
        return {str(name): value for name, value in values.items()}
    listed = plain(listed_values(key, values))
    if not all(isinstance(value, str | int | float | None) for value in listed):
        raise ValueError(f"{key} needs a label for each value; give a dict in place of the list")
    return {"none" if value is None else value: value for value in listed}


def _check_factor(key: str, name: str, scenario: Scenario) -> None:
    parameters = scenario.parameters or {}
    if key in parameters and key in (*_SETTINGS, *COLUMNS):
        raise ValueError(f"vary: {key!r} also names a setting or a column; rename the parameter")
    if key in _OF_THE_STUDY and key not in parameters:
        raise ValueError(f"vary: give the values of {key} outside vary, as {key}=[...]")
    if key not in (*parameters, *_SETTINGS):
        raise ValueError(
            f"vary: {key!r} is neither a setting nor one of the parameters of scenario {name!r}"
            f"{suggestion(key, [*parameters, *_SETTINGS])}"
        )


def _changed(scenario: Scenario, changes: dict[str, Any]) -> Scenario:
    if not changes:
        return scenario
    parameters = {key: changes.get(key, own) for key, own in (scenario.parameters or {}).items()}
    settings = {key: value for key, value in changes.items() if key not in parameters}
    return scenario.replace(parameters=parameters, **settings)
