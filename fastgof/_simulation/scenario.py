"""`Scenario`: how data arise, and which model is fitted to them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from fastgof._data.limits import MAX_SIMULATED_CELLS
from fastgof._data.options import check_choice, check_share, check_whole, seed_from
from fastgof._model.adapters import as_model
from fastgof._model.conditioning import own_columns
from fastgof._simulation.expression import suggestion
from fastgof._simulation.named import NAMED
from fastgof._simulation.population import Population

_MOST_EXPANDED_ROWS = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """How data arise, and which model is fitted to them.

    Parameters
    ----------
    covariates : dict or table
        For each name, one of:

        - text: ``uniform(low, high)``, ``normal(mean, sd)``, ``lognormal(meanlog, sdlog)``,
          ``bernoulli(p)``, ``chisquare(df)``, ``gamma(shape, scale)``, ``exponential(scale)``, or
          arithmetic on these and on earlier covariates; ``categorical(0.2, 0.8)`` or
          ``categorical(low=0.2, high=0.8)``; under a key such as ``"x, z"``,
          ``correlated_normal(correlation, mean, sd)``, with one correlation or a matrix;
        - a SciPy distribution, or a ``function(rng, n)``, which is slower;
        - a column of your own rows. A data frame or a matrix gives several.
    truth : str
        The true linear predictor, such as ``"-1 + 0.8*x + 0.5*(g == 'high')"``. It is parsed, and
        never run as code.
    model : str, optional
        The working model, such as ``"x * g + I(x**2)"``; also only parsed. By default, the main
        effects of the covariates in `truth`.
    parameters : dict, optional
        Named numbers, such as ``{"b": 0}``, that any expression may use and `simulate` may vary.
        The random numbers do not depend on their values.
    link : str
        The true link: "logit", "probit", "cloglog", "loglog", or ``"stukel(upper, lower)"`` with
        the shapes of the two tails: a positive one shortens its tail, a negative one lengthens it.
    model_link : {"logit", "probit", "cloglog", "loglog"}
        The working model's link.
    event_rate : float, optional
        Add to `truth` the constant that gives this share of events. It is found on a million rows,
        and reported as `intercept_shift`.
    sample : {"development", "validation"}
        Test on the rows that the model was fitted to, or on fresh ones.
    coefficients : dict or sequence, optional
        For validation: the model's fixed coefficients. Otherwise each replicate estimates them.
        Name them, or follow `terms`, whose order can differ from `fit`'s where factors are crossed.
    development_n : int, optional
        For validation: the size of the sample that they are estimated from. By default, n.
    resample : bool
        Draw your own rows with replacement; or else keep them fixed, and redraw only outcomes.
    downsample : int
        Keep each non-event with a chance of one in this many, and give it that sampling weight. A
        study's n counts the rows before any are dropped.
    cluster_size : int, optional
        How many consecutive rows form a cluster. They share each ``cluster_normal(mean, sd)`` draw.
    icc : float
        The share of the variance, on a latent normal scale, that is a cluster's random intercept.
        `truth` still gives each row's marginal probability, so a working model can be right.
    ignore_design : bool
        Fit and test as if rows were independent and weights were frequencies, to see the harm.
    name : str, optional
        The label in a study's table. By default, `truth`.

    Examples
    --------
    >>> curved = fg.Scenario({"x": "uniform(-3, 3)"}, truth="x + 0.2*x**2", event_rate=0.3)
    >>> data = curved.draw(100_000, rng=1)
    >>> list(data), float(data.y.mean().round(2))
    (['x', 'true_p', 'y'], 0.3)
    """

    covariates: Any
    truth: str
    model: str | None = None
    parameters: Mapping[str, float] | None = field(default=None, kw_only=True)
    link: str = field(default="logit", kw_only=True)
    model_link: str = field(default="logit", kw_only=True)
    event_rate: float | None = field(default=None, kw_only=True)
    sample: str = field(default="development", kw_only=True)
    coefficients: Any = field(default=None, kw_only=True)
    development_n: int | None = field(default=None, kw_only=True)
    resample: bool = field(default=True, kw_only=True)
    downsample: int = field(default=1, kw_only=True)
    cluster_size: int | None = field(default=None, kw_only=True)
    icc: float = field(default=0.0, kw_only=True)
    ignore_design: bool = field(default=False, kw_only=True)
    name: str | None = field(default=None, kw_only=True)
    _population: Population = field(init=False)

    def __post_init__(self) -> None:
        for key in ("truth", "link", "model", "name"):
            value = getattr(self, key)
            left_out = value is None and key in ("model", "name")
            if not left_out and not (isinstance(value, str) and value.strip()):
                raise ValueError(f"{key} must be text that is not empty, not {value!r:.60}")
        check_choice("sample", self.sample, ("development", "validation"))
        if not isinstance(self.resample, bool | np.bool_):
            raise ValueError(f"resample must be true or false, not {self.resample!r}")
        if self.event_rate is not None:
            check_share("event_rate", self.event_rate)
        given = [key for key in ("coefficients", "development_n") if getattr(self, key) is not None]
        if given and self.sample != "validation":
            raise ValueError(f'{given[0]} goes with sample="validation"')
        if len(given) > 1:
            raise ValueError("development_n does not go with coefficients, which need no fit")
        if self.development_n is not None:
            size = check_whole("development_n", self.development_n, 2, MAX_SIMULATED_CELLS)
            object.__setattr__(self, "development_n", size)
        object.__setattr__(self, "parameters", _read_parameters(self.parameters))
        object.__setattr__(self, "_population", Population(self))
        if self.development_n is not None:
            self._check_size("development_n", self.development_n)

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Scenario":
        """A scenario of the Hosmer-Lemeshow literature, with any settings changed.

        Each working model has main effects only. Unless stated, x is uniform on (-3, 3), and d is 0
        or 1 with equal chance. The true log-odds are:

        - "null": 0.8x
        - "null_wide": 0.8x, with x uniform on (-6, 6)
        - "null_normal": 0.8x, with x normal, sd 1.5
        - "null_skewed": -4.9 + 0.65x, with x chi-square on 4 df
        - "null_three": -1.3 + (0.8 x1 + 0.8 x2 + 0.65 x3)/3, with those three covariates
        - "slight_quadratic": -1.138 + 1.257x + 0.035x^2
        - "strong_quadratic": -3.232 + 0.558x + 0.5x^2
        - "slight_interaction": -1.792 + 0.135x + 0.270d + 0.090xd
        - "strong_interaction": -1.792 + 0.135x + 1.791d + 0.597xd

        Examples
        --------
        >>> fg.Scenario.named("null", link="probit")
        Scenario 'null'
          x ~ uniform(-3, 3)
          truth: 0.8*x (probit link)
          model: x (development sample)
        """
        if name not in NAMED:
            raise ValueError(f"there is no scenario named {name!r}{suggestion(name, NAMED)}")
        covariates, truth = NAMED[name]
        return cls(**{"covariates": dict(covariates), "truth": truth, "name": name, **changes})

    @classmethod
    def from_model(cls, model: Any, *, departure: str | None = None, **changes: Any) -> "Scenario":
        """The scenario in which a fitted model is the truth, on that model's own rows.

        Simulating it shows a test's real size on this design; with a `departure`, its power.

        Parameters
        ----------
        model : LogisticFit, or a statsmodels result
        departure : str, optional
            Arithmetic on the model's terms to add to the true log-odds. Put backticks around a
            term that is not a plain name; ``log_odds`` is the model's own linear predictor.
        **changes
            Other settings, such as ``resample=True`` to study other sample sizes.

        Examples
        --------
        >>> model = fg.fit("y ~ x", fg.Scenario.named("null").draw(300, rng=1))
        >>> study = fg.simulate(fg.Scenario.from_model(model), replications=2000, rng=1)
        >>> bool(0.03 < study.table.rejection_rate[0] < 0.07)
        True
        """
        fitted = as_model(model)
        problem, names = fitted._problem, fitted.terms[fitted.intercept :]
        if problem.counts.size and fitted.n > _MOST_EXPANDED_ROWS:
            raise ValueError(f'the model has {fitted.n:,} subjects; use method="bootstrap" instead')
        estimated = [c - 1 for c in own_columns(problem.basis).tolist() if c]
        columns = {names[c].replace("`", ""): problem.columns[c] for c in estimated}
        terms = ["1" if fitted.intercept else "0", *(f"`{name}`" for name in columns)]
        truth, offset = (name + "_" * (name in columns) for name in ("log_odds", "offset"))
        columns[truth] = fitted.linear_predictor
        if problem.offset.size:
            columns[offset] = problem.offset
            terms.append(f"offset({offset})")
        if problem.counts.size:
            trials = problem.trials.astype(np.int64)
            columns = {name: np.repeat(values, trials) for name, values in columns.items()}
        truth += f" + ({departure})" if departure else ""
        settings = {"model": " + ".join(terms), "resample": False, "name": departure or "as fitted"}
        links = {"link": fitted.link, "model_link": fitted.link}
        return cls(columns, truth, **{**settings, **links, **changes})

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the working model's coefficients."""
        return self._population.terms

    @property
    def intercept_shift(self) -> float:
        """The constant that was added to `truth` to meet `event_rate`."""
        return self._population.intercept_shift

    def replace(self, **changes: Any) -> "Scenario":
        """A copy with some settings changed."""
        return replace(self, **changes)

    def draw(self, n: int, rng: Any = None) -> Any:
        """One data set: the covariates, ``true_p``, the outcome ``y``, any weights and clusters."""
        return self._population.data(self._check_size("n", n), int(seed_from(rng)))

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain values. Your own rows and samplers appear as fingerprints."""
        population = self._population
        fixed = population.coefficients
        settings = {
            "name": self.name or self.truth,
            "covariates": dict(population.covariates.description),
            "truth": self.truth,
            "model": population.formula,
            "parameters": self.parameters and dict(self.parameters),
            "link": self.link,
            "model_link": None if self.model_link == "logit" else self.model_link,
            "event_rate": self.event_rate and float(self.event_rate),
            "sample": self.sample,
            "coefficients": None if fixed is None else fixed.tolist(),
            "development_n": self.development_n,
            "resample": bool(self.resample),
            **population.design.settings(),
        }
        return {key: value for key, value in settings.items() if value is not None}

    def __repr__(self) -> str:
        settings = self.to_dict()
        rate = f", {100 * self.event_rate:g}% events" if self.event_rate else ""
        link = f"{self.model_link} link, " * ("model_link" in settings)
        lines = [
            f"Scenario {settings['name']!r}",
            *(f"{key} ~ {text}" for key, text in settings["covariates"].items()),
            *(f"{key} = {value:g}" for key, value in (self.parameters or {}).items()),
            f"truth: {self.truth} ({self.link} link{rate})",
            f"model: {settings['model']} ({link}{self.sample} sample)",
            *(f"{key}: {value}" for key, value in self._population.design.settings().items()),
        ]
        return "\n  ".join(lines)

    def _check_size(self, key: str, size: Any) -> int:
        population = self._population
        n = check_whole(key, size, 2, MAX_SIMULATED_CELLS // (len(population.terms) + 1))
        if population.fixed_rows and n % population.fixed_rows:
            raise ValueError(
                f"{key} must be a multiple of the {population.fixed_rows:,} fixed rows, not {n:,}; "
                "for other sizes, set resample=True"
            )
        return n

    def _seed(self, seed: int, n: int) -> int:
        """Depends on how the data arise, but not on the parameters, the model or the study."""
        settings = self.to_dict()
        source = [settings.get(key) for key in ("covariates", "truth", "link", "event_rate")]
        text = "".join(json.dumps([seed, n, source]).split())
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")


def _read_parameters(given: Any) -> dict[str, float] | None:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"parameters must be a dict such as {{'b': 0.1}}, not {given!r:.60}")
    for name, value in (given or {}).items():
        if not (isinstance(value, Real) and abs(float(value)) < 1e308):
            raise ValueError(f"parameters: {name} must be a finite number, not {value!r:.60}")
    return {str(name): float(value) for name, value in given.items()} if given else None
