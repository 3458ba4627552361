"""`sample_size`: the n at which a test reaches a given power."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, chndtrinc, ndtri

from fastgof._data.limits import MAX_REPLICATIONS
from fastgof._data.options import check_share, check_whole
from fastgof._measures.hl import Hl
from fastgof._results import Estimate
from fastgof._simulation.plan import fresh_seed, make_plan, read_seed
from fastgof._simulation.scenario import Scenario
from fastgof._simulation.simulate import simulate
from fastgof._simulation.tables import frame_of
from fastgof._simulation.truth import endless_stack

_LEAST_N = 20
_PILOT_ROWS = 1 << 15
_PILOT_REPLICATIONS = 100
_MOST_POINTS = 8
_NEAR = 1.5  # points within this factor of the answer are the ones that the line is fitted to


class _NoAnswerError(ValueError):
    """The settings are sound, but the search found no size."""


class _Point(NamedTuple):
    n: int
    rejections: int
    replications: int

    @property
    def power(self) -> float:
        return (self.rejections + 0.5) / (self.replications + 1)


def sample_size(
    scenario: Scenario | str,
    *,
    power: float = 0.8,
    vary: Mapping[str, Any] | None = None,
    test: Any = "hosmer_lemeshow",
    groups: int | str = 10,
    rule: str = "r",
    alpha: float = 0.05,
    replications: int = 2000,
    max_n: int = 1_000_000,
    confidence_level: float = 0.95,
    rng: Any = None,
    threads: int | None = None,
    executor: Any = None,
) -> Any:
    """Find the sample size at which a test detects a scenario's misfit with the given power.

    The search starts from the noncentral chi-square approximation, brackets the answer with short
    simulations, and then fits a line (probit of power on root n) to full ones on either side. A
    replicate that fails counts as not detecting the misfit.

    Parameters
    ----------
    scenario : Scenario or str
    power : float
    vary, test : optional
        As `vary` and `tests` in `simulate`.
    groups, rule, alpha : optional
        As in `simulate`, but one of each.
    replications : int
        At each of the last few sizes tried. Four times as many halve the interval.
    max_n : int
        The largest size to try.
    confidence_level : float
        Of the interval, which reflects Monte Carlo error.
    rng, threads, executor : optional
        As in `simulate`.

    Returns
    -------
    Estimate or DataFrame
        With `vary`, or a list or dict of tests, a row for each combination: ``n``, ``se``, ``low``
        and ``high``, or else a ``note`` on why there is no answer.

    Raises
    ------
    ValueError
        If one size is asked for, and none up to `max_n` will do. It gives the highest power seen.

    Examples
    --------
    >>> needed = fg.sample_size("strong_interaction", power=0.8, rng=1)
    >>> 420 < needed.low < needed.value < needed.high < 500
    True
    """
    power, alpha = check_share("power", power), check_share("alpha", alpha)
    confidence_level = check_share("confidence_level", confidence_level)
    replications = check_whole("replications", replications, _PILOT_REPLICATIONS, MAX_REPLICATIONS)
    max_n = check_whole("max_n", max_n, 2 * _LEAST_N, 10**9)
    if power <= alpha:
        raise ValueError(f"power must exceed alpha ({alpha}), which any test reaches by chance")
    grouping: dict[str, Any] = {"groups": [groups], "rule": [rule], "alpha": alpha}
    has_tests = isinstance(test, Mapping | list | tuple)
    given = list(test.values() if isinstance(test, Mapping) else test) if has_tests else [test]
    if isinstance(scenario, Scenario) and scenario._population.fixed_rows:
        raise ValueError("the scenario's rows are fixed, so n cannot vary; set resample=True")
    plan = make_plan([scenario], n=max_n, vary=vary, tests=test, **grouping)
    seed = read_seed(rng)
    options: dict[str, Any] = grouping | {"threads": threads, "executor": executor}
    options["rng"] = fresh_seed() if seed is None else seed

    def search(chosen: Scenario, one_test: Any) -> Estimate:
        def measure(n: float, count: int) -> _Point:
            n = round(min(max(n, _LEAST_N), max_n))
            study = simulate(chosen, n=n, tests=[one_test], replications=count, **options)
            return _Point(n, int(study._tallies[0].rejections[0, 0]), count)

        guess = _approximate_n(chosen, power, alpha, 10 if groups == "paul" else groups, rule)
        pilot = max(_PILOT_REPLICATIONS, min(replications, math.ceil(10 / (1 - power))))
        start = _bracket(lambda n: measure(n, pilot), guess, power, max_n, groups == "paul")
        root, se = _refine(lambda n: measure(n, replications), start, power, max_n)
        reach = float(ndtri((1 + confidence_level) / 2)) * se
        return Estimate(
            value=math.ceil(root**2),
            se=2 * root * se,
            low=math.floor(max(root - reach, 0) ** 2),
            high=math.ceil((root + reach) ** 2),
            confidence_level=confidence_level,
        )

    if not (vary or has_tests):
        return search(plan.variants[0][0].scenario, test)
    rows = []
    for (variant, _), (one_test, named) in product(
        plan.variants, zip(given, plan.procedures, strict=True)
    ):
        try:
            found = search(variant.scenario, one_test)
            figures: list[Any] = [found.value, found.se, found.low, found.high, ""]
        except _NoAnswerError as error:
            figures = [math.nan] * 4 + [str(error)]
        answer = dict(zip(("n", "se", "low", "high", "note"), figures, strict=True))
        rows.append(variant.factors | {"test": named.name} | answer)
    return frame_of(rows, rows[0])


def _approximate_n(scenario: Scenario, power: float, alpha: float, groups: Any, rule: str) -> float:
    """Where a noncentral chi-square has this power, given the misfit of an endless sample."""
    stack = endless_stack(scenario._population, _PILOT_ROWS)
    rule = rule if rule in Hl.rules else "r"
    limit = Hl(groups=groups, rule=rule, sample=scenario.sample, method="chi2").on(stack).columns
    statistic, df, n = (limit[key].item() for key in ("statistic", "df", "n"))
    if math.isnan(statistic):  # too few groups, which another test may not mind
        return 1000.0
    return float(chndtrinc(chdtri(df, alpha), df, 1 - power) * n / max(statistic, 1e-9))


def _bracket(
    measure: Callable[[float], _Point], guess: float, power: float, max_n: int, may_fall: bool
) -> float:
    """Halve or double n until the power is crossed, and interpolate.

    Power `may_fall` as n grows where the groups multiply with it, so that search starts low.
    """
    # Another test can be far more powerful than the guess supposes, and large samples are dear.
    points = [measure(min(guess, 1000 if may_fall else 16_000))]
    step = 0.5 if points[0].power >= power else 2.0
    while (points[-1].power >= power) == (points[0].power >= power):
        last = points[-1]
        if step > 1 and last.n == max_n:
            if _short_of(last, power):
                raise _unreachable(points, power)
            return max_n
        if step < 1 and last.n == _LEAST_N:
            raise _NoAnswerError(f"the power is above {power:g} already at n = {_LEAST_N}")
        far = step > 1 and not may_fall and guess > 4 * last.n and last.power < power / 4
        points.append(measure(last.n * (4 if far else step)))
    below, above = sorted(points[-2:], key=lambda point: point.power)
    probits = ndtri([below.power, above.power])
    return float(np.interp(ndtri(power), probits, np.sqrt([below.n, above.n])) ** 2)


def _refine(
    measure: Callable[[float], _Point], n: float, power: float, max_n: int
) -> tuple[float, float]:
    """The root of n at the target and its standard error, from points on both sides of it."""
    points = {point.n: point for point in (measure(n / 1.25), measure(n * 1.25))}
    near = list(points.values())
    for _ in range(_MOST_POINTS):
        root, se = _crossing(near, power)
        least, most = min(p.n for p in near), max(p.n for p in near)
        if least <= root**2 <= most and len(points) > 2:
            return root, se
        if most == max_n and root**2 > max_n:
            break
        n = min(max(root**2, least / 2), most * 2)
        point = measure(n if least <= n <= most else n * 1.1 if n > most else n / 1.1)
        if point.n in points and least <= root**2 <= most:
            return root, se
        points[point.n] = point
        by_distance = sorted(points.values(), key=lambda other: abs(math.log(other.n / n)))
        near = by_distance[:3] + [p for p in by_distance[3:] if 1 / _NEAR <= p.n / n <= _NEAR]
    if max(point.power for point in points.values()) < power:
        raise _unreachable(list(points.values()), power)
    raise _NoAnswerError(
        f"the power stays near {power:g} for n from {min(points):,} to {max(points):,}, so no one "
        "size can be singled out; raise replications, or look at the curve with simulate"
    )


def _crossing(points: list[_Point], power: float) -> tuple[float, float]:
    """Weighted least squares, then the delta method. A line that does not rise points away."""
    x = np.sqrt([point.n for point in points])
    rates = np.array([point.power for point in points])
    z = ndtri(rates)
    weights = points[0].replications * np.exp(-z * z) / (2 * math.pi * rates * (1 - rates))
    centre, level = np.average(x, weights=weights), np.average(z, weights=weights)
    spread = weights @ (x - centre) ** 2
    slope = weights @ ((x - centre) * z) / spread if spread > 1e-9 else 0.0
    gap = ndtri(power) - level
    if slope <= 0:
        return math.inf if gap > 0 else 0.0, math.inf
    variance = (1 / weights.sum() + (gap / slope) ** 2 / spread) / slope**2
    return max(float(centre + gap / slope), 0.0), math.sqrt(variance)


def _short_of(point: _Point, power: float) -> bool:
    return point.power < power - 3 * math.sqrt(power * (1 - power) / point.replications)


def _unreachable(points: list[_Point], power: float) -> ValueError:
    best = max(points, key=lambda point: point.power)
    return _NoAnswerError(
        f"no n up to {max(point.n for point in points):,} reaches a power of {power:g}: the "
        f"highest seen was {best.rejections / best.replications:.2f}, at n = {best.n:,}. The model "
        "may be right, or the test blind to its misfit; try another test or a larger max_n"
    )
