"""Times each job beside its rivals, after checking that they agree. `ratios.py` runs this."""

import inspect
import time
from dataclasses import replace
from functools import lru_cache, partial

import pytest
from numpy.testing import assert_allclose

from benchmarks import rivals
from benchmarks.jobs import JOBS, ON_FILES, ON_MODELS, ON_TABLES, TABLES, TOLERANCES
from benchmarks.rivals import (
    tuned_numpy,
    with_firthmodels,
    with_glum,
    with_pandas,
    with_polars,
    with_rapidstats,
    with_scipy,
    with_scors,
    with_sklearn,
    with_statsmodels,
    yardsticks,
)

ADAPTERS = (
    tuned_numpy,
    with_firthmodels,
    with_glum,
    with_pandas,
    with_polars,
    with_rapidstats,
    with_scipy,
    with_scors,
    with_sklearn,
    with_statsmodels,
)
SECONDS = 0.4  # spent on each contender, or one run if that takes longer


def contenders(job):
    """By name, what makes the call to time from a case."""
    found = {adapter.NAME: getattr(adapter, job) for adapter in ADAPTERS if hasattr(adapter, job)}
    if job in ON_FILES:
        found = {"DuckDB's load": partial(yardsticks.duckdb_load, suffix=job.split("_")[1])}
    elif job in ("auc_interval", "compare_auc"):
        found = {"argsort": yardsticks.argsort}
    elif job not in ON_TABLES:
        found["one read"] = partial(yardsticks.one_read, of_model=job in ON_MODELS)
    return {"fastgof": lambda case: partial(JOBS[job], case)} | found


def entries():
    for table, rows in TABLES.items():
        for job, variant, case in rows:
            for name, make in contenders(job).items():
                has_solvers = "solver" in inspect.signature(make).parameters
                for solver in inspect.getmodule(make).SOLVERS if has_solvers else [None]:
                    labels = {"table": table, "job": job, "variant": variant, "rows": case.rows}
                    labels["contender"] = f"{name} {solver}" if solver else name
                    maker = partial(make, solver=solver) if solver else make
                    yield pytest.param(labels, case, maker, id="-".join(map(str, labels.values())))


@lru_cache(1)
def materialised(case):
    """A copy to hang the data on, so that only one case at a time holds memory."""
    return replace(case)


@lru_cache(1)
def our_answer(job, case):
    return JOBS[job](materialised(case))


@pytest.mark.parametrize(("labels", "case", "make"), list(entries()))
def test_speed(benchmark, labels, case, make):
    job, expected = labels["job"], our_answer(labels["job"], case)
    try:
        call = make(materialised(case))
    except rivals.Unsupported:
        pytest.skip("this rival cannot take this input")
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    if labels["contender"] != "fastgof" and answer is not None:
        tolerance = TOLERANCES.get(job, 1e-6)
        assert_allclose(answer, expected, rtol=tolerance, atol=tolerance)
    benchmark.extra_info.update(labels, first=seconds)
    time.sleep(0.05)  # let the last contender's threads stop spinning
    benchmark.pedantic(call, rounds=max(1 if seconds > 2 else 3, min(300, int(SECONDS / seconds))))
