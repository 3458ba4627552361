"""The tests of a study: the library's measures or the user's functions, one per grouping."""

import functools
import hashlib
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

from fastgof._engine.stack import paul_count
from fastgof._errors import InputError
from fastgof._measures.measure import Measure
from fastgof._measures.registry import MEASURES
from fastgof._measures.scored import DataOptions
from fastgof._simulation.expression import suggestion
from fastgof._simulation.replicate import Replicate

Test = Callable[..., Any]

# The tests that a study can name: each one's name in the registry, and its options.
LIBRARY_TESTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name, kind in MEASURES.items() if kind.tests_one_score()},
    "hosmer_lemeshow": ("hosmer_lemeshow", {"method": "chi2"}),
    **{
        f"hosmer_lemeshow_{how}": ("hosmer_lemeshow", {"method": how})
        for how in ("auto", "simulate", "bootstrap")
    },
}


@dataclass(frozen=True)
class Procedure:
    """One test with one grouping. It is a `measure`, or else a `function` to call in Python."""

    name: str
    groups: int | str | None = None
    rule: str | None = None
    measure: Measure | None = None
    function: Test | None = None
    options: frozenset[str] = frozenset()  # those of its keywords that a study fills in
    takes: tuple[str, ...] = ()  # any of "model", "scores" and "replicate"
    code: str | None = None  # a fingerprint of whatever the user gave in place of a name

    @property
    def needs_model(self) -> bool:
        return self.measure.needs_fit if self.measure else self.takes == ("model",)

    def measure_for(self, sample: str) -> Measure | None:
        """On development data the fits themselves show what was fitted."""
        if self.measure and sample == "validation" and "sample" in self.options:
            return replace(self.measure, sample=sample)  # type: ignore[type-var]
        return self.measure

    def apply(self, replicate: Replicate, seed: int) -> tuple[float, float, float]:
        """The function's statistic, df and p-value. It raises if there is no p-value."""
        assert self.function is not None
        groups, sample = self.groups, replicate.sample
        if groups == "paul":
            groups = int(paul_count(len(replicate.y), int(replicate.y.sum())))
        offered = {"groups": groups, "rule": self.rule, "sample": sample, "rng": seed, "threads": 1}
        options = {key: offered[key] for key in self.options}
        if "replicate" in self.takes:
            result = self.function(replicate, **options)
        elif "model" in self.takes and sample == "development":
            result = self.function(replicate.model, **options)
        else:
            result = self.function(replicate.y, replicate.p, **options)
        pvalue = getattr(result, "pvalue", result)
        if not isinstance(pvalue, Real) or pvalue < 0 or float(pvalue) > 1:
            raise TypeError(
                f"tests: {self.name} must return a p-value, or an object with one as `pvalue`, "
                f"not {pvalue!r:.80}"
            )
        if math.isnan(pvalue):
            if cause := getattr(result, "_cause", None):
                raise InputError(result.note, code=cause)
            raise ValueError(getattr(result, "note", None) or "no p-value")
        return _number(result, "statistic"), _number(result, "df"), float(pvalue)

    def describe(self) -> dict[str, Any]:
        """What a checkpoint remembers."""
        description = {"test": self.name, "groups": self.groups, "rule": self.rule}
        return description | ({"code": self.code} if self.code else {})


def make_procedures(
    tests: Sequence[Any] | Mapping[str, Any], groups: Sequence[int | str], rules: Sequence[str]
) -> tuple[Procedure, ...]:
    labelled = tests.items() if isinstance(tests, Mapping) else [(None, test) for test in tests]
    procedures: list[Procedure] = []
    for label, test in labelled:
        plain = _resolve(test)
        name = plain.name if label is None else str(label)
        if any(name == procedure.name for procedure in procedures):
            raise ValueError(f"tests: two are called {name!r}; pass a dict to name each one")
        for count in groups if "groups" in plain.options else [None]:
            for rule in rules if "rule" in plain.options else [None]:
                given = {"groups": count, "rule": rule}
                changes: Any = {key: given[key] for key in given.keys() & plain.options}
                measure = plain.measure and replace(plain.measure, **changes)  # type: ignore[type-var]
                procedures.append(replace(plain, name=name, measure=measure, **changes))
    return tuple(procedures)


def _resolve(test: Any) -> Procedure:
    if not callable(test):
        found = isinstance(test, str) and LIBRARY_TESTS.get(test, LIBRARY_TESTS.get(f"{test}_test"))
        if not found:
            raise ValueError(
                f"tests: there is no test {test!r}{suggestion(str(test), LIBRARY_TESTS)}"
            )
        return _compiled(test, *found)
    function, bound = getattr(test, "func", test), getattr(test, "keywords", {})
    name = getattr(function, "__name__", type(test).__name__)
    is_ours = (
        str(getattr(function, "__module__", "")).startswith("fastgof.") and name in LIBRARY_TESTS
    )
    if is_ours and test is function:
        return _compiled(name.replace("lemeshow", "lemeshow_auto"), name, {})
    code = hashlib.sha256(_source(test).encode()).hexdigest()[:16]
    if is_ours and not test.args and bound.keys() <= MEASURES[name].options():
        return replace(_compiled(name, name, bound), code=code)
    options, takes = _read_signature(name, test)
    return Procedure(name, function=test, options=options, takes=takes, code=code)


def _compiled(label: str, name: str, bound: dict[str, Any]) -> Procedure:
    kind = MEASURES[name]
    return Procedure(label, measure=kind(**bound), options=frozenset(kind.options() - bound.keys()))


def _read_signature(name: str, function: Test) -> tuple[frozenset[str], tuple[str, ...]]:
    """The options to fill in, and what the function can be called on."""
    bound = getattr(function, "keywords", {})
    parameters = inspect.signature(function).parameters
    shared = "data" in parameters and parameters["data"].annotation == Unpack[DataOptions]
    accepted = {*parameters, "threads"} if shared else {*parameters}
    options = frozenset({"groups", "rule", "sample", "rng", "threads"} & accepted - {*bound})
    positional = [
        item
        for item in parameters.values()
        if item.kind <= item.POSITIONAL_OR_KEYWORD and item.name not in options
    ]
    required = sum(item.default is item.empty for item in positional)
    if required not in (1, 2):
        raise ValueError(f"tests: {name} must take a model, (y, p) or a replicate")
    names = [item.name for item in positional]
    if required == 2:
        return options, ("scores",)
    if names[0] == "replicate":
        return options, ("replicate",)
    either = names[1:2] == ["p"] and bound.get("method") != "bootstrap"
    return options, ("model", "scores") if either else ("model",)


def _number(result: object, field: str) -> float:
    value = getattr(result, field, None)
    return float(value) if isinstance(value, Real) else math.nan


def _source(function: Test) -> str:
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
