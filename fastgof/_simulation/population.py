"""A scenario made ready to draw from: its programs, and the fit that large samples tend to."""

import keyword
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.outcomes import NO_BYTES
from fastgof._errors import listed
from fastgof._kernels.interpreter import Op
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutFloats, OutMatrix
from fastgof._model.fit import fit
from fastgof._model.fitted import LogisticFit
from fastgof._model.links import LINK_NAMES, link_number
from fastgof._model.problem import NO_COUNTS, Problem
from fastgof._model.refitting import Start
from fastgof._results import data_frame
from fastgof._simulation.covariates import as_mapping, blame, define_covariates
from fastgof._simulation.design import Design
from fastgof._simulation.distributions import DISTRIBUTIONS, inverse_link
from fastgof._simulation.expression import Scope, names_in
from fastgof._simulation.formula import columns_in, read_model, respelled
from fastgof._simulation.program import ZERO, Program, Register

_PILOT_ROWS = 1 << 15
_EVENT_RATE_ROWS = 1 << 20


@dataclass(frozen=True)
class Draw:
    """One data set, as the working model sees it."""

    columns: OutMatrix
    offset: Floats
    chances: OutFloats  # the true probabilities
    outcome: Floats
    design: dict[str, Any] = field(default_factory=dict)  # as options of a fit or a test


class WorkingFit(NamedTuple):
    """How every replicate's columns are scaled, and where its fit starts or is fixed."""

    centre: Floats
    basis: Matrix
    start: Start
    link: int

    def problem(self, draw: Draw, y: Bytes = NO_BYTES) -> Problem:
        return Problem(
            draw.columns, self.centre, self.basis, y, NO_COUNTS, draw.offset, 1, self.link
        )


