"""The tests and measures of a study: the library's, or the user's functions."""

import ast
import functools
import hashlib
import inspect
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import numpy as np

from fastgof._data.formula.syntax import parse
from fastgof._engine.stack import paul_count
from fastgof._errors import InputError, listed
from fastgof._kernels.jit import Matrix
from fastgof._measures.measure import Figures, Measure, Need
from fastgof._measures.registry import MEASURES
from fastgof._measures.scored import DataOptions
from fastgof._simulation import design
from fastgof._simulation.covariates import blame
from fastgof._simulation.expression import suggestion
from fastgof._simulation.replicate import Replicate
from fastgof._simulation.tally import LARGEST_VALUE, MEASURE_FIELDS, TEST_FIELDS

Function = Callable[..., Any]
# What a name in a study stands for: a name in the registry, its options, and the figures to read.
Entry = tuple[str, dict[str, Any], tuple[str, ...]]
Truth = float | dict[str, float]  # the misfit has one for each table that it may be read from

_TESTS = [name for name, kind in MEASURES.items() if kind.tests_one_score()]
LIBRARY_TESTS: dict[str, Entry] = {
    **{name: (name, {}, TEST_FIELDS) for name in _TESTS},
    "hosmer_lemeshow": ("hosmer_lemeshow", {"method": "chi2"}, TEST_FIELDS),
    **{
        f"hosmer_lemeshow_{how}": ("hosmer_lemeshow", {"method": how}, TEST_FIELDS)
        for how in ("auto", "simulate", "bootstrap")
    },
}
_TEXTBOOK_TESTS: dict[str, Entry] = {
    f"{name}_textbook": (name, LIBRARY_TESTS[name][1], ("statistic", "df", "pvalue_asymptotic"))
    for name in _TESTS
}
LIBRARY_MEASURES: dict[str, Entry] = {
    **{
        name: (name, {}, MEASURE_FIELDS)
        for name, kind in MEASURES.items()
        if "value" in kind.shown and Need.RIVAL not in kind.needs and name != "expected"
    },
    "misfit": ("verdict", {}, ("misfit", "se", "misfit_low", "misfit_high", "true_value")),
}
_LIBRARY = {"tests": LIBRARY_TESTS | _TEXTBOOK_TESTS, "measures": LIBRARY_MEASURES}


