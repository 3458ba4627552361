"""Batch work against its rivals. Make the files once, then run any of the timings.

python -m benchmarks.batch_speed make FOLDER [--huge]
python -m benchmarks.batch_speed segments
python -m benchmarks.batch_speed growth
python -m benchmarks.batch_speed file FOLDER/scores.parquet
python -m benchmarks.batch_speed file FOLDER/scores.csv
python -m benchmarks.batch_speed memory FOLDER/huge.parquet
python -m benchmarks.batch_speed exact FOLDER/huge.parquet
python -m benchmarks.batch_speed command glow500.csv
"""

import argparse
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


def make(folder, huge):
    files = {"huge.parquet": 200} if huge else {"scores.parquet": 20, "scores.csv": 20}
    for name, millions in files.items():
        duckdb.execute(
            """COPY (
                SELECT (random() < p)::TINYINT AS y, p
                FROM (SELECT 1 / (1 + exp(4 - 5 * random())) AS p FROM range($rows))
            ) TO $path (FORMAT {})""".format(name.partition(".")[2]),
            {"rows": millions * 10**6, "path": str(folder / name)},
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


def memory(path):
    seconds, table = best_of(1, lambda: fg.assess_batch(path, **HL_AND_AUC, memory_limit="1GB"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"{table['n'][0]:,} rows in {seconds:.1f} s, peak memory {peak / 1e9:.2f} GB")
    return table


def exact(path):
    """The same, then checked against the single calls, which need about 6 GB."""
    check(memory(path), duckdb.sql(f"SELECT y, p FROM '{path}'").fetchnumpy())
    print("equal to the single calls")


def check(table, data):
    single = fg.auc(data["y"], data["p"]), fg.hosmer_lemeshow(data["y"], data["p"]).statistic
    np.testing.assert_allclose([table["auc"][0], table["hl_statistic"][0]], single, rtol=1e-9)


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
    jobs = {job.__name__: job for job in (make, segments, growth, file, memory, exact, command)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--huge", action="store_true")
    args = parser.parse_args()
    jobs[args.job](*filter(None, [args.path]), *[args.huge] * (args.job == "make"))
