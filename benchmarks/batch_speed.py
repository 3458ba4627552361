"""Batch work against its rivals. Make the files once, then run any of the timings.

python -m benchmarks.batch_speed make FOLDER [--huge]
python -m benchmarks.batch_speed segments
python -m benchmarks.batch_speed growth
python -m benchmarks.batch_speed file FOLDER/scores.parquet
python -m benchmarks.batch_speed file FOLDER/scores.csv
python -m benchmarks.batch_speed memory FOLDER/huge.parquet
python -m benchmarks.batch_speed exact FOLDER/huge.parquet
python -m benchmarks.batch_speed command glow500.csv
python -m benchmarks.batch_speed fitted_segments
python -m benchmarks.batch_speed make_model FOLDER/model.parquet [--millions 100]
python -m benchmarks.batch_speed model FOLDER/model.parquet [--memory-limit 500MB]
"""

import argparse
import inspect
import resource
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

import fastgof as fg

HL_AND_AUC = {"outcome": "y", "scores": "p", "measures": ["hl", "auc"]}


def best_of(repeats, job):
    """The shortest time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def make(path, huge):
    files = {"huge.parquet": 200} if huge else {"scores.parquet": 20, "scores.csv": 20}
    for name, millions in files.items():
        duckdb.execute(
            """COPY (
                SELECT (random() < p)::TINYINT AS y, p
                FROM (SELECT 1 / (1 + exp(4 - 5 * random())) AS p FROM range($rows))
            ) TO $path (FORMAT {})""".format(name.partition(".")[2]),
            {"rows": millions * 10**6, "path": str(path / name)},
        )


def pandas_segment(rows):
    from sklearn.metrics import roc_auc_score

    y, p = rows["y"], rows["p"]
    groups = rows.groupby(pd.qcut(p, 10, duplicates="drop"), observed=True)
    sums, sizes = groups[["y", "p"]].sum(), groups.size()
    statistic = ((sums["y"] - sums["p"]) ** 2 / (sums["p"] * (1 - sums["p"] / sizes))).sum()
    auc = roc_auc_score(y, p) if y.any() else np.nan
    return pd.Series({"auc": auc, "hl_statistic": statistic, "p": chdtrc(len(sizes), statistic)})


def segments():
    """1M rows in 200 hospitals by 12 months, with 2% events."""
    rng, size = np.random.default_rng(0), 10**6
    p = expit(rng.normal(-4.35, 1, size))
    frame = pd.DataFrame(
        {
            "hospital": pd.Series(rng.integers(200, size=size)).map("H{:03}".format),
            "month": rng.integers(12, size=size),
            "y": (rng.random(size) < p).astype(int),
            "p": p,
        }
    )
    by = ["hospital", "month"]
    ours, table = best_of(5, lambda: fg.assess_batch(frame, outcome="y", scores="p", by=by))
    pandas_segment(frame[:1000])
    theirs, rival = best_of(1, lambda: frame.groupby(by)[["y", "p"]].apply(pandas_segment))
    for name in ("auc", "hl_statistic"):
        np.testing.assert_allclose(table[name], rival[name], rtol=1e-9)
    print(f"assess_batch {ours:.3f} s, pandas {theirs:.1f} s: {theirs / ours:.0f} times as fast")
    for alpha in (0.05, 0.001):
        print(f"rejected at {alpha}: {(table['hl_pvalue'] <= alpha).mean():.4f}")


def growth():
    """How the time grows with four times the rows, or the scores, under each memory limit."""

    def seconds(rows, scores, limit):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.uniform(0.1, 0.9, (rows, scores))).add_prefix("p")
        options = {"outcome": "y", "scores": list(frame), "memory_limit": limit}
        frame["y"] = rng.random(rows) < frame["p0"]
        return best_of(2, lambda: fg.assess_batch(frame, **options))[0]

    for limit in ("1MB", "10MB", "50MB", "1GB"):
        rows = seconds(1_000_000, 1, limit) / seconds(250_000, 1, limit)
        scores = seconds(100_000, 20, limit) / seconds(100_000, 5, limit)
        print(f"{limit}: {rows:.1f} times as long for the rows, {scores:.1f} for the scores")


def file(path):
    ours, table = best_of(2, lambda: fg.assess_batch(path, **HL_AND_AUC))
    load, data = best_of(2, lambda: duckdb.sql(f"SELECT y, p FROM '{path}'").fetchnumpy())
    check(table, data)
    print(f"assess_batch {ours:.2f} s, DuckDB's load {load:.2f} s, target {1.5 * load + 0.5:.2f} s")


def peak_memory():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def memory(path):
    seconds, table = best_of(1, lambda: fg.assess_batch(path, **HL_AND_AUC, memory_limit="1GB"))
    print(f"{table['n'][0]:,} rows in {seconds:.1f} s, peak memory {peak_memory():.2f} GB")
    return table


def exact(path):
    """The same, then checked against the single calls, which need about 6 GB."""
    check(memory(path), duckdb.sql(f"SELECT y, p FROM '{path}'").fetchnumpy())
    print("equal to the single calls")


def check(table, data):
    single = fg.auc(data["y"], data["p"]), fg.hosmer_lemeshow(data["y"], data["p"]).statistic
    np.testing.assert_allclose([table["auc"][0], table["hl_statistic"][0]], single, rtol=1e-9)


def fitted_segments():
    """1,000 segments of 400 rows, with five covariates. The rivals fit, and do not assess."""
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    rng, names = np.random.default_rng(0), list("abcde")
    frame = pd.DataFrame(rng.normal(size=(400_000, 5)), columns=names)
    y = rng.logistic(size=len(frame)) < frame @ np.linspace(0.8, -0.4, 5) - 1
    frame = frame.assign(y=y.astype(int), segment=rng.permutation(len(frame)) // 400)
    formula = "y ~ " + " + ".join(names)
    ours, table = best_of(5, lambda: fg.assess_batch(frame, formula=formula, by="segment"))
    plain, _ = best_of(
        5, lambda: fg.assess_batch(frame, formula=formula, by="segment", method="chi2")
    )
    print(f"assess_batch {ours:.3f} s; with no simulated p-values {plain:.3f} s")
    for name, model_of in {
        "formula": lambda rows: smf.logit(formula, rows),
        "arrays": lambda rows: sm.Logit(rows["y"].values, sm.add_constant(rows[names].values)),
    }.items():

        def loop(model_of=model_of):
            return [model_of(rows).fit(disp=0).params for _, rows in frame.groupby("segment")]

        theirs, coef = best_of(1, loop)
        np.testing.assert_allclose(table.filter(like="coef_"), coef, rtol=1e-6)
        print(
            f"statsmodels from {name} {theirs:.2f} s: {theirs / ours:.0f}x; {theirs / plain:.0f}x"
        )


def make_model(path, millions):
    """An outcome and ten covariates: 9 GB for 100 million rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, names = np.random.default_rng(0), [f"x{c}" for c in range(10)]
    schema = pa.schema([("y", pa.int8()), *((name, pa.float64()) for name in names)])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for _ in range(millions):
            X = rng.normal(size=(10, 10**6))
            y = rng.logistic(size=10**6) < np.linspace(0.5, -0.3, 10) @ X - 2
            writer.write_table(pa.table([y.astype(np.int8), *X], schema=schema))


def model(path, memory_limit):
    fitting, fitted = best_of(1, lambda: fg.fit("y ~ .", path, memory_limit=memory_limit))
    print(f"{fitted.n:,} rows fitted in {fitting:.1f} s, peak memory {peak_memory():.2f} GB")
    assessing, report = best_of(1, lambda: fg.assess(fitted))
    print(f"assessed in {assessing:.1f} s, peak memory {peak_memory():.2f} GB", report, sep="\n\n")


def command(path):
    line = [
        sys.executable,
        "-m",
        "fastgof",
        "assess",
        path,
        "--formula",
        "fracture ~ priorfrac * age_c",
    ]
    seconds, _ = best_of(3, lambda: subprocess.run(line, check=True, capture_output=True))
    print(f"fastgof assess: {seconds:.2f} s")


if __name__ == "__main__":
    every = make, segments, growth, file, memory, exact, command, fitted_segments, make_model, model
    jobs = {job.__name__: job for job in every}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--huge", action="store_true")
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--memory-limit", default="250MB")
    args = parser.parse_args()
    job = jobs[args.job]
    job(**{name: getattr(args, name) for name in inspect.signature(job).parameters})