@dataclass(frozen=True)
class Procedure:
    """A test or measure with one grouping: a `measure`, or else a `function` to call in Python."""

    name: str
    role: str  # "tests" or "measures"
    groups: int | str | None = None
    rule: str | None = None
    measure: Measure | None = None
    figures: tuple[str, ...] = ()  # those of the measure that are its results
    function: Function | None = None
    options: frozenset[str] = frozenset()  # those of its keywords that a study fills in
    takes: tuple[str, ...] = ()  # any of "model", "scores" and "replicate"
    code: str | None = None  # a fingerprint of whatever the user gave in place of a name
    runs: str | None = None  # the name that was given, if the label is another

    @property
    def needs_model(self) -> bool:
        return self.measure.needs_fit if self.measure else self.takes == ("model",)

    def measure_for(self, sample: str) -> Measure | None:
        """On development data the fits themselves show what was fitted."""
        if self.measure and sample == "validation" and "sample" in self.options:
            return replace(self.measure, sample=sample)  # type: ignore[type-var]
        return self.measure

    def read(self, figures: Figures, truth: Truth = math.nan) -> tuple[Matrix, Counter[str]]:
        """A line of results for each sample, and the causes of those that have none."""
        is_test = self.role == "tests"
        given: dict[str, Any] = figures.columns | {"true_value": truth}
        if isinstance(truth, dict):
            given["true_value"] = [truth.get(table, math.nan) for table in given["table_test"]]
        results = np.stack(np.broadcast_arrays(*(given.get(k, np.nan) for k in self.figures)), 1)
        failed = np.isnan(results[:, -1]) if is_test else ~(np.abs(results[:, 0]) < LARGEST_VALUE)
        results[failed] = np.nan
        causes = Counter[str]()
        for reason, applies in figures.reasons.items():
            causes[reason.brief] += int(np.count_nonzero(applies & failed))
        causes["no p-value" if is_test else "no value"] = int(failed.sum()) - causes.total()
        return results, causes

    def apply(self, replicate: Replicate, seed: int) -> list[float]:
        """The function's line of results. It raises if there is none."""
        assert self.function is not None
        groups, sample = self.groups, replicate.sample
        if groups == "paul":
            groups = int(paul_count(len(replicate.y), int(replicate.y.sum())))
        offered = {"groups": groups, "rule": self.rule, "sample": sample, "rng": seed, "threads": 1}
        options = {key: offered[key] for key in self.options & offered.keys()}
        if "replicate" in self.takes:
            result = self.function(replicate, **options)
        elif "model" in self.takes and sample == "development":
            result = self.function(replicate.model, **options)
        else:
            options |= {
                key: given for key, given in replicate.design.items() if key in self.options
            }
            result = self.function(replicate.y, replicate.p, **options)
        return self._line_of(result)

    def _line_of(self, result: Any) -> list[float]:
        is_test = self.role == "tests"
        key, what = ("pvalue", "p-value") if is_test else ("value", "number")
        found = _part(result, key, result)
        if not isinstance(found, Real) or (is_test and (found < 0 or float(found) > 1)):
            raise TypeError(
                f"{self.role}: {self.name} must return a {what}, or an object with one as "
                f"`{key}`, not {found!r:.80}"
            )
        if not abs(float(found)) < LARGEST_VALUE:
            if cause := getattr(result, "_cause", None):
                raise InputError(result.note, code=cause)
            raise ValueError(getattr(result, "note", None) or f"no {what}")
        line = {name: _part(result, name, None) for name in self.figures} | {key: found}
        return [float(value) if isinstance(value, Real) else math.nan for value in line.values()]

    def describe(self) -> dict[str, Any]:
        """What a checkpoint remembers."""
        description = {self.role[:-1]: self.name, "groups": self.groups, "rule": self.rule}
        return description | {k: v for k, v in [("code", self.code), ("runs", self.runs)] if v}


def make_procedures(
    role: str,
    given: Sequence[Any] | Mapping[str, Any],
    groups: Sequence[int | str],
    rules: Sequence[str],
) -> tuple[Procedure, ...]:
    """Each takes every one of the `groups` and `rules` that it has an option for."""
    labelled = given.items() if isinstance(given, Mapping) else [(None, item) for item in given]
    procedures: list[Procedure] = []
    for label, item in labelled:
        with blame(role):
            plain = _from_function(role, item) if callable(item) else _from_text(role, item)
            if label is not None and str(label) != plain.name:
                plain = replace(plain, name=str(label), runs=None if plain.code else plain.name)
            if any(plain.name == procedure.name for procedure in procedures):
                raise ValueError(f"two are called {plain.name!r}; pass a dict to name each one")
            with blame(plain.name):
                procedures += [
                    _grouped(plain, {"groups": count, "rule": rule})
                    for count in (groups if "groups" in plain.options else [None])
                    for rule in _rules_for(plain, rules)
                ]
    return tuple(procedures)


def _rules_for(plain: Procedure, rules: Sequence[str]) -> Sequence[str | None]:
    """If the test knows none of them, all are tried, so that it refuses them itself."""
    if "rule" not in plain.options:
        return [None]
    return [rule for rule in rules if rule in getattr(plain.measure, "rules", rules)] or rules


def _grouped(plain: Procedure, grouping: dict[str, Any]) -> Procedure:
    changes = {key: grouping[key] for key in grouping.keys() & plain.options}
    measure = plain.measure and replace(plain.measure, **changes)  # type: ignore[type-var]
    return replace(plain, measure=measure, **changes)


def _from_text(role: str, text: Any) -> Procedure:
    """A name, or a name with options: `stukel_test(method="lr")`."""
    library = _LIBRARY[role]
    name, bracket, _ = str(text).partition("(")
    found = library.get(name := name.strip()) or library.get(f"{name}_test")
    if not (found and isinstance(text, str)):
        raise ValueError(f"there is no {role[:-1]} {name!r}{suggestion(name, library)}")
    with blame(name):
        return _compiled(role, text, found, _options_in(text) if bracket else {})