class Population:
    """Reads a scenario's settings at once, so that mistakes show before any work starts."""

    def __init__(self, scenario: Any) -> None:
        self.design = Design.of(scenario)
        self.scope = scope = Scope(
            parameters=scenario.parameters or {}, cluster_size=self.design.cluster_size
        )
        self.sample, self.is_validation = scenario.sample, scenario.sample == "validation"
        self.link = link_number(scenario.model_link, "model_link")
        self.training_n = scenario.development_n
        given, in_truth = as_mapping(scenario.covariates), names_in(scenario.truth)
        with blame("model"):
            in_model, factors = columns_in(scenario.model or "1", given)
        mentioned = {*in_truth, *in_model}
        self.covariates = define_covariates(
            scope, given, mentioned, factors, resample=scenario.resample
        )
        self.fixed_rows = 0 if scenario.resample else self.covariates.source.shape[1]
        with blame("truth"):
            eta = scope.read(scenario.truth, DISTRIBUTIONS)
            self._pilot({"it": eta}, _PILOT_ROWS)
        self.intercept_shift = 0.0
        if scenario.event_rate is not None:
            self.intercept_shift = self._solve_shift(eta, scenario.link, scenario.event_rate)
        with blame("link"):
            shift = scope.assembler.constant(self.intercept_shift)
            eta = scope.assembler.apply(Op.ADD, eta, shift)
            self.probability = inverse_link(scope, scenario.link, eta)
        self.outcome = self.design.outcome(scope, self.probability)
        main_effects = [name for name in scope.variables if name in in_truth]
        self.formula = scenario.model or " + ".join(map(_quoted, main_effects)) or "1"
        with blame("model"):
            model = read_model(scope, self.formula)
            self.terms, self.has_offset = tuple(model.columns), model.offset is not None
            self.has_intercept = self.terms[0] == "Intercept"
            self._inputs = dict(list(model.columns.items())[self.has_intercept :])
            self._inputs |= {} if model.offset is None else {"the offset": model.offset}
            self._pilot(self._inputs, _PILOT_ROWS)
        if unused := sorted(scope.parameters.keys() - scope.used):
            raise ValueError(f"parameters: no expression uses {listed(unused)}; use or remove it")
        with blame("coefficients"):
            self.coefficients = _read_coefficients(scenario.coefficients, self.terms)
        outputs = [*self._inputs.values(), self.probability, self.outcome]
        self.program, self.width = self._program(outputs), len(outputs)

    @property
    def names(self) -> tuple[str, ...]:
        """The model's columns, the intercept aside."""
        return self.terms[self.has_intercept :]

    def allows(self, needs_model: bool) -> bool:
        return not (needs_model and self.is_validation)

    @cached_property
    def model(self) -> WorkingFit:
        if self.coefficients is not None:
            basis = np.eye(len(self.names) + 1)[not self.has_intercept :]
            start = Start(self.coefficients, basis[:0])
            return WorkingFit(np.zeros(len(self.names)), basis, start, self.link)
        limit = self.limit()
        problem = limit._problem
        start = Start.near(problem, limit._solution)
        return WorkingFit(problem.centre, problem.basis, start, self.link)

    def expected(self, rows: int = _PILOT_ROWS) -> tuple[Draw, Floats]:
        """A large sample whose rows each get very many trials, and just their expected events."""
        outputs = {**self._inputs, "p": self.probability, "y": self.outcome}
        draw = self.split(self._pilot(outputs, rows))
        trials = np.full(draw.outcome.size, min(2.0**30, 2**52 // draw.outcome.size))
        events = np.clip((draw.chances * trials).round(), 1, trials - 1)
        return replace(draw, outcome=events), trials

    def limit(self) -> LogisticFit:
        """The working model as fitted to an endless sample."""
        draw, trials = self.expected()
        with blame("model"):
            limit = self.fit(draw, trials=trials)
            # The user's rows are all in the pilot. Drawn ones might miss a rare value.
            if limit.aliased and not self.covariates.source.size:
                raise ValueError(
                    f"{listed(limit.aliased)} is (nearly) always determined by the terms "
                    "before it; remove it"
                )
        return limit

    def fit(self, draw: Draw, trials: Floats | None = None) -> LogisticFit:
        columns = dict(zip(self.names, draw.columns, strict=True))
        offset, intercept = draw.offset if self.has_offset else None, self.has_intercept
        return fit(
            draw.outcome,
            columns,
            intercept=intercept,
            link=LINK_NAMES[self.link],
            offset=offset,
            trials=trials,
            threads=1,
            **draw.design,
        )

    def draw(self, n: int, seed: int) -> Draw:
        frame = self._run(self.program, self.width, n, seed)
        kept, columns = self.design.sample(frame[-1], seed)
        draw = self.split(np.ascontiguousarray(frame[:, kept]))
        return replace(draw, design=self.design.options(columns))

    def data(self, n: int, seed: int) -> Any:
        """The same rows as `draw`, as a table of the covariates, the truth and the outcome."""
        import pandas as pd

        variables = self.scope.variables
        outputs = [*(item.register for item in variables.values()), self.probability, self.outcome]
        frame = self._run(self._program(outputs), len(outputs), n, seed)
        kept, design = self.design.sample(frame[-1], seed)
        *columns, probability, y = frame[:, kept]
        table: dict[str, Any] = dict(zip(variables, columns, strict=True))
        for name, variable in variables.items():
            if variable.levels:
                codes = pd.Index(variable.levels.values()).get_indexer(table[name])
                table[name] = pd.Categorical.from_codes(codes, list(variable.levels))
        if not np.isfinite(y).all():
            raise ValueError(f"truth: it is undefined in row {np.isnan(y).argmax()}")
        for name, values in {"true_p": probability, "y": y.astype(np.int64), **design}.items():
            while name in table:
                name += "_"
            table[name] = values
        return data_frame(table)

    def split(self, frame: OutMatrix) -> Draw:
        *_, chances, outcome = frame
        width = len(self.names)
        return Draw(frame[:width], frame[width] if self.has_offset else NO_FLOATS, chances, outcome)

    def _program(self, outputs: list[Register]) -> Program:
        return self.scope.assembler.program(outputs, self.covariates.sampled_columns)

    def _run(self, program: Program, outputs: int, n: int, seed: int) -> OutMatrix:
        first = self.covariates.sampled_columns
        frame = np.empty((first + outputs, n))
        self.covariates.sample(seed, frame)
        program.run(self.covariates.source, seed, frame)
        return frame[first:]

    def _pilot(self, outputs: dict[str, Register], rows: int) -> OutMatrix:
        """A large sample, always the same, with no clusters and the user's rows equally often."""
        if not outputs:
            return np.empty((0, rows))
        program, stored = self._program(list(outputs.values())), self.covariates.source.shape[1]
        program.code[program.code[:, 0] == Op.RESAMPLE.value, 0] = Op.REPEAT
        program.code[program.code[:, 0] == Op.CLUSTER_NORMAL.value, 0] = Op.NORMAL
        frame = self._run(program, len(outputs), rows + -rows % (stored or 1), seed=0)
        for name, values in zip(outputs, frame, strict=True):
            if not np.isfinite(values).all():
                raise ValueError(
                    f"{name} is undefined or infinite for some values of the covariates; look for "
                    "a log or root of a negative number, a division by 0, or a p beyond 0 to 1"
                )
        return frame

    def _solve_shift(self, eta: Register, link: str, event_rate: float) -> float:
        """What to add to `eta` for the event rate. Rounded, so that all machines agree on it."""
        from scipy.optimize import brentq

        etas = self._pilot({"truth: it": eta}, _EVENT_RATE_ROWS)
        scope, frame = Scope(parameters=self.scope.parameters), np.empty_like(etas)
        with blame("link"):
            probability = inverse_link(scope, link, scope.assembler.apply(Op.REPEAT, ZERO, 0))
        program = scope.assembler.program([probability])

        def excess(shift: float) -> float:
            program.run(etas + shift, 0, frame)
            return float(frame.mean() - event_rate)

        middle, reach = -float(etas.mean()), 4.0
        while excess(middle - reach) > 0 or excess(middle + reach) < 0:
            reach *= 4
            if reach > 1e12:
                raise ValueError(f"event_rate: no intercept gives {event_rate} with this link")
        return round(float(brentq(excess, middle - reach, middle + reach, xtol=1e-10)), 8)


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def _read_coefficients(given: Any, terms: tuple[str, ...]) -> Floats | None:
    if given is None:
        return None
    wrong = ValueError(f"give one number for each of the model's terms: {listed(terms, 30)}")
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        given = {key if key in terms else respelled(key, terms): given[key] for key in given.keys()}  # noqa: SIM118
        if given.keys() != set(terms):
            raise wrong
        given = [given[term] for term in terms]
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise wrong from None
    if values.shape != (len(terms),) or not np.isfinite(values).all():
        raise wrong
    return values
