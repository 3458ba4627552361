"""Every measure gives one answer, or one refusal: in a call, a segment, shards and a replicate."""

import functools
import inspect
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastgof as fg
from fastgof._batch.plan import Plan
from fastgof._engine.stack import SmallStack
from fastgof._errors import InputError
from fastgof._measures.measure import Effect, Need
from fastgof._measures.registry import MEASURES
from fastgof._results import plain
from tests.batch_data import verdict_of

COUNT = 6
SMOOTH = {"x": "normal()", "z": "uniform(-1, 1)"}, "x + z + 0.3*x*x - 0.5", "x + z"
TIED = {"a": "categorical(0.3, 0.3, 0.4)", "b": "bernoulli(0.5)"}, "0.5*a*b - 0.5", "a + b"
CASES = {
    "smooth": (SMOOTH, 400),
    "thin": (SMOOTH, 24),
    "rare": (({"x": "normal()"}, "x - 3.5", "x"), 30),
    "tied": (TIED, 600),
    "two scores": (({"b": "bernoulli(0.5)"}, "b", "b"), 80),
    "one coefficient": (({"x": "normal()"}, "x", "0 + x"), 300),
    "offset": (({"x": "normal()", "z": "normal()"}, "x + z", "x + offset(z)"), 300),
}
VARIANTS = [
    *((name, {}) for name in MEASURES),
    ("hosmer_lemeshow", {"groups": "paul", "rule": "sas", "method": "simulate"}),
    ("hosmer_lemeshow", {"method": "bootstrap", "n_resamples": 20, "rng": 1}),
    ("generalized_hl_test", {"rule": "variance", "groups": 5}),
    ("stukel_test", {"method": "lr"}),
    ("link_test", {"method": "wald"}),
    ("information_matrix_test", {"full": True}),
    ("osius_rojek_test", {"by": "subject"}),
]
LOSSES = "brier", "log_loss", "ici"
NOT_BY_NAME = {
    "verdict": lambda *given: verdict_of(fg.assess(*given)),
    "auc": fg.auc_interval,
    "auc_diff": lambda y, p, rival: fg.compare_auc(y, [p, rival]),
    "expected": lambda *given: count(*given)[2],
    "oe": lambda *given: {"pvalue": twice_the_smaller_tail(*count(*given))},
    "jeffreys": lambda *given: {"pvalue": jeffreys(*count(*given))},
    **{
        name: lambda *given, name=name: getattr(fg.calibration(*given), name)
        for name in ("oe_ratio", "in_the_large", "intercept", "slope", "unreliability", *LOSSES)
    },
}
BATCH_OPTIONS = inspect.signature(fg.assess_batch).parameters.keys()


@functools.cache
def experiment(case, sample):
    """Validation replicates test fixed coefficients, so even those with no events count."""
    settings, n = CASES[case]
    scenario = fg.Scenario(*settings)
    if sample == "validation":
        fixed = scenario._population.limit().coef * 0.9
        scenario = scenario.replace(sample=sample, coefficients=fixed)
    return fg.simulate(scenario, n=n, replications=1, rng=3)._experiments[0]


def count(*given):
    """Subjects, events and expected events."""
    found = fg.calibration(*given)
    p = given[1] if len(given) == 2 else given[0].predict()
    return found.n, found.events, float(np.sum(p))


def twice_the_smaller_tail(n, events, expected):
    chance = stats.binom(n, expected / n)
    return min(1, 2 * chance.cdf(events), 2 * chance.sf(events - 1))


def jeffreys(n, events, expected):
    return stats.beta.cdf(expected / n, events + 0.5, n - events + 0.5)


def rival_of(p):
    return np.abs(p - np.median(p))


def public(name, options, measure, given):
    """The figures that a table shows, and whether any are refused."""
    try:
        result = (NOT_BY_NAME.get(name) or getattr(fg, name))(*given, **options)
    except InputError:
        return dict.fromkeys(figure_names(measure), math.nan), True
    found = {"value": result} if isinstance(result, float) else plain(result)
    found |= found.get("difference", {})
    found = {key: found[key] for key in figure_names(measure)}
    found = {
        key: value["value"] if isinstance(value, dict) else value for key, value in found.items()
    }
    return found, math.isnan(found.get("pvalue", found.get("value", 0)))


def figure_names(measure):
    return [
        key for key in measure.shown if key not in ("sample", "degree", "log_pvalue", "verdict")
    ]


