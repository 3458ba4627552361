"""Seeded inputs for the benchmarks. Each part is made on first use, outside any timing."""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit, softmax

import fastgof as fg

SCORES = {
    "ordinary": lambda rng, n: expit(rng.normal(-1, 1, n)),
    "rare events": lambda rng, n: expit(rng.normal(-5, 1.5, n)),
    "rounded to 3 digits": lambda rng, n: expit(rng.normal(-1, 1, n)).round(3),
    "90% one value": lambda rng, n: np.where(rng.random(n) < 0.9, 0.3, rng.random(n)),
    "narrow range": lambda rng, n: 0.3 + 1e-6 * rng.random(n),
    "piled near 0 and 1": lambda rng, n: rng.beta(0.15, 0.15, n),
    "piled at 0 and 1": lambda rng, n: rng.uniform(-0.1, 1.1, n).clip(0, 1),
    "40 distinct": lambda rng, n: rng.random(40)[rng.integers(0, 40, n)],
    "0.1% events": lambda rng, n: expit(rng.normal(-7.4, 1, n)),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
}

COLUMNS = {"numpy": np.asarray, "pandas": pd.Series, "polars": pl.Series}


@dataclass(frozen=True)
class Case:
    rows: int
    scores: str = "ordinary"
    columns: int = 10
    outcome: str = "bool"  # a dtype, or "text"
    precision: str = "float64"
    container: str = "numpy"
    weighted: bool = False
    groups: int = 10
    rule: str = "r"
    levels: int = 0  # of a factor
    link: str = "logit"
    firth: bool = False
    terms: str = "age + bmi + dose + sex + ward"  # of a model of the `clinic`
    segments: int = 1
    models: int = 1  # how many scores a `batch` has
    decimal: bool = False  # whether a file stores its scores as decimal(38, 18)

    @cached_property
    def _drawn(self):
        rng = np.random.default_rng(self.rows)
        p = SCORES[self.scores](rng, self.rows).astype(self.precision)
        return rng.random(self.rows) < p, p

    def _wrap(self, values):
        return COLUMNS[self.container](values)

    def _frame(self, columns):
        return pl.DataFrame(columns) if self.container == "polars" else pd.DataFrame(columns)

    @cached_property
    def y(self):
        if self.outcome == "text":
            return self._wrap(np.array(["alive", "dead"])[self._drawn[0].view(np.uint8)])
        return self._wrap(self._drawn[0].astype(self.outcome))

    @cached_property
    def p(self):
        return self._wrap(self._drawn[1])

    @cached_property
    def other(self):
        """A second score for the same subjects."""
        return self._drawn[1] + np.random.default_rng(1).normal(0, 0.1, self.rows)

    @cached_property
    def weights(self):
        counts = np.random.default_rng(2).integers(1, 6, self.rows) * 1.0
        return self._wrap(counts) if self.weighted else None

    @cached_property
    def sampling_weights(self):
        return np.random.default_rng(2).lognormal(0, 0.5, self.rows)

    @cached_property
    def clusters(self):
        """Of ten rows on average, in no order."""
        return np.random.default_rng(5).integers(self.rows // 10, size=self.rows)

    @property
    def options(self):
        return {"frequencies": self.weights, "event": "dead" if self.outcome == "text" else None}

    @property
    def has_ties(self):
        return self.precision != "float64" or self.scores in list(SCORES)[2:8]

    @cached_property
    def classes(self):
        """Outcomes of four classes, and their probabilities."""
        rng = np.random.default_rng(4)
        P = softmax(rng.normal([0, 0, -0.5, -1], size=(self.rows, 4)), axis=1)
        y = (rng.random((self.rows, 1)) > P.cumsum(axis=1)[:, :-1]).sum(axis=1)
        if self.outcome == "text":
            return self._wrap(np.array(["bus", "car", "rail", "walk"])[y]), P
        return y, P

    @cached_property
    def regression(self):
        """Outcomes, and a row-major matrix or a frame of mildly correlated covariates."""
        rng = np.random.default_rng(3)
        X = rng.normal(size=(self.rows, self.columns))
        X += 0.3 * X[:, :1]
        slopes = np.linspace(1.5, -1, self.columns) / self.columns**0.5
        y, X = rng.logistic(size=self.rows) < X @ slopes - 1, X.astype(self.precision, copy=False)
        if self.container != "numpy":
            X = self._frame({f"x{c}": X[:, c].copy() for c in range(self.columns)})
        return y, X

    @cached_property
    def formula(self):
        y, X = self.regression
        data = pd.DataFrame(X).add_prefix("x")
        return "y ~ " + " + ".join(data), data.assign(y=y.astype(int))

    @cached_property
    def with_factor(self):
        """The regression's columns and a categorical, each level of which shifts the log-odds."""
        rng, X = np.random.default_rng(4), self.regression[1]
        site = rng.integers(self.levels, size=self.rows)
        eta = X @ np.linspace(0.5, -0.3, self.columns) + rng.normal(-1, 0.5, self.levels)[site]
        y = 1 * (rng.logistic(size=self.rows) < eta)
        return pd.DataFrame(X).add_prefix("x").assign(site=pd.Categorical(site), y=y)

    @cached_property
    def clinic(self):
        """A formula, and a table as people have them: whole numbers, skewed ones and text."""
        rng, n = np.random.default_rng(6), self.rows
        age, bmi, dose = rng.integers(18, 95, n), rng.lognormal(3.2, 0.2, n), rng.gamma(0.7, 40, n)
        sex, ward = rng.integers(2, size=n), (8 * rng.random(n) ** 1.5).astype(int)
        eta = age / 30 + ((bmi - 25) / 12) ** 2 - dose / 150 + sex / 3 + np.sin(ward) / 2 - 3
        labels = {"sex": np.array(["female", "male"])[sex], "ward": np.array([*"ABCDEFGH"])[ward]}
        columns = {"y": 1 * (rng.logistic(size=n) < eta), "age": age, "bmi": bmi.round(1)}
        return f"y ~ {self.terms}", self._frame(columns | {"dose": dose} | labels)

    @cached_property
    def batch(self):
        """The names of some scores, and a table of them with outcomes and segments."""
        rng, (y, p) = np.random.default_rng(7), self._drawn
        scores = {f"p{j}": p ** rng.lognormal(0, 0.2, self.rows) for j in range(self.models)}
        segment = rng.integers(self.segments, size=self.rows)
        return list(scores), self._frame({"y": 1 * y, "segment": segment} | scores)

    @cached_property
    def _model(self):
        return fg.fit(*self.regression, link=self.link, firth=self.firth)

    @cached_property
    def _clinic_model(self):
        return fg.fit(*self.clinic, firth=self.firth)

    @property
    def clinic_model(self):
        return replace(self._clinic_model)

    @property
    def model(self):
        """A fitted model that has cached nothing yet."""
        return replace(self._model)

    @cached_property
    def _folder(self):
        return tempfile.TemporaryDirectory()

    def file(self, suffix):
        path = Path(self._folder.name, f"scores.{suffix}")
        if not path.exists():
            frame = pl.DataFrame({"y": self._drawn[0].astype(np.int8), "p": self._drawn[1]})
            if self.decimal:
                frame = frame.cast({"p": pl.Decimal(38, 18)})
            getattr(frame, f"write_{suffix}")(path)
        return str(path)

    def clinic_file(self, suffix):
        path = Path(self._folder.name, f"clinic.{suffix}")
        if not path.exists():
            getattr(pl.from_pandas(self.clinic[1]), f"write_{suffix}")(path)
        return str(path)
