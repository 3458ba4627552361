"""Where a scenario's covariates come from: expressions, the user's rows, or Python samplers."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastgof._data.columns import to_numpy
from fastgof._data.covariates import named_columns
from fastgof._data.limits import MAX_COLUMNS
from fastgof._errors import InputError
from fastgof._kernels.interpreter import Op
from fastgof._kernels.jit import Matrix, OutFloats, OutMatrix
from fastgof._simulation.distributions import read_covariates
from fastgof._simulation.expression import Scope, Variable, names_in
from fastgof._simulation.program import ZERO


@dataclass(frozen=True)
class Sampler:
    """Covariates that Python draws: from a SciPy distribution, or by `function(rng, n)`."""

    key: str
    source: Any
    count: int

    def draw(self, rng: np.random.Generator, n: int) -> Matrix:
        if hasattr(self.source, "rvs"):
            values = self.source.rvs(size=n, random_state=rng)
        elif hasattr(self.source, "icdf"):
            values = self.source.sample(n, rng=rng)
        else:
            values = self.source(rng, n)
        shape = (n,) if self.count == 1 else (n, self.count)
        if np.shape(values) not in (shape, (n, self.count)):
            raise ValueError(f"asked for {n} rows, it must give {shape}, not {np.shape(values)}")
        return np.asarray(values, np.float64).reshape(n, self.count).T


@dataclass
class Covariates:
    """What a program needs at run time to produce the covariates, and a record of what they are.

    Samplers write to the first columns of a frame, where the program picks their values up.
    """

    source: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    samplers: list[Sampler] = field(default_factory=list)
    description: list[tuple[str, str]] = field(default_factory=list)

    @property
    def calls_user_code(self) -> bool:
        return any(not type(s.source).__module__.startswith("scipy") for s in self.samplers)

    @property
    def sampled_columns(self) -> int:
        return sum(sampler.count for sampler in self.samplers)

    def sample(self, seed: int, frame: OutMatrix) -> None:
        if self.samplers:
            rng, n = np.random.default_rng(seed), frame.shape[1]
            frame[: self.sampled_columns] = np.vstack([s.draw(rng, n) for s in self.samplers])


@contextmanager
def blame(key: str) -> Iterator[None]:
    """Begin the message of any ValueError with the setting that caused it."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError):
            raise InputError(f"{key}: ", *error.args, code=error.code) from None
        raise ValueError(f"{key}: {error}") from None


def as_mapping(covariates: Any) -> dict[str, Any]:
    """Covariates by name. The columns of a bare matrix are x1, x2 and so on."""
    named = dict(covariates) if isinstance(covariates, Mapping) else named_columns(covariates)
    if named is None and np.ndim(covariates) == 2:
        named = {f"x{j + 1}": column for j, column in enumerate(np.asanyarray(covariates).T)}
    if not named:
        raise ValueError("covariates: give a table, or a dict such as {'x': 'uniform(-3, 3)'}")
    return {str(key): value for key, value in named.items()}


def define_covariates(
    scope: Scope, given: dict[str, Any], mentioned: set[str], factors: set[str], *, resample: bool
) -> Covariates:
    """Add the covariates to `scope`. Of the user's columns, only those mentioned are read."""
    mentioned = mentioned.union(*(names_in(v) for v in given.values() if isinstance(v, str)))
    covariates, assembler = Covariates(), scope.assembler
    columns: list[OutFloats] = []
    picker = assembler.draw(Op.UNIFORM)
    for key, value in given.items():
        names = [name.strip() for name in key.split(",")]
        with blame(f"covariates[{key!r}]"):
            if isinstance(value, str):
                variables, summary = read_covariates(scope, value, len(names)), value
            elif callable(value) or hasattr(value, "rvs") or hasattr(value, "icdf"):
                first, sampler = covariates.sampled_columns, Sampler(key, value, len(names))
                loads = [assembler.apply(Op.LOAD, ZERO, first + j) for j in range(len(names))]
                variables, summary = [Variable(load) for load in loads], _probe(sampler)
                covariates.samplers.append(sampler)
            elif np.ndim(value) == 1 and key not in mentioned:
                continue
            else:
                numbers, levels = _read_column(value, is_factor=key in factors)
                if columns and len(numbers) != len(columns[0]):
                    raise ValueError(f"it has {len(numbers)} rows; others have {len(columns[0])}")
                op, row = (Op.RESAMPLE, picker) if resample else (Op.REPEAT, ZERO)
                variables = [Variable(assembler.apply(op, row, len(columns)), levels)]
                names = [key]
                summary = f"{len(numbers):,} rows, {digest(numbers, [*(levels or ())])}"
                columns.append(numbers)
            if len({*names} - {""} - scope.variables.keys()) < len(names):
                raise ValueError("each covariate needs a name of its own")
            if scope.parameters.keys() & names:
                raise ValueError("a parameter has the same name; rename one of them")
        scope.variables.update(zip(names, variables, strict=True))
        covariates.description.append((key, summary))
    if columns:
        covariates.source = np.array(columns)
    return covariates


def digest(numbers: Matrix, labels: Collection[object] = ()) -> str:
    """A fingerprint that ignores the last bits, in which machines differ."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(numbers).astype("<f4")
    return hashlib.sha256(rounded.tobytes() + repr(labels).encode()).hexdigest()[:16]


def _probe(sampler: Sampler) -> str:
    """Know a sampler by its first draws, which also shows whether it can be reproduced."""
    try:
        first, second = (digest(sampler.draw(np.random.default_rng(0), 64)) for _ in range(2))
    except TypeError as error:
        raise ValueError(f"give a frozen distribution or a function(rng, n) ({error})") from error
    if first != second:
        raise ValueError("it must draw only from the rng passed to it, or no study can be repeated")
    return f"drawn in Python, {first}"


def _read_column(
    column: Any, *, is_factor: bool
) -> tuple[OutFloats, dict[str | float, float] | None]:
    import pandas as pd

    if np.ndim(column) != 1 or len(column) == 0:
        raise ValueError(
            "give text such as 'normal(0, 1)', a SciPy distribution, a function(rng, n) or a "
            "column of values"
        )
    series = pd.Series(column if isinstance(column, pd.Series) else to_numpy("it", column))
    series = series.infer_objects()
    bad = series.isna() | series.isin([np.inf, -np.inf])
    if bad.any():
        raise ValueError(f"row {bad.argmax()} is missing or infinite; drop or fill such rows")
    if pd.api.types.is_numeric_dtype(series) and not is_factor:
        return series.to_numpy(np.float64, copy=True), None
    factor = pd.Categorical(series).remove_unused_categories()
    labels = factor.categories.tolist()
    if len(labels) > MAX_COLUMNS:
        raise ValueError(f"it has {len(labels):,} distinct labels; convert it to numbers")
    if pd.api.types.is_numeric_dtype(factor.categories):
        return series.to_numpy(np.float64, copy=True), {label: float(label) for label in labels}
    return factor.codes.astype(np.float64), {str(label): j for j, label in enumerate(labels)}