def _options_in(text: str) -> dict[str, Any]:
    match parse(text):
        case ast.Call(func=ast.Name(), args=[], keywords=keywords):
            return {str(item.arg): _plain_value(item.value) for item in keywords}
    raise ValueError("give each option by name, as in stukel_test(method='lr')")


def _plain_value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=word):
            return {"true": True, "false": False}.get(word.lower(), word)
    raise ValueError(f"{ast.unparse(node)[:60]!r} is not a word, or a number of 0 or more")


def _from_function(role: str, given: Function) -> Procedure:
    function, bound = getattr(given, "func", given), getattr(given, "keywords", {})
    name = getattr(function, "__name__", type(given).__name__)
    is_ours = str(getattr(function, "__module__", "")).startswith("fastgof.")
    found = _LIBRARY[role].get(name) if is_ours else None
    entry = found and (found[0], dict[str, Any](), found[2])  # with the function's own defaults
    if entry and given is function:
        return _compiled(role, name.replace("lemeshow", "lemeshow_auto"), entry, {})
    code = hashlib.sha256(_source(given).encode()).hexdigest()[:16]
    if entry and not given.args and bound.keys() <= MEASURES[entry[0]].options():  # type: ignore[attr-defined]
        return replace(_compiled(role, name, entry, bound), code=code)
    options, takes = _read_signature(name, given)
    fields = TEST_FIELDS if role == "tests" else MEASURE_FIELDS
    return Procedure(
        name, role, figures=fields, function=given, options=options, takes=takes, code=code
    )


def _compiled(role: str, label: str, entry: Entry, options: dict[str, Any]) -> Procedure:
    kind, bound = MEASURES[entry[0]], entry[1] | options
    known = kind.options() - {"inside"}  # a nested test's reduced model, which no user builds
    if unknown := sorted(options.keys() - known):
        hint = suggestion(unknown[0], sorted(known))
        raise ValueError(f"it has no option {listed(unknown)}{hint}")
    for key, value in options.items():
        if isinstance(getattr(kind, key), bool) and value not in (True, False):
            raise ValueError(f"{key} must be true or false, not {value!r}")
    try:
        measure = kind(**bound)
    except TypeError:
        raise ValueError(f"an option has the wrong kind of value: {options}") from None
    free = frozenset(known - bound.keys())
    return Procedure(label, role, measure=measure, figures=entry[2], options=free)


def _read_signature(name: str, function: Function) -> tuple[frozenset[str], tuple[str, ...]]:
    """The options to fill in, and what the function can be called on."""
    bound = getattr(function, "keywords", {})
    parameters = inspect.signature(function).parameters
    shared = "data" in parameters and parameters["data"].annotation == Unpack[DataOptions]
    accepted = {*parameters, "threads", *design.OPTIONS} if shared else {*parameters}
    offered = {"groups", "rule", "sample", "rng", "threads", *design.OPTIONS}
    options = frozenset(offered & accepted - {*bound})
    positional = [
        item
        for item in parameters.values()
        if item.kind <= item.POSITIONAL_OR_KEYWORD and item.name not in options
    ]
    required = sum(item.default is item.empty for item in positional)
    if required not in (1, 2):
        raise ValueError(f"{name} must take a model, (y, p) or a replicate")
    names = [item.name for item in positional]
    if required == 2:
        return options, ("scores",)
    if names[0] == "replicate":
        return options, ("replicate",)
    either = names[1:2] == ["p"] and bound.get("method") != "bootstrap"
    return options, ("model", "scores") if either else ("model",)


def _part(result: Any, name: str, default: Any) -> Any:
    if isinstance(result, Mapping):
        return result.get(name, default)
    return getattr(result, name, default)


def _source(function: Function) -> str:
    if isinstance(function, functools.partial):
        given = [*function.args, *sorted(function.keywords.items())]
        return _source(function.func) + _settings(given)
    if str(getattr(function, "__module__", "")).startswith("fastgof."):
        return function.__name__
    defaults = _settings([item.default for item in inspect.signature(function).parameters.values()])
    try:
        return inspect.getsource(function).strip() + defaults
    except (OSError, TypeError):
        return defaults


def _settings(values: list[Any]) -> str:
    """Leaves out objects that print as an address, which differs from run to run."""
    return repr([value for value in values if " at 0x" not in repr(value)])
