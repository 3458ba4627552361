"""Run the benchmarks and print tables of ratios, from which docs/performance.md quotes.

    pip install -e ".[bench]"
    python -m benchmarks.ratios                  # everything: most of an hour
    python -m benchmarks.ratios -k headline      # arguments go to pytest
    python -m benchmarks.ratios -k "wide and -1000-"  # one table, at one size
    python -m benchmarks.ratios saved.json       # from pytest-benchmark's saved results

A cell holds fastgof's best time, then the rival's best time divided by it.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

YARDSTICKS = ("one read", "argsort", "DuckDB's load")
NUMPY = "tuned NumPy"


def best_times(files):
    """By table, by row, by size, by contender."""
    times = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for file in files:
        for entry in json.loads(Path(file).read_text())["benchmarks"]:
            info = entry["extra_info"]
            row = f"`{info['job']}`" + (f", {info['variant']}" if info["variant"] else "")
            seconds = min(entry["stats"]["min"], info["first"])
            times[info["table"]][row][info["rows"]][info["contender"]] = seconds
    return times


def duration(seconds):
    scale, unit = (
        (1e6, "us") if seconds < 9.995e-4 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    )
    return f"{seconds * scale:.3g} {unit}"


def cell(times):
    if "fastgof" not in times:
        return ""
    ours = times["fastgof"]
    packages = {k: v for k, v in times.items() if k not in ("fastgof", NUMPY, *YARDSTICKS)}
    rivals = [NUMPY] * (NUMPY in times) + sorted(packages, key=packages.get)[:1]
    parts = [f"**{figure(times[name] / ours)}x** {name}" for name in rivals]
    yardsticks = [
        f"{figure(ours / times[name])} times {name}" for name in YARDSTICKS if name in times
    ]
    return f"{duration(ours)}; " + ", ".join(parts or yardsticks)


def figure(ratio):
    return f"{ratio:.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2g}"


def print_tables(files):
    for table, rows in best_times(files).items():
        sizes = sorted({size for row in rows.values() for size in row})
        print(f"\n{table}\n\n| Job | " + " | ".join(f"{size:,} rows" for size in sizes) + " |")
        print("|---" * (len(sizes) + 1) + "|")
        for name, row in rows.items():
            print(f"| {name} | " + " | ".join(cell(row.get(size, {})) for size in sizes) + " |")


def main(arguments):
    if arguments and all(argument.endswith(".json") for argument in arguments):
        return print_tables(arguments)
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        tests = Path(__file__).with_name("test_speed.py")
        options = ["-q", "-Wignore", "--benchmark-quiet", f"--benchmark-json={results}"]
        subprocess.run([sys.executable, "-m", "pytest", tests, *options, *arguments], check=True)
        return print_tables([results])


if __name__ == "__main__":
    main(sys.argv[1:])