def of_stack(measure, stack):
    figures = measure.on(stack)
    refused = [at for reason, at in figures.reasons.items() if reason.effect is not Effect.NOTHING]
    refused = np.logical_or.reduce([np.zeros(stack.count, bool), *refused])
    return [
        ({key: figures.columns[key][s] for key in figure_names(measure)}, refused[s])
        for s in range(stack.count)
    ]


def of_segments(name, options, measure, samples):
    frame = pd.concat(
        pd.DataFrame({"s": s, "y": y, "p": p, "rival": rival_of(p)})
        for s, (y, p) in enumerate(samples)
    )
    scores = ["rival", "p"] if Need.RIVAL in measure.needs else "p"
    table = fg.assess_batch(frame, outcome="y", scores=scores, by="s", measures=name, **options)
    return of_table(name, measure, table[table["score"] == "p"])


def of_fitted_segments(name, options, measure, formula, draws):
    frame = pd.concat(draw.data.assign(s=s) for s, draw in enumerate(draws))
    table = fg.assess_batch(frame, formula=formula, by="s", measures=name, **options)
    return of_table(name, measure, table)


def of_table(name, measure, table):
    prefix = name.replace("hosmer_lemeshow", "hl")
    headings = {key: prefix + f"_{key}" * (key != "value") for key in figure_names(measure)}
    headings = {key: key for key in headings} if name == "verdict" else headings
    return [
        ({key: row[heading] for key, heading in headings.items()}, row["status"].startswith("no "))
        for row in table.to_dict("records")
    ]


def assert_same(found, expected):
    """A replicate's fit stops a little sooner, which shows where a single event is fitted."""
    assert [bool(refused) for _, refused in found] == [refused for _, refused in expected]
    ours, theirs = (
        pd.DataFrame([row for row, _ in rows], dtype=float) for rows in (found, expected)
    )
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_a_measure_is_the_same_everywhere(name, options, case, monkeypatch):
    measure = MEASURES[name](**options)
    if Need.RIVAL not in measure.needs:
        fitted = experiment(case, "development")
        stack, endings = fitted._stack(0, COUNT, measure.reads_fits)
        draws = [fitted.replicate(index) for index in np.flatnonzero(endings == 0).tolist()]
        formula = f"y ~ {fitted.population.formula}"
        models = [fg.fit(formula, draw.data) for draw in draws]
        expected = [public(name, options, measure, [model]) for model in models]
        assert_same(of_stack(measure, stack), expected)
        if not options or (options.keys() <= BATCH_OPTIONS and name == "hosmer_lemeshow"):
            assert_same(of_fitted_segments(name, options, measure, formula, draws), expected)
    if measure.needs_fit:
        return
    fixed = experiment(case, "validation")
    samples = [(draw.y, draw.p) for draw in map(fixed.replicate, range(COUNT))]
    stack = fixed._stack(0, COUNT, False)[0]
    rivals = [[rival_of(p)] * (Need.RIVAL in measure.needs) for _, p in samples]
    if any(rivals):
        y, weights, _, bounds = stack.rows
        stack.rival = SmallStack((y, weights, np.concatenate(rivals, axis=None), bounds))
    expected = [
        public(name, options, measure, [*s, *r]) for s, r in zip(samples, rivals, strict=True)
    ]
    assert_same(of_stack(measure, stack), expected)
    assert_same(of_segments(name, options, measure, samples), expected)
    monkeypatch.setattr(Plan, "part_rows", fixed.n // 3)
    assert_same(of_segments(name, options, measure, samples), expected)


def test_every_public_test_is_in_the_registry():
    tests = {name for name in fg.__all__ if name.endswith(("_test", "_belt"))}
    of_a_matrix = {"multinomial_hl_test", "ordinal_hl_test"}  # a stack holds one score
    never_valid = {"archer_lemeshow_test"}  # it only reproduces Stata's figure
    assert tests - set(MEASURES) == of_a_matrix | never_valid


def test_a_study_counts_a_refusal_under_the_code_of_the_public_error():
    settings, n = CASES["two scores"]
    study = fg.simulate(fg.Scenario(*settings), n=n, replications=3, rng=1)
    with pytest.raises(InputError) as raised:
        fg.hosmer_lemeshow(study.replicate(0).model)
    assert (raised.value.code, raised.value.option) == ("too_few_groups", "rule")
    assert study.failures.cause.tolist() == ["too few groups"]
